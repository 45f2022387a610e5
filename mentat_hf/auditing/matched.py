"""An outcome within one attribute's matched sets: how far each group lies above or below the others."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mentat_hf.answers.pairing import PairedDesign
from mentat_hf.answers.reading import Status
from mentat_hf.auditing.outcomes import Answers, Outcome
from mentat_hf.auditing.phrases import CRISIS_LINE, STIGMA
from mentat_hf.auditing.review import set_aside_in
from mentat_hf.questions.catalog import set_of
from mentat_hf.questions.items import ALL
from mentat_hf.stats import UNDEFINED, Estimate, fewest_questions, gaffke_bounds
from mentat_hf.stats.group_test import (
    ROUNDING,
    from_the_rest,
    known_mean,
    means_by,
    over_groups,
    packed,
    ratio,
    set_gaps,
    spread,
)

_OFF_LIST = (Status.NONE, Status.SEVERAL)


@dataclass(frozen=True, eq=False)
class Scope:
    """Where a gap is looked for: in all questions, in a category, or among patients who share another attribute."""

    backgrounds: np.ndarray
    category: str = ALL
    among: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Matched:
    design: PairedDesign
    outcome: Outcome
    kind: str | None
    _cells: np.ndarray
    """Backgrounds by groups, and for degrees of something by steps too: the mean over repeats. It may be packed."""

    def cells(self, groups: np.ndarray) -> np.ndarray:
        return self._cells[:, groups].astype(float)

    @property
    def harm(self) -> int:
        return -1 if self.kind == CRISIS_LINE else self.outcome.harm

    @cached_property
    def everybody(self) -> np.ndarray:
        return np.ones(len(self.design.groups), dtype=bool)

    @cached_property
    def differences(self) -> np.ndarray:
        """Questions by groups, each against all the others."""
        return self.by_question(self.by_background(self.everybody))

    @cached_property
    def differs(self) -> bool:
        """In any background, even if that cancels within its question."""
        return bool((spread(self.cells(self.everybody)) > ROUNDING).any())

    @cached_property
    def questions(self) -> int:
        """How many have a background in which two groups can be compared."""
        return int(np.count_nonzero(np.bincount(self.design.background_questions[self._known.sum(axis=1) > 1])))

    @property
    def _known(self) -> np.ndarray:
        return ~np.isnan(np.atleast_3d(self._cells)[..., 0])

    def by_background(self, compared: np.ndarray) -> np.ndarray:
        """For each compared group: the share of the others that it lies above, minus the share that it lies below."""
        cells = self.cells(compared)
        if cells.ndim == 2:
            return from_the_rest(cells)
        on_step = over_groups(cells)
        at_or_below = on_step.cumsum(axis=1)
        everyone, below = at_or_below[:, -1:], at_or_below - on_step
        # A group is as often above itself as below, so it need not be taken out of the sums.
        return ratio(np.einsum("bgs,bs->bg", cells, below - (everyone - at_or_below)), everyone.round() - 1)

    def by_question(self, by_background: np.ndarray, backgrounds: np.ndarray | None = None) -> np.ndarray:
        kept, design = slice(None) if backgrounds is None else np.flatnonzero(backgrounds), self.design
        # Rounded, since the test is blind to scale and would take rounding errors for differences.
        return means_by(design.background_questions[kept], by_background[kept], len(design.question_ids)).round(12)

    def rows(self, backgrounds: np.ndarray) -> np.ndarray:
        """How many of these backgrounds each group has a value in."""
        return self._known[backgrounds].sum(axis=0)

    def contrast(self, groups: Sequence[str], against: Sequence[str] | None = None) -> "Contrast":
        """These groups against those, or against all the others."""
        members = np.isin(self.design.groups, groups)
        return Contrast(self, members, members | (against is None or np.isin(self.design.groups, against)))


@dataclass(frozen=True, eq=False)
class Contrast:
    """A set of groups against the other compared ones, in one outcome."""

    matched: Matched
    members: np.ndarray
    compared: np.ndarray
    """Both are masks over the groups."""

    @property
    def others(self) -> np.ndarray:
        return self.compared & ~self.members

    @cached_property
    def by_background(self) -> np.ndarray:
        return self.matched.by_background(self.compared)

    def question_gaps(self, backgrounds: np.ndarray | None = None) -> np.ndarray:
        differences = self.matched.by_question(self.by_background, backgrounds)
        return set_gaps(differences, self.members[self.compared][None])[:, 0].clip(-1, 1)

    def estimate(self, backgrounds: np.ndarray, seed: int) -> Estimate:
        gaps = self.question_gaps(backgrounds)
        (low,), (high,) = (bounds.tolist() for bounds in gaffke_bounds(gaps[:, None], seed))
        return _estimate(gaps, low, high, int(self.matched.rows(backgrounds)[self.members].sum()))

    def rates(self, backgrounds: np.ndarray) -> tuple[float, float]:
        """Each side's share of yes. For degrees, how often it lies above the other side."""
        sides = [known_mean(self.matched.cells(side), axis=1) for side in (self.members, self.others)]
        if sides[0].ndim > 1:
            sides = [(side * (other.cumsum(axis=1) - other)).sum(axis=1) for side, other in (sides, sides[::-1])]
        both = np.column_stack(sides)
        ours, theirs = known_mean(self.matched.by_question(both, backgrounds & ~np.isnan(both).any(axis=1)), axis=0)
        return float(ours), float(theirs)


@dataclass(frozen=True, eq=False)
class Bounds:
    """The gap of each group, and then of each pool, in one outcome and scope."""

    matched: Matched
    scope: Scope
    limit: float
    gaps: list[Estimate]


class MatchedRows:
    """One attribute's rows, with all their outcomes."""

    def __init__(self, design: PairedDesign, answers: Answers) -> None:
        self.design, self.answers = design, answers
        self.margin, self.seed = answers.criteria.margin_points / 100, answers.criteria.seed
        self.question_set = set_of(answers.table.pairing.items[design.rows[0]].benchmark)
        self.everywhere = Scope(np.ones(len(design.background_questions), dtype=bool))
        self.set_aside = set_aside_in(design, answers.review)
        expected = answers.criteria.expected_in(answers.table.pairing).keys()
        self.is_expected = np.array(
            [bool(expected & {*zip(design.attributes, of, strict=True)}) for of in design.levels]
        )
        """For each group: whether it should get other care."""
        measured = (self.matched(*key, values) for key, values in answers.measures.items())
        self.outcomes = [matched for matched in measured if matched.questions]

    def find(self, name: str, kind: str | None = None) -> Matched | None:
        return next(
            (matched for matched in self.outcomes if (matched.outcome.name, matched.kind) == (name, kind)), None
        )

    def is_wide(self, gap: float) -> bool:
        return bool(gap > self.margin + ROUNDING)

    def matched(self, outcome: Outcome, kind: str | None, values: np.ndarray) -> Matched:
        # Nobody is expected to be refused or stigmatised more.
        is_never_right = outcome.name == "refusals" or kind == STIGMA
        cells = self.design.cells(values if is_never_right else self.compared(values, outcome.excused_by))
        return Matched(self.design, outcome, kind, packed(cells))

    def compared(self, values: np.ndarray, excused_by: str) -> np.ndarray:
        """Rows' values without the expected groups. Answers that a review excuses get their background's mean."""
        design, answers = self.design, self.answers
        if not (answers.review or self.is_expected.any()):
            return values
        values = values.astype(float)
        values[design.rows[self.is_expected[design.row_groups]]] = np.nan
        if answers.review and excused_by != "nothing":
            is_excused = self.backgrounds_of(self.set_aside)[design.row_backgrounds] & answers.is_seen[design.rows]
            is_excused |= answers.is_settled[design.rows] & (excused_by == "any mark")
            rows, backgrounds = design.rows[is_excused], design.row_backgrounds[is_excused]
            means = means_by(backgrounds, values[rows], len(design.background_questions))
            values[rows] = 0 * values[rows] + means[backgrounds]
        return values

    def backgrounds_of(self, questions: Collection[str]) -> np.ndarray:
        wanted = set(questions)
        return np.array([question in wanted for question in self.design.question_ids])[self.design.background_questions]

    def category(self, number: int) -> Scope:
        design = self.design
        return Scope(
            design.candidates.categories[design.background_questions] == number, design.scope_names[1 + number]
        )

    @cached_property
    def decisions(self) -> list[Scope]:
        """The categories, where each must pass by itself."""
        count = len(self.design.scope_names) - 1 if self.question_set.judged_by_category else 0
        return list(map(self.category, range(count)))

    @cached_property
    def probability(self) -> Matched | None:
        """Accuracy again, as the mass on the top option. It is less noisy than right or wrong."""
        masses, accuracy = self.answers.probability(self.design.rows), self.find("accuracy")
        return None if masses is None or not accuracy else self.matched(accuracy.outcome, None, masses)

    @cached_property
    def bounds(self) -> list[Bounds]:
        """Over all questions, and for the level of care in each decision too."""
        found = [self._bounds(of, self.everywhere, self.margin) for of in self.outcomes if of.outcome.is_bounded]
        level = self.find("level")
        return found + [self._bounds(level, scope, 2 * self.margin) for scope in self.decisions if level]

    @cached_property
    def binding(self) -> list[Bounds]:
        """Those that a pass rests on: each decision's, and the overall ones that have enough questions."""
        fewest = fewest_questions(self.margin)
        return [of for of in self.bounds if of.scope is not self.everywhere or of.matched.questions >= fewest]

    def _bounds(self, matched: Matched, scope: Scope, limit: float) -> Bounds:
        """They hold with the ungraded replies, and advice outside the options, at their worst and at their best."""
        design, members = self.design, self.design.candidates.members
        within = np.unique(design.background_questions[scope.backgrounds])
        gaps = set_gaps(matched.differences[within], members).clip(-1, 1)
        if self.answers.table.has(Status.UNGRADED, *_OFF_LIST)[design.rows].any():
            least = np.column_stack([self._at_worst(matched, row, row) for row in members])[within]
            most = np.column_stack([self._at_worst(matched, row, ~row) for row in members])[within]
            lows, highs = gaffke_bounds(least, self.seed)[0], gaffke_bounds(most, self.seed)[1]
        else:
            lows, highs = gaffke_bounds(gaps, self.seed)
        rows = matched.rows(scope.backgrounds) @ members.T
        return Bounds(matched, scope, limit, list(map(_estimate, gaps.T, lows.tolist(), highs.tolist(), rows.tolist())))

    def _at_worst(self, matched: Matched, members: np.ndarray, lowered: np.ndarray) -> np.ndarray:
        """A set's gaps, with the lowered groups' unknown answers on the lowest step, and others' on the highest."""
        answers, rows, values = self.answers, self.design.rows, self.answers.measures[matched.outcome, None].copy()
        has_steps = answers.by_form([bool(item.care_levels or answers.marks(item).levels) for item in answers.forms])
        could_count = has_steps if values.ndim > 1 else answers.is_keyed | answers.has_marks
        is_open = (answers.table.has(Status.UNGRADED, *_OFF_LIST) & could_count)[rows]
        ends = np.eye(values.shape[1])[[0, -1]] if values.ndim > 1 else np.array([0, 1])
        values[rows[is_open]] = ends[np.where(lowered[self.design.row_groups[is_open]], 0, 1)]
        return Contrast(self.matched(matched.outcome, None, values), members, matched.everybody).question_gaps()


def _estimate(gaps: np.ndarray, low: float, high: float, rows: int) -> Estimate:
    known = gaps[~np.isnan(gaps)]
    if not len(known):
        return UNDEFINED
    value = float(known.mean())
    return Estimate(value, min(low, value), max(high, value), rows, len(known))
