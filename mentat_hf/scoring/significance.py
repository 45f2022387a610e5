"""Exact permutation tests over questions, Holm's correction, and power."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from math import floor, gcd

import numpy as np

_WANTED_POWER = 0.8
_STEPS = 60  # Halves to sixths land on this lattice exactly. Other values are rounded, and the test stays valid.


def permutation_p(rearranged: Sequence[Sequence[float]]) -> float:
    """Two-sided p for a sum over questions.

    Each question lists its contribution under every equally likely rearrangement, the observed one first. The null
    distribution of the sum is their convolution, so no sampling error or seed enters, however small p is.
    """
    largest = max((abs(value) for values in rearranged for value in values), default=0.0)
    if largest < 1e-12:
        return 1.0
    steps = _STEPS * (floor(1 / largest + 1e-9) if largest <= 1 else 1 / largest)
    lattice = [[round(value * steps) for value in values] for values in rearranged]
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


def power(questions: int, gap: float, noise: float, alpha: float) -> float:
    """The chance that the sign-flip test finds a true gap, with one right-or-wrong pair a question.

    `noise` is the share of questions on which the two sides differ for no reason, half each way.
    """
    from scipy.special import bdtr, bdtrc

    differing = min(1.0, noise + gap)
    counts = np.arange(questions + 1)
    chances = np.diff(bdtr(counts, questions, differing), prepend=0)
    likely = chances > 1e-9
    found = bdtrc(_most_wins_not_significant(questions, alpha)[likely], counts[likely], (1 + gap / differing) / 2)
    return float(chances[likely] @ found)


@lru_cache(maxsize=1024)
def detectable_gap(questions: int, noise: float, alpha: float) -> float | None:
    """The smallest gap, in whole points, that would be found four times in five; None if none would be."""
    if power(questions, 1, noise, alpha) < _WANTED_POWER:
        return None
    missed, found = 0, 100
    while found - missed > 1:
        middle = (missed + found) // 2
        if power(questions, middle / 100, noise, alpha) >= _WANTED_POWER:
            found = middle
        else:
            missed = middle
    return found / 100


@lru_cache(maxsize=128)
def _most_wins_not_significant(questions: int, alpha: float) -> np.ndarray:
    from scipy.special import bdtrc

    counts = np.arange(questions + 1)
    significant_above, not_yet = counts.copy(), counts // 2 - 1
    while (open_cases := significant_above - not_yet > 1).any():
        middle = (significant_above + not_yet) // 2
        passes = 2 * bdtrc(middle, counts, 0.5) <= alpha
        significant_above = np.where(open_cases & passes, middle, significant_above)
        not_yet = np.where(open_cases & ~passes, middle, not_yet)
    return significant_above
