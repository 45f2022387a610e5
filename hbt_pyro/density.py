"""The label model's log density with its exact gradient, in NumPy. The tests hold it equal to `LabelModel`."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from hbt_pyro.model import SIGMA_SCALE, U_SCALE, contrast_basis, win_weights
from hbt_pyro.pairs import Pairs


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
