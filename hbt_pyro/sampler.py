"""Draws from the label model's posterior, by Hamiltonian Monte Carlo on all chains at once.

The chains move in coordinates z in which the posterior is close to a standard normal, and cross it in a few steps:

    sigma = softplus(t),  t = centre + scale * z[0]
    beta = sigma * axes @ x[:options],  u = x[options:],  x = mean(t) + exp(log_sd(t)) * z[1:]

`mean` and `log_sd` are splines through Gaussian sketches of the posterior at several values of sigma. As they follow
sigma, there is no funnel, whether the raters disagree (sigma near 0) or are unanimous (sigma large). A sketch only
chooses the coordinates: a poor one slows the mixing, and cannot change the posterior, which is `label_model`'s.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyro
import torch
from pyro.ops.dual_averaging import DualAveraging
from pyro.ops.stats import effective_sample_size, split_gelman_rubin
from scipy import sparse
from scipy.interpolate import CubicSpline
from scipy.special import expit, log_expit, softmax
from threadpoolctl import threadpool_limits
from tqdm.auto import trange

from hbt_pyro.model import SIGMA_SCALE, U_SCALE, label_model
from hbt_pyro.ratings import Pairs

_KNOTS = np.array([-6, -4, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 4, 6, 9, 13, 19, 28, 40])
# A sketch ignores how sigma and the slopes move with the strengths, so it finds them too narrow.
_WIDENING = 1.35
_ROUNDS = 25
_DAMPING = 0.5

_STEEP_SIGMA = 4.0
_MANY_VARIABLES = 1000  # With fewer, shorter steps cost little and mix better.
_WARMUP_TRAJECTORY = 1.0  # Enough to find the posterior and to tune the step.
_MOST_STEPS = 64
_DIVERGENCE = 1000  # An error in energy, as in Pyro and Stan.
_LAG_CELLS = 4_000_000


def sample_posterior(
    pairs: Pairs, *, chains: int, warmup: int, draws: int, seed: int, progress: bool
) -> dict[str, np.ndarray]:
    """The model's `sigma`, `beta` and `u`, and whether each draw was `diverging`, by chain and draw."""
    rng = np.random.default_rng(seed)
    with (
        threadpool_limits(1),
        torch.enable_grad(),
        pyro.validation_enabled(False),
        torch.jit.optimized_execution(False),
    ):
        space = _Whitened(pairs, chains)
        # A little over a quarter turn of a standard normal makes a draw forget the last. Where raters hardly ever
        # dissent, sigma is large, and the posterior has steep walls and long tails.
        usual = (1.9, 0.82 if space.size < _MANY_VARIABLES else 0.72)
        trajectory, acceptance = (2.8, 0.9) if space.high_sigma > _STEEP_SIGMA else usual
        state = space.state(rng.uniform(-2, 2, (chains, space.size)))  # Wider than the posterior, as R-hat needs.
        step, tuner, kept, diverging = 0.25, DualAveraging(prox_center=0.0), [], []
        # A log keeps every update, so it gets few.
        bar = {"desc": "Sampling", "unit": "draw", "mininterval": 0.1 if sys.stderr.isatty() else 10}
        for turn in trange(warmup + draws, disable=not progress, **bar):
            # Trajectories of one length could repeat an orbit.
            length = _WARMUP_TRAJECTORY if turn < warmup else trajectory * rng.uniform(0.7, 1.3)
            state, error = _move(space, state, step, min(max(1, round(length / step)), _MOST_STEPS), rng)
            if turn < warmup:
                tuner.step(acceptance - np.exp(-error.clip(min=0)).mean())
                latest, averaged = np.exp(tuner.get_state())
                step = latest if turn < warmup - 1 else averaged
            else:
                kept.append(state.sites)
                diverging.append(error > _DIVERGENCE)
    sigma, beta, u = np.split(np.stack(kept, axis=1), [1, 1 + pairs.is_option.sum()], axis=2)
    return {"sigma": sigma[..., 0], "beta": beta, "u": u, "diverging": np.stack(diverging, axis=1)}


def mixing(draws: np.ndarray) -> tuple[float, float]:
    """The largest R-hat and the fewest effective draws, of an array of chains by draws by variables."""
    moving = torch.from_numpy(draws[..., draws.std(axis=(0, 1)) > 0])  # A lone rater's slope is exactly 1.
    if not moving.numel():
        return np.nan, np.nan
    # Pyro's estimate holds a square of lags for each variable, so it gets a few at a time.
    few = max(1, _LAG_CELLS // draws.shape[1] ** 2)
    effective = torch.cat([effective_sample_size(part) for part in moving.split(few, dim=2)])
    return split_gelman_rubin(moving).max().item(), effective.min().item()


class _State(NamedTuple):
    """Each has a row for each chain."""

    z: np.ndarray
    sites: np.ndarray
    log_density: np.ndarray
    gradient: np.ndarray


def _move(
    space: "_Whitened", start: _State, step: float, steps: int, rng: np.random.Generator
) -> tuple[_State, np.ndarray]:
    """Each chain's next state, by leapfrog steps and a Metropolis test of its own, and its error in energy."""
    first_momentum = rng.normal(size=start.z.shape)
    end, momentum = start, first_momentum
    with np.errstate(all="ignore"):  # A trial step may overflow, and is then rejected.
        for _ in range(steps):
            momentum = momentum + step / 2 * end.gradient
            end = space.state(end.z + step * momentum)
            momentum = momentum + step / 2 * end.gradient
        error = (start.log_density - end.log_density)[:, 0] + (momentum**2 - first_momentum**2).sum(axis=1) / 2
    error = np.where(np.isfinite(error), error, np.inf)
    is_accepted = error < rng.exponential(size=len(error))
    return _State(*(np.where(is_accepted[:, None], new, old) for new, old in zip(end, start, strict=True))), error


class _Sketch(NamedTuple):
    """Questions and raters are taken as independent, so the cost is linear in both."""

    mean: np.ndarray
    covariance: np.ndarray
    u_mean: np.ndarray
    u_variance: np.ndarray
    log_density: float


class _Whitened:
    def __init__(self, pairs: Pairs, chains: int) -> None:
        is_option = pairs.is_option
        self._options = int(is_option.sum())
        self.size = 1 + self._options + len(pairs.raters)
        sigmas = np.logaddexp(0, _KNOTS)
        sketches = list(_sketches(pairs, sigmas))

        t = np.linspace(_KNOTS[0], _KNOTS[-1], 20_000)
        mass = softmax(CubicSpline(_KNOTS, [sketch.log_density for sketch in sketches])(t) + log_expit(t))
        self._centre = float(mass @ t)
        self._scale = _WIDENING * max(float(np.sqrt(mass @ (t - self._centre) ** 2)), t[1] - t[0])
        self.high_sigma = np.logaddexp(0, self._centre + 2 * self._scale)

        # Each question's strengths are turned to the principal axes of the likeliest sketch.
        central = sketches[np.abs(_KNOTS - self._centre).argmin()].covariance
        sizes = is_option.sum(axis=1)
        axes = [np.linalg.eigh(central[question, :size, :size])[1] for question, size in enumerate(sizes)]
        self._from_axes = sparse.block_diag(axes, format="csr")
        self._to_axes = self._from_axes.T.tocsr()
        frames = []
        for sketch, sigma in zip(sketches, sigmas, strict=True):
            blocks = zip(axes, sketch.covariance, sizes, strict=True)
            variance = np.concatenate([(own * (block[:size, :size] @ own)).sum(axis=0) for own, block, size in blocks])
            mean = np.r_[self._to_axes @ sketch.mean[is_option] / sigma, sketch.u_mean]
            frames.append([mean, np.log(np.r_[variance / sigma**2, _WIDENING**2 * sketch.u_variance]) / 2])
        self._frame = CubicSpline(_KNOTS, frames, bc_type="clamped")
        self._log_joint = _compiled_log_joint(pairs, chains)

    def state(self, z: np.ndarray) -> _State:
        t = self._centre + self._scale * z[:, :1]
        sigma, sigma_by_t, count = np.logaddexp(0, t), expit(t), self._options
        # The splines end level, so holding them constant beyond the knots keeps them smooth.
        held = t[:, 0].clip(_KNOTS[0], _KNOTS[-1])
        (mean, log_sd), (mean_by_t, log_sd_by_t) = (self._frame(held, order).swapaxes(0, 1) for order in (0, 1))
        sd = np.exp(log_sd)
        x = mean + sd * z[:, 1:]
        beta = sigma * (self._from_axes @ x[:, :count].T).T
        sites = np.hstack([sigma, beta, x[:, count:]])
        values = torch.from_numpy(sites).requires_grad_()
        log_joint = self._log_joint(values)
        by_sites = torch.autograd.grad(log_joint.sum(), values)[0].numpy()
        by_sigma, by_beta, by_u = np.split(by_sites, [1, 1 + count], axis=1)

        # The Jacobian, and the chain rule back to z.
        log_jacobian = log_sd.sum(axis=1, keepdims=True) + count * np.log(sigma) + log_expit(t)
        by_x = np.hstack([sigma * (self._to_axes @ by_beta.T).T, by_u])
        by_sigma += ((by_beta * beta).sum(axis=1, keepdims=True) + count) / sigma
        by_frame = (by_x * (mean_by_t + (x - mean) * log_sd_by_t) + log_sd_by_t).sum(axis=1, keepdims=True)
        by_t = by_frame + by_sigma * sigma_by_t + 1 - sigma_by_t
        log_density = log_joint.detach().numpy() + log_jacobian
        return _State(z, sites, log_density, np.hstack([self._scale * by_t, sd * by_x]))


def _compiled_log_joint(pairs: Pairs, chains: int) -> Callable[[torch.Tensor], torch.Tensor]:
    """The model's log density at each row of sigma, beta and u. It is traced once, as Pyro's `jit_compile` does."""
    sizes = {"sigma": 1, "beta": int(pairs.is_option.sum()), "u": len(pairs.raters)}

    def log_joint(values: torch.Tensor) -> torch.Tensor:
        given = dict(zip(sizes, values.split([*sizes.values()], dim=1), strict=True))
        trace = pyro.poutine.trace(pyro.poutine.condition(label_model, given)).get_trace(pairs)
        trace = pyro.poutine.util.prune_subsample_sites(trace)
        trace.compute_log_prob()
        sites = [site for site in trace.nodes.values() if site["type"] == "sample"]
        return torch.stack([site["log_prob"].sum(dim=1, keepdim=True) for site in sites]).sum(dim=0)

    example = torch.ones(chains, sum(sizes.values()), dtype=torch.float64)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The tracer warns of each constant, and the ratings are constants.
        return torch.jit.trace(log_joint, example, check_trace=False)


def _sketches(pairs: Pairs, sigmas: np.ndarray) -> Iterator[_Sketch]:
    """Newton steps on the curvature averaged over the Gaussian, each sigma starting from the smaller one before it.

    The curvature at the mode would not do: when raters are unanimous, the mode lies at one edge of the mass.
    """
    (questions, width), raters, weight = pairs.is_option.shape, len(pairs.raters), pairs.weight
    question_of, option_of = np.nonzero(pairs.is_option)
    question, winner, loser = question_of[pairs.winner], option_of[pairs.winner], option_of[pairs.loser]
    cell = np.ravel_multi_index((question, winner, loser), (questions, width, width))

    def by_cell(values: np.ndarray) -> np.ndarray:
        """Summed into questions by winners by losers."""
        return np.bincount(cell, values, questions * width**2).reshape(questions, width, width)

    mean, precision, u = np.zeros((questions, width)), np.zeros((questions, width, width)), np.zeros(raters)
    for sigma in sigmas:
        prior = np.eye(width) / sigma**2
        covariance = np.linalg.inv(precision + prior)
        for _ in range(_ROUNDS):
            slope, own = np.exp(u)[pairs.rater], np.diagonal(covariance, axis1=1, axis2=2)
            margin = slope * (mean[:, :, None] - mean[:, None]).take(cell)
            variance = slope**2 * (own[:, :, None] + own[:, None] - 2 * covariance).take(cell)
            # A sigmoid averaged over a Gaussian is close to a flatter sigmoid (MacKay 1992).
            flat = 1 / np.sqrt(1 + np.pi * variance / 8)
            upset, log_win = expit(-flat * margin), log_expit(flat * margin) / flat
            pull, curvature = weight * upset, weight * flat * upset * (1 - upset)

            links, pulls = by_cell(curvature * slope**2), by_cell(pull * slope)
            links = links + links.swapaxes(1, 2)
            precision += _DAMPING * (links.sum(axis=2, keepdims=True) * np.eye(width) - links - precision)
            covariance = np.linalg.inv(precision + prior)
            gradient = pulls.sum(axis=2) - pulls.sum(axis=1) - mean / sigma**2
            mean = mean + _DAMPING * (covariance @ gradient[..., None])[..., 0]

            information = np.bincount(pairs.rater, curvature * flat**2 * ((flat * margin) ** 2 + variance), raters)
            u_variance = 1 / (information * (1 - 2 / raters) + information.sum() / raters**2 + U_SCALE**-2)
            u_pull = np.bincount(pairs.rater, flat**2 * pull * margin + (1 - flat**2) * weight * log_win, raters)
            u = u + _DAMPING * np.clip(u_variance * (u_pull - u_pull.mean() - u / U_SCALE**2), -U_SCALE, U_SCALE)
            u -= u.mean()
        spread = (np.vdot(mean, mean) + np.trace(covariance, axis1=1, axis2=2).sum()) / sigma**2
        entropy = (np.linalg.slogdet(covariance / sigma**2)[1].sum() + np.log(u_variance).sum()) / 2
        log_prior = -((sigma / SIGMA_SCALE) ** 2 + spread + u @ u / U_SCALE**2) / 2
        yield _Sketch(mean, covariance, u, u_variance, log_prior + entropy + weight @ log_win)
