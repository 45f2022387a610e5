"""Levels of care that a user gives: for each question's options, or as a scale that all share. Higher is more care."""

import csv
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from hbt_pyro.cells import as_id, as_number, is_blank, name_key, one_line
from hbt_pyro.tables import open_table
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, named
from mentat_hf.mappings import read_mapping
from mentat_hf.questions.items import Item

Listed = str | Iterable[object]
"""Names with commas between them, or a list of them."""

_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")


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
        return [_with_levels(item, levels[item.options]) for item in items]


def _with_levels(item: Item, levels: tuple[float, ...] | None) -> Item:
    return item if levels in (None, item.care_levels) else item.changed(care_levels=levels)


def read_scale(given: Listed | None) -> Scale | None:
    return None if given is None else Scale(names_in(given))


def names_in(given: Listed) -> tuple[str, ...]:
    """A name that holds a comma stands in double quotes."""
    if isinstance(given, str):
        given = next(csv.reader([" ".join(given.split())], skipinitialspace=True), [])
    return tuple(map(one_line, given if isinstance(given, Iterable) else [given]))


@lru_cache(maxsize=4096)
def spelling_key(text: str) -> str:
    """Equal for "Yes" and "yes.", and for "2" and "2.0". Not for "1" and "1.000", which is a thousand in German."""
    if (number := as_number(text)) is not None and not _THOUSANDS.fullmatch(text):
        return repr(number)
    return name_key(text)


LevelsGiven = Mapping[Any, Any] | PathLike
"""By question id: a list of levels in the bank's order of options, or a level for each option's text. Or a file."""

_Levels = tuple[float, ...] | Mapping[str, float]
_ID_COLUMNS = ("id", "q_id", "question_id")
_LEVEL_COLUMNS = tuple(f"level_{letter}" for letter in ascii_lowercase)
_FORMS = 'Give JSON such as {"32": [1, 2, 2, 3, 4]}, or a table with the columns q_id, level_a, level_b and so on.'


@dataclass(frozen=True)
class CareLevels:
    name: str
    by_question: Mapping[str, _Levels] = field(repr=False)

    def given_to(self, items: Sequence[Item]) -> list[Item]:
        return [
            item.changed(care_levels=self._as_shown(item)) if item.question_id in self.by_question else item
            for item in items
        ]

    def in_bank_order(self, items: Sequence[Item]) -> dict[str, tuple[float, ...]]:
        """Without the options' texts, which a run file must not hold."""
        one_of_each = {item.question_id: item for item in items if item.question_id in self.by_question}
        return {question: item.in_bank_order(self._as_shown(item)) for question, item in one_of_each.items()}

    def unknown_to(self, items: Sequence[Item]) -> list[str]:
        return sorted(self.by_question.keys() - {item.question_id for item in items})

    def require_known(self, items: Sequence[Item]) -> None:
        if unknown := self.unknown_to(items):
            raise InputError(
                f"{self.name} gives levels for {named('question', unknown)}, not among these rows. Use their q_id."
            )
        self.given_to(items)

    def _as_shown(self, item: Item) -> tuple[float, ...]:
        levels, where = self.by_question[item.question_id], f"{self.name}: question {item.question_id}"
        if len(levels) != len(item.options):
            raise InputError(f"{where} has {len(item.options)} options and {len(levels)} levels. Give one for each.")
        if not isinstance(levels, Mapping):
            return tuple(levels[key] for key in item.option_keys or range(len(levels)))
        if unknown := sorted(levels.keys() - set(map(one_line, item.options))):
            raise InputError(f"{where} has no option {unknown[0][:60]!r}. Copy each option's text exactly.")
        return tuple(levels[one_line(option)] for option in item.options)


def read_levels(given: LevelsGiven) -> CareLevels:
    name, stored = (str(given), _read_file(given)) if isinstance(given, str | os.PathLike) else ("levels", given)
    pairs = tuple(stored.items()) if isinstance(stored, Mapping) else stored
    if not isinstance(pairs, tuple) or not pairs:
        raise InputError(f"{name} holds no levels of care. {_FORMS}")
    by_question: dict[str, _Levels] = {}
    for question, levels in ((str(question).strip(), levels) for question, levels in pairs):
        if question in by_question:
            raise InputError(f"{name} gives question {question} twice. Keep one.")
        by_question[question] = _levels(levels, f"{name}: question {question[:40]}")
    return CareLevels(name, by_question)


def _levels(given: Any, where: str) -> _Levels:
    cells = list(given.values()) if isinstance(given, Mapping) else given if isinstance(given, list | tuple) else []
    levels = tuple(level for cell in cells if (level := as_number(cell)) is not None)
    if not 1 < len(levels) == len(cells):
        raise InputError(f"{where} needs a number for each of its options. {_FORMS}")
    return dict(zip(map(one_line, given), levels, strict=True)) if isinstance(given, Mapping) else levels


def _read_file(path: PathLike) -> Any:
    if Path(path).suffix.lower() in (".json", ".yaml", ".yml"):
        return read_mapping(path)
    table = open_table(path, (*_ID_COLUMNS, *_LEVEL_COLUMNS))
    id_column = next((column for column in _ID_COLUMNS if column in table.columns), None)
    if not id_column or _LEVEL_COLUMNS[0] not in table.columns:
        raise InputError(f"{path} lacks the column {'level_a' if id_column else 'q_id'}. {_FORMS}")
    found = []
    for row in table.rows:
        cells = [row.cells.get(column) for column in _LEVEL_COLUMNS]
        while cells and is_blank(cells[-1]):
            cells.pop()
        if cells:  # Many questions' options are no scale, and their rows stay empty.
            found.append((as_id(row.cells.get(id_column)), cells))
    return tuple(found)
