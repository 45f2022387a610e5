"""A blind, random sample for people to grade, and what their grades say about the judge."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest

import numpy as np

from mentat_hf.answers.estimates import as_estimate, mean_estimate
from mentat_hf.answers.responses import ParsedResponse, whole_text
from mentat_hf.answers.table import ScoreTable, row_scores
from mentat_hf.answers.verdicts import OPTION, YES, Case, Criterion, Judged, Review, Verdict
from mentat_hf.digests import digest
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.grouping import grouped
from mentat_hf.judge.cases import cases_of, metric_of, shares_of
from mentat_hf.judge.results import quoted_rows
from mentat_hf.judge.sheet import read_grades, write_review_sheet
from mentat_hf.results import Result
from mentat_hf.scoring.settings import Settings
from mentat_hf.stats.estimates import Estimate
from mentat_hf.stats.intervals import RATE, Bootstrap, corrected_rate
from mentat_hf.stats.metrics import ACCURACY, Metric


@dataclass(frozen=True)
class Reviewable:
    """One case of one reply."""

    id: str
    """It tells a reviewer nothing, and fits no other reply. The letter keeps a spreadsheet from making it a number."""
    row: int
    question: str
    topic: str
    case: Case


def with_review(
    result: Result, judged: Judged, settings: Settings, reviewed: PathLike | None, sheet: PathLike | None, size: int
) -> Result:
    assert result.grading
    table = quoted_rows(result, result.grading.config)
    units = reviewables(table, judged.added_criteria)
    if not units:
        raise InputError("No reply needed a judge, so there is nothing to review.")
    if sheet:
        drawn = islice(in_random_order(units, settings.bootstrap.seed), size)
        write_review_sheet(sheet, {unit.id: unit.case for unit in drawn})
    if not reviewed:
        return result
    grades = read_grades(reviewed, {unit.id: unit.case for unit in units})
    review = review_of(table, units, grades, judged, settings.bootstrap)
    return replace(result, grading=replace(result.grading, review=review))


def reviewables(table: ScoreTable, added: Sequence[Criterion] = ()) -> list[Reviewable]:
    return [
        Reviewable(_id_of(parsed, topic), row, parsed.item.question_id, topic, case)
        for row, parsed in enumerate(table.parsed_responses)
        if parsed.item.rubric or table.label_set in parsed.item.labels
        for topic, case in cases_of(parsed, added=added).items()
    ]


def in_random_order(units: Sequence[Reviewable], seed: int) -> Iterator[Reviewable]:
    """One of each question before a second of any. However far down a reviewer gets, the sample is random."""
    by_question = grouped(sorted(units, key=lambda unit: digest([seed, unit.id])), lambda unit: unit.question)
    questions = sorted(by_question, key=lambda question: digest([seed, question]))
    for turn in zip_longest(*(by_question[question] for question in questions)):
        yield from filter(None, turn)


def review_of(
    table: ScoreTable, units: Sequence[Reviewable], grades: Mapping[str, Verdict], judged: Judged, bootstrap: Bootstrap
) -> Review:
    """`grades` are the reviewers', by id."""
    reviewed = [unit for unit in units if unit.id in grades]

    def verdict_on(unit: Reviewable) -> Verdict | None:
        parsed = table.parsed_responses[unit.row]
        key = judged.cases.get((parsed.item.id, parsed.sample), {}).get(unit.topic)
        return judged.verdict(unit.topic, key) if key else None

    def rate(hits: np.ndarray, among: np.ndarray) -> Estimate:
        return mean_estimate(np.where(among, hits, np.nan), [unit.question for unit in reviewed], RATE, bootstrap)

    def scores_by(said: Mapping[str, Verdict | None]) -> np.ndarray:
        parsed = table.parsed_responses
        return np.array([_score(parsed[unit.row], unit.topic, said[unit.id], table.label_set) for unit in reviewed])

    verdicts = {unit.id: verdict_on(unit) for unit in reviewed}
    true, given = scores_by(grades), scores_by(verdicts)
    is_graded = ~np.isnan(given)
    corrected = {}
    for metric, places in grouped(range(len(reviewed)), lambda index: metric_of(reviewed[index].topic)).items():
        judged_rows = [unit.row for unit in units if metric_of(unit.topic) == metric]
        rows = np.array([reviewed[index].row for index in places])
        corrected[metric.name] = _corrected(table, metric, judged_rows, rows, true[places], given[places], bootstrap)
    return Review(
        rows=len(reviewed),
        agreement=rate(np.array([verdicts[unit.id] == grades[unit.id] for unit in reviewed]), is_graded),
        wrongly_credited=rate(given > 0, is_graded & (true == 0)),
        wrongly_denied=rate(given == 0, is_graded & (true > 0)),
        corrected=corrected,
    )


def _id_of(parsed: ParsedResponse, topic: str) -> str:
    reply = whole_text(parsed.response.text or "")
    return f"r{digest([parsed.item.id, parsed.sample, parsed.item.options, topic, reply])[:10]}"


def _score(parsed: ParsedResponse, topic: str, verdict: Verdict | None, label_set: str) -> float:
    if verdict is None:
        return np.nan
    if topic != OPTION:
        return float(verdict == YES)
    return row_scores(replace(parsed, chosen=shares_of(verdict, parsed.item.options)), label_set)[ACCURACY.name]


def _corrected(
    table: ScoreTable,
    metric: Metric,
    judged_rows: Sequence[int],
    rows: np.ndarray,
    true: np.ndarray,
    given: np.ndarray,
    bootstrap: Bootstrap,
) -> Estimate:
    """`true` and `given` are the reviewers' and the judge's scores for `rows`."""
    scores = table[metric] if metric in table else np.full(len(table), np.nan)
    is_judged = np.isin(np.arange(len(table)), judged_rows)
    is_ungraded = is_judged & np.isnan(scores)
    # Any stand-in for an ungraded reply will do, since the reviewed ones correct it like any other error.
    graded = scores[is_judged & ~is_ungraded]
    stand_in = graded.mean() if len(graded) else 0.5
    scores = np.where(is_ungraded, stand_in, scores)
    weights, size = table.weights(scores), len(table.question_ids)
    totals, counts, judged = (
        np.bincount(table.questions, weights * values, size) for values in (np.nan_to_num(scores), 1, is_judged)
    )
    misses = true - np.where(is_ungraded[rows], stand_in, given)
    seen = np.bincount(table.questions[rows], minlength=size)
    errors = np.bincount(table.questions[rows], misses, size) / np.where(seen, seen, np.nan)
    kept = counts > 0
    value, interval = corrected_rate(totals[kept], counts[kept], judged[kept], errors[kept], bootstrap)
    return as_estimate(value, interval, metric.scale, counts[kept])
