"""Gaffke's bounds on the mean of values between -1 and 1. They hold even when the values are nearly all 0."""

import math

import numpy as np

from mentat_hf.stats.intervals import Bootstrap

_DRAWS = 10_000
_TAIL = 0.05


def gaffke_bounds(values: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A lower and an upper bound, each at 95%, for each column. NaN is skipped, and never read as 0."""
    known = ~np.isnan(values)
    parts = np.column_stack([np.nan_to_num(values), known])
    # The last weight of each draw is a made-up question's, which lies at the far end of the range.
    blocks = [
        (weights[:, :-1] @ parts, weights[:, -1:]) for weights, _ in Bootstrap(_DRAWS, seed).weights(len(values) + 1)
    ]
    sums, made_up = (np.concatenate(own) for own in zip(*blocks, strict=True))
    totals, counts = np.hsplit(sums, 2)
    return (
        np.quantile((totals - made_up) / (counts + made_up), _TAIL, axis=0),
        np.quantile((totals + made_up) / (counts + made_up), 1 - _TAIL, axis=0),
    )


def fewest_questions(margin: float) -> int:
    """With fewer, the bounds pass the margin even if every value is 0."""
    return math.ceil(math.log(_TAIL) / math.log1p(-margin))
