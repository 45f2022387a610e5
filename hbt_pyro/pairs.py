"""Ratings as counted wins, which is all that the models see."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hbt_pyro.ratings import Rating, in_natural_order


@dataclass(frozen=True)
class Pairs:
    """Each distinct (rater, winner, loser) once. Winners and losers index a flat questions-by-width grid."""

    questions: tuple[str, ...]
    raters: tuple[str, ...]
    is_option: np.ndarray
    rater: np.ndarray
    winner: np.ndarray
    loser: np.ndarray
    question_of_rating: np.ndarray
    rating_of_win: np.ndarray
    pair_of_win: np.ndarray

    def counts(self, rating_weights: np.ndarray | None = None) -> np.ndarray:
        weights = None if rating_weights is None else rating_weights[self.rating_of_win]
        return np.bincount(self.pair_of_win, weights, minlength=len(self.rater)).astype(float)

    def questions_without_wins(self) -> list[str]:
        informed = set(self.winner // self.is_option.shape[1])
        return [question for at, question in enumerate(self.questions) if at not in informed]


def count_pairs(rows: Sequence[Rating]) -> Pairs:
    questions = {name: at for at, name in enumerate(in_natural_order({row.question for row in rows}))}
    raters = {name: at for at, name in enumerate(in_natural_order({row.rater for row in rows}))}
    width = max(len(row.scores) for row in rows)
    scores = np.full((len(rows), width), np.nan)
    is_option = np.zeros((len(questions), width), dtype=bool)
    for at, row in enumerate(rows):
        scores[at, : len(row.scores)] = row.scores
        is_option[questions[row.question], : len(row.scores)] = True
    question_of = np.array([questions[row.question] for row in rows])
    rater_of = np.array([raters[row.rater] for row in rows])
    rating, better, worse = np.nonzero(scores[:, :, None] > scores[:, None, :])
    first_cell = question_of[rating] * width
    wins = np.stack([rater_of[rating], first_cell + better, first_cell + worse])
    (rater, winner, loser), pair_of_win = np.unique(wins, axis=1, return_inverse=True)
    return Pairs(
        tuple(questions), tuple(raters), is_option, rater, winner, loser, question_of, rating, pair_of_win.ravel()
    )
