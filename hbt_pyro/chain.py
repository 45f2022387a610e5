"""One chain of Pyro's Hamiltonian Monte Carlo on the whitened density."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyro
import torch
from pyro.infer import HMC, MCMC
from pyro.infer.mcmc.adaptation import BlockMassMatrix

from hbt_pyro.whitening import Whitened

_WARMUP_TRAJECTORY = 1.0  # Enough to find the posterior and to tune the step.
_JITTER = 0.3  # Trajectories of one length could repeat an orbit.
_MOST_STEPS = 64
_STEEP_SIGMA = 4.0

_Sites = dict[Any, torch.Tensor]


class _Tuning(NamedTuple):
    trajectory: float
    acceptance: float


# A little over a quarter turn of a standard normal, after which a draw has forgotten the last.
_USUAL = _Tuning(trajectory=1.9, acceptance=0.72)
# Where raters hardly ever dissent, sigma is large, and the posterior has steep walls and long tails.
_CAREFUL = _Tuning(trajectory=2.8, acceptance=0.9)


class Chain(NamedTuple):
    draws: np.ndarray
    divergences: int


def run_chain(whitened: Whitened, warmup: int, draws: int, on_draw: Callable[[], object]) -> Chain:
    tuning = _CAREFUL if whitened.point(np.full(whitened.size, 2.0)).sigma > _STEEP_SIGMA else _USUAL
    jittered = tuning.trajectory * (1 + _JITTER * (2 * torch.rand(draws) - 1))
    upcoming = iter([_WARMUP_TRAJECTORY] * (warmup - 1) + jittered.tolist())

    def after_draw(kernel: HMC, *_: object) -> None:
        kernel.trajectory_length = next(upcoming, None)
        on_draw()

    kernel = _WhitenedHMC(
        potential_fn=lambda sites: _Potential.apply(sites["z"], whitened),
        trajectory_length=_WARMUP_TRAJECTORY,
        target_accept_prob=tuning.acceptance,
        adapt_mass_matrix=False,
    )
    kernel.mass_matrix_adapter = _UnitMass()
    start = {"z": 4 * torch.rand(whitened.size) - 2}  # Wider than the posterior, as R-hat needs.
    run = MCMC(kernel, draws, warmup, initial_params=start, disable_progbar=True, hook_fn=after_draw)
    # A trial step may overflow. Pyro rejects it, and after the warm-up counts it as a divergence.
    with np.errstate(all="ignore"), pyro.validation_enabled(False):
        run.run()
    return Chain(run.get_samples()["z"].numpy(), kernel.divergences)


class _WhitenedHMC(HMC):
    """Pyro's integrator, acceptance step and step-size adaptation, with less bookkeeping around them."""

    divergences = 0

    @property
    def num_steps(self) -> int:
        # The warm-up tries tiny steps, and a whole trajectory of them would take long.
        return int(min(max(1, round(self.trajectory_length / self.step_size)), _MOST_STEPS))

    def diagnostics(self) -> dict[str, Any]:
        # `MCMC.diagnostics` would also estimate effective draws, in memory that grows with their square.
        found: dict[str, Any] = super().diagnostics()
        self.divergences = len(found["divergences"])
        return found

    def _sample_r(self, name: str) -> tuple[_Sites, _Sites]:
        momentum = torch.randn_like(self.initial_params["z"])
        return {"z": momentum}, {("z",): momentum}


class _UnitMass(BlockMassMatrix):
    """Whitened coordinates need no mass matrix, and multiplying by one is not free."""

    def kinetic_grad(self, r: _Sites) -> _Sites:
        return r

    def unscale(self, r: _Sites) -> _Sites:
        return {("z",): r["z"]}


class _Potential(torch.autograd.Function):
    """Hands Pyro the gradient that is already computed."""

    @staticmethod
    def forward(context: Any, z: torch.Tensor, whitened: Whitened) -> torch.Tensor:
        log_density, context.gradient = whitened(z.numpy(force=True))
        return torch.from_numpy(np.array(-log_density))

    @staticmethod
    def backward(context: Any, *upstream: torch.Tensor) -> tuple[torch.Tensor, None]:
        return torch.from_numpy(-upstream[0].item() * context.gradient), None
