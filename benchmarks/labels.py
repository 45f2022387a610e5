"""Label fits in CPU seconds, beside their budgets and beside the plain way to write each."""

import time
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from pyro.infer import MCMC, NUTS
from scipy.optimize import minimize

import hbt_pyro
import hbt_pyro.optimum
import hbt_pyro.posterior
from benchmarks.measure import Measurement, timed
from hbt_pyro.pairs import Pairs, count_pairs
from mentat_hf.data.catalog import Catalog

_AUTHORS_FIT = 208  # Recorded for the authors' own code on this kind of machine; it is not run here.

cpu_timed = partial(timed, clock=time.process_time)


def each_win(pairs: Pairs) -> list[np.ndarray]:
    return [part[pairs.pair_of_win] for part in (pairs.rater, pairs.winner, pairs.loser)]


def finite_difference_fit(pairs: Pairs) -> None:
    (rater, winner, loser), cells, raters = each_win(pairs), pairs.is_option.size, len(pairs.raters)

    def loss(vector: np.ndarray) -> float:
        slope, offset = vector[cells:].reshape(2, raters)
        margin = slope[rater] * (vector[winner] - vector[loser]) + offset[rater]
        return float(np.logaddexp(0, -margin).sum() + 5 * ((slope - 1) ** 2 + offset**2).sum())

    bounds = [(None, None)] * cells + [(0.5, 2)] * raters + [(-3, 3)] * raters
    minimize(loss, np.repeat([0.0, 1.0, 0.0], [cells, raters, raters]), bounds=bounds, options={"maxfun": 10**7})


def plain_nuts(pairs: Pairs) -> None:
    rater, winner, loser = map(torch.tensor, each_win(pairs))

    def model() -> None:
        sigma = pyro.sample("sigma", dist.HalfNormal(5.0))
        beta = pyro.sample("beta", dist.Normal(0.0, sigma).expand([pairs.is_option.size]).to_event(1))
        u = pyro.sample("u", dist.Normal(0.0, 0.5).expand([len(pairs.raters)]).to_event(1))
        margin = torch.exp(u - u.mean())[rater] * (beta[winner] - beta[loser])
        pyro.factor("wins", 0.4 * torch.nn.functional.logsigmoid(margin).sum())

    with hbt_pyro.posterior._isolated_torch(0):
        for _ in range(4):
            MCMC(NUTS(model, jit_compile=True, ignore_jit_warnings=True), 600, 300, disable_progbar=True).run()


def measure(_: str) -> Iterator[Measurement]:
    warnings.simplefilter("error", hbt_pyro.FitWarning)  # A fit that has not converged does not count.
    data = Catalog().benchmark
    published = partial(hbt_pyro.fit, data.ratings, method="published", creator_answers=data.creator_answers())
    single = cpu_timed(partial(published, bootstrap=0))[0]
    yield Measurement("published fit", single, "the budget", 1, 1, "CPU-s")
    plain = cpu_timed(partial(finite_difference_fit, count_pairs([row.as_published() for row in data.ratings])))[0]
    yield Measurement("published fit", single, "SciPy with finite differences", plain, 1, "CPU-s")
    yield Measurement("it and 100 bootstrap refits", cpu_timed(published)[0], "the budget", 10, 1, "CPU-s")
    posterior = cpu_timed(partial(hbt_pyro.fit, data.ratings, progress=False))[0]
    yield Measurement(
        "converged posterior", posterior, "the authors' single fit, as recorded", _AUTHORS_FIT, 1, "CPU-s"
    )
    yield Measurement(
        "converged posterior",
        posterior,
        "plain Pyro NUTS of equal length",
        cpu_timed(partial(plain_nuts, count_pairs(data.ratings.rows)))[0],
        1,
        "CPU-s",
    )
