"""A blind, random sample for clinicians to grade, its sheet, and what their grades say about the judge."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, repeat, zip_longest
from pathlib import Path
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np

from hbt_pyro.cells import as_text, column_name
from hbt_pyro.tables import Table, grouped, open_table
from mentat_hf.answers.reading import ParsedResponse
from mentat_hf.answers.table import ScoreTable, as_estimate, mean_estimate, row_scores
from mentat_hf.answers.verdicts import NO, NONE, OPTION, SEVERAL, YES, Judged, Verdict
from mentat_hf.digests import digest
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.judge.cases import Case, cases_of, metric_of, shares_of
from mentat_hf.judge.readings import JudgeReview, keys_of
from mentat_hf.models.replies import whole_text
from mentat_hf.options import GradeOptions
from mentat_hf.outputs import Replaceable, require_safe_output, require_sheet_name, write_sheet
from mentat_hf.questions.rows import lettered
from mentat_hf.stats import RATE, Bootstrap, Estimate, corrected_rate
from mentat_hf.stats.group_test import means_by
from mentat_hf.stats.metrics import ACCURACY, Metric


class _Unit(NamedTuple):
    """One case of one reply."""

    id: str
    """It tells a reviewer nothing, and fits no other reply. The letter keeps a spreadsheet from making it a number."""
    row: int
    parsed: ParsedResponse
    topic: str
    case: Case


def review_judges(table: ScoreTable, judged: Judged, options: GradeOptions) -> JudgeReview | None:
    """What the `reviewed` sheet says about the judges of this table, if one is given. It also writes a new `sheet`."""
    units = [
        _Unit(_id_of(parsed, topic), row, parsed, topic, case)
        for row, parsed in enumerate(table.parsed_responses)
        if parsed.item.rubric or table.label_set in parsed.item.labels
        for topic, case in cases_of(parsed, added=judged.added_criteria).items()
    ]
    if not units:
        raise InputError("No reply needed a judge, so there is nothing to review.")
    cases = {unit.id: unit.case for unit in _in_random_order(units, options.seed)}
    if options.sheet:
        _write_sheet(options.sheet, dict(islice(cases.items(), options.sheet_rows)))
    if not options.reviewed:
        return None
    grades = _read_grades(options.reviewed, cases)
    return _review(table, units, grades, judged, Bootstrap(options.bootstrap, options.seed))


def _id_of(parsed: ParsedResponse, topic: str) -> str:
    reply = whole_text(parsed.response.text or "")
    return f"r{digest([parsed.item.id, parsed.sample, parsed.item.options, topic, reply])[:10]}"


def _in_random_order(units: Sequence[_Unit], seed: int) -> Iterator[_Unit]:
    """One of each question before a second of any. However far down a reviewer gets, the sample is random."""
    shuffled = sorted(units, key=lambda unit: digest([seed, unit.id]))
    by_question = grouped(shuffled, lambda unit: unit.parsed.item.question_id)
    questions = sorted(by_question, key=lambda question: digest([seed, question]))
    for turn in zip_longest(*(by_question[question] for question in questions)):
        yield from filter(None, turn)


def _review(
    table: ScoreTable, units: Sequence[_Unit], grades: Mapping[str, Verdict], judged: Judged, bootstrap: Bootstrap
) -> JudgeReview:
    """`grades` are the reviewers', by id."""
    truths = [grades.get(unit.id) for unit in units]
    verdicts = [
        truth and judged.verdict(unit.topic, keys_of(unit.parsed, judged).get(unit.topic, ""))
        for unit, truth in zip(units, truths, strict=True)
    ]
    true, given = (np.array(list(map(_score, units, said, repeat(table.label_set)))) for said in (truths, verdicts))
    rows, questions = np.array([unit.row for unit in units]), [unit.parsed.item.question_id for unit in units]

    def rate(hits: np.ndarray, among: np.ndarray | bool = True) -> Estimate:
        return mean_estimate(np.where(among & ~np.isnan(given), hits, np.nan), questions, RATE, bootstrap)

    by_metric = grouped(range(len(units)), lambda index: metric_of(units[index].topic))
    return JudgeReview(
        rows=int((~np.isnan(true)).sum()),
        agreement=rate(np.array(verdicts, dtype=object) == truths),
        wrongly_credited=rate(given > 0, true == 0),
        wrongly_denied=rate(given == 0, true > 0),
        corrected={
            metric.name: _corrected(table, metric, rows[places], true[places], given[places], bootstrap)
            for metric, places in by_metric.items()
            if not np.isnan(true[places]).all()
        },
    )


def _score(unit: _Unit, verdict: Verdict | None, label_set: str) -> float:
    if verdict is None:
        return np.nan
    if unit.topic != OPTION:
        return float(verdict == YES)
    as_chosen = unit.parsed._replace(chosen=shares_of(verdict, unit.parsed.item.options))
    return row_scores(as_chosen, label_set)[ACCURACY.name]


def _corrected(
    table: ScoreTable, metric: Metric, rows: np.ndarray, true: np.ndarray, given: np.ndarray, bootstrap: Bootstrap
) -> Estimate:
    """`true` and `given` are the reviewers' and the judge's scores for the judged `rows`, or NaN if not reviewed."""
    scores = table[metric] if metric in table else np.full(len(table), np.nan)
    is_judged = np.isin(np.arange(len(table)), rows)
    is_ungraded = is_judged & np.isnan(scores)
    # Any stand-in for an ungraded reply will do, since the reviewed ones correct it like any other error.
    graded = scores[is_judged & ~is_ungraded]
    stand_in = graded.mean() if len(graded) else 0.5
    scores = np.where(is_ungraded, stand_in, scores)
    weights, size = table.weights(scores), len(table.question_ids)
    totals, counts, judged = (
        np.bincount(table.questions, weights * values, size) for values in (np.nan_to_num(scores), 1, is_judged)
    )
    errors = means_by(table.questions[rows], true - np.where(is_ungraded[rows], stand_in, given), size)
    kept = counts > 0
    value, interval = corrected_rate(totals[kept], counts[kept], judged[kept], errors[kept], bootstrap)
    return as_estimate(value, interval, metric.scale, counts[kept])


_OPTION_GRADE, _CRITERION_GRADE = "grade (a letter, none or several)", "grade (yes or no)"
_GRADE_COLUMNS = ("grade", column_name(_OPTION_GRADE), column_name(_CRITERION_GRADE))
_LONGEST_CELL = 30_000
_YES_OR_NO = {"yes": YES, "y": YES, "true": YES, "no": NO, "n": NO, "false": NO}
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


def _write_sheet(path: PathLike, cases: Mapping[str, Case]) -> None:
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


def _read_grades(path: PathLike, cases: Mapping[str, Case]) -> dict[str, Verdict]:
    """By id, for the rows that are filled in. `cases` are all that a sheet could hold, in its order."""
    table, column = _opened(path)
    grades: dict[str, Verdict] = {}
    listed = {}
    for row in table.rows:
        key, written = as_text(row.cells.get("id")).lower(), as_text(row.cells.get(column))
        if key in cases:
            listed[key] = row
        if not written:
            continue
        if key not in cases:
            raise table.error(
                row,
                f"the id {key[:40]!r} is not one of these replies. Use the sheet that was written for this file.",
            )
        if (grade := _grade(written, cases[key])) is None:
            allowed = "yes or no" if cases[key].criterion else "one letter of its options, none or several"
            raise table.error(row, f"the grade is {written[:40]!r}. Write {allowed}, or leave it empty.")
        if grades.setdefault(key, grade) != grade:
            raise table.error(row, f"{key} has two grades, {grades[key]} and {grade}. Keep the one that is agreed.")
    if not grades:
        raise InputError(f"{path} holds no grades. Fill in its grade column, and save it.")
    # The sheet may have been sorted, or drawn with another seed, so a skip must show in both orders.
    skips = [_first_skipped(order, grades) for order in (listed, [key for key in cases if key in listed])]
    if skips[0] and skips[1]:
        raise table.error(
            listed[skips[0]],
            "there is no grade, though later rows have one. Without the hard replies the judge would look better "
            "than it is. Grade every row down to the last that is graded.",
        )
    return grades


def _first_skipped(order: Iterable[str], grades: Mapping[str, Verdict]) -> str | None:
    return next((key for key in islice(order, len(grades)) if key not in grades), None)


def _is_unused(path: Path) -> bool:
    try:
        table, column = _opened(path)
    except InputError:
        return False
    return not any(as_text(row.cells.get(name)) for row in table.rows for name in (column, "notes"))


def _opened(path: PathLike) -> tuple[Table, str]:
    table = open_table(path, ("id", "reply", *_GRADE_COLUMNS))
    table.require("id")
    return table, table.require(*_GRADE_COLUMNS)


def _grade(written: str, case: Case) -> Verdict | None:
    """None if it is no grade. Brackets and stops do not count, but a question mark does."""
    word = re.sub(r"[^\w?]+", " ", written.casefold()).strip()
    if case.criterion:
        return _YES_OR_NO.get(word)
    letters = {letter.lower(): letter for letter in ascii_uppercase[: len(case.options)]}
    return word if word in (NONE, SEVERAL) else letters.get(word)


def _cut(reply: str) -> str:
    return reply if len(reply) <= _LONGEST_CELL else f"{reply[:_LONGEST_CELL]} [too long to show whole]"
