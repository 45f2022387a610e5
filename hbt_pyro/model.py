"""The corrected label model, and the same density with an exact gradient for the sampler."""

from typing import NamedTuple

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from scipy import sparse
from scipy.linalg import helmert
from scipy.special import expit

from hbt_pyro.ratings import Pairs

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


class Point(NamedTuple):
    """Values of the model's variables, or a gradient by each. `contrasts` are beta in the basis of differences."""

    sigma: float
    contrasts: np.ndarray
    u: np.ndarray


class Density:
    def __init__(self, pairs: Pairs) -> None:
        self.pairs = pairs
        self.basis = contrast_basis(pairs)
        self.weight = win_weights(pairs)
        options = sparse.identity(pairs.is_option.size, format="csr")
        to_beta = sparse.block_diag(self.basis.swapaxes(1, 2), format="csr")
        self._to_leads = (options[pairs.winner] - options[pairs.loser]) @ to_beta
        self._from_leads = self._to_leads.T.tocsr()
        # Wins are sorted by rater, and a rater who tied everything has none.
        self._wins = np.bincount(pairs.rater, minlength=len(pairs.raters))
        self._winning_raters, self._first_wins = np.unique(pairs.rater, return_index=True)

    def __call__(self, point: Point) -> tuple[float, Point]:
        """The log density, up to a constant, and its gradient."""
        sigma, contrasts, u = point
        slope = self.slope_of_wins(u)
        margin = slope * self.leads(contrasts)
        win = expit(margin)
        pull = self.weight * (1 - win)
        spread = np.vdot(contrasts, contrasts) / sigma**2
        log_prior = -((sigma / SIGMA_SCALE) ** 2 + spread + u @ u / U_SCALE**2) / 2 - contrasts.size * np.log(sigma)
        return log_prior + self.weight @ np.log(win), Point(
            sigma=(spread - contrasts.size) / sigma - sigma / SIGMA_SCALE**2,
            contrasts=self.onto_contrasts(pull * slope) - contrasts / sigma**2,
            u=self.onto_u(pull * margin) - u / U_SCALE**2,
        )

    def slope_of_wins(self, u: np.ndarray) -> np.ndarray:
        return np.asarray(np.exp(u - u.sum() / len(u)).repeat(self._wins))

    def leads(self, contrasts: np.ndarray) -> np.ndarray:
        """beta[winner] - beta[loser] for each win."""
        return np.asarray(self._to_leads @ contrasts.ravel())

    def onto_contrasts(self, by_lead: np.ndarray) -> np.ndarray:
        """The chain rule through `leads`."""
        return np.asarray(self._from_leads @ by_lead).reshape(self.basis.shape[:2])

    def onto_u(self, by_log_slope: np.ndarray) -> np.ndarray:
        """The chain rule through the log of `slope_of_wins`."""
        by_rater = np.zeros(len(self._wins))
        by_rater[self._winning_raters] = np.add.reduceat(by_log_slope, self._first_wins)
        return np.asarray(by_rater - by_rater.sum() / len(by_rater))
