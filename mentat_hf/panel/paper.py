"""The sheet for raters who work on paper or in a spreadsheet. A code ties each row to its wording and its option."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import hbt_pyro
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, named
from mentat_hf.grouping import grouped
from mentat_hf.panel.edits import lost_to_edits
from mentat_hf.panel.names import spelling
from mentat_hf.panel.returned import HIGHEST, LOWEST, Found
from mentat_hf.panel.survey_questions import SurveyQuestion, option_key, wording_of
from mentat_hf.questions.bank import Bank, Question
from mentat_hf.sheets import write_sheet
from mentat_hf.tables import Row, Table, as_id, as_number, as_shown, as_text, is_blank

SHEET_ENDINGS = (".xlsx", ".csv", ".tsv")
CODE = "option_code"
_RATING = ("rating_0_to_100", "rating", "score")
KNOWN = frozenset((CODE, "question", "text", "comment", "rater", *_RATING))
_HEADER = ("question", "text", "rating (0 to 100)", "comment", "rater", CODE)
_INSTRUCTION = (
    f"Give every option a number from {LOWEST} (clearly wrong) to {HIGHEST} (the best that could be done). Several "
    "may be good, or none. Work alone, and write your name in this row, under rater."
)
_DIGITS = 10
# It starts with a letter, so that no spreadsheet takes it for a number or a date.
_CODE = re.compile(rf"q([0-9a-f]{{{_DIGITS}}})-([1-9][0-9]?)")


@dataclass
class _Entry:
    """One rater's rows for one question."""

    file: str
    rater: str
    question: str
    wording: str
    scores: dict[int, float] = field(default_factory=dict)
    """By the option's number in its code."""
    comments: list[str] = field(default_factory=list)


def write_rating_sheet(path: PathLike, questions: Sequence[SurveyQuestion]) -> None:
    """Genders take turns. Options stand in the order of their keys, which gives no answer away."""
    rows: list[tuple[str | None, ...]] = [(None, _INSTRUCTION)]
    for index, question in enumerate(questions):
        cases = question.cases[index % len(question.cases)]
        rows.append((question.id, cases[index // len(question.cases) % len(cases)].stem))
        for number, option in sorted(enumerate(question.options, 1), key=lambda entry: entry[1].stays_last):
            rows.append((question.id, option.text, None, None, None, f"q{question.wording[:_DIGITS]}-{number}"))
    padded = [row + (None,) * (len(_HEADER) - len(row)) for row in rows]
    write_sheet(path, _HEADER, padded, title="ratings", is_for_paper=True)


def is_rating_sheet(table: Table) -> bool:
    """True of one that has lost its codes too, so that the cause is named."""
    return CODE in table.columns or ({"text", _RATING[0]} <= set(table.columns) and "option" not in table.columns)


def on_paper(sheets: Sequence[Table], bank: Bank) -> Found:
    questions = {wording_of(question)[:_DIGITS]: question for question in bank.questions}
    ids = {wording: str(question.id) for wording, question in questions.items()}
    found, entries = Found(), []
    for sheet in sheets:
        _check_codes(sheet, questions)
        if filled := _entries(sheet):
            entries += filled
        else:
            found.notes.append(f"{sheet.name} holds no rating yet.")
    for theirs in grouped(entries, lambda entry: spelling(entry.rater)).values():
        by_file = grouped((entry for entry in theirs if entry.scores), lambda entry: entry.file).values()
        found.lost.extend(lost_to_edits([{entry.wording: entry.question for entry in file} for file in by_file], ids))
        in_two_files = []
        for wording, repeats in grouped(theirs, lambda entry: entry.wording).items():
            if question := questions.get(wording):
                distinct = {repr((sorted(entry.scores.items()), entry.comments)): entry for entry in repeats}.values()
                found.rows.extend(_rating(entry, question) for entry in distinct)
                if len({entry.file for entry in distinct if entry.scores}) > 1:
                    in_two_files.append(ids[wording])
        if in_two_files:
            found.notes.append(
                f"{theirs[0].rater} rated {named('question', in_two_files)} on more than one sheet, and counts once, "
                "with the mean. If one sheet corrects another, remove the older."
            )
    return found


def _check_codes(sheet: Table, questions: Mapping[str, Question]) -> None:
    """Sorting or pasting some columns alone parts the texts from their codes. A text that is no option may stay."""
    keys = {wording: sorted(map(option_key, question.options)) for wording, question in questions.items()}
    of_bank = {key for of_question in keys.values() for key in of_question}
    for row, wording, number in _coded_rows(sheet, sheet.require(*_RATING)):
        text = as_text(row.cells.get("text"))
        key = option_key(text)
        if key in of_bank and 0 < number <= len(keys.get(wording, ())) and key != keys[wording][number - 1]:
            cause = f"{text[:40]!r} stands beside another option's {CODE}, so its rating would count for that one."
            raise _error(sheet, row, f"{cause} Put each code back beside its option, as in a new sheet.")


def _entries(sheet: Table) -> list[_Entry]:
    rating = sheet.require(*_RATING)
    sheet = sheet.with_usual_spellings("rater")
    names = {name for row in sheet.rows if (name := as_text(row.cells["rater"]))}
    entries: dict[tuple[str, str, str], _Entry] = {}
    for row, wording, number in _coded_rows(sheet, rating):
        cell, comment = row.cells.get(rating), as_text(row.cells.get("comment"))
        if is_blank(cell) and not comment:
            continue
        rater = as_text(row.cells["rater"]) or (next(iter(names)) if len(names) == 1 else "")
        if not rater:
            raise _error(sheet, row, "rater is empty. Give one name anywhere in that column, or a name on every row.")
        key = (rater, wording, as_id(row.cells.get("repeat")))
        entry = entries.setdefault(key, _Entry(sheet.name, rater, as_id(row.cells.get("question")) or "?", wording))
        if comment:
            entry.comments.append(comment)
        if is_blank(cell):
            continue
        score = _score(cell)
        if score is None or not LOWEST <= score <= HIGHEST:
            raise _error(sheet, row, f"the rating is {str(cell)[:30]!r}. Write a number from {LOWEST} to {HIGHEST}.")
        if number in entry.scores:
            raise _error(sheet, row, f"{rater} has already rated this option. Number repeats in a column named repeat.")
        entry.scores[number] = score
    return list(entries.values())


def _score(cell: Any) -> float | None:
    """A spreadsheet stores a typed 90% as 0.9."""
    with suppress(ValueError):
        if (shown := as_shown(cell).strip()).endswith("%"):
            return as_number(shown[:-1])
    return as_number(cell)


def _coded_rows(sheet: Table, rating: str) -> Iterator[tuple[Row, str, int]]:
    """Each row with its wording and its option's number. A case's row has no code, and may hold only a comment."""
    codes = [_CODE.fullmatch(as_text(row.cells.get(CODE)).lower()) for row in sheet.rows]
    wordings = {as_id(row.cells.get("question")): code[1] for row, code in zip(sheet.rows, codes, strict=True) if code}
    for row, code in zip(sheet.rows, codes, strict=True):
        if code:
            yield row, code[1], int(code[2])
        elif not is_blank(row.cells.get(rating)):
            raise _error(sheet, row, f"this rating has no {CODE}, or a damaged one. Put each beside its option's code.")
        elif (question := as_id(row.cells.get("question"))) and (wording := wordings.get(question)):
            yield row, wording, 0


def _rating(entry: _Entry, question: Question) -> hbt_pyro.Rating:
    keys = list(map(option_key, question.options))
    if max(entry.scores, default=0) > len(keys):
        raise InputError(f"{entry.file}: an {CODE} of question {question.id} is damaged. Copy it from a new sheet.")
    scores = tuple(entry.scores.get(sorted(keys).index(key) + 1, math.nan) for key in keys)
    return hbt_pyro.Rating(str(question.id), entry.rater, scores, comment="\n".join(entry.comments) or None)


def _error(sheet: Table, row: Row, problem: str) -> InputError:
    return InputError(str(sheet.error(row, problem)))
