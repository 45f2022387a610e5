import math

import numpy as np
import pyro.poutine
import pytest
import torch
from scipy.special import expit, ndtri, softmax
from scipy.stats import halfnorm

from benchmarks.panels import small_panel
from hbt_pyro import FitWarning, Rating, Ratings, fit
from hbt_pyro.model import _CENTRING, Density, LabelModel
from hbt_pyro.posterior import _isolated_torch
from hbt_pyro.ratings import count_pairs
from hbt_pyro.whitening import Whitened

pytestmark = pytest.mark.slow

# Uneven numbers of options, a repeat, ties, an unrated option, and a rater and a question without any win.
ODD = count_pairs(
    [
        Rating("1", "a", (9, 5, 1, 0)),
        Rating("1", "a", (9, 5, 1, 0)),
        Rating("1", "c", (2, 7, 7, math.nan)),
        Rating("2", "b", (4, 4)),
        Rating("2", "d", (1, 2)),
        Rating("3", "c", (5, 5, 5)),
    ]
)


def slopes_of(function, at, step=1e-6):
    return np.array([(function(at + move) - function(at - move)) / (2 * step) for move in step * np.eye(len(at))])


def test_the_fast_density_and_its_gradient_are_the_readable_models():
    whitened = Whitened(Density(ODD))

    def sites(z):
        sigma, contrasts, u = whitened.point(z)
        return np.concatenate([[sigma], contrasts.ravel() / sigma ** (1 - _CENTRING), u])

    def readable(z):
        values = torch.tensor(sites(z))
        given = {"sigma": values[0], "contrasts": values[1:-4].reshape(3, 3), "u": values[-4:]}
        trace = pyro.poutine.trace(pyro.poutine.condition(LabelModel(ODD), given)).get_trace()
        return trace.log_prob_sum().item() + np.linalg.slogdet(slopes_of(sites, z))[1]

    points = np.random.default_rng(0).normal(size=(7, whitened.size))
    points[:, 0] = [-4, -1.5, -0.5, 0, 1, 3, 20]
    sigmas = [whitened.point(z).sigma for z in points]
    assert min(sigmas) < 0.002 and max(sigmas) > 40  # Beyond the splines at both ends.
    with _isolated_torch(0):
        assert np.ptp([whitened(z)[0] - readable(z) for z in points]) < 1e-5
    for z in points:
        assert whitened(z)[1] == pytest.approx(slopes_of(lambda z: whitened(z)[0], z), rel=1e-5, abs=1e-5)


def test_the_draws_match_a_posterior_that_can_be_integrated():
    """One rater and two options leave sigma and one lead, which a grid can cover."""
    labels = fit(
        Ratings([Rating("q", "r", (1, 0))] * 3), count_repeats=True, chains=2, warmup=60, draws=250, progress=False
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
    found = fit(small_panel(kind), chains=2, warmup=60, draws=120, progress=False).diagnostics
    assert found["divergences"] == 0
    assert found["max_r_hat"] < 1.1 and found["min_effective_samples"] > 40
    assert sigmas[0] < found["sigma"] < sigmas[1]


@pytest.mark.filterwarnings("ignore::hbt_pyro.FitWarning")
def test_without_a_single_win_the_prior_is_sampled():
    labels = fit(Ratings([Rating("q", "r", (1, 1))]), chains=2, warmup=30, draws=100, progress=False)
    assert labels.labels["q"]["p"] == pytest.approx([0.5, 0.5], abs=0.15)


def test_divergences_are_counted_and_warned_of(monkeypatch):
    monkeypatch.setattr("hbt_pyro.chain._WhitenedHMC.step_size", 50.0)
    with pytest.warns(FitWarning, match="10 divergences"):
        assert not fit(small_panel("random"), chains=2, warmup=1, draws=5, progress=False).diagnostics["converged"]


@pytest.mark.filterwarnings("ignore::hbt_pyro.FitWarning")
def test_noise_does_not_part_options_that_everybody_rated_alike(capsys):
    rows = [Rating("1", rater, (top, top, 0, 0, 0)) for rater, top in zip("abc", (100, 80, 90), strict=True)]
    p = fit(Ratings(rows), mask={"1": [4]}, chains=2, warmup=30, draws=30).labels["1"]["p"]
    assert p[0] == p[1] > p[2] == p[3] > p[4] == 0 and sum(p) == pytest.approx(1)
    assert capsys.readouterr().err.count("Sampling") <= 4
