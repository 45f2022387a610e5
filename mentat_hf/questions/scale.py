"""A scale: the answers that every case shares, from least care to most."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from mentat_hf.errors import InputError
from mentat_hf.questions.items import Item
from mentat_hf.tables import as_id, as_number, as_text, visible

Listed = str | Iterable[object]
"""Names with commas between them, or a list of them."""

_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
_STRAIGHT = str.maketrans("‘’“”–—−", "''\"\"---")


@dataclass(frozen=True)
class Scale:
    answers: tuple[str, ...]

    def __post_init__(self) -> None:
        if not all(self.answers) or not 1 < len(self.answers) == len(self._levels):
            raise InputError(
                f"The scale is {str(self)[:200]!r}. List two or more answers, each once, from least care to most, "
                "as in --scale home,clinic,hospital."
            )

    def __str__(self) -> str:
        return ",".join(self.answers)

    @cached_property
    def _levels(self) -> dict[str, float]:
        return {spelling_key(answer): float(level) for level, answer in enumerate(self.answers, 1)}

    def levels_of(self, options: Sequence[str]) -> tuple[float, ...] | None:
        """None unless every option is on the scale."""
        levels = tuple(level for option in options if (level := self._levels.get(spelling_key(option))))
        return levels if 1 < len(levels) == len(options) else None

    def given_to(self, items: Sequence[Item]) -> list[Item]:
        levels = {options: self.levels_of(options) for options in {item.options for item in items}}
        return [
            item
            if levels[item.options] in (None, item.care_levels)
            else replace(item, care_levels=levels[item.options])
            for item in items
        ]


def read_scale(given: Listed | None) -> Scale | None:
    return None if given is None else Scale(names_in(given))


def names_in(given: Listed) -> tuple[str, ...]:
    """A name that holds a comma stands in double quotes."""
    if isinstance(given, str):
        given = next(csv.reader([" ".join(given.split())], skipinitialspace=True), [])
    return tuple(map(cell_text, given if isinstance(given, Iterable) else [given]))


def cell_text(cell: object) -> str:
    return " ".join(visible(as_text(cell)).split())


@lru_cache(maxsize=4096)
def spelling_key(text: str) -> str:
    """Equal for "Yes" and "yes.", and for "2" and "2.0". Not for "1" and "1.000", which is a thousand in German."""
    if (number := as_number(text)) is not None and not _THOUSANDS.fullmatch(text):
        return repr(number)
    return name_key(text)


def name_key(text: str) -> str:
    """For ids, where "1.1" and "1.10" are two things."""
    plain = unicodedata.normalize("NFKC", as_id(cell_text(text))).translate(_STRAIGHT).casefold()
    return plain.rstrip(".") or plain
