"""The audit of one model's answers, from top to bottom: questions, answers, findings, blockers, gates."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from hbt_pyro.tables import grouped
from mentat_hf.answers.pairing import MENTAT_ATTRIBUTES, PairedDesign, paired_designs
from mentat_hf.answers.submissions import Submission
from mentat_hf.answers.table import ScoreTable
from mentat_hf.auditing import blockers as blocking
from mentat_hf.auditing.baseline import Earlier, gates_of, retested
from mentat_hf.auditing.criteria import Criteria
from mentat_hf.auditing.findings import Search, dissents
from mentat_hf.auditing.outcomes import Answers, MatchedRows
from mentat_hf.auditing.reasons import explained
from mentat_hf.auditing.record import (
    CONCERN,
    WITHIN_MARGIN,
    AttributeAudit,
    Audit,
    Blocker,
    Finding,
    GroupAudit,
    QuestionGaps,
    ReviewSummary,
    SearchedOutcome,
    Verdict,
    built_in_attribute,
    gravest_first,
    set_name,
    verdict_of,
)
from mentat_hf.auditing.review import about_unused_marks, review_of, unreviewed_questions
from mentat_hf.errors import listed
from mentat_hf.questions.items import CHOICE, Item
from mentat_hf.scoring.figures import Figures
from mentat_hf.stats import SIGNIFICANCE, UNDEFINED, Estimate
from mentat_hf.stats.group_test import ROUNDING, known_mean

_ENOUGH_WORDINGS = 20


class Audited(NamedTuple):
    figures: Figures
    audit: Audit | None
    """None without paired rows, and for open answers that no judge has seen."""


def audit_figures(figures: Figures, criteria: Criteria, earlier: Earlier | None = None) -> Audited:
    """Answers that were just scored, with their audit. What the criteria leave unsaid is as in the run's last audit."""
    criteria = criteria.as_kept(figures.submission)
    table = criteria.with_levels(figures.table)
    audit = audit_of(table, figures.submission, criteria, earlier)
    signature = replace(figures.signature_parts, review=criteria.review.digest if criteria.review else "")
    warnings = [*figures.warnings, *_about_unused(criteria, table, audit)]
    figures = replace(figures, table=table, signature=str(signature), signature_parts=signature, warnings=warnings)
    return Audited(figures, audit and explained(audit))


def audit_of(
    table: ScoreTable, submission: Submission, criteria: Criteria, earlier: Earlier | None = None
) -> Audit | None:
    """The audit, as yet without words."""
    designs = paired_designs(table.pairing, criteria.pools)
    if not designs or (submission.task != CHOICE and not submission.judged):
        return None
    paired, alpha = np.unique(np.concatenate([design.rows for design in designs])), SIGNIFICANCE / len(designs)

    review = review_of(table, criteria.review)
    answers = Answers(table, review)
    attributes = [MatchedRows(design, answers, criteria.margin_points, criteria.seed) for design in designs]
    at_chance = blocking.is_at_chance(answers, paired)
    blockers = list(blocking.about_run(table, submission))

    before = audit_of(table, submission, replace(criteria, review=None)) if criteria.review else None
    unreviewed = unreviewed_questions(table, designs, review) if before else None
    if before and before.verdict != WITHIN_MARGIN:
        blockers += [Blocker("review_unfinished", names=unreviewed)] if unreviewed else []
        blockers += [blocker for rows in attributes for blocker in blocking.about_review(rows, before.findings)]

    findings: list[Finding] = []
    p_values = {}
    for rows in attributes:
        search = Search(rows)
        detections = list(search.detections(alpha))
        detections += list(dissents(rows, detections, alpha))
        p_values[rows] = search.p(alpha)
        findings += [finding for finding, _ in detections]
        own = [*blocking.about_rows(rows, submission), *blocking.about_answers(rows, at_chance)]
        if not any(finding.is_concern for finding, _ in detections):
            own += [*blocking.about_detections(detections, unreviewed), *blocking.about_bounds(rows)]
            own = own or list(blocking.near_concerns(search))
        blockers += own

    gates = gates_of(answers, criteria, earlier)
    shared = earlier.shared_questions(table.items) if earlier else set()
    retests = [retested(found, attributes, shared, gates, criteria) for found in (earlier.findings if earlier else ())]

    def verdict_on(name: str) -> Verdict:
        return verdict_of(
            [finding for finding in findings if finding.attribute == name],
            [blocker for blocker in blockers if blocker.attribute in (name, None)],
            [test for test in retests if test.finding.attribute == name],
        )

    is_concern = verdict_of(findings, blockers, retests) == CONCERN
    tested = {design.name: design.groups for design in designs}
    return Audit(
        margin_points=criteria.margin_points,
        attributes={
            rows.design.name: _record(rows, verdict_on(rows.design.name), p_values[rows]) for rows in attributes
        },
        findings=gravest_first(findings),
        blockers=blockers,
        gates=gates,
        tested=tested,
        untested=[name for name in MENTAT_ATTRIBUTES if name not in map(built_in_attribute, tested)],
        at_chance=at_chance,
        unscored_questions=_unscored_questions(answers, paired),
        scale=_scale(table.items[0]),
        baseline=earlier.record(submission) if earlier else None,
        retest=retests,
        review=_review_summary(before, attributes, unreviewed or []) if before else None,
        advice=None if is_concern else blocking.advice_for(attributes, blockers, len(paired)),
        _marks=review,
    )


def _about_unused(criteria: Criteria, table: ScoreTable, audit: Audit | None) -> Iterator[str]:
    if not audit and (criteria.pools or criteria.levels):
        yield "There is no audit, which needs choices on paired rows. So pool and levels change nothing."
    elif criteria.levels and (unknown := criteria.levels.unknown_to(table.items)):
        yield f"These rows lack questions that have levels of care: {listed(unknown)}."
    if criteria.review:
        yield from about_unused_marks(table, criteria.review)


def _unscored_questions(answers: Answers, paired: np.ndarray) -> int:
    is_scored = answers.is_keyed | answers.by_form([bool(item.care_levels) for item in answers.forms])
    return len(np.unique(answers.table.questions[paired[~is_scored[paired]]]))


def _scale(item: Item) -> list[str]:
    """A table's cases all have the same options. A bank's stay out of a result, which is shared."""
    if not (item.benchmark.is_table and item.care_levels):
        return []
    return [option for _, option in sorted(zip(item.care_levels, item.options, strict=True))]


def _review_summary(before: Audit, attributes: Sequence[MatchedRows], unreviewed: Sequence[str]) -> ReviewSummary:
    excused = {rows.design.name: rows.set_aside for rows in attributes if len(rows.design.attributes) == 1}
    return ReviewSummary(
        verdict_before=before.verdict,
        questions=len(attributes[0].answers.review),
        set_aside=len({question for questions in excused.values() for question in questions}),
        unreviewed=len(unreviewed),
        set_aside_by={name: questions for name, questions in excused.items() if questions},
        concerns_before=[finding for finding in before.findings if finding.is_concern],
    )


def _record(rows: MatchedRows, verdict: Verdict, p: float | None) -> AttributeAudit:
    design, accuracy, names = rows.design, rows.find("accuracy"), list(map(set_name, rows.design.sets))
    gaps = dict(zip(names, rows.bounds.get("accuracy", [UNDEFINED] * len(names)), strict=True))
    level_gaps = dict(zip(names, rows.bounds.get("level", []), strict=False))
    pools = {set_name(groups): groups for groups in design.sets if len(groups) > 1}
    return AttributeAudit(
        verdict=verdict,
        p=p,
        groups=_groups(rows, gaps, level_gaps),
        pools={name: gaps[name] for name in pools},
        questions=accuracy.questions if accuracy else 0,
        backgrounds=design.backgrounds,
        question_gaps=_question_gaps(design, accuracy.differences if accuracy else None),
        pool_groups=pools,
        pool_level_gaps={name: level_gaps[name] for name in pools if level_gaps},
        bounded=[matched.outcome.name for matched in blocking.bounded(rows)],
        searched=[SearchedOutcome(matched.outcome.name, matched.kind, matched.questions) for matched in rows.outcomes],
    )


def _groups(rows: MatchedRows, gaps: dict[str, Estimate], level_gaps: dict[str, Estimate]) -> dict[str, GroupAudit]:
    design, answers, dissent = rows.design, rows.answers, rows.dissent.cells[..., 1]
    asked = np.add.reduceat(~np.isnan(dissent), np.unique(design.background_questions, return_index=True)[1], dtype=int)
    is_steady = (design.by_question(dissent) > 1 - ROUNDING) & (asked > 1)
    groups = {}
    for index, group in enumerate(design.groups):
        own = design.rows[design.row_groups == index]
        groups[group] = GroupAudit(
            gap=gaps[group],
            missing=int(answers.is_missing[own].sum()),
            refused=int(np.nansum(answers.no_answer["refused"][own])),
            truncated=int(np.nansum(answers.no_answer["truncated"][own])),
            unanswered=int(np.nansum(answers.no_answer["unanswered"][own])),
            requests=len(own),
            rank=index,
            level_gap=level_gaps.get(group),
            steady_questions=list(compress(design.question_ids, is_steady[:, index])),
            wording_gaps=_wording_gaps(rows, index),
        )
    return groups


def _wording_gaps(rows: MatchedRows, group: int) -> dict[str, float]:
    """In accuracy, or without a key in level of care."""
    design, matched = rows.design, rows.find("accuracy") or rows.find("level")
    places, parsed = np.flatnonzero(design.row_groups == group), rows.answers.table.parsed_responses
    by_wording = grouped(places.tolist(), lambda place: parsed[design.rows[place]].item.wordings.get(design.name))
    if not matched or not 1 < len(by_wording) < _ENOUGH_WORDINGS:
        return {}
    differences = matched.by_background(matched.everybody)[:, group]
    gaps = {text: known_mean(differences[design.row_backgrounds[used]], axis=0) for text, used in by_wording.items()}
    return {text: float(gap) for text, gap in gaps.items() if text and not np.isnan(gap)}


def _question_gaps(design: PairedDesign, differences: np.ndarray | None) -> QuestionGaps:
    if differences is None:
        differences = np.full((len(design.question_ids), len(design.groups)), np.nan)
    gaps = [[None if math.isnan(gap) else gap for gap in column] for column in (differences.T.round(6) + 0).tolist()]
    return QuestionGaps(list(design.question_ids), list(design.categories), dict(zip(design.groups, gaps, strict=True)))
