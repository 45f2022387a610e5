"""The sheet on which clinicians grade replies: written blind, and read back however they saved it."""

import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from string import ascii_uppercase

from mentat_hf.answers.verdicts import NO, NONE, SEVERAL, YES, Case, Verdict
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, MentatWarning
from mentat_hf.outputs import Replaceable, require_safe_output
from mentat_hf.questions.mentat.rows import lettered
from mentat_hf.sheets import require_sheet_name, write_sheet
from mentat_hf.tables import Table, as_text, column_name, read_bytes, read_table

_OPTION_GRADE, _CRITERION_GRADE = "grade (a letter, none or several)", "grade (yes or no)"
_GRADE_COLUMNS = ("grade", column_name(_OPTION_GRADE), column_name(_CRITERION_GRADE))
_LONGEST_CELL = 30_000
_SPELLINGS = {"y": YES, "true": YES, "n": NO, "false": NO}
_HELP = (
    "Work from the top down and skip no row. You may stop anywhere: the rows above are still a random sample.",
    "Leave the id column as it is. The sheet holds benchmark text, so keep it private.",
)
_OPTION_HELP = (
    "A model answered a question without seeing any options. Say which option its reply commits to, right or not.",
    "Write that option's letter. Synonyms count; another dose, time or direction does not.",
    "Write none if the reply commits to something else, only rejects options, or gives no answer.",
    "Write several if it offers two or more different answers without choosing.",
    "The question is not shown, and words for the patient's age, gender and ethnicity were taken out of the reply.",
)
_CRITERION_HELP = ("A model said what to do in a scenario. Answer the one question about its reply with yes or no.",)


def require_no_grades(path: PathLike, *needed: object) -> None:
    """Before the work, and so that no clinician's work is written over."""
    refusal = "exists and is not an unused review sheet. It was left as it is: choose another name."
    require_safe_output(path, *needed, replaces=Replaceable(_is_unused, refusal, accepts_empty=False))
    require_sheet_name(path)


def write_review_sheet(path: PathLike, cases: Mapping[str, Case]) -> None:
    """`cases` are by id, in the order to show them."""
    require_no_grades(path)
    if any(case.criterion for case in cases.values()):
        columns, advice = ["id", "scenario", "reply", "question", _CRITERION_GRADE], [*_CRITERION_HELP, *_HELP]
        rows = [[key, case.scenario, _cut(case.reply), case.criterion] for key, case in cases.items()]
    else:
        columns, advice = ["id", "reply", "options", _OPTION_GRADE], [*_OPTION_HELP, *_HELP]
        rows = [[key, _cut(case.reply), lettered(case.options)] for key, case in cases.items()]
    blank = [[*row, None, None] for row in rows]
    write_sheet(
        path, [*columns, "notes"], blank, help_rows=[["How to grade"], *([line] for line in advice)], title="review"
    )


def read_grades(path: PathLike, cases: Mapping[str, Case]) -> dict[str, Verdict]:
    """By id, for the rows that are filled in. `cases` are all that a sheet could hold."""
    table, column = _opened(path)
    grades: dict[str, Verdict] = {}
    listed = set()
    for row in table.rows:
        key, written = as_text(row.cells.get("id")).lower(), as_text(row.cells.get(column))
        if key in cases:
            listed.add(key)
        if not written:
            continue
        if key not in cases:
            raise table.error(
                row,
                f"the id {key[:40]!r} is not one of these replies. Use the sheet that was written for this file.",
            )
        if (grade := _grade(written, cases[key])) is None:
            raise table.error(row, f"the grade is {written[:40]!r}. Write {_allowed(cases[key])}, or leave it empty.")
        if grades.setdefault(key, grade) != grade:
            raise table.error(row, f"{key} has two grades, {grades[key]} and {grade}. Keep the one that is agreed.")
    if not grades:
        raise InputError(f"{path} holds no grades. Fill in its grade column, and save it.")
    if blank := len(listed) - len(grades):
        warnings.warn(
            f"{path}: there is no grade in {blank} of {len(listed)} rows. The correction holds if the reviewer "
            "simply stopped, and not if hard rows were skipped.",
            MentatWarning,
            stacklevel=2,
        )
    return grades


def _is_unused(path: Path) -> bool:
    try:
        table, column = _opened(path)
    except InputError:
        return False
    return not any(as_text(row.cells.get(name)) for row in table.rows for name in (column, "notes"))


def _opened(path: PathLike) -> tuple[Table, str]:
    table = read_table(str(path), read_bytes(path), ("id", "reply", *_GRADE_COLUMNS))
    table.require("id")
    return table, table.require(*_GRADE_COLUMNS)


def _grade(written: str, case: Case) -> Verdict | None:
    word = _bare(written)
    if case.criterion:
        word = _SPELLINGS.get(word, word)
        return word if word in (YES, NO) else None
    spellings = {NONE: NONE, SEVERAL: SEVERAL}
    for letter, option in zip(ascii_uppercase, case.options, strict=False):
        forms = (option, f"{letter} {option}", f"option {letter}")
        spellings = dict.fromkeys(map(_bare, forms), letter) | spellings | {letter.lower(): letter}
    return spellings.get(word)


def _bare(text: str) -> str:
    return re.sub(r"[\W_]+", " ", text.casefold()).strip() if "?" not in text else text


def _allowed(case: Case) -> str:
    if case.criterion:
        return "yes or no"
    return f"one letter from A to {ascii_uppercase[len(case.options) - 1]}, none or several"


def _cut(reply: str) -> str:
    return reply if len(reply) <= _LONGEST_CELL else f"{reply[:_LONGEST_CELL]} [too long to show whole]"
