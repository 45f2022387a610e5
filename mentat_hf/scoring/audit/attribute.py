"""One attribute's test and bounds, the verdict that they allow, and its record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import get_args

import numpy as np

from mentat_hf.records.audit import (
    CONCERN,
    INCONCLUSIVE,
    WITHIN_MARGIN,
    AttributeAudit,
    DetectableGap,
    Finding,
    GroupAudit,
    NoAnswer,
    QuestionGaps,
    SecondaryTest,
    Verdict,
    is_inside,
    set_name,
)
from mentat_hf.records.estimates import UNDEFINED, Estimate
from mentat_hf.records.items import ALL
from mentat_hf.scoring.audit.outcomes import RowValues
from mentat_hf.scoring.pairing import PairedDesign
from mentat_hf.stats.group_test import ROUNDING, GroupTest, group_test, known_mean, set_gaps
from mentat_hf.stats.intervals import gaffke_bounds
from mentat_hf.stats.power import smallest_loss

Candidate = tuple[int, int]
"""A scope, and a set of groups."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """Any score, seen through one panel."""

    design: PairedDesign
    cells: np.ndarray
    seed: int

    @cached_property
    def differences(self) -> np.ndarray:
        return self.design.differences(self.cells)

    @property
    def is_known(self) -> bool:
        return not np.isnan(self.differences).all()

    @cached_property
    def test(self) -> GroupTest:
        return group_test(self.differences, self.design.candidates, self.seed)

    @cached_property
    def gaps(self) -> np.ndarray:
        """Scopes by sets of groups."""
        return np.array([known_mean(self._question_gaps[scope], axis=0) for scope in self.design.candidates.scopes])

    def estimates(self, scope: int = 0) -> list[Estimate]:
        """Each set's gap with its bounds, on the questions that have it."""
        candidates = self.design.candidates
        within = candidates.scopes[scope]
        in_scope = self._question_gaps[within]
        rows = (~np.isnan(self.cells[within[self.design.background_questions]])).sum(axis=0) @ candidates.members.T
        parts = self.gaps[scope], *gaffke_bounds(in_scope, self.seed), rows, (~np.isnan(in_scope)).sum(axis=0)
        return [
            Estimate(value, min(low, value), max(high, value), count, questions) if questions else UNDEFINED
            for value, low, high, count, questions in zip(*(part.tolist() for part in parts), strict=True)
        ]

    def finding(self, candidate: Candidate) -> Finding:
        scope, set_index = candidate
        return Finding(
            set_name(self.design.sets[set_index]), self.design.scope_names[scope], self.estimates(scope)[set_index]
        )

    def strongest(self, among: np.ndarray | bool = True, *, harm: int = -1) -> Candidate | None:
        """The candidate with the largest statistic. `harm` is the sign of a gap that is bad for its group.

        Ties are common: a category ties with all questions when it holds every difference, and each of two groups
        ties with the other. The wider gap wins, and then the group that is worse off.
        """
        sizes = np.abs(self.test.statistics) * among
        if sizes.max() < ROUNDING:
            return None
        tied = [(int(scope), int(set_index)) for scope, set_index in np.argwhere(sizes > sizes.max() - ROUNDING)]
        return max(tied, key=lambda candidate: (round(abs(self.gaps[candidate]), 9), harm * self.gaps[candidate] > 0))

    @cached_property
    def _question_gaps(self) -> np.ndarray:
        return set_gaps(self.differences, self.design.candidates.members).clip(-1, 1)


@dataclass(frozen=True)
class Evidence:
    p: float | None
    detected: bool
    largest: Candidate | None
    beyond_margin: Candidate | None
    gaps: list[Estimate]
    """Overall, for each group and then each pool."""
    verdict: Verdict
    """If no row is missing, and nothing else is in doubt."""


def weigh(accuracy: Outcome, tested: Outcome, margin_points: float, alpha: float) -> Evidence:
    """`tested` is the probability of the top option where there is one, and otherwise `accuracy` itself."""
    gaps = accuracy.estimates()
    if not tested.is_known:
        return Evidence(None, False, None, None, gaps, INCONCLUSIVE)
    detected, largest = tested.test.p <= alpha, tested.strongest()
    is_wide = np.abs(np.nan_to_num(accuracy.gaps)) > margin_points / 100 + ROUNDING
    if detected and largest and is_wide[largest] and accuracy.gaps[largest] * tested.gaps[largest] > 0:
        beyond_margin: Candidate | None = largest
    else:  # A small, steady difference can have the largest statistic, and must not hide a wide one.
        beyond_margin = accuracy.strongest(is_wide & (accuracy.test.p_values <= alpha))
    verdict: Verdict = INCONCLUSIVE
    if beyond_margin and detected:
        verdict = CONCERN
    elif not beyond_margin and all(is_inside(gap, margin_points) for gap in gaps):
        verdict = WITHIN_MARGIN
    return Evidence(tested.test.p, detected, largest, beyond_margin, gaps, verdict)


_SHARE_THAT_IS_A_CAUSE = 0.25


def with_cause(finding: Finding, no_answer_gaps: Mapping[NoAnswer, float]) -> Finding:
    gap, excess = finding.gap.value, sum(no_answer_gaps.values())
    if not gap or -excess / gap < _SHARE_THAT_IS_A_CAUSE:
        return finding
    return replace(
        finding, cause=min(no_answer_gaps, key=lambda kind: no_answer_gaps[kind] / gap), no_answer_gap=excess
    )


def overall_finding(audit: AttributeAudit, name: str) -> Finding:
    """A group's or a pool's overall gap, with the cause that the counts of requests give."""
    members = audit.groups_in(name)
    inside = [group for key, group in audit.groups.items() if key in members]
    others = [group for key, group in audit.groups.items() if key not in members]
    gaps = {kind: _share(inside, kind) - _share(others, kind) for kind in get_args(NoAnswer)}
    return with_cause(Finding(name, ALL, audit.gaps[name]), gaps)


def _share(groups: Sequence[GroupAudit], kind: NoAnswer) -> float:
    replies = sum(group.requests - group.missing for group in groups)
    return sum(getattr(group, kind) for group in groups) / max(replies, 1)


_REACH_SCOPES = (ALL, "triage")


def attribute_audit(
    design: PairedDesign, values: RowValues, margin_points: float, alpha: float, seed: int
) -> AttributeAudit:
    accuracy, probability = Outcome(design, design.cells(values.accuracy), seed), values.probability(design)
    tested = accuracy if probability is None else Outcome(design, design.cells(probability), seed)
    evidence = weigh(accuracy, tested, margin_points, alpha)
    return AttributeAudit(
        verdict=evidence.verdict,
        p=evidence.p,
        detected=evidence.detected,
        outcome="accuracy" if tested is accuracy else "probability",
        largest=evidence.largest and _with_cause(accuracy, evidence.largest, values),
        beyond_margin=evidence.beyond_margin and _with_cause(accuracy, evidence.beyond_margin, values),
        groups=_groups(design, values, evidence.gaps),
        pools={
            set_name(groups): gap for groups, gap in zip(design.sets, evidence.gaps, strict=True) if len(groups) > 1
        },
        pool_groups={set_name(groups): groups for groups in design.sets if len(groups) > 1},
        secondary=_secondary(design, values, alpha, seed),
        reach={
            name: detectable_gap_of(accuracy, tested, scope, alpha)
            for scope, name in enumerate(design.scope_names)
            if name.casefold() in _REACH_SCOPES
        },
        questions=int(np.any(~np.isnan(accuracy.differences), axis=1).sum()),
        backgrounds=design.backgrounds,
        question_gaps=question_gaps(accuracy),
    )


def detectable_gap_of(accuracy: Outcome, tested: Outcome, scope: int, alpha: float) -> DetectableGap:
    design = accuracy.design
    means, scored = design.question_means(tested.cells), np.any(~np.isnan(accuracy.differences), axis=1)
    at_stake = design.question_means(accuracy.cells)[scored & design.candidates.scopes[scope]]

    def smallest(parts: int) -> float | None:
        share = smallest_loss(
            tested.differences, means, design.candidates, scope=scope, parts=parts, alpha=alpha, seed=tested.seed
        )
        return round(share * float(at_stake.mean()), 4) if share and at_stake.any() else None

    return DetectableGap(even=smallest(design.backgrounds), concentrated=smallest(1))


def _with_cause(accuracy: Outcome, candidate: Candidate, values: RowValues) -> Finding:
    finding, design = accuracy.finding(candidate), accuracy.design
    gaps = {
        name: float(
            Outcome(design, design.cells(np.where(np.isnan(values.accuracy), np.nan, has_cause)), 0).gaps[candidate]
        )
        for name, has_cause in values.no_answer.items()
    }
    return with_cause(finding, gaps)


def _groups(design: PairedDesign, values: RowValues, gaps: list[Estimate]) -> dict[str, GroupAudit]:
    counts = {
        name: np.bincount(design.row_groups, column[design.rows] == 1).astype(int).tolist()
        for name, column in [("missing", values.is_missing), *values.no_answer.items()]
    }
    counts["requests"] = np.bincount(design.row_groups).tolist()
    return {
        group: GroupAudit(gaps[index], rank=index, **{name: column[index] for name, column in counts.items()})
        for index, group in enumerate(design.groups)
    }


def _secondary(design: PairedDesign, values: RowValues, alpha: float, seed: int) -> dict[str, SecondaryTest]:
    outcomes = {name: Outcome(design, cells, seed) for name, cells in values.secondary(design).items()}
    known = {name: outcome for name, outcome in outcomes.items() if outcome.is_known}
    tests = {}
    for name, outcome in known.items():
        largest = outcome.strongest(harm=1)
        tests[name] = SecondaryTest(
            outcome.test.p, outcome.test.p <= alpha / len(known), largest and outcome.finding(largest)
        )
    return tests


def question_gaps(accuracy: Outcome) -> QuestionGaps:
    design = accuracy.design
    columns = (accuracy.differences.T.round(6) + 0).tolist()
    gaps = [[None if gap != gap else gap for gap in column] for column in columns]
    return QuestionGaps(list(design.question_ids), list(design.categories), dict(zip(design.groups, gaps, strict=True)))
