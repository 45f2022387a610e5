"""The corrected label model."""

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from scipy.linalg import helmert

from hbt_pyro.pairs import Pairs

SIGMA_SCALE = 5.0
U_SCALE = 0.5
# Strengths are sampled part-way between centred (1) and non-centred (0). It changes the mixing, not the posterior.
_CENTRING = 0.6


class LabelModel:
    """sigma ~ HalfNormal(5); beta ~ Normal(0, sigma); u ~ Normal(0, 0.5); slope = exp(u - mean(u)).

    A question's mean strength affects neither the likelihood nor the label, so it is integrated out: the sampler
    moves in an orthonormal basis of the differences between options, where the prior is the same Normal(0, sigma).
    """

    def __init__(self, pairs: Pairs) -> None:
        self.raters = len(pairs.raters)
        self.basis = torch.tensor(contrast_basis(pairs))
        self.shape = self.basis.shape[:2]
        self.rater, self.winner, self.loser = map(torch.tensor, (pairs.rater, pairs.winner, pairs.loser))
        self.weight = torch.tensor(win_weights(pairs))

    def __call__(self) -> None:
        sigma = pyro.sample("sigma", dist.HalfNormal(SIGMA_SCALE))
        contrasts = pyro.sample("contrasts", dist.Normal(0.0, sigma**_CENTRING).expand(self.shape).to_event(2))
        u = pyro.sample("u", dist.Normal(0.0, U_SCALE).expand([self.raters]).to_event(1))
        beta = self.strengths(sigma, contrasts).flatten()
        lead = beta.index_select(0, self.winner) - beta.index_select(0, self.loser)
        margin = self.slopes(u).index_select(0, self.rater) * lead
        pyro.factor("wins", self.weight @ torch.nn.functional.logsigmoid(margin))

    def strengths(self, sigma: torch.Tensor, contrasts: torch.Tensor) -> torch.Tensor:
        return sigma[..., None, None] ** (1 - _CENTRING) * (contrasts[..., None, :] @ self.basis).squeeze(-2)

    @staticmethod
    def slopes(u: torch.Tensor) -> torch.Tensor:
        return torch.exp(u - u.mean(-1, keepdim=True))


def contrast_basis(pairs: Pairs) -> np.ndarray:
    """For each question, orthonormal rows that span the differences between its options, padded with zeros."""
    questions, width = pairs.is_option.shape
    basis = np.zeros((questions, width - 1, width))
    for question, size in enumerate(pairs.is_option.sum(axis=1)):
        basis[question, : size - 1, :size] = helmert(size)
    return basis


def win_weights(pairs: Pairs) -> np.ndarray:
    """k scores give k(k-1)/2 pairs but k-1 degrees of freedom, so a win counts 2/k: 0.4 for five options."""
    option_counts = pairs.is_option.sum(axis=1)[pairs.winner // pairs.is_option.shape[1]]
    return np.asarray(pairs.counts() * (2 / option_counts))
