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
_WEIGHTS_PER_BLOCK, _BLOCKS_KEPT = 1_280_000, 16
_MANY_CLUSTERS, _FEW_KINDS = 1_000, 250
_MEANS_AT_ONCE = 128
_BOUND_DRAWS = 10_000
_BOUND_TAIL = 0.05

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

    def sums(self, columns: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """Columns by draws: the weighted sum of each. A column has a value for each cluster, and may be of any length.

        The nth cluster has the same weights in every column and every call, so they are drawn only once.
        """
        values = np.zeros((len(columns), max(map(len, columns), default=0)), dtype=np.float32)
        for row, column in zip(values, columns, strict=True):
            row[: len(column)] = column
        sums = np.zeros((len(values), self.resamples), dtype=np.float32)
        step = math.ceil(_WEIGHTS_PER_BLOCK / self.resamples)
        for start in range(0, values.shape[1], step):
            part = values[:, start : start + step]
            sums += part @ _weights(self, start, step)[: part.shape[1]]
        return sums


@lru_cache(_BLOCKS_KEPT)
def _weights(bootstrap: Bootstrap, start: int, clusters: int) -> np.ndarray:
    rng = np.random.default_rng([bootstrap.seed, 1, start])
    return rng.standard_exponential((clusters, bootstrap.resamples), dtype=np.float32)


@lru_cache(2)
def _halves(bootstrap: Bootstrap) -> np.ndarray:
    """For each end of a range: the weights of half a cluster that lies there."""
    return np.random.default_rng([bootstrap.seed, 2]).standard_gamma(0.5, (2, bootstrap.resamples), dtype=np.float32)


def mean_interval(totals: np.ndarray, counts: np.ndarray, scale: Scale, bootstrap: Bootstrap) -> Interval | None:
    """The interval of the mean over rows, `totals.sum() / counts.sum()`, or None where there is none."""
    return mean_intervals([Clusters(totals, counts, scale)], bootstrap)[0]


def mean_intervals(means: Sequence[Clusters], bootstrap: Bootstrap) -> list[Interval | None]:
    """Each mean's interval, as if it were alone."""
    intervals: list[Interval | None] = [None] * len(means)
    drawn = {}
    for index, (totals, counts, scale) in enumerate(means):
        if not bootstrap.resamples or len(counts) < (1 if scale.shape == "rate" else 2):
            continue
        if scale.shape != "plain" and np.ptp(totals / counts) < 1e-12:
            intervals[index] = _of_equal_clusters(means[index], _TAIL)
        else:
            # In this order the interval depends on the clusters' scores alone, not on their names.
            order = np.lexsort((totals.round(9), counts))
            drawn[index] = Clusters(totals[order], counts[order], scale)
    for index, (total, count) in zip(drawn, _draws(list(drawn.values()), bootstrap), strict=True):
        intervals[index] = _of_draws(means[index], total, count, _halves(bootstrap))
    return intervals


def _of_equal_clusters(mean: Clusters, tail: float) -> Interval:
    """Resampling equal values gives no width. This bounds the share of unlike clusters that could have been missed."""
    value, missed = float(mean.totals.sum() / mean.counts.sum()), 1 - tail ** (1 / len(mean.counts))
    return value - missed * (value - mean.scale.low), value + missed * (mean.scale.high - value)


def _draws(means: Sequence[Clusters], bootstrap: Bootstrap) -> Iterator[Sequence[np.ndarray]]:
    """For each mean: its weighted totals and its weighted counts, in each draw."""
    for start in range(0, len(means), _MEANS_AT_ONCE):
        some = means[start : start + _MEANS_AT_ONCE]
        merged = [_merged_draws(mean, bootstrap) for mean in some]
        pairs = [np.array(mean[:2], dtype=float) for mean in some]
        distinct = {of.tobytes(): of for pair, draws in zip(pairs, merged, strict=True) if not draws for of in pair}
        sums = dict(zip(distinct, bootstrap.sums(list(distinct.values())), strict=True))  # Most share their counts.
        for pair, draws in zip(pairs, merged, strict=True):
            yield draws or [sums[column.tobytes()] for column in pair]


def _merged_draws(mean: Clusters, bootstrap: Bootstrap) -> list[np.ndarray]:
    """The same for very many clusters of a few kinds, since the weights of equal ones add up to one gamma."""
    if len(mean.counts) <= _MANY_CLUSTERS:
        return []
    kinds, firsts, times = np.unique(mean.totals.round(9) + 1j * mean.counts, return_index=True, return_counts=True)
    if len(kinds) > _FEW_KINDS:
        return []
    kinds, times = kinds[firsts.argsort()], times[firsts.argsort()]  # So that two groups' bounds mirror each other.
    weights = np.random.default_rng(bootstrap.seed).standard_gamma(times[:, None], (len(times), bootstrap.resamples))
    return list(np.array([kinds.real, kinds.imag]) @ weights)


def _of_draws(mean: Clusters, total: np.ndarray, count: np.ndarray, halves: np.ndarray) -> Interval:
    size, value, scale = len(mean.counts), float(mean.totals.sum() / mean.counts.sum()), mean.scale
    on_low, on_high = float(mean.counts.mean()) * halves
    if scale.shape == "loss":
        # Each end allows for half a cluster at its own bound: a small sample often holds none of the rare large losses.
        return _ends(total, count, on_low, on_high, scale, _TAIL)
    if scale.shape == "rate":  # Half a cluster at each bound: for right-or-wrong rows, the Jeffreys interval.
        total = total + on_low * scale.low + on_high * scale.high
        count = count + on_low + on_high
    draws = np.sort(total / count)
    stretch = 1 if scale.shape == "rate" else _small_sample_stretch(size)
    return value + stretch * (_quantile(draws, _TAIL) - value), value + stretch * (_quantile(draws, 1 - _TAIL) - value)


def _ends(
    total: np.ndarray, count: np.ndarray, on_low: np.ndarray, on_high: np.ndarray, scale: Scale, tail: float
) -> Interval:
    """The low end of the mean with this much more weight at the bottom of its scale, and the high end likewise."""
    lows = np.sort((total + on_low * scale.low) / (count + on_low))
    highs = np.sort((total + on_high * scale.high) / (count + on_high))
    return _quantile(lows, tail), _quantile(highs, 1 - tail)


def summed_distance(totals: np.ndarray, counts: np.ndarray, bootstrap: Bootstrap) -> tuple[float, Interval | None]:
    """The sum over bins of |total| over all rows, from totals by cluster and bin: an expected calibration error.

    Noise only ever raises such a sum, so percentiles would miss a true 0. The triangle inequality bounds the
    error by the resampled distance between the bins' sums, and that bound is the interval.
    """
    shares = totals.sum(axis=0) / counts.sum()
    value = float(np.abs(shares).sum())
    if not bootstrap.resamples or len(counts) < 2:
        return value, None
    sums = bootstrap.sums([*totals.T, counts])
    distances = np.abs(sums[:-1] / sums[-1] - shares[:, None].astype(np.float32)).sum(axis=0)
    radius = _quantile(np.sort(distances), 1 - 2 * _TAIL) * _small_sample_stretch(len(counts))
    return value, (value - radius, value + radius)


def gaffke_bounds(values: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Gaffke's lower and upper bound, each at 95%, on the mean of each column of values between -1 and 1.

    They hold even when the values are nearly all 0. NaN is skipped, and never read as 0.
    """
    bootstrap, known = Bootstrap(_BOUND_DRAWS, seed), [column[~np.isnan(column)] for column in values.T]
    means = [Clusters(column, np.ones(len(column)), UNIT_GAP) for column in known]
    # With no difference at all the bound has a closed form, so that `fewest_questions` are enough whatever the seed.
    bounds = [_of_equal_clusters(mean, _BOUND_TAIL) if len(mean.counts) else (-1, 1) for mean in means]
    moving = [index for index, column in enumerate(known) if column.any()]
    made_up = _halves(bootstrap).sum(axis=0)  # The weight of one more question, at the far end of the range.
    for index, (total, count) in zip(moving, _draws([means[index] for index in moving], bootstrap), strict=True):
        bounds[index] = _ends(total, count, made_up, made_up, UNIT_GAP, _BOUND_TAIL)
    low, high = np.array(bounds, dtype=float).T
    return low, high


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
    total, count, on_judge, seen, error = bootstrap.sums(columns.T)
    right, wrong = counts.mean() * _halves(bootstrap)
    # A small sheet often shows none of a judge's rare errors. Each end allows for one more, in its own direction.
    rng = np.random.default_rng([bootstrap.seed, 3])
    unseen = reviewed[reviewed > 0].mean() * rng.standard_exponential(bootstrap.resamples)
    low, high = (
        (total + right + on_judge * (error + sign * unseen) / (seen + unseen)) / (count + right + wrong)
        for sign in (-1, 1)
    )
    return value, (float(np.quantile(low, _TAIL)), float(np.quantile(high, 1 - _TAIL)))


def _quantile(ordered: np.ndarray, share: float) -> float:
    """The quantile of sorted draws. np.quantile takes several times as long as the sort."""
    place = share * (len(ordered) - 1)
    below, above = float(ordered[math.floor(place)]), float(ordered[math.ceil(place)])
    return below + (above - below) * (place % 1)


@lru_cache(1024)
def t_quantile(share: float, freedom: float) -> float:
    """Student's t above 0, within 1 part in 10,000. Importing SciPy for it would add a fifteenth to an audit's time.

    The angle `arctan(t / sqrt(freedom))` has a density in proportion to `cos ** (freedom - 1)`.
    """
    edges = np.linspace(0, min(math.pi / 2, 10 / math.sqrt(freedom)), 10_001)
    areas = np.append(0, np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1)))
    return math.sqrt(freedom) * math.tan(np.interp(2 * share - 1, areas / areas[-1], edges))


def _small_sample_stretch(size: int) -> float:
    """What turns the bootstrap's spread into that of a t interval."""
    return math.sqrt((size + 1) / (size - 1)) * t_quantile(1 - _TAIL, size - 1) / _NORMAL_QUANTILE
