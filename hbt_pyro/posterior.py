"""Posterior draws of the label model, by Hamiltonian Monte Carlo or by a variational approximation."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyro
import torch
from pyro.infer import SVI, JitTrace_ELBO
from pyro.infer.autoguide import AutoNormal, init_to_feasible
from pyro.ops.stats import effective_sample_size, split_gelman_rubin
from pyro.optim import ClippedAdam
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from hbt_pyro.chain import run_chain
from hbt_pyro.labels import Convergence, Estimates, defined
from hbt_pyro.model import Density, LabelModel
from hbt_pyro.ratings import Pairs
from hbt_pyro.whitening import Whitened

MAX_R_HAT = 1.01
_VARIATIONAL_STEPS = 2000
_LAG_CELLS = 4_000_000


def sample_posterior(pairs: Pairs, *, chains: int, warmup: int, draws: int, seed: int, progress: bool) -> Estimates:
    with (
        _isolated_torch(seed),
        threadpool_limits(1),
        tqdm(total=chains * (warmup + draws), desc="Sampling", unit="draw", **_bar(progress)) as bar,
    ):
        density = Density(pairs)
        whitened = Whitened(density)
        runs = [run_chain(whitened, warmup, draws, bar.update) for _ in range(chains)]
        points = [whitened.point(z) for run in runs for z in run.draws]
        sigma, contrasts, u = map(np.array, zip(*points, strict=True))
        strengths = np.einsum("dqc,qco->dqo", contrasts, density.basis)
        slopes = LabelModel.slopes(torch.from_numpy(u)).numpy()
        r_hat, effective = _mixing(np.column_stack([sigma, strengths[:, pairs.is_option], slopes]), chains)
    divergences = sum(run.divergences for run in runs)
    diagnostics: Convergence = {
        "max_r_hat": r_hat,
        "min_effective_samples": effective,
        "divergences": divergences,
        "approximate": False,
        "converged": r_hat is not None and r_hat <= MAX_R_HAT and not divergences,
        "chains": chains,
        "warmup": warmup,
        "draws": draws,
    }
    return _estimates(sigma, strengths, slopes, diagnostics)


def _bar(progress: bool) -> dict[str, Any]:
    """A log keeps every update, so it gets few."""
    return {"disable": not progress, "mininterval": 0.1 if sys.stderr.isatty() else 10}


def _mixing(draws: np.ndarray, chains: int) -> tuple[float | None, float | None]:
    """The largest R-hat and the fewest effective draws over the columns."""
    moving = draws[:, draws.std(axis=0) > 0]  # A lone rater's slope is exactly 1.
    watched = torch.from_numpy(moving).reshape(chains, len(draws) // chains, -1)
    if not watched.numel():
        return None, None
    # Pyro's estimate holds a square of lags for each column, so it gets a few columns at a time.
    few = max(1, _LAG_CELLS // watched.shape[1] ** 2)
    effective = torch.cat([effective_sample_size(part) for part in watched.split(few, dim=2)])
    return defined(split_gelman_rubin(watched).max().item()), defined(effective.min().item())


def approximate_posterior(pairs: Pairs, *, draws: int, seed: int, progress: bool) -> Estimates:
    with _isolated_torch(seed):
        model = LabelModel(pairs)
        guide = AutoNormal(model, init_loc_fn=init_to_feasible)
        optimiser = ClippedAdam({"lr": 0.05, "lrd": 0.05 ** (1 / _VARIATIONAL_STEPS)})
        inference = SVI(model, guide, optimiser, JitTrace_ELBO(ignore_jit_warnings=True))
        for _ in tqdm(range(_VARIATIONAL_STEPS), desc="Variational fit", unit="step", **_bar(progress)):
            inference.step()
        with torch.no_grad():
            samples = [guide() for _ in range(draws)]
        sites = {name: torch.stack([sample[name] for sample in samples]) for name in samples[0]}
        strengths, slopes = model.strengths(sites["sigma"], sites["contrasts"]), model.slopes(sites["u"])
    diagnostics: Convergence = {
        "max_r_hat": None,
        "min_effective_samples": None,
        "divergences": None,
        "approximate": True,
        "converged": None,
        "draws": draws,
    }
    return _estimates(sites["sigma"].numpy(), strengths.numpy(), slopes.numpy(), diagnostics)


def _estimates(sigma: np.ndarray, strengths: np.ndarray, slopes: np.ndarray, diagnostics: Convergence) -> Estimates:
    return Estimates(
        point=None,
        draws=strengths,
        raters={"slope": (np.mean(slopes, axis=0), slopes)},
        diagnostics={**diagnostics, "sigma": float(sigma.mean())},
    )


@contextmanager
def _isolated_torch(seed: int) -> Iterator[None]:
    """Seeded float64 on one CPU thread, with the caller's torch and Pyro state put back afterwards."""
    dtype, threads = torch.get_default_dtype(), torch.get_num_threads()
    with (
        torch.random.fork_rng(devices=[]),
        torch.enable_grad(),
        pyro.get_param_store().scope(),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", message=r".*torch\.jit")  # Pyro's own use of the tracer.
        torch.default_generator.manual_seed(seed)
        torch.set_default_dtype(torch.float64)
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_default_dtype(dtype)
            torch.set_num_threads(threads)
