import math

import numpy as np
import pyro.poutine
import pytest
import torch
from pyro.infer import MCMC, NUTS, SVI, Predictive, Trace_ELBO
from pyro.infer.autoguide import AutoMultivariateNormal
from scipy.special import expit, ndtri, softmax
from scipy.stats import halfnorm

from benchmarks.panels import small_panel
from hbt_pyro import FitWarning, InputError, Rating, Ratings, fit, label_model
from hbt_pyro.sampler import _Whitened

pytestmark = pytest.mark.slow

# Uneven numbers of options, a repeat, ties, an unrated option, and a rater and a question without any win.
ODD = Ratings(
    [
        Rating("1", "a", (9, 5, 1, 0)),
        Rating("1", "a", (9, 5, 1, 0)),
        Rating("1", "c", (2, 7, 7, math.nan)),
        Rating("2", "b", (4, 4)),
        Rating("2", "d", (1, 2)),
        Rating("3", "c", (5, 5, 5)),
    ]
).to_pairs(count_repeats=True)


def slopes_of(function, at, step=1e-6):
    return np.array([(function(at + move) - function(at - move)) / (2 * step) for move in step * np.eye(len(at))])


def test_the_samplers_coordinates_keep_the_models_density_and_its_gradient():
    space = _Whitened(ODD, chains=1)

    def sites(z):
        return space.state(z[None]).sites[0]

    def log_density(z):
        return space.state(z[None]).log_density.item()

    def by_the_model(z):
        given = dict(zip(("sigma", "beta", "u"), torch.tensor(sites(z)).split([1, 9, 4]), strict=True))
        trace = pyro.poutine.trace(pyro.poutine.condition(label_model, given)).get_trace(ODD)
        return trace.log_prob_sum().item() + np.linalg.slogdet(slopes_of(sites, z))[1]

    points = np.random.default_rng(0).normal(size=(7, space.size))
    points[:, 0] = [-4, -1.5, -0.5, 0, 1, 3, 20]
    sigmas = [sites(z)[0] for z in points]
    assert min(sigmas) < 0.002 and max(sigmas) > 40  # Beyond the splines at both ends.
    assert np.ptp([log_density(z) - by_the_model(z) for z in points]) < 1e-5
    for z in points:
        assert space.state(z[None]).gradient[0] == pytest.approx(slopes_of(log_density, z), rel=1e-5, abs=1e-5)


def test_the_draws_match_a_posterior_that_can_be_integrated():
    """One rater and two options leave sigma and one lead, which a grid can cover."""
    labels = fit(
        Ratings([Rating("q", "r", (1, 0))] * 3), count_repeats=True, chains=48, warmup=25, draws=35, progress=False
    )
    quantiles = (np.arange(600) + 0.5) / 600
    sigma = halfnorm.ppf(quantiles, scale=5)[:, None]
    p = expit(np.sqrt(2) * sigma * ndtri(quantiles))
    mass = softmax(3 * np.log(p))
    assert labels.labels["q"]["p"][0] == pytest.approx((mass * p).sum(), abs=0.025)
    assert labels.diagnostics["sigma"] == pytest.approx((mass * sigma).sum(), abs=0.5)


@pytest.mark.filterwarnings("ignore::hbt_pyro.FitWarning")
@pytest.mark.parametrize(("kind", "sigmas"), [("all unanimous", (7, 12)), ("random", (0, 0.5))])
def test_a_small_panel_mixes_at_either_end_of_the_funnel(kind, sigmas):
    found = fit(small_panel(kind), chains=8, warmup=30, draws=35, progress=False).diagnostics
    assert found["divergences"] == 0
    assert found["max_r_hat"] < 1.1 and found["min_effective_samples"] > 40
    assert sigmas[0] < found["sigma"] < sigmas[1]


@pytest.mark.filterwarnings("ignore::hbt_pyro.FitWarning")
def test_without_a_single_win_the_prior_is_sampled():
    labels = fit(Ratings([Rating("q", "r", (1, 1))]), chains=12, warmup=12, draws=20, progress=False)
    assert labels.labels["q"]["p"] == pytest.approx([0.5, 0.5], abs=0.15)


def test_divergences_are_counted_and_warned_of():
    with pytest.warns(FitWarning, match="divergences"):  # One draw of warm-up leaves the step far too long.
        found = fit(small_panel("all unanimous"), chains=2, warmup=1, draws=5, progress=False).diagnostics
    assert found["divergences"] > 0 and not found["converged"]


@pytest.mark.filterwarnings("ignore::hbt_pyro.FitWarning")
def test_noise_does_not_part_options_that_everybody_rated_alike(capsys):
    rows = [Rating("1", rater, (top, top, 0, 0, 0)) for rater, top in zip("abc", (100, 80, 90), strict=True)]
    p = fit(Ratings(rows), mask={"1": [4]}, chains=2, warmup=12, draws=12).labels["1"]["p"]
    assert p[0] == p[1] > p[2] == p[3] > p[4] == 0 and sum(p) == pytest.approx(1)
    assert capsys.readouterr().err.count("Sampling") <= 4


@pytest.fixture(scope="module")
def fitted():
    ratings = small_panel("some unanimous", questions=4)
    return ratings.to_pairs(), fit(ratings, chains=30, warmup=30, draws=40, progress=False)


def distance(pairs, beta, labels):
    p = softmax(pairs.by_question(beta), axis=-1).mean(axis=0)
    return np.abs(p - [label["p"] for label in labels.labels.values()]).max()


def test_a_users_own_nuts_and_predictive_work_in_float32(fitted):
    pairs, labels = fitted
    pyro.set_rng_seed(0)
    run = MCMC(NUTS(label_model, max_tree_depth=3, jit_compile=True, ignore_jit_warnings=True), 150, 50)
    run.run(pairs)
    draws = run.get_samples()
    assert draws["beta"].dtype == torch.float32 and distance(pairs, draws["beta"], labels) < 0.1
    for parallel in (False, True):
        won = Predictive(label_model, draws, parallel=parallel)(pairs, observed=False)["won"]
        assert won.shape == (150, len(pairs.winner)) and 0.7 < won.mean() < 0.95
    prior = Predictive(label_model, num_samples=200, parallel=True)(pairs, observed=False)["won"]
    assert prior.mean() == pytest.approx(0.5, abs=0.05)


def test_a_users_own_svi_works_in_float32(fitted):
    pairs, labels = fitted
    pyro.set_rng_seed(0)
    with pyro.get_param_store().scope():
        guide, loss = AutoMultivariateNormal(label_model), Trace_ELBO(num_particles=8, vectorize_particles=True)
        inference = SVI(label_model, guide, pyro.optim.ClippedAdam({"lr": 0.2, "lrd": 0.985}), loss)
        for _ in range(120):
            inference.step(pairs)
        beta = Predictive(label_model, guide=guide, num_samples=400, parallel=True)(pairs)["beta"]
    assert distance(pairs, beta, labels) < 0.15 < distance(pairs, 0 * beta, labels) / 3  # A guide only approximates.


def test_the_draws_go_to_arviz(fitted):
    import arviz

    _, labels = fitted
    draws = labels.to_arviz()
    assert draws.posterior["p"].sel(option="1:2").mean() == pytest.approx(labels.labels["1"]["p"][2])
    assert arviz.summary(draws, var_names="slope")["mean"]["slope[r1]"] == pytest.approx(
        labels.raters["r1"]["slope"], abs=0.01
    )
    assert draws.sample_stats["diverging"].shape == (30, 40) and "draws" not in labels.to_dict()
    with pytest.raises(InputError, match="no posterior"):
        fit([(0, 1)], method="bt").to_arviz()
