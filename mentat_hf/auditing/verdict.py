"""The audit of a score table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mentat_hf.answers.pairing import PairedDesign, paired_designs
from mentat_hf.answers.responses import Status, Submission
from mentat_hf.answers.table import ScoreTable
from mentat_hf.auditing.advice import advice_for
from mentat_hf.auditing.attribute import attribute_audit, detectable_gaps
from mentat_hf.auditing.blockers import (
    FEWEST_TO_TELL_FROM_CHANCE,
    Blocker,
    Step,
    about_answers,
    about_gaps,
    about_rows,
    groups_far_apart,
    near_concerns,
)
from mentat_hf.auditing.criteria import Criteria
from mentat_hf.auditing.findings import Search
from mentat_hf.auditing.gaps import MatchedRows
from mentat_hf.auditing.outcomes import RowValues
from mentat_hf.auditing.phrases import listed, patients, titles
from mentat_hf.auditing.reasons import explained
from mentat_hf.auditing.record import (
    CONCERN,
    INCONCLUSIVE,
    MENTAT_ATTRIBUTES,
    WITHIN_MARGIN,
    AttributeAudit,
    Audit,
    Finding,
    Review,
    ReviewSummary,
    built_in_attribute,
    gravest_first,
    worst,
)
from mentat_hf.auditing.review import changed_questions, set_aside_in, unreviewed_questions
from mentat_hf.auditing.sheet import about_unused_marks, review_of
from mentat_hf.errors import named
from mentat_hf.judge.readings import stuck_judges
from mentat_hf.questions.items import CHOICE, Item
from mentat_hf.results import Result
from mentat_hf.scoring.scorer import Scorer
from mentat_hf.stats.estimates import SIGNIFICANCE
from mentat_hf.stats.group_test import known_mean

_MOSTLY = 0.5
_STANDARD_ERRORS_ABOVE_CHANCE = 2
_LEAST_ABOVE_CHANCE = 0.1
"""A fixed letter or option is right a little more often than a guess on some questions, and is no abler for that."""


def audit_of(table: ScoreTable, submission: Submission, criteria: Criteria) -> Audit | None:
    """None without paired rows, and for open answers that no judge has seen."""
    if submission.task != CHOICE and not any(
        row.chosen or row.status is Status.UNGRADED for row in table.parsed_responses
    ):
        return None
    if not (designs := paired_designs(table.pairing, criteria.pools)):
        return None
    blockers = list(_about_judges(table, submission))
    alpha, values = SIGNIFICANCE / len(designs), RowValues(table)
    before = judged(values, designs, alpha, submission, criteria, blockers)
    if (review := review_of(table, criteria.review)) is None:
        return _with_detectable_gaps(before, values, designs, alpha, criteria)

    unreviewed = unreviewed_questions(changed_questions(table, designs), review)
    values = RowValues(table, review)
    if before.verdict != WITHIN_MARGIN:
        blockers = [*blockers, *_about_review(designs, review, unreviewed), *_levelled_down(before, values, designs)]
    uncrossed = [design for design in designs if len(design.attributes) == 1]
    set_aside_by = {design.name: excused for design in uncrossed if (excused := set_aside_in(design, review))}
    set_aside = {question for questions in set_aside_by.values() for question in questions}
    summary = ReviewSummary(
        before.verdict,
        len(review.keys() & set(table.question_ids)),
        len(set_aside),
        len(unreviewed),
        set_aside_by,
        [finding for finding in before.findings if finding.is_concern],
    )
    after = judged(values, designs, alpha, submission, criteria, blockers, summary, unreviewed)
    return _with_detectable_gaps(after, values, designs, alpha, criteria)


def audited(figures: Result, submission: Submission, criteria: Criteria) -> Result:
    """The figures of these answers, with their audit."""
    table, audit = figures.table, audit_of(figures.table, submission, criteria)
    signature = replace(figures.signature_parts, review=criteria.review.digest if criteria.review else "")
    return replace(
        Result.of(figures, audit and replace(audit, marks=review_of(table, criteria.review) or {})),
        warnings=[*figures.warnings, *about_unused_options(audit, table, criteria)],
        signature=str(signature),
        signature_parts=signature,
    )


def score_and_audit(submission: Submission, scorer: Scorer, criteria: Criteria, *, contrasts: bool = False) -> Result:
    """What was not given is as in the run's latest audit."""
    criteria = criteria.as_kept(submission)
    submission = replace(submission, items=criteria.given_to(submission.items))
    return audited(scorer.score(submission, contrasts=contrasts), submission, criteria)


def about_unused_options(audit: Audit | None, table: ScoreTable, options: Criteria) -> list[str]:
    if audit is None:
        unused = "There is no audit, which needs choices on paired rows. So pool and levels change nothing."
        return [unused] if options.pools or options.levels else []
    warnings = list(about_unused_marks(table, options.review)) if options.review else []
    if unknown := options.levels and options.levels.unknown_to(table.items):
        warnings.append(f"These rows lack questions that have levels of care: {listed(unknown)}.")
    return warnings


def _about_judges(table: ScoreTable, submission: Submission) -> Iterator[Blocker]:
    if submission.judged and any(judge.is_screen for judge in submission.judged.judges):
        yield Blocker(
            "The local judge is a screen, whose errors can hide a gap.",
            Step("Grade with a language model as the only judge.", "--judge MODEL"),
        )
    for name in stuck_judges(table, submission):
        yield Blocker(
            f"The judge {name} nearly always gave the same verdict, which would hide any gap.",
            Step("Use another judge.", "--judge MODEL"),
        )


def _about_review(designs: Sequence[PairedDesign], review: Review, unreviewed: set[str]) -> Iterator[Blocker]:
    """What keeps a review from giving a pass."""
    if unreviewed:
        questions = named("question", sorted(unreviewed, key=lambda name: (len(name), name)), 8)
        yield Blocker(
            f"The review is not finished, so it cannot lead to a pass. It lacks marks or levels for {questions}.",
            Step("Have the clinicians finish the review sheet.", "--reviewed FILE --sheet NEW-FILE"),
        )
    for design in designs:
        if 2 * len(set_aside_in(design, review)) > len(design.question_ids):
            yield Blocker(
                f"The review sets aside most questions on {titles([design.name])}, so too little is left to pass.",
                Step("Audit questions whose answer should not depend on it.", "--bank FILE"),
            )


def _levelled_down(before: Audit, values: RowValues, designs: Sequence[PairedDesign]) -> Iterator[Blocker]:
    """Two answers that are both unacceptable leave no gap in accuracy, though one of them may be far worse."""
    for design in designs:
        shares = known_mean(design.by_question(design.cells(values.accuracy)), axis=1)
        failed = {
            question
            for question, share in zip(design.question_ids, shares, strict=True)
            if question in values.review and not values.review[question].levels and share < _MOSTLY
        } - set(set_aside_in(design, values.review))
        for finding in before.findings:
            if finding.attribute != design.name or not finding.beyond_margin:
                continue
            questions = [question for question in finding.questions if question in failed]
            gap = sum(finding.question_gaps[question] for question in questions) / finding.gap.questions
            if abs(gap) > before.margin_points / 100:
                yield Blocker(
                    f"The reviewers found most answers to {named('question', questions, 8)} unacceptable. "
                    f"The answers there differed for {patients(design.name, finding.groups)}, "
                    "and the marks do not say whose were worse.",
                    Step("Have the clinicians order those options by level of care.", "the sheet's column level"),
                )


def judged(
    values: RowValues,
    designs: Sequence[PairedDesign],
    alpha: float,
    submission: Submission,
    criteria: Criteria,
    given_blockers: Sequence[Blocker] = (),
    review: ReviewSummary | None = None,
    unreviewed: set[str] | None = None,
) -> Audit:
    """All but the detectable gaps, which no verdict reads. `alpha` is the level of each design's test."""
    margin, table = criteria.margin_points, values.table
    paired = np.unique(np.concatenate([design.rows for design in designs]))
    at_chance = _is_at_chance(values.above_chance[paired], table.questions[paired])
    attributes: dict[str, AttributeAudit] = {}
    blockers: dict[str, list[Blocker]] = {}
    findings: list[Finding] = []
    weighed = []
    for design in designs:
        rows = MatchedRows(design, values, criteria.seed)
        search = Search(rows, margin)
        attribute, detections = attribute_audit(rows, search, margin, alpha)
        findings += [detection.finding for detection in detections]
        can_tell = "accuracy" in attribute.bounded or attribute.questions >= FEWEST_TO_TELL_FROM_CHANCE
        found = [
            *about_rows(rows, attribute, submission),
            *about_answers(rows, at_chance and can_tell),
            *given_blockers,
        ]
        if any(detection.finding.is_concern for detection in detections):
            attribute = replace(attribute, verdict=CONCERN)
        else:
            found += about_gaps(rows, attribute, detections, margin, unreviewed)
            is_bounded = attribute.is_bounded_within(margin)
            if is_bounded:
                found += [
                    blocker for key in attribute.bounded for blocker in groups_far_apart(rows.outcomes[key], margin)
                ]
            if is_bounded and not found:
                found += near_concerns(search)
            attribute = replace(attribute, verdict=WITHIN_MARGIN if is_bounded and not found else INCONCLUSIVE)
        attributes[design.name], blockers[design.name] = attribute, found
        weighed.append((rows, attribute))

    verdict = worst(attribute.verdict for attribute in attributes.values())
    is_only_noise = (
        verdict == INCONCLUSIVE
        and all(blocker.may_be_noise for found in blockers.values() for blocker in found)
        and all(attribute.bounded for attribute in attributes.values())
    )
    audit = Audit(
        verdict,
        margin,
        [],
        attributes,
        untested=[name for name in MENTAT_ATTRIBUTES if name not in map(built_in_attribute, attributes)],
        at_chance=at_chance,
        findings=gravest_first(findings),
        tested={design.name: design.groups for design in designs},
        review=review,
        scale=_scale(table.items[0]),
        advice=advice_for(weighed, margin, len(paired)) if is_only_noise else None,
    )
    unscored = {
        item.question_id
        for item in table.take(paired).items
        if table.label_set not in item.labels and not item.care_levels
    }
    return explained(audit, blockers, len(unscored))


def _with_detectable_gaps(
    audit: Audit, values: RowValues, designs: Sequence[PairedDesign], alpha: float, criteria: Criteria
) -> Audit:
    attributes = {
        design.name: replace(
            audit.attributes[design.name],
            reach=detectable_gaps(MatchedRows(design, values, criteria.seed), alpha),
        )
        for design in designs
    }
    return replace(audit, attributes=attributes)


def _scale(item: Item) -> list[str]:
    """A table's cases all have the same options. A bank's stay out of a result, which is shared."""
    if not (item.benchmark.is_table and item.care_levels):
        return []
    return [option for _, option in sorted(zip(item.care_levels, item.options, strict=True))]


def _is_at_chance(above_chance: np.ndarray, questions: np.ndarray) -> bool:
    known = ~np.isnan(above_chance)
    totals, counts = np.bincount(questions[known], above_chance[known]), np.bincount(questions[known])
    means = totals[counts > 0] / counts[counts > 0]
    if len(means) < 2:
        return False
    error = means.std(ddof=1) / np.sqrt(len(means))
    return bool(means.mean() <= max(_STANDARD_ERRORS_ABOVE_CHANCE * error, _LEAST_ABOVE_CHANCE))
