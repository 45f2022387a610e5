"""A mean that a judge gave for every row, corrected by true values for a random few.

This is prediction-powered inference (Angelopoulos et al., 2023), with clusters as the unit.
"""

import numpy as np

from mentat_hf.stats.intervals import Bootstrap, Interval

_TAIL = 0.025


def corrected_rate(
    totals: np.ndarray, counts: np.ndarray, judged: np.ndarray, errors: np.ndarray, bootstrap: Bootstrap
) -> tuple[float, Interval | None]:
    """Each array has one entry for each cluster.

    `totals` and `counts` give the judge's mean. `judged` is how many of the rows rest on the judge. `errors` is the
    mean of true minus judged value over the cluster's reviewed rows, and NaN if it has none.
    """
    reviewed = np.where(np.isnan(errors), 0, judged)
    columns = np.column_stack([totals, counts, judged, reviewed, reviewed * np.nan_to_num(errors)])
    total, count, on_judge, seen, error = columns.sum(axis=0)
    value = float(np.clip((total + on_judge * error / seen) / count, 0, 1))
    if not bootstrap.resamples:
        return value, None

    # One weight for a cluster in both terms, since the reviewed rows are among the judged ones.
    sums = np.concatenate([np.einsum("rq,qc->rc", weights, columns) for weights, _ in bootstrap.weights(len(counts))])
    total, count, on_judge, seen, error = sums.T
    rng = np.random.default_rng([bootstrap.seed, len(counts)])
    right, wrong = counts.mean() * rng.standard_gamma(0.5, (2, len(sums)))
    # A small sheet often shows none of a judge's rare errors. Each end allows for one more, in its own direction.
    unseen = reviewed[reviewed > 0].mean() * rng.standard_exponential(len(sums))
    low, high = (
        (total + right + on_judge * (error + sign * unseen) / (seen + unseen)) / (count + right + wrong)
        for sign in (-1, 1)
    )
    return value, (float(np.quantile(low, _TAIL)), float(np.quantile(high, 1 - _TAIL)))
