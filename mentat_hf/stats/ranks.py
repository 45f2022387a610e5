"""The best and worst rank that paired scores allow, simultaneously for all who are ranked."""

from itertools import permutations

import numpy as np

_DRAWS = 9_999
_CELLS_PER_BLOCK = 4_000_000
_TIE = 1e-9


def rank_ranges(
    scores: np.ndarray, seed: int = 0, level: float = 0.95, at_best: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """From scores by model and question, with NaN for none. Higher is better, and rank 1 is best.

    Where scores are known only as ranges, `scores` are their lower ends and `at_best` their upper ones.
    """
    beats = _clear_wins(scores, scores if at_best is None else at_best, seed, level)
    return 1 + beats.sum(axis=0), len(scores) - beats.sum(axis=1)


def _clear_wins(at_worst: np.ndarray, at_best: np.ndarray, seed: int, level: float) -> np.ndarray:
    """Whether the row's model at its worst is better than the column's at its best, with one error rate over all pairs.

    A pair's statistic is the sum of its differences over their root sum of squares. Flipping each question's sign,
    in all pairs at once, gives the distribution of the largest.
    """
    beats = np.zeros((len(at_worst), len(at_worst)), dtype=bool)
    if len(at_worst) < 2:
        return beats
    first, second = np.array(list(permutations(range(len(at_worst)), 2))).T
    differences = np.nan_to_num(at_worst[first] - at_best[second])
    scaled = differences / np.maximum(np.linalg.norm(differences, axis=1, keepdims=True), _TIE)
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], (_DRAWS, at_worst.shape[1]))
    blocks = np.array_split(signs, 1 + _DRAWS * len(scaled) // _CELLS_PER_BLOCK)
    largest = np.concatenate([(block @ scaled.T).max(axis=1) for block in blocks])
    beats[first, second] = scaled.sum(axis=1) > max(0, np.quantile(largest, level, method="higher")) + _TIE
    return beats
