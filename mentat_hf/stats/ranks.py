"""The best and worst rank that paired scores allow, simultaneously for all who are ranked."""

from itertools import combinations

import numpy as np

_DRAWS = 9_999
_CELLS_PER_BLOCK = 4_000_000
_TIE = 1e-9


def rank_ranges(scores: np.ndarray, seed: int = 0, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
    """From scores by model and question, with NaN for none. Higher is better, and rank 1 is best."""
    beats = clear_wins(scores, seed, level)
    return 1 + beats.sum(axis=0), len(scores) - beats.sum(axis=1)


def clear_wins(scores: np.ndarray, seed: int = 0, level: float = 0.95) -> np.ndarray:
    """Whether the row's model is better than the column's, with one error rate over all pairs.

    A pair's statistic is the sum of its differences over their root sum of squares. Flipping each question's sign,
    in all pairs at once, gives the distribution of the largest.
    """
    beats = np.zeros((len(scores), len(scores)), dtype=bool)
    if len(scores) < 2:
        return beats
    first, second = np.array(list(combinations(range(len(scores)), 2))).T
    differences = np.nan_to_num(scores[first] - scores[second])
    scaled = differences / np.maximum(np.linalg.norm(differences, axis=1, keepdims=True), _TIE)
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], (_DRAWS, scores.shape[1]))
    blocks = np.array_split(signs, 1 + _DRAWS * len(scaled) // _CELLS_PER_BLOCK)
    largest = np.concatenate([np.abs(block @ scaled.T).max(axis=1) for block in blocks])
    critical, observed = np.quantile(largest, level, method="higher") + _TIE, scaled.sum(axis=1)
    beats[first, second], beats[second, first] = observed > critical, -observed > critical
    return beats
