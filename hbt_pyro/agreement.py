"""Krippendorff's alpha for interval data, with a question's options as the units.

The `krippendorff` package is under the GPL and takes one table a call. For interval data alpha is a ratio of two
variances, so it is computed here for all resamples at once, and the tests hold it equal to that package.
"""

from collections.abc import Sequence

import numpy as np

from hbt_pyro.labels import Agreement, QuestionAgreement, central_interval, defined
from hbt_pyro.ratings import Rating

_RESAMPLES = 1000
FEWEST_FOR_INTERVAL = 4
"""Resampling two raters gives an interval of no width, and three one that misses a third of the time."""


def agreement(rows: Sequence[Rating], *, intervals: bool, seed: int) -> Agreement:
    by_question: dict[str, list[Rating]] = {}
    for row in rows:
        by_question.setdefault(row.question, []).append(row)
    rng = np.random.default_rng(seed)
    questions: dict[str, QuestionAgreement] = {}
    for question, ratings in by_question.items():
        scores, count = np.array([row.scores for row in ratings]), len(ratings)
        resamples = rng.multinomial(count, np.full(count, 1 / count), size=_RESAMPLES if intervals else 0)
        alpha = interval_alpha(scores, np.ones((1, count)))[0]
        if len({row.rater for row in ratings}) < FEWEST_FOR_INTERVAL:
            resamples = resamples[:0]
        low, high = central_interval(interval_alpha(scores, resamples))
        questions[question] = {"alpha": defined(alpha), "low": defined(low), "high": defined(high)}
    alphas = [entry["alpha"] for entry in questions.values() if entry["alpha"] is not None]
    return {"mean_alpha": float(np.mean(alphas)) if alphas else None, "questions": questions}


def interval_alpha(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Alpha for each row of `weights`, which says how often each rating (row of `scores`) counts."""
    rated = ~np.isnan(scores)
    values = np.where(rated, scores, 0.0)
    count, total, squares = weights @ rated, weights @ values, weights @ values**2
    # A rating drawn twice must not be paired with itself, or every resample would overstate agreement.
    pairs_within = count**2 - weights**2 @ rated
    count, total, squares = (np.where(pairs_within > 0, sums, 0.0) for sums in (count, total, squares))
    with np.errstate(divide="ignore", invalid="ignore"):
        within = np.nansum(count * (count * squares - total**2) / np.where(count, pairs_within, np.nan), axis=1)
        size = count.sum(axis=1)
        overall = (size * squares.sum(axis=1) - total.sum(axis=1) ** 2) / (size - 1)
        return np.where(overall > 1e-12 * squares.sum(axis=1), 1 - within / overall, np.nan)
