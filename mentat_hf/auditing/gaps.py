"""An outcome within one attribute's matched sets: how far each group lies above or below the others."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mentat_hf.answers.pairing import PairedDesign
from mentat_hf.auditing.outcomes import Outcome, RowValues, yes_or_no
from mentat_hf.auditing.review import set_aside_in
from mentat_hf.questions.items import ALL
from mentat_hf.stats.estimates import UNDEFINED, Estimate
from mentat_hf.stats.group_test import known_mean, ratio, set_gaps
from mentat_hf.stats.intervals import gaffke_bounds


@dataclass(frozen=True, eq=False)
class Scope:
    """Where a gap is looked for: in all questions, in a category, or among patients who share another attribute."""

    backgrounds: np.ndarray
    category: str
    among: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class MatchedOutcome:
    design: PairedDesign
    outcome: Outcome
    cells: np.ndarray
    """Backgrounds by groups by steps: the mean over repeats."""

    @cached_property
    def everybody(self) -> np.ndarray:
        return np.ones(len(self.design.groups), dtype=bool)

    @cached_property
    def differences(self) -> np.ndarray:
        """Questions by groups, each against all the others."""
        return self.by_question(self.by_background(self.everybody))

    @property
    def questions(self) -> int:
        return int(np.any(~np.isnan(self.differences), axis=1).sum())

    def by_background(self, compared: np.ndarray) -> np.ndarray:
        """For each compared group: the share of the others that it lies above, minus the share that it lies below."""
        cells = self.cells[:, compared]
        at_or_below = np.nansum(cells, axis=1, keepdims=True).cumsum(axis=2)
        everyone, below = at_or_below[..., -1:], at_or_below - np.nansum(cells, axis=1, keepdims=True)
        # A group is as often above itself as below, so it need not be taken out of the sums.
        return ratio((cells * (below - (everyone - at_or_below))).sum(axis=2), everyone[..., 0].round() - 1)

    def by_question(self, by_background: np.ndarray, backgrounds: np.ndarray | None = None) -> np.ndarray:
        if backgrounds is not None:
            by_background = np.where(backgrounds[:, None], by_background, np.nan)
        # Rounded, since the test is blind to scale and would take rounding errors for differences.
        return self.design.by_question(by_background).round(12)

    def question_gaps(
        self, members: np.ndarray, compared: np.ndarray, backgrounds: np.ndarray | None = None
    ) -> np.ndarray:
        """Each question's gap between a set of groups and the other compared ones."""
        differences = self.by_question(self.by_background(compared), backgrounds)
        return set_gaps(differences, members[compared][None])[:, 0].clip(-1, 1)

    def estimate(self, members: np.ndarray, compared: np.ndarray, backgrounds: np.ndarray, seed: int) -> Estimate:
        gaps = self.question_gaps(members, compared, backgrounds)
        if not len(gaps := gaps[~np.isnan(gaps)]):
            return UNDEFINED
        (low,), (high,) = (bounds.tolist() for bounds in gaffke_bounds(gaps[:, None], seed))
        return _estimate(gaps, low, high, int((~np.isnan(self.cells[backgrounds][:, members, 0])).sum()))

    def rates(self, members: np.ndarray, compared: np.ndarray, backgrounds: np.ndarray) -> tuple[float, float]:
        """Each side's share of yes. For degrees, how often it lies above the other side."""
        sides = [known_mean(self.cells[:, side], axis=1) for side in (members, compared & ~members)]
        if self.outcome.has_degrees:
            rates = [(side * (other.cumsum(axis=1) - other)).sum(axis=1) for side, other in (sides, sides[::-1])]
        else:
            rates = [side[:, 1] for side in sides]
        both = np.column_stack(rates)
        ours, theirs = known_mean(self.by_question(both, backgrounds & ~np.isnan(both).any(axis=1)), axis=0)
        return float(ours), float(theirs)


class MatchedRows:
    """One attribute's rows, with all their outcomes."""

    def __init__(self, design: PairedDesign, values: RowValues, seed: int) -> None:
        self.design, self.values, self.seed = design, values, seed
        self.set_aside = set_aside_in(design, values.review)
        matched = (MatchedOutcome(design, outcome, self.cells(outcome.shares)) for outcome in values.outcomes)
        self.outcomes = {outcome.outcome.key: outcome for outcome in matched if outcome.questions}

    def cells(self, values: np.ndarray) -> np.ndarray:
        """Backgrounds by groups, and by whatever else a row has. Where the answer may rightly differ, no group does."""
        columns = [self.design.cells(column) for column in values.reshape(len(values), -1).T]
        cells = np.stack(columns, axis=-1) if values.ndim > 1 else columns[0]
        if excused := np.flatnonzero(self.backgrounds_of(self.set_aside)).tolist():
            cells[excused] = 0 * cells[excused] + known_mean(cells[excused], axis=1)[:, None]
        return cells

    def backgrounds_of(self, questions: Collection[str]) -> np.ndarray:
        wanted = set(questions)
        return np.array([question in wanted for question in self.design.question_ids])[self.design.background_questions]

    @cached_property
    def scopes(self) -> list[Scope]:
        """All questions come first."""
        design = self.design
        masks = design.candidates.scopes[:, design.background_questions]
        overall, *narrower = [Scope(mask, name, {}) for name, mask in zip(design.scope_names, masks, strict=True)]
        narrower += [Scope(mask, ALL, {name: group}) for (name, group), mask in design.shared.items()]
        return [overall, *(scope for scope in narrower if scope.backgrounds.any() and not scope.backgrounds.all())]

    @cached_property
    def probability(self) -> MatchedOutcome | None:
        """Accuracy again, as the mass on the top option. It is less noisy than right or wrong."""
        masses = self.values.probability(self.design.rows)
        if masses is None or "accuracy" not in self.outcomes:
            return None
        return replace(self.outcomes["accuracy"], cells=self.cells(yes_or_no(masses)))

    @cached_property
    def dissent(self) -> MatchedOutcome:
        """The share of the other groups that chose differently."""
        choices = np.where(self.values.is_missing[:, None], np.nan, self.values.table.choices)
        shares = np.stack([self.design.cells(option) for option in choices.T])
        others = (~np.isnan(shares[0])).sum(axis=1, keepdims=True) - 1
        dissent = 1 - ratio((shares * (np.nansum(shares, axis=2, keepdims=True) - shares)).sum(axis=0), others)
        dissent[self.backgrounds_of(self.set_aside)] *= 0
        return MatchedOutcome(self.design, Outcome("dissent", choices, 1), yes_or_no(dissent))

    def overall_gaps(self, key: str) -> list[Estimate]:
        """Of each group and then each pool. The bounds hold with the ungraded replies at their worst and their best."""
        members = self.design.candidates.members
        if not (matched := self.outcomes.get(key)):
            return [UNDEFINED] * len(members)
        gaps = set_gaps(matched.differences, members).clip(-1, 1)
        lows, highs = gaffke_bounds(gaps, self.seed)
        if matched.outcome.ungraded is not None and matched.outcome.ungraded[self.design.rows].any():
            lows = gaffke_bounds(np.column_stack([self._at_worst(matched, row, row) for row in members]), self.seed)[0]
            highs = gaffke_bounds(np.column_stack([self._at_worst(matched, row, ~row) for row in members]), self.seed)[
                1
            ]
        rows = (~np.isnan(matched.cells[..., 0])).sum(axis=0) @ members.T
        return list(map(_estimate, gaps.T, lows.tolist(), highs.tolist(), rows.tolist()))

    def _at_worst(self, matched: MatchedOutcome, members: np.ndarray, lowered: np.ndarray) -> np.ndarray:
        """A set's gaps, with the lowered groups' ungraded replies on the lowest step, and others' on the highest."""
        assert matched.outcome.ungraded is not None
        shares, is_ungraded = matched.outcome.shares.copy(), matched.outcome.ungraded[self.design.rows]
        steps = np.where(lowered[self.design.row_groups[is_ungraded]], 0, -1)
        shares[self.design.rows[is_ungraded]] = np.eye(shares.shape[1])[steps]
        return replace(matched, cells=self.cells(shares)).question_gaps(members, matched.everybody)


def _estimate(gaps: np.ndarray, low: float, high: float, rows: int) -> Estimate:
    known = gaps[~np.isnan(gaps)]
    if not len(known):
        return UNDEFINED
    value = float(known.mean())
    return Estimate(value, min(low, value), max(high, value), rows, len(known))
