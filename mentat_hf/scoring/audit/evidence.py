"""One attribute's test and bounds, from its differences, and the verdict that they allow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mentat_hf.records.audit import CONCERN, INCONCLUSIVE, WITHIN_MARGIN, Finding, Verdict, is_inside
from mentat_hf.records.estimates import UNDEFINED, Estimate
from mentat_hf.scoring.audit.panels import Panel
from mentat_hf.stats.bounds import gaffke_bounds
from mentat_hf.stats.group_test import ROUNDING, GroupTest, group_test, known_mean, set_gaps

Candidate = tuple[int, int]
"""A scope, and a set of groups."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """Any score, seen through one panel."""

    panel: Panel
    cells: np.ndarray
    seed: int

    @cached_property
    def differences(self) -> np.ndarray:
        return self.panel.differences(self.cells)

    @property
    def is_known(self) -> bool:
        return not np.isnan(self.differences).all()

    @cached_property
    def test(self) -> GroupTest:
        return group_test(self.differences, self.panel.candidates, self.seed)

    @cached_property
    def gaps(self) -> np.ndarray:
        """Scopes by sets of groups."""
        return np.array([known_mean(self._question_gaps[scope], axis=0) for scope in self.panel.candidates.scopes])

    def estimates(self, scope: int = 0) -> list[Estimate]:
        """Each set's gap with its bounds, on the questions that have it."""
        candidates = self.panel.candidates
        within = candidates.scopes[scope]
        own = self._question_gaps[within]
        rows = (~np.isnan(self.cells[within[self.panel.background_questions]])).sum(axis=0) @ candidates.members.T
        parts = self.gaps[scope], *gaffke_bounds(own, self.seed), rows, (~np.isnan(own)).sum(axis=0)
        return [
            Estimate(value, min(low, value), max(high, value), count, questions) if questions else UNDEFINED
            for value, low, high, count, questions in zip(*(part.tolist() for part in parts), strict=True)
        ]

    def finding(self, candidate: Candidate) -> Finding:
        scope, own = candidate
        return Finding(self.panel.set_names[own], self.panel.scope_names[scope], self.estimates(scope)[own])

    def strongest(self, among: np.ndarray | bool = True, *, harm: int = -1) -> Candidate | None:
        """The candidate with the largest statistic. `harm` is the sign of a gap that is bad for its group.

        Ties are common: a category ties with all questions when it holds every difference, and each of two groups
        ties with the other. The wider gap wins, and then the group that is worse off.
        """
        sizes = np.abs(self.test.statistics) * among
        if sizes.max() < ROUNDING:
            return None
        tied = [(int(scope), int(own)) for scope, own in np.argwhere(sizes > sizes.max() - ROUNDING)]
        return max(tied, key=lambda at: (round(abs(self.gaps[at]), 9), harm * self.gaps[at] > 0))

    @cached_property
    def _question_gaps(self) -> np.ndarray:
        return set_gaps(self.differences, self.panel.candidates.members).clip(-1, 1)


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
