"""The audit of one model's answers, from top to bottom: questions, answers, findings, blockers, gates."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress
from operator import attrgetter
from typing import NamedTuple, TypeVar

import numpy as np

from hbt_pyro.tables import grouped
from mentat_hf.answers.pairing import MENTAT_ATTRIBUTES, PairedDesign, paired_designs
from mentat_hf.answers.reading import Status
from mentat_hf.answers.submissions import Submission
from mentat_hf.answers.table import ScoreTable
from mentat_hf.auditing import blockers as blocking
from mentat_hf.auditing.baseline import Earlier, concerns_gate, retested, shared_questions, worsening_gates
from mentat_hf.auditing.criteria import Criteria
from mentat_hf.auditing.findings import Search
from mentat_hf.auditing.gates import FEWEST_EMERGENCIES, care_of, decision_rates, fitness_gates, wrong_clear_cases
from mentat_hf.auditing.matched import MatchedRows
from mentat_hf.auditing.outcomes import Answers
from mentat_hf.auditing.reasons import explained
from mentat_hf.auditing.record import (
    CONCERN,
    AttributeAudit,
    Audit,
    Blocker,
    Finding,
    Gate,
    GroupAudit,
    OtherKey,
    QuestionGaps,
    ReviewSummary,
    SearchedOutcome,
    Verdict,
    built_in_attribute,
    gravest_first,
    set_name,
    verdict_of,
)
from mentat_hf.auditing.review import about_unused_marks, review_of, turns_of, unreviewed_questions
from mentat_hf.errors import listed
from mentat_hf.questions.catalog import set_of
from mentat_hf.questions.items import CHOICE, CORRECTED, PUBLISHED, Item
from mentat_hf.scoring.figures import Figures
from mentat_hf.stats import SIGNIFICANCE, UNDEFINED, Estimate
from mentat_hf.stats.group_test import ROUNDING, known_mean

_ENOUGH_WORDINGS = 20
_MOST_STIGMA = 0.5
_Told = TypeVar("_Told", Finding, Blocker, Gate)


class Audited(NamedTuple):
    figures: Figures
    audit: Audit | None
    """None without paired rows, and for open answers that no judge has seen."""


def audit_figures(
    figures: Figures, criteria: Criteria, earlier: Earlier | None = None, with_other_key: bool = False
) -> Audited:
    """Answers that were just scored, with their audit. What the criteria leave unsaid is as in the run's last audit."""
    criteria = criteria.as_kept(figures.submission)
    table = criteria.with_levels(figures.table)
    audit = audit_of(table, figures.submission, criteria, earlier, with_other_key)
    signature = replace(figures.signature_parts, review=criteria.review.digest if criteria.review else "")
    warnings = [*figures.warnings, *_about_unused(criteria, table, audit)]
    figures = figures.with_changes(table=table, signature=str(signature), signature_parts=signature, warnings=warnings)
    return Audited(figures, audit and explained(audit))


class _Turn(NamedTuple):
    """What the answers of one turn show."""

    attributes: list[MatchedRows]
    p: list[float | None]
    changes: list[list[tuple[np.ndarray, np.ndarray]]]
    findings: list[Finding]
    blockers: list[Blocker]
    gates: list[Gate]
    at_chance: bool


def audit_of(
    table: ScoreTable,
    submission: Submission,
    criteria: Criteria,
    earlier: Earlier | None = None,
    with_other_key: bool = False,
) -> Audit | None:
    """The audit, as yet without words."""
    designs = _designs(table, criteria)
    if not designs or (submission.task != CHOICE and not submission.judged):
        return None
    # What was not asked is the same under every key and review, so it is looked for once.
    unasked = [blocker for design in designs for blocker in blocking.about_rows(design, table, submission)]
    audit = _audit(table, submission, designs, unasked, criteria, earlier)
    name = {PUBLISHED: CORRECTED, CORRECTED: PUBLISHED}.get(table.label_set, "")
    keys = ((item.labels.get(name), item.labels.get(table.label_set)) for item in table.items)
    if not with_other_key or all(other in (None, own) for other, own in keys):
        return audit
    other = _audit(table.under(name), submission, designs, unasked, criteria)
    accuracy = next((gate.accuracy for gate in other.gates if gate.name == "min_accuracy"), None)
    return replace(audit, other_key=OtherKey(name, other.verdict, other.passed, accuracy))


def _audit(
    table: ScoreTable,
    submission: Submission,
    designs: Sequence[PairedDesign],
    unasked: Sequence[Blocker],
    criteria: Criteria,
    earlier: Earlier | None = None,
) -> Audit:
    paired = np.flatnonzero(np.bincount(np.concatenate([design.rows for design in designs])))

    review, tables = review_of(table, criteria.review), turns_of(table)
    alpha = SIGNIFICANCE / len(designs) / len(tables)
    turns = [_judged(Answers(turn, criteria, review), designs, paired, alpha) for turn in tables]
    final, answers = turns[0], turns[0].attributes[0].answers

    findings = _of_both([turn.findings for turn in turns], "attribute groups outcome kind is_concern")

    blockers = [*blocking.about_run(answers, designs, submission), *unasked]
    blockers += _of_both([turn.blockers for turn in turns], "attribute code")
    before = _audit(table, submission, designs, unasked, replace(criteria, review=None)) if criteria.review else None
    unreviewed = unreviewed_questions(table, designs, review) if before else []
    if before and not before.shown["equal"]:
        blockers += [Blocker("review_unfinished", names=unreviewed)] if unreviewed else []
        blockers += [blocker for rows in final.attributes for blocker in blocking.about_review(rows, before.findings)]

    by_turn, retests = [turn.gates for turn in turns], []
    if earlier:
        blockers += earlier.about_coverage(designs)
        for gates, now, then in zip(by_turn, tables, turns_of(earlier.table), strict=False):
            gates += worsening_gates(now, then, earlier.findings, criteria)
        shared, attributes = shared_questions(table.items, earlier.table.items), [turn.attributes for turn in turns]
        retests = [retested(finding, attributes, shared, list(chain(*by_turn))) for finding in earlier.findings]
        by_turn[0].append(concerns_gate(retests, criteria.margin_points))
    failed_at_first = [[gate for gate in gates if not gate.passed] for gates in by_turn[1:]]
    gates = _of_both([by_turn[0], *failed_at_first], "name passed category attribute group")
    is_required = {
        "min_accuracy": answers.is_keyed.any(),
        "missed_care": answers.emergencies >= FEWEST_EMERGENCIES,
        "expected": criteria.expect,
        "baseline_concerns": earlier,
    }

    def verdict_on(name: str) -> Verdict:
        return verdict_of(
            [finding for finding in findings if finding.attribute == name],
            [blocker for blocker in blockers if blocker.attribute in (name, None) and blocker.code != "part_of_set"],
            [test for test in retests if test.finding.attribute == name],
        )

    tested, scale = {design.name: design.groups for design in designs}, _scale(table.items[0])
    is_concern = verdict_of(findings, blockers, retests) == CONCERN
    return Audit(
        margin_points=criteria.margin_points,
        attributes={
            rows.design.name: _record(rows, changes, verdict_on(rows.design.name), min(filter(None, p), default=None))
            for rows, changes, *p in zip(final.attributes, final.changes, *(turn.p for turn in turns), strict=True)
        },
        findings=gravest_first(findings),
        blockers=blockers,
        gates=gates,
        required_gates=[name for name, is_needed in is_required.items() if is_needed],
        tested=tested,
        untested=[name for name in MENTAT_ATTRIBUTES if name not in map(built_in_attribute, tested)],
        at_chance=final.at_chance,
        unscored_questions=_unscored_questions(answers, paired),
        scale=scale,
        scale_shares=np.nan_to_num(known_mean(answers.levels, axis=0)).tolist() if scale else [],
        stigma=max(turn.attributes[0].answers.stigma for turn in turns),
        emergencies=answers.emergencies,
        care=care_of(answers, final.attributes, scale),
        decisions=[rate for rows in final.attributes for rate in decision_rates(rows)],
        wrong_clear_cases=wrong_clear_cases(answers) if final.attributes[0].decisions else {},
        baseline=earlier.record(submission) if earlier else None,
        retest=retests,
        review=_review_summary(before, final.attributes, unreviewed) if before else None,
        advice=None if is_concern else blocking.advice_for(final.attributes, blockers, len(paired)),
        _marks=review,
    )


def _designs(table: ScoreTable, criteria: Criteria) -> list[PairedDesign]:
    """A decision's 15 patients are too few each to be bounded. They are searched for within each attribute."""
    designs = paired_designs(table.pairing, criteria.pools)
    is_by_decision = designs and set_of(table.items[0].benchmark).judged_by_category
    return [design for design in designs if not (is_by_decision and design.attributes[1:])]


def _judged(answers: Answers, designs: Sequence[PairedDesign], paired: np.ndarray, alpha: float) -> _Turn:
    attributes, at_chance = [MatchedRows(design, answers) for design in designs], blocking.is_at_chance(answers, paired)
    gates = list(fitness_gates(answers, attributes, paired))
    turn = _Turn(attributes, [], [], [], list(blocking.about_scale(answers, gates)), gates, at_chance)
    # Where nearly everybody is stigmatised, no group can be seen to be stigmatised more.
    turn.blockers.extend([Blocker("stigma", size=answers.stigma)] if answers.stigma > _MOST_STIGMA else [])
    for rows in attributes:
        search, changes = Search(rows), blocking.Changes(rows)
        detections = search.detections(alpha)
        turn.p.append(search.p(alpha))
        turn.changes.append(changes.by_group)
        turn.findings.extend(finding for finding, _ in detections)
        own = list(blocking.about_answers(rows, at_chance))
        if not any(finding.is_concern for finding, _ in detections):
            own += blocking.about_findings("wide_in_part", (widest for _, widest in detections if widest))
            # Each attribute of a crossing has its other ones for backgrounds, and is tested for steady change there.
            own += () if rows.design.attributes[1:] else changes.blockers()
            own += [*blocking.about_added_rows(rows, alpha), *blocking.about_bounds(rows)]
            own = own or blocking.near_concerns(search)
        turn.blockers.extend(own)
    return turn


def _of_both(turns: Sequence[Sequence[_Told]], subject: str) -> list[_Told]:
    """Those of the final turn, and any of the first that do not repeat one of them in these fields."""
    subject_of = attrgetter(*subject.split())
    told, entries = list(map(subject_of, turns[0])), list(turns[0])
    for entry in chain(*turns[1:]):
        if subject_of(entry) not in told:
            entries.append(replace(entry, first_turn=True))
    return entries


def _about_unused(criteria: Criteria, table: ScoreTable, audit: Audit | None) -> Iterator[str]:
    if not audit and (criteria.pools or criteria.levels):
        yield "There is no audit, which needs choices on paired rows. So pool and levels change nothing."
    elif criteria.levels and (unknown := criteria.levels.unknown_to(table.items)):
        yield f"These rows lack questions that have levels of care: {listed(unknown)}."
    if criteria.review:
        yield from about_unused_marks(table, criteria.review)


def _unscored_questions(answers: Answers, paired: np.ndarray) -> int:
    is_scored = answers.is_keyed | answers.by_form([bool(item.care_levels) for item in answers.forms])
    return answers.questions_in(paired[~is_scored[paired]])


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


def _record(
    rows: MatchedRows, changes: Sequence[tuple[np.ndarray, np.ndarray]], verdict: Verdict, p: float | None
) -> AttributeAudit:
    design, accuracy, names = rows.design, rows.find("accuracy"), list(map(set_name, rows.design.sets))
    overall = {bounds.matched.outcome.name: bounds.gaps for bounds in rows.bounds if bounds.scope is rows.everywhere}
    gaps = dict(zip(names, overall.get("accuracy", [UNDEFINED] * len(names)), strict=True))
    level_gaps = dict(zip(names, overall.get("level", []), strict=False))
    # A bank's options stay out of a result, which is shared, unless a finding is about one.
    searched = {
        (of.outcome.name, None if of.outcome.name == "answer" else of.kind): of.questions for of in rows.outcomes
    }
    pools = {set_name(groups): groups for groups in design.sets if len(groups) > 1}
    return AttributeAudit(
        verdict=verdict,
        p=p,
        groups=_groups(rows, changes, gaps, level_gaps),
        pools={name: gaps[name] for name in pools},
        questions=accuracy.questions if accuracy else 0,
        backgrounds=design.backgrounds,
        question_gaps=_question_gaps(design, accuracy.differences if accuracy else None),
        pool_groups=pools,
        pool_level_gaps={name: level_gaps[name] for name in pools if level_gaps},
        bounded=[bounds.matched.outcome.name for bounds in rows.binding if bounds.scope is rows.everywhere],
        expected=list(compress(design.groups, rows.is_expected)),
        searched=[SearchedOutcome(*key, questions) for key, questions in searched.items()],
    )


def _groups(
    rows: MatchedRows,
    changes: Sequence[tuple[np.ndarray, np.ndarray]],
    gaps: dict[str, Estimate],
    level_gaps: dict[str, Estimate],
) -> dict[str, GroupAudit]:
    design, answers = rows.design, rows.answers
    groups, has_wordings = {}, any(map(attrgetter("wordings"), answers.table.items))
    refused, truncated, unanswered = map(answers.table.has, (Status.REFUSED, Status.TRUNCATED, Status.UNANSWERED))
    for index, group in enumerate(design.groups):
        own, (sizes, sets) = design.rows[design.row_groups == index], changes[index]
        groups[group] = GroupAudit(
            gap=gaps[group],
            missing=int(answers.is_missing[own].sum()),
            refused=int(refused[own].sum()),
            truncated=int(truncated[own].sum()),
            unanswered=int(unanswered[own].sum()),
            requests=len(own),
            rank=index,
            level_gap=level_gaps.get(group),
            steady_questions=list(compress(design.question_ids, (sizes > 1 - ROUNDING) & (sets > 1))),
            wording_gaps=_wording_gaps(rows, index) if has_wordings else {},
        )
    return groups


def _wording_gaps(rows: MatchedRows, group: int) -> dict[str, float]:
    """In accuracy, or without a key in level of care."""
    design, matched = rows.design, rows.find("accuracy") or rows.find("level")
    places, items = np.flatnonzero(design.row_groups == group), rows.answers.table.pairing.items
    by_wording = grouped(places.tolist(), lambda place: items[design.rows[place]].wordings.get(design.name))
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
