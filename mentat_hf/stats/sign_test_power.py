"""What a sign-flip test on one right-or-wrong pair a question can find."""

from functools import lru_cache

import numpy as np

_WANTED_POWER = 0.8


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
