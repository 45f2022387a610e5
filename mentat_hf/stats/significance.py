"""Exact permutation tests over clusters, and Holm's correction."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from itertools import combinations
from math import copysign, fsum, gcd, lcm

import numpy as np

_MOST_STEPS = 2**17
_ROUNDING_ERROR = 1e-12
_LARGEST_DENOMINATOR = 1000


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
