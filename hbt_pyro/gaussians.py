"""A Gaussian sketch of the posterior at each of several values of sigma.

A sketch only chooses the sampler's coordinates. A poor one slows the mixing, and cannot change the posterior.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from hbt_pyro.model import SIGMA_SCALE, U_SCALE, Density
from hbt_pyro.ratings import Pairs

_ROUNDS = 25
_DAMPING = 0.5


class Sketch(NamedTuple):
    """Questions and raters are taken as independent, so the cost is linear in both."""

    mean: np.ndarray
    covariance: np.ndarray
    u_mean: np.ndarray
    u_variance: np.ndarray
    log_density_of_sigma: float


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

            own = np.bincount(pairs.rater, curvature * flat**2 * ((flat * margin) ** 2 + variance), raters)
            u_variance = 1 / (own * (1 - 2 / raters) + own.sum() / raters**2 + U_SCALE**-2)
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
    own = np.diagonal(of_beta, axis1=1, axis2=2)
    return np.asarray(own.take(pairs.winner) + own.take(pairs.loser) - 2 * of_beta.take(_cells(pairs)))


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
