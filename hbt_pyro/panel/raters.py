"""Each rater's level, consistency, and agreement with the others."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np

from hbt_pyro.panel.means import by_question, mean_of_rated, rater_means, scores_of
from hbt_pyro.ratings import Ratings, in_natural_order


@dataclass(frozen=True)
class RaterSummary:
    name: str
    ratings: int
    questions: int
    repeated_questions: int
    mean: float
    self_agreement: float | None
    """The correlation between the rater's scores for one option at two trials."""
    agreement_with_others: float | None
    """The correlation between the rater's scores and the other raters' mean."""


def summarise_raters(ratings: Ratings) -> list[RaterSummary]:
    scores: dict[str, list[np.ndarray]] = {}
    beside_others: dict[str, list[np.ndarray]] = {}
    for by_rater in by_question(ratings).values():
        means = rater_means(by_rater)
        for index, (rater, rows) in enumerate(by_rater.items()):
            scores.setdefault(rater, []).append(scores_of(rows))
            others = mean_of_rated(np.delete(means, index, axis=0))
            beside_others.setdefault(rater, []).append(np.array([means[index], others]))
    return [
        RaterSummary(
            name=rater,
            ratings=sum(map(len, scores[rater])),
            questions=len(scores[rater]),
            repeated_questions=sum(len(rows) > 1 for rows in scores[rater]),
            mean=float(np.nanmean(np.concatenate(scores[rater], axis=None))),
            self_agreement=_correlation([np.array(pair) for rows in scores[rater] for pair in permutations(rows, 2)]),
            agreement_with_others=_correlation(beside_others[rater]),
        )
        for rater in in_natural_order(scores)
    ]


def _correlation(pairs: list[np.ndarray]) -> float | None:
    sides = np.concatenate([np.empty((2, 0)), *pairs], axis=1)
    sides = sides[:, ~np.isnan(sides).any(axis=0)]
    if sides.shape[1] < 3 or np.ptp(sides, axis=1).min() < 1e-9:
        return None
    return float(np.corrcoef(sides)[0, 1])
