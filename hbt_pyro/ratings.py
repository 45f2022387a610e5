"""Raters' scores, and the same as counted wins, which is all that the models see."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hbt_pyro.errors import InputError


@dataclass(frozen=True)
class Rating:
    """One rater's scores for one question's options, in the options' own order. NaN is an option left unrated."""

    question: str
    rater: str
    scores: tuple[float, ...]
    shown_order: tuple[int, ...] | None = None
    """For surveys that shuffle: screen position i showed option `shown_order[i]`."""
    comment: str | None = None
    shown_as: str | None = None
    """The patient's gender as this rater saw it, such as "female". The fit ignores it, and the comment."""

    def as_published(self) -> "Rating":
        """The scores as the MENTAT release read them: the shuffle applied once more, where it needed undoing."""
        if self.shown_order is None:
            return self
        on_screen = [self.scores[option] for option in self.shown_order]
        return replace(self, scores=tuple(on_screen[position] for position in self.shown_order))


@dataclass(frozen=True)
class Ratings:
    rows: Sequence[Rating]
    option_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For questions whose options have names, where others have positions."""

    def __post_init__(self) -> None:
        if not self.rows:
            raise InputError("There are no ratings. Give at least one.")
        counts = self.option_counts()
        for row in self.rows:
            where = f"Question {row.question}, rater {row.rater}"
            if len(row.scores) != counts[row.question] or len(row.scores) < 2:
                raise InputError(f"{where}: every rating of a question needs the same options, two or more.")
            if any(map(math.isinf, row.scores)):
                raise InputError(f"{where}: a score is infinite. Use finite numbers, or NaN for unrated.")

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Rating]:
        return iter(self.rows)

    def option_counts(self) -> dict[str, int]:
        counts = {row.question: len(row.scores) for row in self.rows}
        # Not the natural order: a seeded fit depends on this one.
        order = sorted(counts, key=lambda name: (0, len(name), name) if name.isdecimal() else (1, 0, name))
        return {question: counts[question] for question in order}


def averaged(repeats: Sequence[Rating]) -> Rating:
    """One rater's ratings of one question, as one.

    Only those that rate the same options as the fullest are used. A rater's level drifts between repeats, so a mean
    over different repeats for different options could reverse an order that every repeat agrees on.
    """
    if len(repeats) == 1:
        return repeats[0]
    scores = np.array([row.scores for row in repeats], dtype=float)
    unrated = np.isnan(scores)
    is_full = (unrated == unrated[unrated.sum(axis=1).argmin()]).all(axis=1)
    return Rating(repeats[0].question, repeats[0].rater, tuple(scores[is_full].mean(axis=0).tolist()))


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Alphabetically, with numbers by value: Q2 comes before Q10."""
    return sorted(names, key=lambda name: (re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name), name))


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
        return [question for index, question in enumerate(self.questions) if index not in informed]


def count_pairs(rows: Sequence[Rating]) -> Pairs:
    questions = {name: index for index, name in enumerate(in_natural_order({row.question for row in rows}))}
    raters = {name: index for index, name in enumerate(in_natural_order({row.rater for row in rows}))}
    width = max(len(row.scores) for row in rows)
    scores = np.full((len(rows), width), np.nan)
    is_option = np.zeros((len(questions), width), dtype=bool)
    for index, row in enumerate(rows):
        scores[index, : len(row.scores)] = row.scores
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
