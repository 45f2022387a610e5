"""Exact permutation tests over clusters, Holm's correction, and the ranks that paired scores allow."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from itertools import combinations, permutations
from math import copysign, fsum, gcd, lcm

import numpy as np

_MOST_STEPS = 2**17
_ROUNDING_ERROR = 1e-12
_LARGEST_DENOMINATOR = 1000
_DRAWS = 9_999
_CELLS_PER_BLOCK = 4_000_000
_TIE = 1e-9


def sign_flips(difference: float) -> tuple[float, ...]:
    return (difference, -difference)


def reassignments(a: Sequence[float], b: Sequence[float]) -> tuple[float, ...]:
    """mean(a) - mean(b) for every way to deal these rows to the two sides."""
    pooled = (*a, *b)
    total, sums = fsum(pooled), map(fsum, combinations(pooled, len(a)))
    return tuple(part / len(a) - (total - part) / len(b) for part in sums)


def permutation_p(rearranged: Sequence[Sequence[float]]) -> float:
    """Two-sided p for a sum over clusters.

    Each cluster lists its contribution under every equally likely rearrangement, the observed one first. The null
    distribution of the sum is their convolution, so no sampling error or seed enters, however small p is.
    """
    lattice = sorted(_on_a_lattice(rearranged), key=lambda values: max(values) - min(values))
    unit = gcd(*(value - values[0] for values in lattice for value in values)) or 1
    masses, lowest = np.ones(1), 0
    for values in lattice:
        least = min(values)
        lowest += least
        if max(values) > least:
            widened = np.zeros(len(masses) + (max(values) - least) // unit)
            for value, times in Counter(values).items():
                shift = (value - least) // unit
                widened[shift : shift + len(masses)] += masses * (times / len(values))
            masses = widened
    is_as_extreme = np.abs(lowest + unit * np.arange(len(masses))) >= abs(sum(values[0] for values in lattice))
    return 1.0 if is_as_extreme.all() else min(1.0, float(masses[is_as_extreme].sum()))


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values, kind="stable")
    stepped = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return [min(1.0, float(p)) for p in stepped[np.argsort(order)]]


def _on_a_lattice(rearranged: Sequence[Sequence[float]]) -> list[list[int]]:
    """The contributions as whole numbers of one step: exactly where they are simple fractions, else very nearly."""
    moving = [values for values in rearranged if max(map(abs, values)) > _ROUNDING_ERROR]
    if not moving:
        return []
    largest_sum = fsum(max(map(abs, values)) for values in moving)
    sizes = {abs(value) for values in moving for value in values}
    fractions = {size: Fraction(size).limit_denominator(_LARGEST_DENOMINATOR) for size in sizes}
    steps = lcm(*(fraction.denominator for fraction in fractions.values()))
    are_simple = all(abs(size - fraction) <= _ROUNDING_ERROR for size, fraction in fractions.items())
    if are_simple and steps <= _MOST_STEPS / largest_sum:
        return [[round(value * steps) for value in values] for values in moving]
    # No shift is rounded to nothing. The test stays valid, since every rearrangement is rounded alike.
    whole = {size: round(size * _MOST_STEPS / largest_sum) for size in sizes}
    whole |= {size: 1 for size in sizes if size > _ROUNDING_ERROR and whole[size] == 0}
    return [[int(copysign(whole[abs(value)], value)) for value in values] for values in moving]


def rank_ranges(beats: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each model's best and worst rank, simultaneously for all, from `clear_wins`. Rank 1 is best."""
    return 1 + beats.sum(axis=0), len(beats) - beats.sum(axis=1)


def clear_wins(at_worst: np.ndarray, seed: int = 0, at_best: np.ndarray | None = None) -> np.ndarray:
    """Whether the row's model at its worst is better than the column's at its best, with one error rate over all pairs.

    Scores are by model and question, with NaN for none. Without `at_best`, they are known exactly.
    A pair's statistic is the sum of its differences over their root sum of squares. Flipping each question's sign,
    in all pairs at once, gives the distribution of the largest.
    """
    at_best = at_worst if at_best is None else at_best
    beats = np.zeros((len(at_worst), len(at_worst)), dtype=bool)
    if len(at_worst) < 2:
        return beats
    first, second = np.array(list(permutations(range(len(at_worst)), 2))).T
    differences = np.nan_to_num(at_worst[first] - at_best[second])
    scaled = differences / np.maximum(np.linalg.norm(differences, axis=1, keepdims=True), _TIE)
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], (_DRAWS, at_worst.shape[1]))
    blocks = np.array_split(signs, 1 + _DRAWS * len(scaled) // _CELLS_PER_BLOCK)
    largest = np.concatenate([(block @ scaled.T).max(axis=1) for block in blocks])
    beats[first, second] = scaled.sum(axis=1) > max(0, np.quantile(largest, 0.95, method="higher")) + _TIE
    return beats
