"""95% intervals from a seeded Bayesian bootstrap over questions. docs/metrics.md gives the reasons."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mentat_hf.records import Estimate

DEFAULT_RESAMPLES = 10_000
_TAIL = 0.025
_NORMAL_QUANTILE = 1.959964
_CELLS_PER_BLOCK = 500_000


class Scale(NamedTuple):
    low: float = -np.inf
    high: float = np.inf
    is_rate: bool = False
    """Rates pile up on their bounds, so a small group can miss a whole kind of outcome."""


RATE, RATE_GAP = Scale(0, 1, True), Scale(-1, 1, True)
NON_NEGATIVE, UNIT, UNBOUNDED = Scale(0), Scale(0, 1), Scale()


@dataclass(frozen=True)
class Bootstrap:
    resamples: int = DEFAULT_RESAMPLES
    seed: int = 0

    def mean(
        self, values: Sequence[float] | np.ndarray, questions: Sequence[str] | np.ndarray, scale: Scale
    ) -> Estimate:
        """The mean over rows, skipping NaN. The rows of a question are resampled together."""
        values = np.asarray(values, dtype=float)
        known = ~np.isnan(values)
        if not known.any():
            return Estimate(None, None, None, 0, 0)
        cluster = np.unique(np.asarray(questions)[known], return_inverse=True)[1]
        totals, counts = np.bincount(cluster, values[known]), np.bincount(cluster).astype(float)
        value = float(totals.sum() / counts.sum())
        interval = self._interval(value, totals, counts, scale) if self.resamples else None
        return _estimate(value, interval, scale, counts)

    def summed_distance(self, differences: np.ndarray, bins: np.ndarray, questions: np.ndarray) -> Estimate:
        """The sum over bins of |mean difference| times the bin's share of rows: an expected calibration error.

        Noise only ever raises such a sum, so percentiles would miss a true 0. The triangle inequality bounds the
        error by the resampled distance between the bins' sums, and that bound is the interval.
        """
        if not len(differences):
            return Estimate(None, None, None, 0, 0)
        cluster = np.unique(questions, return_inverse=True)[1]
        counts = np.bincount(cluster).astype(float)
        totals = np.zeros((len(counts), bins.max() + 1))
        np.add.at(totals, (cluster, bins), differences)
        shares = totals.sum(axis=0) / counts.sum()
        value = float(np.abs(shares).sum())
        if not self.resamples or len(counts) < 2:
            return _estimate(value, None, UNIT, counts)
        drawn = np.concatenate(
            [weights @ totals / (weights @ counts)[:, None] for weights, _ in self._weights(len(counts))]
        )
        radius = np.quantile(np.abs(drawn - shares).sum(axis=1), 1 - 2 * _TAIL) * _small_sample_stretch(len(counts))
        return _estimate(value, (value - radius, value + radius), UNIT, counts)

    def _interval(
        self, value: float, totals: np.ndarray, counts: np.ndarray, scale: Scale
    ) -> tuple[float, float] | None:
        size = len(counts)
        if scale.is_rate and np.ptp(totals / counts) < 1e-12:
            # Resampling equal values gives no width. Bound the share of unlike questions that could have been missed.
            missed = 1 - _TAIL ** (1 / size)
            return value - missed * (value - scale.low), value + missed * (scale.high - value)
        if size < 2:
            return None
        # In this order the interval depends on the questions' scores alone, not on their names.
        order = np.lexsort((totals.round(9), counts))
        totals, counts, draws = totals[order], counts[order], []
        for weights, prior in self._weights(size):
            # Not `@`: for sums this small, BLAS threads cost more than they save, and far more on a busy machine.
            total, count = np.einsum("rq,q->r", weights, totals), np.einsum("rq,q->r", weights, counts)
            if scale.is_rate:  # Half a question at each bound: for right-or-wrong rows, the Jeffreys interval.
                total = total + counts.mean() * (prior @ [scale.low, scale.high])
                count = count + counts.mean() * prior.sum(axis=1)
            draws.append(total / count)
        low, high = np.quantile(np.concatenate(draws), [_TAIL, 1 - _TAIL])
        stretch = 1 if scale.is_rate else _small_sample_stretch(size)
        return value + stretch * (low - value), value + stretch * (high - value)

    def _weights(self, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        step = max(1, _CELLS_PER_BLOCK // size)
        for start in range(0, self.resamples, step):
            yield _weight_block(self.seed, size, start, min(step, self.resamples - start))


@lru_cache(maxsize=32)
def _weight_block(seed: int, size: int, start: int, resamples: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng([seed, size, start])
    return rng.standard_exponential((resamples, size)), rng.standard_gamma(0.5, (resamples, 2))


def _small_sample_stretch(size: int) -> float:
    """What turns the bootstrap's spread into that of a t interval."""
    from scipy.special import stdtrit

    return float(np.sqrt((size + 1) / (size - 1)) * stdtrit(size - 1, 1 - _TAIL) / _NORMAL_QUANTILE)


def _estimate(value: float, interval: tuple[float, float] | None, scale: Scale, counts: np.ndarray) -> Estimate:
    low = high = None
    if interval:
        low, high = float(min(value, max(scale.low, interval[0]))), float(max(value, min(scale.high, interval[1])))
    return Estimate(value, low, high, int(counts.sum()), len(counts))
