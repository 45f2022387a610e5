"""Point fits: the MENTAT paper's penalised model, and plain Bradley-Terry."""

import numpy as np
from scipy.optimize import Bounds, minimize
from threadpoolctl import threadpool_limits

from hbt_pyro.labels import Estimates
from hbt_pyro.ratings import Pairs

_PENALTY = 5.0
_SLOPE_RANGE = (0.5, 2.0)
_OFFSET_RANGE = (-3.0, 3.0)
_FIT_TOLERANCE = 1e-14
_REFIT_TOLERANCE = 1e-7  # It moves a percentile by under 0.005, far less than resampling noise does.


def fit_optimum(pairs: Pairs, *, with_raters: bool, bootstrap: int, seed: int) -> Estimates:
    rng = np.random.default_rng(seed)
    ratings = len(pairs.question_of_rating)
    # The vectors are tiny: BLAS threads would only spin.
    with threadpool_limits(1):
        strengths, raters, loss, converged = _minimise(pairs, pairs.counts(), with_raters, _FIT_TOLERANCE)
        strength_draws, rater_draws = [], []
        for _ in range(bootstrap):
            weights = np.bincount(rng.integers(ratings, size=ratings), minlength=ratings)
            refit, refit_raters, _, _ = _minimise(pairs, pairs.counts(weights), with_raters, _REFIT_TOLERANCE)
            # A question that the resample missed says nothing, which is not the same as "uniform".
            refit[np.bincount(pairs.question_of_rating, weights, len(refit)) == 0] = np.nan
            strength_draws.append(refit)
            rater_draws.append(refit_raters)
    names = ("slope", "offset") if with_raters else ()
    return Estimates(
        point=strengths,
        draws=np.array(strength_draws).reshape(bootstrap, *strengths.shape),
        raters={
            name: (raters[index], np.array([draw[index] for draw in rater_draws]).reshape(bootstrap, len(pairs.raters)))
            for index, name in enumerate(names)
        },
        diagnostics={
            "max_r_hat": None,
            "min_effective_samples": None,
            "divergences": None,
            "approximate": False,
            "converged": converged,
            "loss": loss,
            "bootstrap": bootstrap,
        },
    )


def _minimise(
    pairs: Pairs, counts: np.ndarray, with_raters: bool, tolerance: float
) -> tuple[np.ndarray, np.ndarray, float, bool]:
    cells, raters = pairs.is_option.size, len(pairs.raters)
    used = counts > 0
    count, rater, winner, loser = counts[used], pairs.rater[used], pairs.winner[used], pairs.loser[used]
    # Rater parameters are far more sharply determined than strengths; a shared scale saves most iterations.
    step = 1 / np.sqrt(1 + np.bincount(rater, count, raters) / 10)

    def rater_parameters(vector: np.ndarray) -> np.ndarray:
        return vector[cells:].reshape(2, raters) * step + np.array([[1.0], [0.0]])

    def loss_and_gradient(vector: np.ndarray) -> tuple[float, np.ndarray]:
        slope, offset = rater_parameters(vector)
        lead = vector[winner] - vector[loser]
        margin = slope[rater] * lead + offset[rater]
        shrunk = np.exp(-np.abs(margin))
        loss = count @ (np.log1p(shrunk) + np.maximum(-margin, 0))
        loss += _PENALTY * (np.square(slope - 1).sum() + np.square(offset).sum())
        pull = -count * np.where(margin > 0, shrunk, 1) / (1 + shrunk)
        on_strength = pull * slope[rater]
        gradient = (
            np.bincount(winner, on_strength, cells) - np.bincount(loser, on_strength, cells),
            step * (np.bincount(rater, pull * lead, raters) + 2 * _PENALTY * (slope - 1)),
            step * (np.bincount(rater, pull, raters) + 2 * _PENALTY * offset),
        )
        return loss, np.concatenate(gradient)

    def bound(strength: float, slope: float, offset: float) -> np.ndarray:
        if not with_raters:
            slope, offset = 1.0, 0.0
        return np.concatenate([np.full(cells, strength), (slope - 1) / step, offset / step])

    low, high = map(bound, (-np.inf, np.inf), _SLOPE_RANGE, _OFFSET_RANGE)
    found = minimize(
        loss_and_gradient,
        np.zeros(cells + 2 * raters),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(low, high),
        options={"ftol": tolerance, "gtol": 1e-8, "maxiter": 20_000, "maxfun": 40_000},
    )
    # A line search that stalls at rounding error has converged, though SciPy calls it abnormal.
    converged = bool(found.success or np.abs(found.jac[:cells]).max() < 1e-4)
    return found.x[:cells].reshape(pairs.is_option.shape), rater_parameters(found.x), float(found.fun), converged
