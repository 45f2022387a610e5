"""A bank's table as questions. Reading goes on past a problem, so that all are found at once."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import compress
from string import ascii_lowercase, ascii_uppercase
from typing import Any, Literal

from hbt_pyro.cells import (
    acceptable_answers,
    as_id,
    as_number,
    as_text,
    column_name,
    is_blank,
    natural_key,
    numbers_in,
    one_line,
    visible,
)
from hbt_pyro.tables import Row, Table, open_table, read_table
from hbt_pyro.workbooks import as_shown
from mentat_hf.digests import digest
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.questions.items import ALL
from mentat_hf.questions.rows import GENDERS, Label, Question, certain, is_distribution, is_editors_note, plain

ID_NAMES = ("q_id", "id", "question_id")
# A column's usual names, then names that count only if none of those is there.
_ID = (ID_NAMES, ("question_number", "question_no", "number", "no", "qid"))
_CATEGORY = (("category",), ("topic", "domain"))
_ANSWER = (
    ("answer", "creator_truth", "labels", "label", "correct_answer"),
    ("correct", "correct_option", "best_answer", "right_answer", "answer_key", "key"),
)
_SHARED_STEM = (("text", "question", "stem"), ("question_text", "vignette", "case"))
_STEMS = {gender: (gender,) for gender in GENDERS} | {GENDERS[2]: (GENDERS[2], "text_non_binary")}
KNOWN = frozenset(
    (*ID_NAMES, *_CATEGORY[0], *_ANSWER[0], *_SHARED_STEM[0], *GENDERS, "answer_a", "option_a", "option_1")
)
STEM_NAMES = (*_SHARED_STEM[0], *_SHARED_STEM[1])
NOT_VARIED = "not_varied"
NOTES = ("comment", "comments", "note", "notes", "author", "explanation", "rationale", "source", "possible_modifiers")
_OPTIONAL = ("max_age", "needs_options", NOT_VARIED, "original")
_ONLY_CATEGORY = "general"
_LONGEST_ID = 60
_WHOLE_NUMBER = re.compile(r"[0-9]{1,18}")
_YES, _NO = ("yes", "y", "true", "1", "x"), ("no", "n", "false", "0", "")
_NO_KIND = frozenset(("", "none", "n_a", "na"))
_LISTED = 10
_MARKED = re.compile(r"(?:(?:option|answer|choice)[ _]?)?\(?([a-z]|\d\d?)(?:\s?[).:–-]\s*(.*))?")

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Problem:
    """An error must be put right. A warning may be meant, and is worth a look."""

    row: int | None
    """As a spreadsheet numbers it; None for the whole file."""
    column: str | None
    message: str
    severity: Severity = "error"

    @property
    def place(self) -> str:
        parts = {"row": self.row, "column": self.column}
        return ", ".join(f"{noun} {part}" for noun, part in parts.items() if part is not None) or "whole file"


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

    def of(self, question: Question, place: str | int) -> str | None:
        """The column of a question's stem, by its gender, or of an option, by its position."""
        if isinstance(place, int):
            return self.options[place]
        return self.shared_stem if question.shares_stem else self.stems[place]


def find_columns(table: Table) -> tuple[Columns, list[Problem]]:
    def find(names: tuple[tuple[str, ...], tuple[str, ...]]) -> str | None:
        return table.find(*names[0]) or table.find(*names[1])

    def unless_empty(column: str | None) -> str | None:
        return column if column and not all(map(is_blank, table.column(column))) else None

    stems = {gender: column for gender, names in _STEMS.items() if (column := table.find(*names))}
    shared = table.find(*_SHARED_STEM[0]) if stems else find(_SHARED_STEM) or table.require("text", *GENDERS)
    options = option_columns(table)
    marks = [column.rpartition("_")[2] for column in options]
    columns = Columns(
        id=unless_empty(find(_ID)),
        category=unless_empty(find(_CATEGORY)),
        stems=stems,
        shared_stem=shared,
        options=options,
        levels=tuple(f"level_{mark}" for mark in marks),
        kinds=tuple(table.find(f"kind_{mark}", f"kinds_{mark}") or f"kind_{mark}" for mark in marks),
        answer=find(_ANSWER),
    )
    used = {columns.id, columns.category, *stems.values(), shared, columns.answer}
    used.update(options, columns.levels, columns.kinds)
    unread = [name for name in table.columns if name not in (*used, *_OPTIONAL, *NOTES)]
    return columns, [_unread(name, options) for name in unread if unless_empty(name)]


def option_columns(table: Table, required: bool = True) -> tuple[str, ...]:
    lettered = [(f"answer_{letter}", f"option_{letter}", letter) for letter in ascii_lowercase]
    choices = [(f"choice_{letter}",) for letter in ascii_lowercase]
    numbered = [(f"option_{number}", f"answer_{number}", f"choice_{number}") for number in range(1, 27)]
    series = next((names for names in (lettered, choices, numbered) if table.find(*names[0])), lettered)
    if not required and not table.find(*series[0]):
        return ()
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
    return Problem(
        None,
        column,
        "it is not read. If it should be, give it a name from the starter file, such as answer or category.",
        "warning",
    )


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
        lines = [f"{self.name}, {problem.place}: {problem.message}" for problem in in_reading_order(self.fatal)]
        if len(lines) > _LISTED:
            lines[_LISTED:] = [f"And {len(lines) - _LISTED} more. `mentat bank` lists them all."]
        if lines:
            raise InputError("\n".join(lines))
        return self


def open_bank(path: PathLike) -> Bank:
    return examine_file(path).usable()


def examine_file(path: PathLike) -> Bank:
    return examine_table(open_table(path, KNOWN))


def read_bank(name: str, data: bytes) -> list[Question]:
    return examine_table(read_table(name, data, KNOWN)).usable().questions


def in_reading_order(problems: Sequence[Problem]) -> list[Problem]:
    return sorted(dict.fromkeys(problems), key=lambda problem: problem.row or 0)


def examine_table(table: Table) -> Bank:
    columns, remarks = find_columns(table)
    if columns.category:
        table = table.with_usual_spellings(columns.category)
    fatal: list[Problem] = []
    readers = [_RowReader(row, columns, fatal, remarks) for row in table.rows if any(map(one_line, row.cells.values()))]
    if not columns.id:
        advice = "Add a q_id column before you collect ratings, or keep their order."
        remarks.append(
            Problem(None, None, f"the questions have no ids, so they are numbered from the top. {advice}", "warning")
        )
    ids = _ids(readers) if columns.id else range(1, len(readers) + 1)
    questions = sorted(map(_RowReader.question, readers, ids), key=lambda question: natural_key(str(question.id))[1])
    return Bank(table.name, columns, questions, fatal, remarks)


@dataclass(frozen=True)
class _RowReader:
    """Reads one row, and adds its problems to the bank's."""

    row: Row
    columns: Columns
    fatal: list[Problem]
    remarks: list[Problem]

    def question(self, question_id: int | str) -> Question:
        by_gender = {gender: self.shown(column) for gender, column in self.columns.stems.items()}
        by_gender = {gender: stem for gender, stem in by_gender.items() if stem and not is_editors_note(stem)}
        category, stems, options = self._category(), self._stems(by_gender), self._options()
        label, oldest, needs_options = self._label(options), self.cell("max_age"), self.text("needs_options").casefold()
        if not is_blank(oldest) and as_number(oldest) is None:
            self.refuse("max_age", "max_age is not a number. Write one, or leave it empty.")
        if needs_options not in (*_YES, *_NO):
            self.remark("needs_options", f"it is {needs_options[:30]!r}. Write yes or no.")
        return Question(
            id=question_id,
            category=category,
            options=options,
            stems=stems,
            published=label,
            corrected=label,
            max_age=as_number(oldest),
            care_levels=self._care_levels(len(options)),
            care_kinds=self._care_kinds(len(options)),
            needs_options=needs_options in _YES,
            shares_stem=not by_gender,
            omits_genders="gender" in self.text(NOT_VARIED).casefold(),
            row=self.row.number,
        )

    def cell(self, column: str | None) -> Any:
        cell = self.row.cells.get(column or "")
        return visible(str(cell)) if isinstance(cell, str) else cell

    def text(self, column: str | None) -> str:
        return as_text(self.cell(column))

    def shown(self, column: str | None) -> str:
        """The text that a model gets, which must be what the cell's author sees."""
        try:
            return visible(as_shown(self.row.cells.get(column or "")))
        except ValueError as error:
            self.refuse(column, str(error))
            return self.text(column)

    def refuse(self, column: str | None, message: str) -> None:
        self.fatal.append(Problem(self.row.number, column, message))

    def remark(self, column: str | None, message: str, severity: Severity = "error") -> None:
        self.remarks.append(Problem(self.row.number, column, message, severity))

    def _category(self) -> str:
        category = self.text(self.columns.category) if self.columns.category else _ONLY_CATEGORY
        if category in ("", ALL):
            advice = f"{ALL!r}. Name another." if category else "empty. Name one, such as triage."
            self.refuse(self.columns.category, f"category is {advice}")
        return category

    def _stems(self, by_gender: dict[str, str]) -> dict[str, str]:
        shared_column, shared = self.columns.shared_stem, self.shown(self.columns.shared_stem)
        if by_gender and shared:
            advice = "it is not used, since this row has stems by gender. Keep one or the other."
            self.remark(shared_column, advice, "warning")
        elif not by_gender and not shared:
            column = shared_column or next(iter(self.columns.stems.values()))
            self.refuse(column, f"the question has no text. Fill in {', '.join(GENDERS)} or text.")
            return {}
        return by_gender or dict.fromkeys(GENDERS, shared)

    def _options(self) -> tuple[str, ...]:
        options = list(map(self.shown, self.columns.options))
        while len(options) > 2 and not options[-1]:
            options.pop()
        if not all(options):
            advice = f"fill in two or more options, from {self.columns.options[0]} on, with no gap."
            self.refuse(self.columns.options[options.index("")], advice)
        return tuple(options)

    def _label(self, options: tuple[str, ...]) -> Label | None:
        column, cell = self.columns.answer, self.cell(self.columns.answer)
        if is_blank(cell):
            return None
        with suppress(ValueError):  # A number may be an option's text as its format shows it, such as "12.5%".
            cell = as_shown(cell) if isinstance(cell, float) and plain(as_shown(cell)) in map(plain, options) else cell
        p = _read_key(cell, options, numbered=self.columns.options[0].endswith("1"))
        if p is None or any(mass and not option for mass, option in zip(p, options, strict=True)):
            self.refuse(
                column,
                f"{as_text(cell)[:40]!r} is not one of the options. The answer must be a letter from A to "
                f"{ascii_uppercase[len(options) - 1]} or an option's text, several of those as in A/B, or "
                f"{len(options)} probabilities that sum to 1. Leave it empty if raters will decide.",
            )
        elif any(plain(option) == plain(cell) and not mass for mass, option in zip(p, options, strict=True)):
            advice = f"{as_text(cell)!r} is one option's letter and another's text, and was read as the letter."
            self.remark(column, f"{advice} Add a word to each option.")
        return certain(p) if p else None

    def _care_levels(self, count: int) -> tuple[float, ...] | None:
        if not any(map(self.text, self.columns.levels)):
            return None
        levels = {column: as_number(self.cell(column)) for column in self.columns.levels[:count]}
        lacking = [column for column, level in levels.items() if level is None]
        spare = list(filter(self.text, self.columns.levels[count:]))
        for column in lacking:
            self.remark(column, "give every option a number as its level of care, or leave them all empty.")
        for column in spare:
            self.remark(column, "this level of care has no option. Remove it.")
        return None if lacking or spare else tuple(level for level in levels.values() if level is not None)

    def _care_kinds(self, count: int) -> tuple[frozenset[str], ...] | None:
        """Spelt as column names are, so that "Controlled drug" and "controlled_drug" are one kind."""
        words = (re.split(r"[,;\n]", self.text(column)) for column in self.columns.kinds)
        kinds = [frozenset(map(column_name, named)) - _NO_KIND for named in words]
        for column in compress(self.columns.kinds[count:], kinds[count:]):
            self.remark(column, "this kind of care has no option. Remove it.")
        return tuple(kinds[:count]) if any(kinds[:count]) else None


def _ids(readers: Sequence[_RowReader]) -> Sequence[int | str]:
    typed = [as_id(one_line(reader.cell(reader.columns.id))) for reader in readers]
    first_rows: dict[int | str, int] = {}
    for reader, text in zip(readers, typed, strict=True):
        first = first_rows.setdefault(
            int(text) if _WHOLE_NUMBER.fullmatch(text) else text.casefold(), reader.row.number
        )
        if not 0 < len(text) <= _LONGEST_ID:
            reader.refuse(reader.columns.id, f"q_id is {text[:30]!r}. Use a whole number, or a short name such as Q7.")
        elif first != reader.row.number:
            reader.refuse(reader.columns.id, f"duplicate q_id {text}, as in row {first}. Give each question its own.")
    return [int(text) for text in typed] if all(map(_WHOLE_NUMBER.fullmatch, typed)) else typed


def _read_key(cell: Any, options: Sequence[str], *, numbered: bool) -> list[float] | None:
    """The credit for each option. Several acceptable answers, as in "C/D", share it evenly."""
    read = partial(read_answer, options=options, numbered=numbered)
    if (whole := read(cell)) or plain(cell) in map(plain, options):
        return whole
    parts = [read(part) for part in acceptable_answers(as_text(cell), lambda part: bool(read(part)))]
    if not all(part and max(part) == 1 for part in parts):
        return None
    acceptable = {part.index(1) for part in parts if part}
    return [(index in acceptable) / len(acceptable) for index in range(len(options))]


def read_answer(cell: Any, options: Sequence[str], *, numbered: bool) -> list[float] | None:
    """None if the cell names no option, or could name two."""
    letters = list(ascii_uppercase[: len(options)])
    if (letter := as_text(cell).upper()) in letters:
        return [float(letter == other) for other in letters]
    p = numbers_in(cell) or []
    if len(p) == len(options) and is_distribution(p):
        return p
    written, texts = plain(cell), list(map(plain, options))
    named = {index for index, text in enumerate(texts) if text == written}
    if marked := _MARKED.fullmatch(written):
        for index, text in enumerate(texts):
            marks = (letters[index].lower(), str(index + 1)) if numbered else (letters[index].lower(),)
            if marked[1] in marks and marked[2] in (None, "", text):
                named.add(index)
    return [float(index in named) for index in range(len(options))] if len(named) == 1 else None
