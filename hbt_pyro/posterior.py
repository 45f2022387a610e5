"""Posterior draws of the label model, by NUTS or by a variational approximation."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyro
import torch
from pyro.infer import MCMC, NUTS, SVI, JitTrace_ELBO
from pyro.infer.autoguide import AutoNormal, init_to_feasible
from pyro.ops.stats import effective_sample_size, split_gelman_rubin
from pyro.optim import ClippedAdam
from tqdm.auto import tqdm

from hbt_pyro.labels import Estimates, defined
from hbt_pyro.model import LabelModel
from hbt_pyro.pairs import Pairs

MAX_R_HAT = 1.01
_VARIATIONAL_STEPS = 2000


def sample_posterior(pairs: Pairs, *, chains: int, warmup: int, draws: int, seed: int, progress: bool) -> Estimates:
    with (
        _isolated_torch(seed),
        tqdm(total=chains * (warmup + draws), desc="NUTS", unit="draw", disable=not progress) as bar,
    ):
        model = LabelModel(pairs)
        runs = []
        for _ in range(chains):
            kernel = NUTS(model, jit_compile=True, ignore_jit_warnings=True, target_accept_prob=0.8)
            run = MCMC(kernel, draws, warmup, disable_progbar=True, hook_fn=lambda *_: bar.update())
            run.run()
            runs.append((run.get_samples(), len(run.diagnostics()["divergences"]["chain 0"])))
        sites = {name: torch.stack([samples[name] for samples, _ in runs]) for name in ("sigma", "contrasts", "u")}
        strengths, slopes = model.strengths(sites["sigma"], sites["contrasts"]), model.slopes(sites["u"])
        watched = torch.cat([sites["sigma"][..., None], strengths[..., torch.tensor(pairs.is_option)], slopes], -1)
        watched = watched[..., watched.flatten(0, 1).std(0) > 0]  # A lone rater's slope is exactly 1.
        r_hat = defined(split_gelman_rubin(watched).max().item())
        divergences = sum(count for _, count in runs)
        diagnostics = {
            "converged": r_hat is not None and r_hat <= MAX_R_HAT and not divergences,
            "max_r_hat": r_hat,
            "min_effective_samples": defined(effective_sample_size(watched).min().item()),
            "divergences": divergences,
            "chains": chains,
            "warmup": warmup,
            "draws": draws,
        }
        return _estimates(model, {name: site.flatten(0, 1) for name, site in sites.items()}, diagnostics)


def approximate_posterior(pairs: Pairs, *, draws: int, seed: int, progress: bool) -> Estimates:
    with _isolated_torch(seed):
        model = LabelModel(pairs)
        guide = AutoNormal(model, init_loc_fn=init_to_feasible)
        optimiser = ClippedAdam({"lr": 0.05, "lrd": 0.05 ** (1 / _VARIATIONAL_STEPS)})
        inference = SVI(model, guide, optimiser, JitTrace_ELBO(ignore_jit_warnings=True))
        for _ in tqdm(range(_VARIATIONAL_STEPS), desc="Variational fit", unit="step", disable=not progress):
            inference.step()
        with torch.no_grad():
            samples = [guide() for _ in range(draws)]
        sites = {name: torch.stack([sample[name] for sample in samples]) for name in samples[0]}
        return _estimates(model, sites, {"approximate": True, "converged": None, "draws": draws})


def _estimates(model: LabelModel, sites: dict[str, torch.Tensor], diagnostics: dict[str, Any]) -> Estimates:
    slopes = model.slopes(sites["u"]).numpy()
    return Estimates(
        point=None,
        draws=model.strengths(sites["sigma"], sites["contrasts"]).numpy(),
        raters={"slope": (np.mean(slopes, axis=0), slopes)},
        diagnostics={**diagnostics, "sigma": sites["sigma"].mean().item()},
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
