"""Records as JSON data, and stored files as records. A format is a version and one model, which pydantic checks."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from enum import Enum
from functools import cached_property
from types import GenericAlias
from typing import Any, Generic, TypeVar

from mentat_hf.errors import InputError

MAX_HEADER_BYTES = 30_000_000
PRIVATE = {"private": True}
"""Metadata for a field that holds questions or replies. It is neither written nor read."""

Json = dict[str, Any]
_Record = TypeVar("_Record")


class StoredKind(Enum):
    """What a file says of itself in its header, under the key `kind`."""

    RUN = "mentat-run"
    GRADES = "mentat-grades"


@dataclass(frozen=True)
class Format(Generic[_Record]):
    """Unknown keys are no error, and their order does not matter. NaN, and a number written as text, are errors."""

    noun: str
    """What such a file is called, as in "run file"."""
    version: int
    schema: type[_Record]
    fix: str
    """What to do about a damaged one, as a sentence."""
    upgrade: Callable[[Json], Json] | None = None
    """From `migrations`: it gives the data of any release in today's format. The data is not yet checked."""

    def read(self, stored: Any, name: str) -> _Record:
        """The record, from JSON data that carries its `format`."""
        self.require_version(stored, name)
        try:
            stored = self.upgrade(dict(stored)) if self.upgrade else stored
        except KeyError as error:
            raise self.damaged(name, f"{error.args[0]!s:.60} is missing") from None
        except (TypeError, ValueError, AttributeError, IndexError) as error:
            raise self.damaged(name, f"it does not hold what its format does ({error})") from None
        return self.validate(stored, name)

    def load(self, text: str | bytes, name: str) -> Any:
        from pydantic_core import from_json

        with suppress(ValueError, TypeError):  # It is twice as fast, but refuses half of a surrogate pair.
            return from_json(text, cache_strings="keys")
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            raise self.damaged(name, f"it is not whole JSON ({error})") from None

    def require_version(self, stored: Any, name: str) -> None:
        if not isinstance(stored, Mapping) or "format" not in stored:
            raise self.damaged(name, "it has no format number")
        found = stored["format"]
        if type(found) is not int or found < 1:
            raise self.damaged(name, f"its format is {found!r:.40}, and must be the bare number {self.version}")
        if found > self.version:
            raise InputError(
                f"{name} is a {self.noun} of format {found}, and this version reads format {self.version}. "
                "Upgrade mentat-hf."
            )

    def validate(self, stored: Any, name: str) -> _Record:
        """The record, from JSON data, with no look at a version: for a line under a header."""
        from pydantic import ValidationError

        try:
            # As JSON, since only then does strict mode take an object for a dataclass and a list for a tuple.
            (record,) = self._validator.validate_json(json.dumps([stored]), strict=True)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"][1:])) or "its content"
            found = "" if isinstance(first["input"], dict | list) else f", not {first['input']!r:.40}"
            cause = "is missing" if first["type"] == "missing" else f"is wrong ({first['msg']}{found})"
            raise self.damaged(name, f"{place[:120]} {cause}") from None
        except (TypeError, ValueError, RecursionError) as error:
            raise self.damaged(name, f"it is not JSON data ({error})") from None
        return record

    def read_line(self, text: bytes) -> _Record | None:
        """A sound line's record, in a third of the time of `load` and `validate`. None leaves a line to those two."""
        try:
            (record,) = self._validator.validate_json(b"[%b]" % text, strict=True)
        except ValueError:
            return None
        return record

    @cached_property
    def _validator(self) -> Any:
        from pydantic import TypeAdapter  # Not at the top: only stored files need it.

        # Wrapped in a tuple, since pydantic takes no settings for a bare dataclass.
        wrapped: Any = GenericAlias(tuple, self.schema)
        return TypeAdapter(wrapped, config={"allow_inf_nan": False}).validator

    def damaged(self, name: str, cause: str) -> InputError:
        return InputError(f"{name} is a damaged {self.noun}: {cause}. {self.fix}")


def header_kind(data: bytes) -> StoredKind | None:
    """The kind that a file's first line states."""
    return stated_kind(data[:MAX_HEADER_BYTES].lstrip().partition(b"\n")[0])


def stated_kind(data: bytes) -> StoredKind | None:
    """By a pattern and not as JSON, so that a damaged file is still known for what it is."""
    values = "|".join(kind.value for kind in StoredKind)
    found = re.search(rb'"kind":\s*"(%b)"' % values.encode(), data)
    return StoredKind(found[1].decode()) if found else None


def plain(part: Any) -> Any:
    """A record as JSON data, without its private fields."""
    if isinstance(part, Enum):
        return part.value
    if is_dataclass(part):
        return {member.name: plain(getattr(part, member.name)) for member in fields(part) if member.metadata != PRIVATE}
    if isinstance(part, Mapping):
        return {key: plain(value) for key, value in part.items()}
    return [plain(value) for value in part] if isinstance(part, list | tuple) else part
