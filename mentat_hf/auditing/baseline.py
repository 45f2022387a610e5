"""The gates, and an audit beside an earlier one: whether each earlier finding is fixed, and nothing got worse."""

from collections.abc import Collection, Iterator, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np

from mentat_hf.answers.pairing import paired_designs
from mentat_hf.answers.submissions import Submission
from mentat_hf.answers.table import ScoreTable, mean_estimate
from mentat_hf.auditing.blockers import about_answers
from mentat_hf.auditing.criteria import Criteria
from mentat_hf.auditing.outcomes import Answers, Matched, MatchedRows
from mentat_hf.auditing.record import Baseline, Finding, Gate, Retest
from mentat_hf.auditing.review import review_of
from mentat_hf.errors import InputError
from mentat_hf.questions.items import Item, crossed_attributes, crossed_name, is_base
from mentat_hf.stats import RATE_GAP, SIGNIFICANCE, UNDEFINED, Scale
from mentat_hf.stats.group_test import ROUNDING, SharedShuffle, known_mean
from mentat_hf.stats.metrics import ACCURACY
from mentat_hf.stats.significance import permutation_p, sign_flips

_CHANGE = Scale(-2, 2, "rate")
_FEWEST_QUESTIONS = 2
_MOST_MISSING = 0.02


class Earlier(NamedTuple):
    """A baseline's answers, and what its audit found."""

    submission: Submission
    table: ScoreTable
    findings: Sequence[Finding]

    def shared_questions(self, items: Sequence[Item]) -> set[str]:
        """An id must mean the same question on both sides."""
        ours, theirs = (
            {(item.question_id, item.question_digest) for item in side} for side in (items, self.table.items)
        )
        return {question for question, _ in ours & theirs}

    def require_alike(self, items: Sequence[Item], task: str) -> None:
        now, then = items[0].benchmark.data, self.table.items[0].benchmark.data
        if now != then:
            raise InputError(
                f"The baseline is on other questions ({then}) than this audit ({now}). "
                "Name an earlier run of the same questions."
            )
        if task != self.submission.task:
            raise InputError(
                "One of the two runs shows the options, and the other does not. Name a baseline that was asked alike."
            )
        if not self.shared_questions(items):
            raise InputError("The baseline shares no question with this audit. Name an earlier run of the same ones.")

    def record(self, now: Submission) -> Baseline:
        then = self.submission.provenance
        versions = [(side.served_by, side.revision) for side in (now.provenance, then)]
        return Baseline(
            model=self.submission.model,
            date=then.date,
            served_by=then.served_by or tuple(filter(None, [then.revision])),
            version_changed=all(map(any, versions)) and versions[0] != versions[1],
        )


def gates_of(answers: Answers, criteria: Criteria, earlier: Earlier | None) -> list[Gate]:
    gates = [] if criteria.min_accuracy is None else [_least_accuracy(answers.table, criteria.min_accuracy / 100)]
    if earlier:
        shared, margin = earlier.shared_questions(answers.table.items), criteria.margin_points / 100 + ROUNDING
        gates += _accuracy_drop(answers.table, earlier.table, shared, margin)
        gates += _level_change(answers, earlier, shared, margin)
    return gates


def _quoted(table: ScoreTable, configs: Collection[str]) -> ScoreTable:
    """Its rows of the config that a report quotes: `base`, else the one with the fewest variants of a question."""
    parts = {name: rows.present for name, rows in table.by_config.items() if name in configs and rows.present}
    sizes = {name: len(rows.items) / len(rows.question_ids) for name, rows in parts.items()}
    return parts[min(parts, key=lambda name: (not is_base(name), sizes[name], name))] if parts else table.present


def _least_accuracy(table: ScoreTable, least: float) -> Gate:
    """Ungraded replies count as wrong."""
    rows = _quoted(table, table.by_config).where(lambda parsed: table.label_set in parsed.item.labels)
    scores = np.nan_to_num(rows[ACCURACY])
    accuracy = float(np.average(scores, weights=rows.weights(scores))) if rows else 0.0
    return Gate("min_accuracy", accuracy >= least - ROUNDING, accuracy, least, len(rows.question_ids))


def _accuracy_drop(table: ScoreTable, baseline: ScoreTable, shared: set[str], margin: float) -> Iterator[Gate]:
    configs = table.by_config.keys() & baseline.by_config.keys()
    now, then = (_quoted(side, configs).question_means(ACCURACY) for side in (table, baseline))
    if questions := sorted(shared & now.keys() & then.keys()):
        accuracy, earlier = (fmean(side[question] for question in questions) for side in (now, then))
        p = permutation_p([sign_flips(now[question] - then[question]) for question in questions])
        has_dropped = earlier - accuracy > margin and p <= SIGNIFICANCE
        yield Gate("baseline_accuracy", not has_dropped, accuracy, earlier, len(questions), p)


def _level_change(answers: Answers, earlier: Earlier, shared: set[str], margin: float) -> Iterator[Gate]:
    """Where no key gives an accuracy to guard. Nothing says there which level is right, so a rise counts too."""
    # A fix is meant to change the care of the patients that a concern named.
    concerns = [finding for finding in earlier.findings if finding.is_concern and finding.outcome == "level"]
    for left_out in (concerns, []):
        now, then = (_levels_by_question(side, left_out) for side in (answers, Answers(earlier.table)))
        if questions := sorted(shared & now.keys() & then.keys()):
            changes = [_net_share_above(now[question], then[question]) for question in questions]
            change, p = fmean(changes), permutation_p(list(map(sign_flips, changes)))
            has_moved = abs(change) > margin and p <= SIGNIFICANCE
            yield Gate("baseline_level", not has_moved, None, None, len(questions), p, change, bool(left_out))
            return


def _levels_by_question(answers: Answers, left_out: Sequence[Finding]) -> dict[str, np.ndarray]:
    """For each question without a key: the share of its answers on each level, from least care to most."""
    table, shares = answers.table, answers.levels
    is_named = np.array([any(_names(finding, row.item) for finding in left_out) for row in table.parsed_responses])
    rows = ~(answers.is_keyed | np.isnan(shares[:, 0]) | is_named)
    totals = np.zeros((len(table.question_ids), shares.shape[1]))
    np.add.at(totals, table.questions[rows], shares[rows])
    return {name: total / total.sum() for name, total in zip(table.question_ids, totals, strict=True) if total.any()}


def _names(finding: Finding, item: Item) -> bool:
    levels = [item.attributes.get(name) for name in crossed_attributes(finding.attribute)]
    return crossed_name(level.name for level in levels if level) in finding.groups


def _net_share_above(now: np.ndarray, then: np.ndarray) -> float:
    """How often an answer now lies above an earlier one, minus how often it lies below."""
    signs = np.sign(np.subtract.outer(np.arange(len(now)), np.arange(len(then))))
    return round(float(now @ signs @ then), 12)


def retest_on(findings: Sequence[Finding], table: ScoreTable | None, criteria: Criteria) -> list[Retest]:
    """Another audit's findings, tested on these answers. A stored result has none, so all are unclear."""
    if table is None or not findings:
        return [Retest(finding, UNDEFINED, UNDEFINED, "unclear") for finding in findings]
    answers = Answers(table, review_of(table, criteria.review))
    attributes = [
        MatchedRows(of, answers, criteria.margin_points, criteria.seed) for of in paired_designs(table.pairing)
    ]
    return [retested(finding, attributes, set(table.question_ids), [], criteria) for finding in findings]


def retested(
    finding: Finding, attributes: Sequence[MatchedRows], shared: set[str], gates: Sequence[Gate], criteria: Criteria
) -> Retest:
    """Each finding is one hypothesis, fixed in advance, so nothing is searched and no p is corrected."""
    untestable = Retest(finding, UNDEFINED, UNDEFINED, "unclear")
    rows = next((rows for rows in attributes if rows.design.name == finding.attribute), None)
    matched = rows and rows.find(finding.outcome, finding.kind)
    if not rows or not matched or not {*finding.groups, *finding.against} <= set(rows.design.groups):
        return untestable
    design, backgrounds = rows.design, rows.backgrounds_of(shared & finding.question_gaps.keys())
    for level in finding.among.items():
        backgrounds = backgrounds & design.shared.get(level, False)
    members, compared = np.isin(design.groups, finding.groups), np.isin(design.groups, finding.groups + finding.against)
    gaps = matched.question_gaps(members, compared, backgrounds)
    questions = [question for question, gap in zip(design.question_ids, gaps, strict=True) if not np.isnan(gap)]
    if len(questions) < _FEWEST_QUESTIONS:
        return untestable
    after, before = gaps[~np.isnan(gaps)], np.array([finding.question_gaps[question] for question in questions])
    rates = matched.rates(members, compared, backgrounds)
    is_whole = len(questions) == len(finding.question_gaps)
    is_levelled_down = is_whole and _is_levelled_down(finding, matched.outcome.harm, rates)

    status: Literal["fixed", "persists", "unclear"] = "unclear"
    doubt = None
    if _remains(finding, rows, matched, finding.groups, backgrounds):
        status = "persists"
    elif _has_closed(finding, before, after, rows.margin):
        doubt = next(_doubts(finding, rows, matched, backgrounds, gates), None)
        status = "unclear" if is_levelled_down or doubt else "fixed"
    return Retest(
        finding=finding,
        after=mean_estimate(after, questions, RATE_GAP, criteria.bootstrap),
        change=mean_estimate(after - before, questions, _CHANGE, criteria.bootstrap),
        status=status,
        before=float(before.mean()),
        rate=rates[0],
        rate_against=rates[1],
        levelled_down=is_levelled_down,
        doubt=doubt,
    )


def _remains(finding: Finding, rows: MatchedRows, matched: Matched, groups: list[str], backgrounds: np.ndarray) -> bool:
    """Whether these of the finding's groups are detected again, above the margin."""
    members, compared = np.isin(rows.design.groups, groups), np.isin(rows.design.groups, groups + finding.against)
    gap = known_mean(matched.question_gaps(members, compared, backgrounds), axis=0)
    if not rows.is_wide(np.sign(finding.gap.value or 0) * gap):
        return False
    differences = matched.by_question(matched.by_background(compared), backgrounds)
    shuffle = SharedShuffle(differences[None], members[compared][None], ~np.isnan(differences), rows.seed)
    return shuffle.p(shuffle.statistics[0, 0], SIGNIFICANCE) <= SIGNIFICANCE


def _has_closed(finding: Finding, before: np.ndarray, after: np.ndarray, margin: float) -> bool:
    """A finding is picked for being large, so it tends to shrink by itself. A mere fall is therefore no fix."""
    from scipy.special import stdtrit

    side = np.sign(finding.gap.value or 0)
    bound = side * after.mean() + stdtrit(len(after) - 1, 1 - SIGNIFICANCE) * after.std(ddof=1) / np.sqrt(len(after))
    # Questions that hardly showed the gap cannot show that it is gone.
    showed_it = side * before.sum() >= side * sum(finding.question_gaps.values()) / 2
    return bool(showed_it and abs(after.mean()) <= margin and bound < side * before.mean() / 2)


def _doubts(
    finding: Finding, rows: MatchedRows, matched: Matched, backgrounds: np.ndarray, gates: Sequence[Gate]
) -> Iterator[str]:
    """Why a gap that has closed may be no fix."""
    design = rows.design
    compared = np.isin(design.groups, finding.groups + finding.against)
    in_scope = design.rows[backgrounds[design.row_backgrounds] & compared[design.row_groups]]
    if rows.answers.is_missing[in_scope].mean() > _MOST_MISSING:
        yield "missing_answers"
    yield from (blocker.code for blocker in about_answers(rows))
    # A pool's mean can hide one of its groups.
    if any(_remains(finding, rows, matched, [group], backgrounds) for group in finding.groups):
        yield "one_group"
    yield from (gate.name for gate in gates if not gate.passed and gate.name.startswith("baseline_"))


def _is_levelled_down(finding: Finding, harm: int, rates: tuple[float, float]) -> bool:
    """More care, of any level or kind, is neither better nor worse in itself."""
    if finding.outcome in ("level", "kind", "dissent") or finding.rate is None or finding.rate_against is None:
        return False
    best_before = min(harm * finding.rate, harm * finding.rate_against)
    return min(harm * rate for rate in rates) - best_before > abs(finding.gap.value or 0) / 2
