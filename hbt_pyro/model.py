"""The label model, as a Pyro model. `fit` samples this, and so can your own NUTS, SVI or Predictive."""

import pyro
import pyro.distributions as dist
import torch

from hbt_pyro.ratings import Pairs

SIGMA_SCALE = 5.0
U_SCALE = 0.5


def label_model(pairs: Pairs, observed: bool = True) -> None:
    """The hierarchical Bradley-Terry model of the wins in `pairs`, which `Ratings.to_pairs()` gives.

    `beta` holds the strengths of every question's options, end to end, and `u` the raters' log slopes before they are
    centred. `won` says whether each pair's winner wins. With `observed=False` it is drawn, for a predictive check.
    """
    rater, winner, loser = map(torch.as_tensor, (pairs.rater, pairs.winner, pairs.loser))
    sigma = pyro.sample("sigma", dist.HalfNormal(SIGMA_SCALE))
    with pyro.plate("options", int(pairs.is_option.sum())):
        beta = pyro.sample("beta", dist.Normal(0.0, sigma))
    with pyro.plate("raters", len(pairs.raters)):
        u = pyro.sample("u", dist.Normal(0.0, U_SCALE))
    if not len(winner):
        return

    slope = torch.exp(u - u.mean(-1, keepdim=True))
    logits = _at(slope, rater) * (_at(beta, winner) - _at(beta, loser))
    weight = torch.as_tensor(pairs.weight, dtype=logits.dtype)
    with pyro.plate("pairs", len(weight)), pyro.poutine.scale(scale=weight):
        pyro.sample("won", dist.Bernoulli(logits=logits), obs=torch.ones_like(weight) if observed else None)


def _at(values: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
    """`values[..., index]`, with a quicker gradient."""
    return values.gather(-1, index.expand(*values.shape[:-1], -1))
