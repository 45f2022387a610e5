"""The smallest gaps that the group test and the sign-flip test would detect."""

from functools import lru_cache

import numpy as np

from mentat_hf.stats.group_test import ROUNDING, Candidates, group_test, ratio

_WANTED_POWER = 0.8
_TRIALS = 300
_HALVINGS = 8
_SHUFFLES = 1_999
_FIRST_THRESHOLD = 3.5


def smallest_loss(
    differences: np.ndarray,
    means: np.ndarray,
    candidates: Candidates,
    *,
    scope: int,
    parts: int,
    alpha: float,
    seed: int,
) -> float | None:
    """The share of its score in the scope that a group must lose, to be found four times in five. None if no loss is.

    `means` is each question's score. It is lost in `parts` independent parts: with 1, whole questions are failed.
    """
    rng = np.random.default_rng(seed)
    has = ~np.isnan(differences)
    asked = np.flatnonzero(candidates.scopes[scope] & has.any(axis=1))
    if not len(asked):
        return None
    values, sizes = differences[asked], has[asked].sum(axis=1)
    # In each trial the group takes the place of any one group of each question, as under no bias.
    unbiased = np.sort(values, axis=1)[np.arange(len(asked)), rng.integers(sizes, size=(_TRIALS, len(asked)))]
    at_stake = np.clip(means[asked] + unbiased * (sizes - 1) / sizes, 0, 1)
    chances = rng.random((parts, _TRIALS, len(asked)), dtype=np.float32)
    noise, per_part, spread = np.nansum(values**2), at_stake / parts, sizes / (sizes - 1)
    unbiased_sums, twice_unbiased = unbiased.sum(axis=1), 2 * unbiased

    def found_share(threshold: float) -> float | None:
        def is_found(share: float) -> bool:
            lost = per_part * (chances < share).sum(axis=0, dtype=np.min_scalar_type(parts))
            squares = noise + np.einsum("tq,tq,q->t", lost, lost - twice_unbiased, spread)
            deviations = np.sqrt(np.maximum(squares, 0) / differences.shape[1])
            statistics = ratio(lost.sum(axis=1) - unbiased_sums, deviations)
            return bool(np.mean(statistics > threshold + ROUNDING) >= _WANTED_POWER)

        missed, found = 0.0, 1.0
        for _ in range(_HALVINGS):
            middle = (missed + found) / 2
            missed, found = (missed, middle) if is_found(middle) else (middle, found)
        return found if is_found(found) else None

    # The test's threshold depends on the data, loss included. It is taken from data with twice the loss sought, since
    # a draw with too few losses has a low threshold that it can never pass.
    lost = means[asked] * (chances[:, 0] < 2 * (found_share(_FIRST_THRESHOLD) or 1)).mean(axis=0)
    planted = differences.copy()
    planted[asked] += (lost / (sizes - 1))[:, None]
    planted[asked, has[asked].argmax(axis=1)] -= lost * sizes / (sizes - 1)
    return found_share(float(np.quantile(group_test(planted, candidates, seed, _SHUFFLES).shuffled, 1 - alpha)))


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
