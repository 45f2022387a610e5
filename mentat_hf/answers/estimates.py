"""Rows' values as an Estimate. The question is the unit: all its rows are resampled together."""

from collections.abc import Sequence

import numpy as np

from mentat_hf.stats.estimates import UNDEFINED, Estimate
from mentat_hf.stats.intervals import Bootstrap, Clusters, Interval, Scale, mean_intervals

Values = Sequence[float] | np.ndarray


def mean_estimate(
    values: Values,
    questions: Sequence[str] | np.ndarray,
    scale: Scale,
    bootstrap: Bootstrap,
    weights: Values | None = None,
) -> Estimate:
    """The mean, skipping NaN. `weights` says how many rows each value stands for."""
    return mean_estimates([by_question(values, questions, scale, weights)], bootstrap)[0]


def by_question(
    values: Values, questions: Sequence[str] | np.ndarray, scale: Scale, weights: Values | None = None
) -> Clusters:
    values = np.asarray(values, dtype=float)
    known = ~np.isnan(values)
    cluster = np.unique(np.asarray(questions)[known], return_inverse=True)[1]
    weight = np.ones(len(cluster)) if weights is None else np.asarray(weights, dtype=float)[known]
    return Clusters(np.bincount(cluster, values[known] * weight), np.bincount(cluster, weight).round(9), scale)


def mean_estimates(means: Sequence[Clusters], bootstrap: Bootstrap) -> list[Estimate]:
    """With many questions, this is many times as fast as one mean at a time."""
    return [
        as_estimate(float(totals.sum() / counts.sum()), interval, scale, counts) if len(counts) else UNDEFINED
        for (totals, counts, scale), interval in zip(means, mean_intervals(means, bootstrap), strict=True)
    ]


def as_estimate(value: float, interval: Interval | None, scale: Scale, counts: np.ndarray) -> Estimate:
    """`counts` is each question's rows. The interval is kept within the scale, and around the value."""
    low = high = None
    if interval:
        low, high = float(min(value, max(scale.low, interval[0]))), float(max(value, min(scale.high, interval[1])))
    return Estimate(value, low, high, round(float(counts.sum())), len(counts))
