"""A held-out rater and a model, each scored against the panel of the other raters."""

from typing import NamedTuple

import numpy as np

from mentat_hf.stats.intervals import Interval

FEWEST_RATERS = 3
_TIE = 1e-9


class RaterMatrix(NamedTuple):
    """Arrays by question, rater and option, with 0 where a rater or an option is absent."""

    means: np.ndarray
    """Each rater's scores, averaged over their repeats."""
    picks: np.ndarray
    """Each rater's share on their own top option, averaged over their repeats."""
    options: np.ndarray
    """By question and option: whether the question has it."""


def held_out_scores(matrix: RaterMatrix, model: np.ndarray, without: int | None = None) -> np.ndarray:
    """By question: the raters' mean score, the model's, and the model's minus theirs. `model` is its choice shares."""
    rated = matrix.picks.sum(axis=2) > 0
    if without is not None:
        rated[:, without] = False
    means = matrix.means * rated[..., None]
    others = np.where(matrix.options[:, None], means.sum(axis=1, keepdims=True) - means, -np.inf)
    is_top = (others >= others.max(axis=2, keepdims=True) - _TIE) & rated[..., None]
    rater_scores = (matrix.picks * is_top).sum(axis=(1, 2)) / rated.sum(axis=1)
    model_scores = (model[:, None] * is_top).sum(axis=(1, 2)) / rated.sum(axis=1)
    return np.column_stack([rater_scores, model_scores, model_scores - rater_scores])


def left_out_means(matrix: RaterMatrix, model: np.ndarray) -> np.ndarray:
    """The mean scores with each rater left out in turn, who is then on no panel either."""
    rated, means = matrix.picks.sum(axis=2) > 0, []
    for rater in np.flatnonzero(rated.any(axis=0)).tolist():
        enough = rated.sum(axis=1) - rated[:, rater] >= FEWEST_RATERS
        # With three raters in all, a panel of one is the only way to see how much they differ.
        kept = enough if enough.mean() >= 0.5 else slice(None)
        means.append(held_out_scores(matrix, model, rater)[kept].mean(axis=0))
    return np.array(means)


def two_way_interval(values: np.ndarray, left_out: np.ndarray) -> Interval | None:
    """95% for the mean over questions, whose variance is added to that of a jackknife over raters.

    The degrees of freedom are Satterthwaite's, so that a small panel gives a wide interval.
    """
    from scipy.special import stdtrit

    if len(values) < 2:
        return None
    freedoms = np.array([len(values), len(left_out)]) - 1
    variances = np.array([values.var() / freedoms[0], left_out.var() * freedoms[1]])
    total, mean = variances.sum(), float(values.mean())
    if total < _TIE**2:
        return mean, mean
    radius = float(stdtrit(total**2 / (variances**2 / freedoms).sum(), 0.975) * np.sqrt(total))
    return mean - radius, mean + radius
