"""95% intervals from a seeded Bayesian bootstrap over clusters. docs/methods.md gives the reasons.

Each function takes the clusters' totals and their row counts, and gives None where there is no interval.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from mentat_hf.stats.scales import Scale

DEFAULT_RESAMPLES = 10_000
_TAIL = 0.025
_NORMAL_QUANTILE = 1.959964
_CELLS_PER_BLOCK = 500_000

Interval = tuple[float, float]


@dataclass(frozen=True)
class Bootstrap:
    resamples: int = DEFAULT_RESAMPLES
    seed: int = 0

    def weights(self, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Blocks of draws: a weight for each cluster, and half a cluster's weight for each bound."""
        step = max(1, _CELLS_PER_BLOCK // size)
        for start in range(0, self.resamples, step):
            yield _weight_block(self.seed, size, start, min(step, self.resamples - start))


def mean_interval(totals: np.ndarray, counts: np.ndarray, scale: Scale, bootstrap: Bootstrap) -> Interval | None:
    """For the mean over rows, `totals.sum() / counts.sum()`."""
    size, value = len(counts), float(totals.sum() / counts.sum())
    if not bootstrap.resamples or (size < 2 and scale.shape != "rate"):
        return None
    if scale.shape != "plain" and np.ptp(totals / counts) < 1e-12:
        # Resampling equal values gives no width. Bound the share of unlike clusters that could have been missed.
        missed = 1 - _TAIL ** (1 / size)
        return value - missed * (value - scale.low), value + missed * (scale.high - value)
    # In this order the interval depends on the clusters' scores alone, not on their names.
    order = np.lexsort((totals.round(9), counts))
    total, count = (_weighted_sums(bootstrap, part[order].astype(float).tobytes()) for part in (totals, counts))
    prior = counts.mean() * np.concatenate([halves for _, halves in bootstrap.weights(size)])
    if scale.shape == "loss":
        # Each end allows for half a cluster at its own bound: a small sample often holds none of the rare large losses.
        ends = (total[:, None] + prior * [scale.low, scale.high]) / (count[:, None] + prior)
        return _tails(ends[:, 0])[0], _tails(ends[:, 1])[1]
    if scale.shape == "rate":  # Half a cluster at each bound: for right-or-wrong rows, the Jeffreys interval.
        total = total + prior[:, 0] * scale.low + prior[:, 1] * scale.high
        count = count + prior[:, 0] + prior[:, 1]
    low, high = _tails(total / count)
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
    drawn = np.concatenate(
        [weights @ totals / (weights @ counts)[:, None] for weights, _ in bootstrap.weights(len(counts))]
    )
    radius = np.quantile(np.abs(drawn - shares).sum(axis=1), 1 - 2 * _TAIL) * _small_sample_stretch(len(counts))
    return value, (float(value - radius), float(value + radius))


def _tails(draws: np.ndarray) -> Interval:
    """As np.quantile, which takes several times as long as a sort."""
    places = np.array([_TAIL, 1 - _TAIL]) * (len(draws) - 1)
    low, high = np.interp(places, np.arange(len(draws)), np.sort(draws))
    return float(low), float(high)


@lru_cache(maxsize=256)
def _weighted_sums(bootstrap: Bootstrap, packed: bytes) -> np.ndarray:
    """Cached, since every metric of a group has the same counts, and label sets mostly agree."""
    values = np.frombuffer(packed)
    # Zeros, which most gaps are, add nothing, and sorting has put them together.
    edges = np.flatnonzero(np.diff(values != 0, prepend=False, append=False))
    runs = [slice(*run) for run in edges.reshape(-1, 2)] if len(edges) <= 4 else [slice(None)]
    # Not `@`: for sums this small, BLAS threads cost more than they save, and far more on a busy machine.
    return np.concatenate(
        [
            sum((np.einsum("rq,q->r", weights[:, run], values[run]) for run in runs), np.zeros(len(weights)))
            for weights, _ in bootstrap.weights(len(values))
        ]
    )


@lru_cache(maxsize=64)
def _weight_block(seed: int, size: int, start: int, resamples: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng([seed, size, start])
    return rng.standard_exponential((resamples, size)), rng.standard_gamma(0.5, (resamples, 2))


def _small_sample_stretch(size: int) -> float:
    """What turns the bootstrap's spread into that of a t interval."""
    from scipy.special import stdtrit

    return float(np.sqrt((size + 1) / (size - 1)) * stdtrit(size - 1, 1 - _TAIL) / _NORMAL_QUANTILE)
