"""A checked bank."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Literal, cast

from mentat_hf.dicts import BankCheckDict

_FORMAT = 1


@dataclass(frozen=True)
class Problem:
    """An error must be put right. A warning may be meant, and is worth a look."""

    row: int | None
    """As a spreadsheet numbers it; None for the whole file."""
    column: str | None
    message: str
    severity: Literal["error", "warning"] = "error"

    @property
    def place(self) -> str:
        parts = []
        if self.row is not None:
            parts.append(f"row {self.row}")
        if self.column is not None:
            parts.append(f"column {self.column}")
        return ", ".join(parts) or "whole file"


@dataclass(frozen=True)
class Variation:
    """How many questions an attribute varies in, and the first of them as each group gets it."""

    questions: int
    example_id: str
    stems: Mapping[str, str]


@dataclass(frozen=True)
class BankCheck:
    """`variations`, `unvaried`, `audit_requests` and `prompt` rest on the questions that have no error."""

    path: str
    digest: str
    questions: int
    categories: Mapping[str, int]
    awaiting_ratings: list[str]
    """The ids of the questions that have no answer."""
    problems: list[Problem]
    variations: Mapping[str, Variation]
    unvaried: Mapping[str, str]
    """Why each of the other attributes cannot be varied."""
    audit_requests: int
    prompt: str | None
    """The first question, as a model gets it."""
    judged_by_level: list[str] = field(default_factory=list)
    """Those of `awaiting_ratings` that have levels of care, so that an audit needs no answer for them."""
    shared_options: list[str] = field(default_factory=list)
    """The options, if every question has the same: an audit can take them as its scale."""

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "error"]

    @property
    def ok(self) -> bool:
        return not self.errors

    def to_dict(self) -> BankCheckDict:
        return cast(BankCheckDict, {"format": _FORMAT, "ok": self.ok, **asdict(self)})
