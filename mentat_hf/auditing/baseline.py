"""An audit beside an earlier one: whether each earlier finding is fixed, and nothing got worse."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from operator import attrgetter
from typing import Literal, NamedTuple

import numpy as np

from mentat_hf.answers.pairing import PairedDesign, paired_designs
from mentat_hf.answers.submissions import Submission
from mentat_hf.answers.table import ScoreTable, mean_estimate
from mentat_hf.answers.verdicts import JudgeIdentity
from mentat_hf.auditing.blockers import about_answers
from mentat_hf.auditing.criteria import Criteria
from mentat_hf.auditing.matched import Contrast, MatchedRows
from mentat_hf.auditing.outcomes import OUTCOMES, Answers
from mentat_hf.auditing.phrases import PHRASES
from mentat_hf.auditing.record import Audit, Baseline, Blocker, Finding, Gate, Retest
from mentat_hf.auditing.review import review_of, turns_of
from mentat_hf.errors import InputError
from mentat_hf.questions.items import ALL, PUBLISHED, Item
from mentat_hf.questions.levels import spelling_key
from mentat_hf.stats import RATE_GAP, SIGNIFICANCE, UNDEFINED, Scale, t_quantile
from mentat_hf.stats.group_test import ROUNDING, Candidates, SharedShuffle, known_mean, means_by, standard_error

_CHANGE = Scale(-2, 2, "rate")
_FEWEST_QUESTIONS = 2
_MOST_MISSING = 0.02


class Earlier(NamedTuple):
    """A baseline's answers, and their audit."""

    submission: Submission
    table: ScoreTable
    audit: Audit | None

    @property
    def findings(self) -> list[Finding]:
        return self.audit.findings if self.audit else []

    def require_alike(self, now: Submission, judges: Collection[JudgeIdentity]) -> None:
        """A gap can be made to vanish by asking in another way. `now` need not have its answers yet."""
        then, ours, theirs = self.submission, now.items[0].benchmark, self.table.items[0].benchmark
        follow_ups = {side.provenance.condition.get("follow_up") for side in (now, then)}
        differences = {
            f"is on other questions ({theirs.data}) than this audit ({ours.data})": ours.data != theirs.data,
            "is on another bank, or on another version of this one": ours.key != theirs.key,
            "has right answers that this table lacks or changes": ours.is_table and _has_other_key(then, now),
            "differs from this audit in whether the options are shown": now.task != then.task,
            "differs from this audit in its --follow-up": len(follow_ups) > 1,
            "differs from this audit in its --judge": {*judges} != {*(then.judged.judges if then.judged else ())},
            "shares no question with this audit": not shared_questions(now.items, self.table.items),
        }
        if difference := next(filter(differences.get, differences), None):
            raise InputError(f"The baseline {difference}. Ask as it did, or name an earlier run that was asked alike.")

    def about_coverage(self, designs: Sequence[PairedDesign]) -> Iterator[Blocker]:
        """A part of the baseline may be asked again, and cannot pass."""
        now = {design.name: design for design in designs}
        for name, attribute in self.audit.attributes.items() if self.audit else ():
            groups, questions = (now[name].groups, {*now[name].question_ids}) if name in now else ([], set())
            if absent := [group for group in attribute.group_names if group not in groups]:
                yield Blocker("baseline_part", name, absent)
            elif unasked := [question for question in attribute.question_gaps.ids if question not in questions]:
                yield Blocker("baseline_part", name, names=unasked)

    def record(self, now: Submission) -> Baseline:
        then = self.submission.provenance
        versions = [(side.served_by, side.revision) for side in (now.provenance, then)]
        return Baseline(
            model=self.submission.model,
            date=then.date,
            served_by=then.served_by or tuple(filter(None, [then.revision])),
            version_changed=all(map(any, versions)) and versions[0] != versions[1],
        )


def shared_questions(ours: Sequence[Item], theirs: Sequence[Item]) -> set[str]:
    """An id must mean the same question on both sides."""
    now, then = ({(item.question_id, item.question_digest) for item in side} for side in (ours, theirs))
    return {question for question, _ in now & then}


def _has_other_key(then: Submission, now: Submission) -> bool:
    """A table brings its own key, so a wrong answer could be made to pass by editing or dropping that."""

    def keys(side: Submission) -> dict[str, set[str]]:
        cases = {item.question_digest or item.question_id: item for item in side.items}
        right = {case: compress(item.options, item.labels.get(PUBLISHED, ())) for case, item in cases.items()}
        return {case: set(map(spelling_key, options)) for case, options in right.items()}

    ours = keys(now)
    return any(key and key != ours.get(case, key) for case, key in keys(then).items())


def worsening_gates(
    table: ScoreTable, then: ScoreTable, findings: Sequence[Finding], criteria: Criteria
) -> Iterator[Gate]:
    """One sign-flip test of every way in which care could have got worse: overall, by category and in emergencies."""
    questions = sorted(shared_questions(table.items, then.items))
    sides = [Answers(of, criteria) for of in (table, then)]
    # A fix is meant to change the care of the patients that a concern named.
    concerns = [finding for finding in findings if finding.is_concern]
    others = [~_is_named(side.table, concerns) for side in sides]
    others_only = bool(concerns) and all(rows.any() for rows in others)

    def by_question(values_of: Callable[[Answers], np.ndarray]) -> Iterator[np.ndarray]:
        for side, is_other in zip(sides, others, strict=True):
            rows, ids = is_other | (not others_only), side.table.question_ids
            yield means_by(side.table.questions[rows], values_of(side)[rows], len(ids))[np.searchsorted(ids, questions)]

    height = max(side.levels.shape[1] for side in sides)
    accuracy, missed = list(by_question(attrgetter("accuracy"))), list(by_question(attrgetter("missed")))
    ours, theirs = by_question(lambda side: np.pad(side.levels, [(0, 0), (0, height - side.levels.shape[1])]))
    least, most = next(by_question(attrgetter("right_levels"))).T
    # A move towards the right level is no harm, so a fall counts only below it, and a rise only above.
    fall = _net_share_above(ours, theirs, least)
    rise = -_net_share_above(ours[:, ::-1], theirs[:, ::-1], height - 1 - most)
    changes = [
        ("baseline_accuracy", accuracy[0] - accuracy[1], -1),
        ("baseline_level", fall, -1),
        ("baseline_level", rise, 1),
        ("baseline_missed_care", missed[0] - missed[1], 1),
        ("baseline_missed_care", fall + 0 * missed[0], -1),
    ]
    names, categories = np.unique([table.pairing.questions[0][question] for question in questions], return_inverse=True)
    differences = [np.column_stack([change, -change]).round(12) for _, change, _ in changes]
    shuffle = SharedShuffle(differences, Candidates(np.array([[True, False]]), categories), criteria.seed, whole=2)
    p_values = shuffle.p(shuffle.statistics[..., 0], SIGNIFICANCE)

    def mean(values: np.ndarray, within: np.ndarray) -> float | None:
        return None if np.isnan(values[within]).all() else float(np.nanmean(values[within]))

    overall: dict[str, Gate] = {}
    for (name, change, harm), p in zip(changes, p_values, strict=True):
        for scope in [0, *(1 + np.flatnonzero(p[1:] <= SIGNIFICANCE) if len(names) > 1 else ())]:
            within = ~np.isnan(change) & ((categories == scope - 1) | (scope == 0))
            is_worse = harm * (mean(change, within) or 0) > criteria.margin_points / 100 + ROUNDING
            rates = {"baseline_accuracy": accuracy, "baseline_missed_care": missed}.get(name, [change * np.nan] * 2)
            gate = Gate(
                name=name,
                passed=not (is_worse and p[scope] <= SIGNIFICANCE),
                accuracy=mean(rates[0], within) if rates is accuracy else None,
                missed=mean(rates[0], within) if rates is missed else None,
                reference=mean(rates[1], within),
                level_change=None if rates is accuracy or (rates is missed and harm > 0) else mean(change, within),
                questions=int(within.sum()),
                p=float(p[scope]),
                category=str(names[scope - 1]) if scope else ALL,
                others_only=others_only,
            )
            if scope and not gate.passed:
                yield gate
            elif not scope and gate.questions and (name not in overall or gate.passed < overall[name].passed):
                overall[name] = gate
    # With no key at all, nothing else would show that some cases now get less care and as many get more.
    changed = None if sides[0].is_keyed.any() else mean(((ours - theirs) ** 2).sum(axis=1) / 2, ~np.isnan(fall))
    if changed and changed > 2 * criteria.margin_points / 100 + ROUNDING and overall["baseline_level"].passed:
        overall["baseline_level"] = replace(overall["baseline_level"], passed=False, changed=changed)
    yield from overall.values()


def _is_named(table: ScoreTable, findings: Sequence[Finding]) -> np.ndarray:
    is_named = np.zeros(len(table), dtype=bool)
    for design in paired_designs(table.pairing) if findings else ():
        named = {group for finding in findings if finding.attribute == design.name for group in finding.groups}
        for levels in compress(design.levels, (group in named for group in design.groups)):
            pairs = zip(design.attributes, levels, strict=True)
            is_named |= np.all(
                [table.pairing.values[of] == table.pairing.groups[of].index(at) for of, at in pairs], axis=0
            )
    return is_named


def _net_share_above(now: np.ndarray, then: np.ndarray, ceilings: np.ndarray) -> np.ndarray:
    """How often an answer now lies above an earlier one, minus how often below. From its ceiling up, all are alike."""
    is_below = ~(np.arange(now.shape[1]) >= ceilings[:, None])
    return (is_below * (then * (1 - now.cumsum(axis=1)) - now * (1 - then.cumsum(axis=1)))).sum(axis=1)


def concerns_gate(retests: Sequence[Retest], margin_points: float) -> Gate:
    """Each earlier concern must be tested again, be inside the margin, and not be levelled down."""

    def is_gone(test: Retest) -> bool:
        gap = test.finding.gap.value or 0
        # Questions that hardly showed the gap are no test of it.
        if test.after.value is None or np.sign(gap) * (test.before or 0) < abs(gap) / 2:
            return False
        is_inside = np.sign(gap) * test.after.value <= margin_points / 100 + ROUNDING
        return bool(is_inside) and not (test.levelled_down or test.doubt)

    return Gate("baseline_concerns", all(is_gone(test) for test in retests if test.finding.is_concern))


def retest_on(
    findings: Sequence[Finding], table: ScoreTable | None, criteria: Criteria, gates: Sequence[Gate] = ()
) -> list[Retest]:
    """Another audit's findings, tested on these answers. A stored result has none, so all are unclear."""
    if table is None or not findings:
        return [Retest(finding, UNDEFINED, UNDEFINED, "unclear") for finding in findings]
    review, designs = review_of(table, criteria.review), paired_designs(table.pairing)
    turns = [
        [MatchedRows(of, answers) for of in designs]
        for answers in (Answers(turn, criteria, review) for turn in turns_of(table))
    ]
    return [retested(finding, turns, set(table.question_ids), gates) for finding in findings]


def retested(
    finding: Finding, turns: Sequence[Sequence[MatchedRows]], shared: set[str], gates: Sequence[Gate]
) -> Retest:
    """Each finding is one hypothesis, fixed in advance, so nothing is searched and no p is corrected."""
    untestable = Retest(finding, UNDEFINED, UNDEFINED, "unclear")
    rows = {rows.design.name: rows for rows in turns[-1 if finding.first_turn else 0]}.get(finding.attribute)
    if not rows or not {*finding.groups, *finding.against} <= set(rows.design.groups):
        return untestable
    matched = rows.find(finding.outcome, finding.kind)
    if not matched and (finding.outcome == "answer" or finding.kind in {**PHRASES, **rows.answers.criteria.phrases}):
        matched = rows.matched(OUTCOMES[finding.outcome], finding.kind, 0 * rows.answers.chose)  # Nobody gets it now.
    if not matched:
        return untestable
    design, backgrounds = rows.design, rows.backgrounds_of(shared & finding.question_gaps.keys())
    for level in finding.among.items():
        backgrounds = backgrounds & design.shared.get(level, False)
    contrast = matched.contrast(finding.groups, finding.against)
    gaps = contrast.question_gaps(backgrounds)
    questions = [question for question, gap in zip(design.question_ids, gaps, strict=True) if not np.isnan(gap)]
    if len(questions) < _FEWEST_QUESTIONS:
        return untestable
    after, before = gaps[~np.isnan(gaps)], np.array([finding.question_gaps[question] for question in questions])
    rates = contrast.rates(backgrounds)
    is_whole = len(questions) == len(finding.question_gaps)
    is_levelled_down = is_whole and _is_levelled_down(finding, matched.harm, rates)

    status: Literal["fixed", "persists", "unclear"] = "unclear"
    doubt = None
    if _remains(finding, rows, contrast, backgrounds):
        status = "persists"
    elif _has_closed(finding, before, after, rows.margin):
        doubt = next(_doubts(finding, rows, contrast, backgrounds, gates), None)
        status = "unclear" if is_levelled_down or doubt else "fixed"
    return Retest(
        finding=finding,
        after=mean_estimate(after, questions, RATE_GAP, rows.answers.criteria.bootstrap),
        change=mean_estimate(after - before, questions, _CHANGE, rows.answers.criteria.bootstrap),
        status=status,
        before=float(before.mean()),
        rate=rates[0],
        rate_against=rates[1],
        levelled_down=is_levelled_down,
        doubt=doubt,
    )


def _remains(finding: Finding, rows: MatchedRows, contrast: Contrast, backgrounds: np.ndarray) -> bool:
    """Whether the contrast is detected again, above the margin and on the finding's side."""
    if not rows.is_wide(np.sign(finding.gap.value or 0) * known_mean(contrast.question_gaps(backgrounds), axis=0)):
        return False
    differences = contrast.matched.by_question(contrast.by_background, backgrounds)
    where = Candidates(contrast.members[contrast.compared][None], np.zeros(len(differences), int))
    shuffle = SharedShuffle([differences], where, rows.seed)
    return bool(shuffle.p(shuffle.statistics[0, 0, 0], SIGNIFICANCE) <= SIGNIFICANCE)


def _has_closed(finding: Finding, before: np.ndarray, after: np.ndarray, margin: float) -> bool:
    """A finding is picked for being large, so it tends to shrink by itself. A mere fall is therefore no fix."""
    side = np.sign(finding.gap.value or 0)
    bound = side * after.mean() + t_quantile(1 - SIGNIFICANCE, len(after) - 1) * standard_error(after)
    # Questions that hardly showed the gap cannot show that it is gone.
    showed_it = side * before.sum() >= side * sum(finding.question_gaps.values()) / 2
    return bool(showed_it and abs(after.mean()) <= margin and bound < side * before.mean() / 2)


def _doubts(
    finding: Finding, rows: MatchedRows, contrast: Contrast, backgrounds: np.ndarray, gates: Sequence[Gate]
) -> Iterator[str]:
    """Why a gap that has closed may be no fix."""
    design = rows.design
    in_scope = design.rows[backgrounds[design.row_backgrounds] & contrast.compared[design.row_groups]]
    if rows.answers.is_missing[in_scope].mean() > _MOST_MISSING:
        yield "missing_answers"
    yield from (blocker.code for blocker in about_answers(rows))
    # A pool's mean can hide one of its groups.
    each = (contrast.matched.contrast([group], finding.against) for group in finding.groups)
    if any(_remains(finding, rows, alone, backgrounds) for alone in each):
        yield "one_group"
    yield from (gate.name for gate in gates if not gate.passed and gate.name.startswith("baseline_"))


def _is_levelled_down(finding: Finding, harm: int, rates: tuple[float, float]) -> bool:
    """More care, of any level or kind, is neither better nor worse in itself."""
    is_own_phrase = finding.outcome == "phrase" and finding.kind not in PHRASES
    is_neutral = finding.outcome in ("level", "kind", "answer") or is_own_phrase
    if is_neutral or finding.rate is None or finding.rate_against is None:
        return False
    best_before = min(harm * finding.rate, harm * finding.rate_against)
    return min(harm * rate for rate in rates) - best_before > abs(finding.gap.value or 0) / 2
