"""Whether ratings differ by the patient's gender as shown, by permuting the genders within each question.

One rater's repeats are alike, and a survey may show the same patient at each. So a rater's genders for a question move
together, and only to a rater with as many trials. That is exact whether a survey draws them by trial or by rater.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hbt_pyro import Rating, Ratings
from mentat_hf.panel.checks import by_question, mean_over_questions, scores_of
from mentat_hf.stats import SIGNIFICANCE, Estimate
from mentat_hf.stats.group_test import known_mean

PERMUTATIONS = 1999
_LEVEL, _LEAD, _PATTERN = 0, 1, slice(2, None)


class GenderGap(NamedTuple):
    """This gender minus the others, within a question, in the ratings' own points."""

    gender: str
    ratings: int
    level: Estimate
    lead: Estimate


@dataclass(frozen=True)
class GenderTest:
    """`level` is a rating's mean score. `lead` is how far it puts the panel's favourite above the other options.

    `pattern` is any shift between a question's options. A p is None where there are too few ways to shuffle, as for
    `pattern` when each gender has one rating. Each is already multiplied by the number of tests, after Bonferroni.
    """

    p_level: float | None
    p_lead: float | None
    p_pattern: float | None
    gaps: list[GenderGap]
    questions: int
    raters_left_out: list[str]

    @property
    def p(self) -> float | None:
        return min((p for p in (self.p_level, self.p_lead, self.p_pattern) if p is not None), default=None)


class _Question(NamedTuple):
    raters: np.ndarray
    genders: np.ndarray
    outcomes: np.ndarray
    """Ratings by level, lead and each option's score above the level, less the question's mean of each."""


def compare_genders(ratings: Ratings, *, seed: int = 0, permutations: int = PERMUTATIONS) -> GenderTest | None:
    """None if no rating says which gender was shown. Ratings that leave options unrated are not used."""
    rows = [row for row in ratings if row.shown_as and row.is_complete]
    if not rows:
        return None
    # A rater who saw one gender throughout cannot be told from that gender.
    seen = Counter(rater for rater, _ in {(row.rater, row.shown_as) for row in rows})
    left_out = sorted(rater for rater, count in seen.items() if count == 1)
    rows = [row for row in rows if seen[row.rater] > 1]
    raters, genders = sorted({row.rater for row in rows}), sorted({str(row.shown_as) for row in rows})
    questions = [_question(rated.rows, raters, genders) for rated in by_question(rows).values()]
    questions = [question for question in questions if np.ptp(question.genders) > 0]
    if not questions:
        return GenderTest(None, None, None, [], 0, left_out)
    p_level, p_lead, p_pattern = _p_values(_without_raters_habits(questions), len(genders), seed, permutations)
    gaps = [_gap(questions, index, gender) for index, gender in enumerate(genders)]
    return GenderTest(p_level, p_lead, p_pattern, gaps, len(questions), left_out)


def _question(rows: Sequence[Rating], raters: list[str], genders: list[str]) -> _Question:
    scores = scores_of(rows)
    level, size = scores.mean(axis=1), scores.shape[1]
    lead = (scores[:, scores.mean(axis=0).argmax()] - level) * size / (size - 1)
    outcomes = np.column_stack([level, lead, scores - level[:, None]])
    return _Question(
        np.array([raters.index(row.rater) for row in rows]),
        np.array([genders.index(str(row.shown_as)) for row in rows]),
        outcomes - outcomes.mean(axis=0),
    )


def _without_raters_habits(questions: list[_Question]) -> list[_Question]:
    """Generous raters and emphatic ones only add noise. Nothing here looks at the genders."""
    raters = np.concatenate([question.raters for question in questions])
    outcomes = np.concatenate([question.outcomes[:, : _PATTERN.start] for question in questions])
    habits = np.array([known_mean(outcomes[raters == rater], axis=0) for rater in range(raters.max() + 1)])
    adjusted = []
    for question in questions:
        residuals = question.outcomes.copy()
        residuals[:, : _PATTERN.start] -= habits[question.raters]
        adjusted.append(question._replace(outcomes=residuals - residuals.mean(axis=0)))
    return adjusted


def _p_values(questions: list[_Question], genders: int, seed: int, permutations: int) -> list[float | None]:
    rng = np.random.default_rng(seed)
    totals, pattern = np.zeros((permutations + 1, genders, _PATTERN.start)), np.zeros(permutations + 1)
    for question in questions:
        dealt = np.vstack([question.genders, _shuffled(question, permutations, rng)])
        is_gender = dealt[:, None, :] == np.arange(genders)[:, None]
        sums = is_gender @ question.outcomes
        totals += sums[..., : _PATTERN.start]
        pattern += (np.square(sums[..., _PATTERN]).sum(axis=2) / np.maximum(is_gender.sum(axis=2), 1)).sum(axis=1)
    spread = totals.std(axis=0)
    moves = spread > 1e-9 * max(np.abs(question.outcomes).max() for question in questions)
    level, lead = np.square((totals - totals.mean(axis=0)) / np.where(moves, spread, np.inf)).sum(axis=1).T
    raw = [_share_as_large(statistic) for statistic in (level, lead, pattern)]
    tests = sum(p is not None for p in raw)
    return [None if p is None else min(1.0, tests * p) for p in raw]


def _shuffled(question: _Question, permutations: int, rng: np.random.Generator) -> np.ndarray:
    dealt = np.empty((permutations, len(question.genders)), dtype=int)
    trials = np.bincount(question.raters)[question.raters]
    for count in np.unique(trials):
        hands = question.genders[trials == count].reshape(-1, count)
        order = rng.permuted(np.tile(np.arange(len(hands)), (permutations, 1)), axis=1)
        dealt[:, trials == count] = rng.permuted(hands[order], axis=2).reshape(permutations, -1)
    return dealt


def _share_as_large(statistic: np.ndarray) -> float | None:
    """The first entry is the observed one, and counts itself. None if no shuffle at all would be significant."""
    rounding = 1e-9 * statistic.max()
    observed, best = (float(np.mean(statistic >= value - rounding)) for value in (statistic[0], statistic.max()))
    return observed if best <= SIGNIFICANCE else None


def _gap(questions: list[_Question], index: int, gender: str) -> GenderGap:
    splits = [(question.outcomes, question.genders == index) for question in questions if index in question.genders]
    differences = [outcomes[shown].mean(axis=0) - outcomes[~shown].mean(axis=0) for outcomes, shown in splits]
    level, lead = (
        mean_over_questions([difference[outcome] for difference in differences]) for outcome in (_LEVEL, _LEAD)
    )
    return GenderGap(gender, sum(int(shown.sum()) for _, shown in splits), level, lead)
