"""Coordinates in which the posterior is close to a standard normal, so that a sampler crosses it in a few steps.

    sigma = softplus(t),  t = centre + scale * z[0]
    contrasts / sigma, and u = mean(t) + mix(t) @ (exp(log_sd(t)) * z[1:])

`mean`, `mix` and `log_sd` are splines through the Gaussian sketches. As they follow sigma, there is no funnel, whether
the raters disagree (sigma near 0) or are unanimous (sigma large). `mix` is one unit triangular block for each question.
"""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import expit, log_expit, softmax

from hbt_pyro.gaussians import Sketch, sketches
from hbt_pyro.model import Density, Point

_KNOTS = np.array([-6, -4, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 4, 6, 9, 13, 19, 28, 40])
# A sketch ignores how sigma and the slopes move with the strengths, so it finds them too narrow.
_WIDENING = 1.35


class _Frame(NamedTuple):
    """Each part holds its value, then its derivative by t."""

    mean: np.ndarray
    log_sd: np.ndarray
    mix: np.ndarray


class Whitened:
    def __init__(self, density: Density) -> None:
        self._density = density
        self._shape = density.basis.shape[:2]
        self._contrasts = self._shape[0] * self._shape[1]
        self.size = 1 + self._contrasts + len(density.pairs.raters)
        sigmas = np.logaddexp(0, _KNOTS)
        at_knots = list(sketches(density, sigmas))
        self._cubics = CubicSpline(_KNOTS, list(map(_flattened, at_knots, sigmas)), bc_type="clamped").c.swapaxes(0, 1)
        self._centre, self._scale = _centre_and_scale(at_knots)

    def point(self, z: np.ndarray) -> Point:
        return self._transform(z)[0]

    def __call__(self, z: np.ndarray) -> tuple[float, np.ndarray]:
        """The log density of z, Jacobian included, and its gradient."""
        point, t, frame, sd = self._transform(z)
        log_density, by = self._density(point)
        count, sigma, sigma_by_t = self._contrasts, point.sigma, expit(t)
        log_jacobian, log_jacobian_by_t = frame.log_sd.sum(axis=1)

        by_values = np.concatenate([sigma * by.contrasts.ravel(), by.u])
        through_mix = (by_values[:count].reshape(self._shape[0], 1, -1) @ frame.mix).reshape(2, -1)
        gradient = np.empty(self.size)
        gradient[1:] = sd * np.concatenate([through_mix[0], by.u])
        by_frame = (
            by_values @ frame.mean[1]
            + through_mix[1] @ (sd * z[1:])[:count]
            + gradient[1:] @ (z[1:] * frame.log_sd[1])
            + log_jacobian_by_t
        )
        by_sigma = by.sigma + (np.vdot(by.contrasts, point.contrasts) + count) / sigma
        gradient[0] = self._scale * (by_frame + by_sigma * sigma_by_t + 1 - sigma_by_t)
        return log_density + log_jacobian + count * np.log(sigma) + log_expit(t), gradient

    def _transform(self, z: np.ndarray) -> tuple[Point, float, _Frame, np.ndarray]:
        t = self._centre + self._scale * z[0]
        sigma, frame, count = np.logaddexp(0, t), self._frame(t), self._contrasts
        sd = np.exp(frame.log_sd[0])
        offsets = sd * z[1:]
        offsets[:count] = (frame.mix[0] @ offsets[:count].reshape(*self._shape, 1)).ravel()
        values = frame.mean[0] + offsets
        return Point(sigma, sigma * values[:count].reshape(self._shape), values[count:]), t, frame, sd

    def _frame(self, t: float) -> _Frame:
        # The splines end level, so holding them constant beyond the knots keeps them smooth.
        t = min(max(t, _KNOTS[0]), _KNOTS[-1])
        piece = _KNOTS[1:-1].searchsorted(t)
        x = t - _KNOTS[piece]
        parts = np.array([[x**3, x**2, x, 1], [3 * x**2, 2 * x, 1, 0]]) @ self._cubics[piece]
        count = self.size - 1
        return _Frame(parts[:, :count], parts[:, count : 2 * count], parts[:, 2 * count :].reshape(2, *self._shape, -1))


def _flattened(sketch: Sketch, sigma: float) -> np.ndarray:
    root = np.linalg.cholesky(sketch.covariance) / sigma
    sd = np.diagonal(root, axis1=1, axis2=2)
    u_sd = _WIDENING * np.sqrt(sketch.u_variance)
    parts = (sketch.mean / sigma, sketch.u_mean, np.log(sd), np.log(u_sd), root / sd[:, None, :])
    return np.concatenate([part.ravel() for part in parts])


def _centre_and_scale(at_knots: list[Sketch]) -> tuple[float, float]:
    t = np.linspace(_KNOTS[0], _KNOTS[-1], 20_000)
    mass = softmax(CubicSpline(_KNOTS, [sketch.log_density_of_sigma for sketch in at_knots])(t) + log_expit(t))
    centre = mass @ t
    return float(centre), _WIDENING * max(float(np.sqrt(mass @ (t - centre) ** 2)), t[1] - t[0])
