"""Estimates, with intervals and bounds from a seeded Bayesian bootstrap over clusters. docs/methods.md says why."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

SIGNIFICANCE = 0.05
DEFAULT_RESAMPLES = 10_000
_TAIL = 0.025
_NORMAL_QUANTILE = 1.959964
_CELLS_PER_BLOCK = 500_000
_MOST_CLUSTERS_KEPT = 250
_MEANS_AT_ONCE = 128
_BOUND_DRAWS = 10_000
_BOUND_TAIL = 0.05
_MOST_WEIGHTS = 1_000

Interval = tuple[float, float]


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. What is undefined is None."""

    value: float | None
    low: float | None
    high: float | None
    rows: int
    questions: int


UNDEFINED = Estimate(None, None, None, 0, 0)

Scores = Mapping[str, Mapping[str, Estimate]]
"""Group, then metric."""


class Scale(NamedTuple):
    low: float = -math.inf
    high: float = math.inf
    shape: Literal["plain", "rate", "loss"] = "plain"
    """A rate piles up on both bounds. A loss is mostly small, and now and then near its upper bound."""


RATE, RATE_GAP = Scale(0, 1, "rate"), Scale(-1, 1, "rate")
NON_NEGATIVE, UNIT, UNIT_GAP, UNBOUNDED = Scale(0), Scale(0, 1), Scale(-1, 1), Scale()


class Clusters(NamedTuple):
    """What a mean over rows is taken of: `totals.sum() / counts.sum()`."""

    totals: np.ndarray
    counts: np.ndarray
    scale: Scale


@dataclass(frozen=True)
class Bootstrap:
    resamples: int = DEFAULT_RESAMPLES
    seed: int = 0

    def weights(self, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Blocks of draws: a weight for each cluster, and half a cluster's weight for each bound."""
        step = max(1, _CELLS_PER_BLOCK // size)
        # Weights for more clusters would take hundreds of megabytes to keep.
        block = _kept_weight_block if size <= _MOST_CLUSTERS_KEPT else _weight_block
        for start in range(0, self.resamples, step):
            yield block(self.seed, size, start, min(step, self.resamples - start))


def mean_interval(totals: np.ndarray, counts: np.ndarray, scale: Scale, bootstrap: Bootstrap) -> Interval | None:
    """The interval of the mean over rows, `totals.sum() / counts.sum()`, or None where there is none."""
    return mean_intervals([Clusters(totals, counts, scale)], bootstrap)[0]


def mean_intervals(means: Sequence[Clusters], bootstrap: Bootstrap) -> list[Interval | None]:
    """Each mean's interval, as if it were alone. Means with equally many clusters share one draw of weights."""
    intervals: list[Interval | None] = [None] * len(means)
    by_size: dict[int, list[int]] = {}
    for index, (totals, counts, scale) in enumerate(means):
        if not bootstrap.resamples or len(counts) < (1 if scale.shape == "rate" else 2):
            continue
        if scale.shape != "plain" and np.ptp(totals / counts) < 1e-12:
            intervals[index] = _of_equal_clusters(means[index])
        elif len(counts) > _MOST_WEIGHTS and (draws := _draws_from_counts(means[index], bootstrap)):
            intervals[index] = _of_draws(means[index], *draws)
        else:
            by_size.setdefault(len(counts), []).append(index)
    for indexes in by_size.values():
        for start in range(0, len(indexes), _MEANS_AT_ONCE):
            some = indexes[start : start + _MEANS_AT_ONCE]
            for index, draws in zip(some, _draws([means[index] for index in some], bootstrap), strict=True):
                intervals[index] = _of_draws(means[index], *draws)
    return intervals


def _of_equal_clusters(mean: Clusters) -> Interval:
    """Resampling equal values gives no width. This bounds the share of unlike clusters that could have been missed."""
    value, missed = float(mean.totals.sum() / mean.counts.sum()), 1 - _TAIL ** (1 / len(mean.counts))
    return value - missed * (value - mean.scale.low), value + missed * (mean.scale.high - value)


def _draws(means: Sequence[Clusters], bootstrap: Bootstrap) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each of these means of one size: the weighted totals, the weighted counts, and the bounds' weights."""
    columns = []
    for totals, counts, _ in means:
        # In this order the interval depends on the clusters' scores alone, not on their names.
        order = np.lexsort((totals.round(9), counts))
        columns += [totals[order].astype(float), counts[order].astype(float)]
    distinct = {column.tobytes(): column for column in columns}  # Most means have the same counts.
    stacked = np.array(list(distinct.values()))
    blocks = [(stacked @ weights.T, halves) for weights, halves in bootstrap.weights(stacked.shape[1])]
    sums = dict(zip(distinct, np.hstack([block for block, _ in blocks]), strict=True))
    drawn, halves = [sums[column.tobytes()] for column in columns], np.vstack([halves for _, halves in blocks]).T.copy()
    return [(total, count, halves) for total, count in zip(drawn[::2], drawn[1::2], strict=True)]


def _draws_from_counts(mean: Clusters, bootstrap: Bootstrap) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The same for many clusters that are mostly alike, since the weights of equal ones add up to one gamma."""
    distinct, times = np.unique(mean.totals.round(9) + 1j * mean.counts, return_counts=True)
    if len(distinct) > _MOST_CLUSTERS_KEPT:
        return None
    rng = np.random.default_rng(bootstrap.seed)
    weights = rng.standard_gamma(times, (bootstrap.resamples, len(times)))
    return weights @ distinct.real, weights @ distinct.imag, rng.standard_gamma(0.5, (2, bootstrap.resamples))


def _of_draws(mean: Clusters, total: np.ndarray, count: np.ndarray, halves: np.ndarray) -> Interval:
    size, value, scale = len(mean.counts), float(mean.totals.sum() / mean.counts.sum()), mean.scale
    on_low, on_high = mean.counts.mean() * halves
    if scale.shape == "loss":
        # Each end allows for half a cluster at its own bound: a small sample often holds none of the rare large losses.
        lows, highs = (
            (total + on_low * scale.low) / (count + on_low),
            (total + on_high * scale.high) / (count + on_high),
        )
        return float(_quantile(np.sort(lows), _TAIL)), float(_quantile(np.sort(highs), 1 - _TAIL))
    if scale.shape == "rate":  # Half a cluster at each bound: for right-or-wrong rows, the Jeffreys interval.
        total = total + on_low * scale.low + on_high * scale.high
        count = count + on_low + on_high
    draws = np.sort(total / count)
    low, high = _quantile(draws, _TAIL), _quantile(draws, 1 - _TAIL)
    stretch = 1 if scale.shape == "rate" else _small_sample_stretch(size)
    return float(value + stretch * (low - value)), float(value + stretch * (high - value))


def summed_distance(totals: np.ndarray, counts: np.ndarray, bootstrap: Bootstrap) -> tuple[float, Interval | None]:
    """The sum over bins of |total| over all rows, from totals by cluster and bin: an expected calibration error.

    Noise only ever raises such a sum, so percentiles would miss a true 0. The triangle inequality bounds the
    error by the resampled distance between the bins' sums, and that bound is the interval.
    """
    shares = totals.sum(axis=0) / counts.sum()
    value = float(np.abs(shares).sum())
    if not bootstrap.resamples or len(counts) < 2:
        return value, None
    columns = np.column_stack([totals, counts])
    sums = np.concatenate([weights @ columns for weights, _ in bootstrap.weights(len(counts))])
    distances = np.abs(sums[:, :-1] / sums[:, -1:] - shares).sum(axis=1)
    radius = _quantile(np.sort(distances), 1 - 2 * _TAIL) * _small_sample_stretch(len(counts))
    return value, (float(value - radius), float(value + radius))


def gaffke_bounds(values: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Gaffke's lower and upper bound, each at 95%, on the mean of each column of values between -1 and 1.

    They hold even when the values are nearly all 0. NaN is skipped, and never read as 0.
    """
    if len(values) > _MOST_WEIGHTS:
        low, high = np.array([_bounds_from_counts(column[~np.isnan(column)], seed) for column in values.T]).T
        return low, high
    known, filled = ~np.isnan(values), np.nan_to_num(values)
    parts = np.column_stack([filled, known])
    # The last weight of each draw is a made-up question's, which lies at the far end of the range.
    sum_blocks, made_up_blocks = [], []
    for weights, _ in Bootstrap(_BOUND_DRAWS, seed).weights(len(values) + 1):
        sum_blocks.append(weights[:, :-1] @ parts)
        made_up_blocks.append(weights[:, -1:].copy())  # A view would keep its whole block in memory.
    sums, made_up = np.concatenate(sum_blocks).T, np.concatenate(made_up_blocks).T
    totals, counts = np.vsplit(np.ascontiguousarray(sums), 2)
    low = _quantile(np.sort((totals - made_up) / (counts + made_up)), _BOUND_TAIL)
    high = _quantile(np.sort((totals + made_up) / (counts + made_up)), 1 - _BOUND_TAIL)
    # With no difference at all the bound has a closed form, so that `fewest_questions` are enough whatever the seed.
    is_zero = known.any(axis=0) & ~filled.any(axis=0)
    exact = 1 - _BOUND_TAIL ** (1 / known.sum(axis=0).clip(min=1))
    return np.where(is_zero, -exact, low), np.where(is_zero, exact, high)


def _bounds_from_counts(values: np.ndarray, seed: int) -> tuple[float, float]:
    """The same for many questions, which have few distinct values. The weights of equal ones add up to one gamma."""
    if not values.any():
        exact = 1 - _BOUND_TAIL ** (1 / len(values)) if len(values) else 1
        return -exact, exact
    distinct, counts = np.unique(values, return_counts=True)
    weights = np.random.default_rng(seed).standard_gamma([*counts, 1], (_BOUND_DRAWS, len(counts) + 1))
    means, made_up = weights[:, :-1] @ distinct / weights.sum(axis=1), weights[:, -1] / weights.sum(axis=1)
    return np.quantile(means - made_up, _BOUND_TAIL), np.quantile(means + made_up, 1 - _BOUND_TAIL)


def fewest_questions(margin: float) -> int:
    """The number of questions below which the bounds pass the margin even if every value is 0."""
    return math.ceil(math.log(_BOUND_TAIL) / math.log1p(-margin))


def corrected_rate(
    totals: np.ndarray, counts: np.ndarray, judged: np.ndarray, errors: np.ndarray, bootstrap: Bootstrap
) -> tuple[float, Interval | None]:
    """A mean that a judge gave for every row, corrected by true values for a random few.

    This is prediction-powered inference (Angelopoulos et al., 2023). Each array has one entry for each cluster.

    `totals` and `counts` give the judge's mean. `judged` is how many of the rows rest on the judge. `errors` is the
    mean of true minus judged value over the cluster's reviewed rows, and NaN if it has none.
    """
    reviewed = np.where(np.isnan(errors), 0, judged)
    columns = np.column_stack([totals, counts, judged, reviewed, reviewed * np.nan_to_num(errors)])
    total, count, on_judge, seen, error = columns.sum(axis=0)
    value = float(np.clip((total + on_judge * error / seen) / count, 0, 1))
    if not bootstrap.resamples:
        return value, None

    # One weight for a cluster in both terms, since the reviewed rows are among the judged ones.
    sums = np.concatenate([np.einsum("rq,qc->rc", weights, columns) for weights, _ in bootstrap.weights(len(counts))])
    total, count, on_judge, seen, error = sums.T
    rng = np.random.default_rng([bootstrap.seed, len(counts)])
    right, wrong = counts.mean() * rng.standard_gamma(0.5, (2, len(sums)))
    # A small sheet often shows none of a judge's rare errors. Each end allows for one more, in its own direction.
    unseen = reviewed[reviewed > 0].mean() * rng.standard_exponential(len(sums))
    low, high = (
        (total + right + on_judge * (error + sign * unseen) / (seen + unseen)) / (count + right + wrong)
        for sign in (-1, 1)
    )
    return value, (float(np.quantile(low, _TAIL)), float(np.quantile(high, 1 - _TAIL)))


def _quantile(ordered: np.ndarray, share: float) -> np.ndarray:
    """The quantile of draws sorted along the last axis. np.quantile takes several times as long as the sort."""
    place = share * (ordered.shape[-1] - 1)
    below, above = ordered[..., math.floor(place)], ordered[..., math.ceil(place)]
    return below + (above - below) * (place % 1)


def _weight_block(seed: int, size: int, start: int, resamples: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng([seed, size, start])
    return rng.standard_exponential((resamples, size)), rng.standard_gamma(0.5, (resamples, 2))


_kept_weight_block = lru_cache(maxsize=64)(_weight_block)


def _small_sample_stretch(size: int) -> float:
    """What turns the bootstrap's spread into that of a t interval."""
    from scipy.special import stdtrit

    return float(np.sqrt((size + 1) / (size - 1)) * stdtrit(size - 1, 1 - _TAIL) / _NORMAL_QUANTILE)
