"""Means that skip what was not rated, and their 95% intervals."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from hbt_pyro.ratings import Rating, averaged


class Mean(NamedTuple):
    value: float | None
    low: float | None
    high: float | None
    questions: int


def mean_over_questions(values: Sequence[float]) -> Mean:
    """With Student's interval. Two questions, or values that are all alike, say too little about the spread."""
    count = len(values)
    if count < 3 or np.ptp(values) < 1e-9:
        return Mean(float(np.mean(values)) if count else None, None, None, count)
    mean, half_width = (
        float(np.mean(values)),
        float(stdtrit(count - 1, 0.975) * np.std(values, ddof=1) / np.sqrt(count)),
    )
    return Mean(mean, mean - half_width, mean + half_width, count)


def share_of_questions(credits: Sequence[float]) -> Mean:
    """With Wilson's interval, which is cautious where a question earns part of a credit."""
    if not credits:
        return Mean(None, None, None, 0)
    share, prior = float(np.mean(credits)), float(ndtri(0.975)) ** 2 / len(credits)
    centre, half_width = share + prior / 2, (prior * max(share * (1 - share), 0) + prior**2 / 4) ** 0.5
    return Mean(
        share, max((centre - half_width) / (1 + prior), 0), min((centre + half_width) / (1 + prior), 1), len(credits)
    )


def mean_of_rated(scores: np.ndarray, axis: int = 0) -> np.ndarray:
    """NaN where nothing was rated."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(scores, axis=axis) / (~np.isnan(scores)).sum(axis=axis))


ByRater = dict[str, list[Rating]]
"""One question's ratings by rater. A rater who saw it again has several."""


def by_question(rows: Iterable[Rating]) -> dict[str, ByRater]:
    """In a fixed order, so that nothing depends on the order of the files. A rating with no score is left out."""
    questions: dict[str, ByRater] = {}
    for row in sorted(rows, key=lambda row: (row.question, row.rater, repr(row.scores), row.shown_as or "")):
        if not np.isnan(row.scores).all():
            questions.setdefault(row.question, {}).setdefault(row.rater, []).append(row)
    return questions


def scores_of(rows: Iterable[Rating]) -> np.ndarray:
    return np.array([row.scores for row in rows], dtype=float)


def rater_means(by_rater: ByRater) -> np.ndarray:
    """Raters by options, with each rater's repeats averaged so that everybody counts once."""
    return np.array([averaged(rows).scores for rows in by_rater.values()], dtype=float)
