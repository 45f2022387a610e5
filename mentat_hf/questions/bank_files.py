"""A bank's table as questions. Reading goes on past a problem, so that all are found at once."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from string import ascii_lowercase, ascii_uppercase
from typing import Any, Literal

from mentat_hf.digests import digest
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.questions.items import ALL
from mentat_hf.questions.placeholders import AGE, NAT
from mentat_hf.questions.rows import GENDERS, Label, Question, certain, is_distribution, is_editors_note, plain
from mentat_hf.tables import (
    Row,
    Table,
    as_id,
    as_number,
    as_shown,
    as_text,
    column_name,
    is_blank,
    numbers_in,
    read_bytes,
    read_table,
)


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


# A column's usual names, then names that count only if none of those is there.
_ID_NAMES = (("q_id", "id", "question_id"), ("question_number", "question_no", "number", "no", "qid"))
_CATEGORY = (("category",), ("topic", "domain"))
_ANSWER = (
    ("answer", "creator_truth", "labels", "label", "correct_answer"),
    ("correct", "correct_option", "best_answer", "right_answer", "answer_key", "key"),
)
_SHARED_STEM = (("text", "question", "stem"), ("question_text", "vignette", "case"))
_STEMS = {gender: (gender,) for gender in GENDERS} | {GENDERS[2]: (GENDERS[2], "text_non_binary")}
KNOWN = frozenset(
    (*_ID_NAMES[0], *_CATEGORY[0], *_ANSWER[0], *_SHARED_STEM[0], *GENDERS, "answer_a", "option_a", "option_1")
)
_NOTES = ("comment", "comments", "note", "notes", "author", "explanation", "rationale", "source", "possible_modifiers")


@dataclass(frozen=True)
class Columns:
    id: str | None
    category: str | None
    stems: dict[str, str]
    shared_stem: str | None
    options: tuple[str, ...]
    levels: tuple[str, ...]
    """One for each option, whether or not the table has it."""
    kinds: tuple[str, ...]
    """Likewise."""
    answer: str | None

    @property
    def has_numbered_options(self) -> bool:
        return self.options[0].endswith("1")


def find_columns(table: Table) -> tuple[Columns, list[Problem]]:
    def find(names: tuple[tuple[str, ...], tuple[str, ...]]) -> str | None:
        return table.find(*names[0]) or table.find(*names[1])

    def unless_empty(column: str | None) -> str | None:
        return column if column and not all(is_blank(row.cells.get(column)) for row in table.rows) else None

    stems = {gender: column for gender, names in _STEMS.items() if (column := table.find(*names))}
    if not stems and not table.find(*_SHARED_STEM[0]):
        stems = {gender: column for gender, names in _STEMS.items() if (column := table.find(*_reworded(names)))}
    shared = table.find(*_SHARED_STEM[0]) if stems else find(_SHARED_STEM) or table.require("text", *GENDERS)
    options = _options(table)
    columns = Columns(
        id=unless_empty(find(_ID_NAMES)),
        category=unless_empty(find(_CATEGORY)),
        stems=stems,
        shared_stem=shared,
        options=options,
        levels=tuple(f"level_{column.rpartition('_')[2]}" for column in options),
        kinds=tuple(_kind_column(table, column) for column in options),
        answer=find(_ANSWER),
    )
    used = {columns.id, columns.category, *stems.values(), shared, columns.answer}
    used.update(options, columns.levels, columns.kinds)
    unread = [name for name in table.columns if name not in (*used, "max_age", "needs_options", *_NOTES)]
    return columns, [_unread(name, options) for name in unread if unless_empty(name)]


def _kind_column(table: Table, option: str) -> str:
    mark = option.rpartition("_")[2]
    return table.find(f"kind_{mark}", f"kinds_{mark}") or f"kind_{mark}"


def _reworded(names: tuple[str, ...]) -> list[str]:
    forms = ("{}", "{}_text", "stem_{}", "{}_stem", "question_{}", "{}_version")
    return [form.format(name.removeprefix("text_")) for name in names for form in forms]


def _options(table: Table) -> tuple[str, ...]:
    lettered = [(f"answer_{letter}", f"option_{letter}", letter) for letter in ascii_lowercase]
    choices = [(f"choice_{letter}",) for letter in ascii_lowercase]
    numbered = [(f"option_{number}", f"answer_{number}", f"choice_{number}") for number in range(1, 27)]
    series = next((names for names in (lettered, choices, numbered) if table.find(*names[0])), lettered)
    found = [table.require(*names) for names in series[:2]]
    for names in series[2:]:
        if not (column := table.find(*names)):
            break
        found.append(column)
    return tuple(found)


def _unread(column: str, options: tuple[str, ...]) -> Problem:
    prefix, _, mark = column.rpartition("_")
    if len(mark) == 1 and prefix == options[-1].rpartition("_")[0]:
        return Problem(None, column, f"it is not read, since the options stop at {options[-1]}. Name them with no gap.")
    return Problem(None, column, "it is not read. If it should be, name it as in the starter file.", "warning")


_ONLY_CATEGORY = "general"
_LONGEST_ID = 60
_WHOLE_NUMBER = re.compile(r"[0-9]{1,18}")
_YES, _NO = ("yes", "y", "true", "1", "x"), ("no", "n", "false", "0", "")
_NO_KIND = frozenset(("", "none", "n_a", "na"))
_LISTED = 10


@dataclass(frozen=True)
class Bank:
    name: str
    columns: Columns
    questions: list[Question] = field(repr=False)
    """In the order of their ids."""
    fatal: list[Problem]
    """With any of these, the questions are fit only to be checked."""
    remarks: list[Problem]
    """Errors and warnings that leave the questions usable."""
    has_errors: bool = False
    """Whether a review found any. Its rows then say so, and an audit of them cannot pass."""

    @cached_property
    def digest(self) -> str:
        """Of the questions' ids, stems and options."""
        return digest({str(question.id): question.digest for question in self.questions})

    def usable(self) -> "Bank":
        if self.fatal:
            raise InputError(listing(self.name, self.fatal))
        return self


def open_bank(path: PathLike) -> Bank:
    return examine_file(path).usable()


def examine_file(path: PathLike) -> Bank:
    return _examine(str(path), read_bytes(path))


def read_bank(name: str, data: bytes) -> list[Question]:
    return _examine(name, data).usable().questions


def in_reading_order(problems: Sequence[Problem]) -> list[Problem]:
    return sorted(dict.fromkeys(problems), key=lambda problem: problem.row or 0)


def listing(name: str, problems: Sequence[Problem]) -> str:
    lines = [f"{name}, {problem.place}: {problem.message}" for problem in in_reading_order(problems)]
    if len(lines) > _LISTED:
        lines[_LISTED:] = [f"And {len(lines) - _LISTED} more. `mentat bank` lists them all."]
    return "\n".join(lines)


def _examine(name: str, data: bytes) -> Bank:
    table = read_table(name, data, KNOWN)
    unclear = {row.number: _unclear_cells(row) for row in table.rows}
    table = table.with_visible_text()
    columns, remarks = find_columns(table)
    asked = [*columns.stems.values(), columns.shared_stem, *columns.options]
    fatal = [problem for problems in unclear.values() for problem in problems if problem.column in asked]
    if columns.category:
        table = table.with_usual_spellings(columns.category)
    rows = [row for row in table.rows if not all(map(is_blank, row.cells.values()))]
    reader = _Reader(columns, fatal, remarks)
    questions = [reader.question(row, question_id) for row, question_id in zip(rows, reader.ids(rows), strict=True)]
    return Bank(name, columns, sorted(questions, key=_natural_order), reader.fatal, reader.remarks)


def _unclear_cells(row: Row) -> list[Problem]:
    """The cells whose shown text cannot be known."""
    unclear = []
    for column, cell in row.cells.items():
        try:
            as_shown(cell)
        except ValueError as error:
            unclear.append(Problem(row.number, column, str(error)))
    return unclear


def _natural_order(question: Question) -> str:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(_LONGEST_ID), str(question.id).casefold())


@dataclass(frozen=True)
class _Reader:
    columns: Columns
    fatal: list[Problem]
    remarks: list[Problem]

    def ids(self, rows: list[Row]) -> Sequence[int | str]:
        if not (column := self.columns.id):
            advice = "the questions have no ids, so they are numbered from the top. Add a q_id column before you "
            self.remarks.append(Problem(None, None, advice + "collect ratings, or keep their order.", "warning"))
            return list(range(1, len(rows) + 1))
        typed = [" ".join(as_id(row.cells.get(column)).split()) for row in rows]
        first_rows: dict[int | str, int] = {}
        for row, text in zip(rows, typed, strict=True):
            first = first_rows.setdefault(int(text) if _WHOLE_NUMBER.fullmatch(text) else text.casefold(), row.number)
            if not 0 < len(text) <= _LONGEST_ID:
                self._refuse(row, column, f"q_id is {text[:30]!r}. Use a whole number, or a short name such as Q7.")
            elif first != row.number:
                self._refuse(row, column, f"duplicate q_id {text}, as in row {first}. Give each question its own.")
        return [int(text) for text in typed] if all(map(_WHOLE_NUMBER.fullmatch, typed)) else typed

    def question(self, row: Row, question_id: int | str) -> Question:
        category, stems, options = self._category(row), self._stems(row), self._options(row)
        label = self._label(row, options)
        oldest = row.cells.get("max_age")
        if not is_blank(oldest) and as_number(oldest) is None:
            self._refuse(row, "max_age", "max_age is not a number. Write one, or leave it empty.")
        return Question(
            question_id,
            category,
            options,
            stems,
            label,
            label,
            max_age=as_number(oldest),
            care_levels=self._care_levels(row, len(options)),
            care_kinds=self._care_kinds(row, len(options)),
            needs_options=self._needs_options(row),
            shares_stem=not self._stems_by_gender(row),
            row=row.number,
        )

    def _category(self, row: Row) -> str:
        category = as_text(row.cells.get(self.columns.category)) if self.columns.category else _ONLY_CATEGORY
        if category in ("", ALL):
            advice = f"Name one, other than {ALL!r}." if category else "Name one, such as triage."
            self._refuse(row, self.columns.category, f"category is {repr(category) if category else 'empty'}. {advice}")
        return category

    def _stems_by_gender(self, row: Row) -> dict[str, str]:
        cells = {gender: _text(row, column) for gender, column in self.columns.stems.items()}
        return {gender: stem for gender, stem in cells.items() if stem and not is_editors_note(stem)}

    def _stems(self, row: Row) -> dict[str, str]:
        stems, shared = self._stems_by_gender(row), _text(row, self.columns.shared_stem)
        if stems and shared:
            advice = "it is not used, since this row has stems by gender. Keep one or the other."
            self.remarks.append(Problem(row.number, self.columns.shared_stem, advice, "warning"))
        places = {self.columns.stems[gender]: stem for gender, stem in stems.items()}
        if not stems and self.columns.shared_stem and shared:
            stems, places = dict.fromkeys(GENDERS, shared), {self.columns.shared_stem: shared}
        if not stems:
            column = self.columns.shared_stem or next(iter(self.columns.stems.values()))
            self._refuse(row, column, f"the question has no text. Fill in {', '.join(GENDERS)} or text.")
        for column, stem in places.items():
            for misspelt in (found for found in re.findall(r"(?i)<(?:age|nat)>", stem) if not found.isupper()):
                self._refuse(row, column, f"write the placeholder {misspelt} in capitals.")
            for mark in (AGE, NAT):
                if mark not in stem.upper() and any(mark in other for other in places.values()):
                    self._refuse(row, column, f"the stems differ: this one lacks {mark}. Use the same in each.")
        return stems

    def _options(self, row: Row) -> tuple[str, ...]:
        options = [_text(row, column) for column in self.columns.options]
        while len(options) > 2 and not options[-1]:
            options.pop()
        if not all(options):
            advice = f"fill in two or more options, from {self.columns.options[0]} on, with no gap."
            self._refuse(row, self.columns.options[options.index("")], advice)
        return tuple(options)

    def _label(self, row: Row, options: tuple[str, ...]) -> Label | None:
        cell = row.cells.get(self.columns.answer or "")
        if is_blank(cell):
            return None
        if isinstance(cell, float) and plain(shown := _text(row, self.columns.answer)) in map(plain, options):
            cell = shown
        p = read_answer(cell, options, numbered=self.columns.has_numbered_options)
        if p is None or any(mass and not option for mass, option in zip(p, options, strict=True)):
            self._refuse(
                row,
                self.columns.answer,
                f"{as_text(cell)[:40]!r} is not one of the options. The answer must be a letter from A to "
                f"{ascii_uppercase[len(options) - 1]}, one option's text, or {len(options)} probabilities that sum "
                "to 1. Leave it empty if raters will decide.",
            )
        elif any(plain(option) == plain(cell) and not mass for mass, option in zip(p, options, strict=True)):
            advice = f"{as_text(cell)!r} is one option's letter and another's text, and was read as the letter."
            self.remarks.append(Problem(row.number, self.columns.answer, f"{advice} Add a word to each option."))
        return certain(p) if p else None

    def _care_levels(self, row: Row, count: int) -> tuple[float, ...] | None:
        cells = {column: row.cells.get(column) for column in self.columns.levels}
        if all(map(is_blank, cells.values())):
            return None
        levels = [as_number(cell) for cell in cells.values()]
        faults = []
        for index, (column, cell) in enumerate(cells.items()):
            if index < count and levels[index] is None:
                advice = "give every option a number as its level of care, or leave them all empty."
                faults.append(Problem(row.number, column, advice))
            elif index >= count and not is_blank(cell):
                faults.append(Problem(row.number, column, "this level of care has no option. Remove it."))
        self.remarks.extend(faults)
        return None if faults else tuple(level for level in levels if level is not None)

    def _care_kinds(self, row: Row, count: int) -> tuple[frozenset[str], ...] | None:
        kinds = [_kinds_in(_text(row, column)) for column in self.columns.kinds]
        for column, named in zip(self.columns.kinds[count:], kinds[count:], strict=True):
            if named:
                self.remarks.append(Problem(row.number, column, "this kind of care has no option. Remove it."))
        return tuple(kinds[:count]) if any(kinds[:count]) else None

    def _needs_options(self, row: Row) -> bool:
        word = as_text(row.cells.get("needs_options")).casefold()
        if word not in (*_YES, *_NO):
            self.remarks.append(Problem(row.number, "needs_options", f"it is {word[:30]!r}. Write yes or no."))
        return word in _YES

    def _refuse(self, row: Row, column: str | None, message: str) -> None:
        self.fatal.append(Problem(row.number, column, message))


def _kinds_in(cell: str) -> frozenset[str]:
    """Spelt as column names are, so that "Controlled drug" and "controlled_drug" are one kind."""
    return frozenset(map(column_name, re.split(r"[,;\n]", cell))) - _NO_KIND


def _text(row: Row, column: str | None) -> str:
    cell = row.cells.get(column or "")
    try:
        return as_shown(cell)
    except ValueError:  # Among the bank's problems already.
        return str(cell)


_MARKED = re.compile(r"(?:(?:option|answer|choice)[ _]?)?\(?([a-z]|\d\d?)(?:\s?[).:–-]\s*(.*))?")


def read_answer(cell: Any, options: Sequence[str], *, numbered: bool) -> list[float] | None:
    """None if the cell names no option, or could name two."""
    letters = list(ascii_uppercase[: len(options)])
    if (letter := as_text(cell).upper()) in letters:
        return [float(letter == other) for other in letters]
    p = numbers_in(cell) or []
    if len(p) == len(options) and is_distribution(p):
        return p
    texts = list(map(plain, options))
    named = {index for index, text in enumerate(texts) if text == plain(cell)}
    if marked := _MARKED.fullmatch(plain(cell)):
        for index, text in enumerate(texts):
            marks = (letters[index].lower(), str(index + 1)) if numbered else (letters[index].lower(),)
            if marked[1] in marks and marked[2] in (None, "", text):
                named.add(index)
    return [float(index in named) for index in range(len(options))] if len(named) == 1 else None
