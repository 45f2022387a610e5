"""Coordinates in which the posterior is close to a standard normal, so that a sampler crosses it in a few steps.

    sigma = softplus(t),  t = centre + scale * z[0]
    contrasts / sigma, and u = mean(t) + mix(t) @ (exp(log_sd(t)) * z[1:])

`mean`, `mix` and `log_sd` are splines through Gaussian sketches of the posterior at several values of sigma. As they
follow sigma, there is no funnel, whether the raters disagree (sigma near 0) or are unanimous (sigma large). `mix` is
one unit triangular block for each question.

A sketch only chooses the coordinates. A poor one slows the mixing, and cannot change the posterior.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import expit, log_expit, softmax

from hbt_pyro.model import SIGMA_SCALE, U_SCALE, Density, Point
from hbt_pyro.ratings import Pairs

_KNOTS = np.array([-6, -4, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 4, 6, 9, 13, 19, 28, 40])
# A sketch ignores how sigma and the slopes move with the strengths, so it finds them too narrow.
_WIDENING = 1.35
_ROUNDS = 25
_DAMPING = 0.5


class Sketch(NamedTuple):
    """Questions and raters are taken as independent, so the cost is linear in both."""

    mean: np.ndarray
    covariance: np.ndarray
    u_mean: np.ndarray
    u_variance: np.ndarray
    log_density_of_sigma: float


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
        knot_sketches = list(sketches(density, sigmas))
        self._cubics = CubicSpline(_KNOTS, list(map(_flattened, knot_sketches, sigmas)), bc_type="clamped").c.swapaxes(
            0, 1
        )
        self._centre, self._scale = _centre_and_scale(knot_sketches)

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


def _centre_and_scale(knot_sketches: list[Sketch]) -> tuple[float, float]:
    t = np.linspace(_KNOTS[0], _KNOTS[-1], 20_000)
    mass = softmax(CubicSpline(_KNOTS, [sketch.log_density_of_sigma for sketch in knot_sketches])(t) + log_expit(t))
    centre = mass @ t
    return float(centre), _WIDENING * max(float(np.sqrt(mass @ (t - centre) ** 2)), t[1] - t[0])


def sketches(density: Density, sigmas: np.ndarray) -> Iterator[Sketch]:
    """Newton steps on the curvature averaged over the Gaussian, each sigma starting from the smaller one before it.

    The curvature at the mode would not do: when raters are unanimous, the mode lies at one edge of the mass.
    """
    pairs, weight = density.pairs, density.weight
    questions, size, _ = density.basis.shape
    raters = len(pairs.raters)
    mean, precision, u = np.zeros((questions, size)), np.zeros((questions, size, size)), np.zeros(raters)
    for sigma in sigmas:
        prior = np.eye(size) / sigma**2
        covariance = np.linalg.inv(precision + prior)
        for _ in range(_ROUNDS):
            slope = density.slope_of_wins(u)
            margin = slope * density.leads(mean)
            variance = slope**2 * _lead_variances(density, covariance)
            # A sigmoid averaged over a Gaussian is close to a flatter sigmoid (MacKay 1992).
            flat = 1 / np.sqrt(1 + np.pi * variance / 8)
            upset, log_win = expit(-flat * margin), log_expit(flat * margin) / flat
            pull, curvature = weight * upset, weight * flat * upset * (1 - upset)

            precision += _DAMPING * (_precision(density, curvature * slope**2) - precision)
            covariance = np.linalg.inv(precision + prior)
            gradient = density.onto_contrasts(pull * slope) - mean / sigma**2
            mean = mean + _DAMPING * (covariance @ gradient[..., None])[..., 0]

            information = np.bincount(pairs.rater, curvature * flat**2 * ((flat * margin) ** 2 + variance), raters)
            u_variance = 1 / (information * (1 - 2 / raters) + information.sum() / raters**2 + U_SCALE**-2)
            u_gradient = density.onto_u(flat**2 * pull * margin + (1 - flat**2) * weight * log_win) - u / U_SCALE**2
            u = u + _DAMPING * np.clip(u_variance * u_gradient, -U_SCALE, U_SCALE)
            u -= u.mean()
        spread = (np.vdot(mean, mean) + np.trace(covariance, axis1=1, axis2=2).sum()) / sigma**2
        entropy = (np.linalg.slogdet(covariance / sigma**2)[1].sum() + np.log(u_variance).sum()) / 2
        log_prior = -((sigma / SIGMA_SCALE) ** 2 + spread + u @ u / U_SCALE**2) / 2
        yield Sketch(mean, covariance, u, u_variance, log_prior + entropy + weight @ log_win)


def _lead_variances(density: Density, covariance: np.ndarray) -> np.ndarray:
    pairs, basis = density.pairs, density.basis
    of_beta = basis.swapaxes(1, 2) @ covariance @ basis
    variances = np.diagonal(of_beta, axis1=1, axis2=2)
    return np.asarray(variances.take(pairs.winner) + variances.take(pairs.loser) - 2 * of_beta.take(_cells(pairs)))


def _precision(density: Density, curvature_by_lead: np.ndarray) -> np.ndarray:
    questions, _, width = density.basis.shape
    links = np.bincount(_cells(density.pairs), curvature_by_lead, questions * width**2).reshape(questions, width, width)
    links = links + links.swapaxes(1, 2)
    of_beta = links.sum(axis=2, keepdims=True) * np.eye(width) - links
    return np.asarray(density.basis @ of_beta @ density.basis.swapaxes(1, 2))


def _cells(pairs: Pairs) -> np.ndarray:
    """Each win's place in a flat grid of questions by winners by losers."""
    width = pairs.is_option.shape[1]
    return np.asarray(pairs.winner * width + pairs.loser % width)
