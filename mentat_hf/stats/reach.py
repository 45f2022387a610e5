"""How large a loss for one group the group test would find, by planting losses in the data at hand."""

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
    own = np.sort(values, axis=1)[np.arange(len(asked)), rng.integers(sizes, size=(_TRIALS, len(asked)))]
    at_stake = np.clip(means[asked] + own * (sizes - 1) / sizes, 0, 1)
    chances = rng.random((parts, _TRIALS, len(asked)), dtype=np.float32)
    noise = np.nansum(values**2)

    def found_share(threshold: float) -> float | None:
        def is_found(share: float) -> bool:
            lost = at_stake * (chances < share).sum(axis=0) / parts
            squares = noise + (lost * (lost - 2 * own) * sizes / (sizes - 1)).sum(axis=1)
            statistics = ratio((lost - own).sum(axis=1), np.sqrt(np.maximum(squares, 0) / differences.shape[1]))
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
