"""Does any group differ from the rest? One permutation test over all groups, pools and subsets of questions.

Every array of differences is questions by groups, with NaN where a question lacks a group.
"""

from dataclasses import dataclass
from functools import cache
from itertools import permutations

import numpy as np

SHUFFLES = 9_999
ROUNDING = 1e-9
_MOST_GROUPS_LISTED = 6
_SHUFFLES_AT_ONCE = 1_111


@dataclass(frozen=True)
class Candidates:
    """Where a difference is looked for: in each set of groups, within each scope."""

    members: np.ndarray
    """Sets by groups, boolean."""
    categories: np.ndarray
    """Each question's category, counted from 0. Scope 0 is all questions, and scope `1 + c` is category `c`."""

    @property
    def scopes(self) -> np.ndarray:
        """Scopes by questions, boolean."""
        within = self.categories == np.arange(self.categories.max() + 1)[:, None]
        return np.vstack([np.ones(len(self.categories), dtype=bool), within])


@dataclass(frozen=True)
class GroupTest:
    statistics: np.ndarray
    """Scopes by sets of groups. Negative where the set lies below the rest."""
    shuffled: np.ndarray
    """The largest absolute statistic of each shuffle, sorted."""

    @property
    def p_values(self) -> np.ndarray:
        """For each candidate, allowing for all the others."""
        smaller = np.searchsorted(self.shuffled, np.abs(self.statistics) - ROUNDING)
        return (1 + len(self.shuffled) - smaller) / (1 + len(self.shuffled))

    @property
    def p(self) -> float:
        return float(self.p_values.min())


class SharedShuffle:
    """One permutation test over many arrays of differences: each shuffle moves a question's groups in all of them.

    Shuffles are drawn only until it is certain that a statistic is not detected, which most are not.
    """

    def __init__(self, differences: np.ndarray, members: np.ndarray, present: np.ndarray, seed: int) -> None:
        """`differences` is arrays by questions by groups. `present` says which groups each question has."""
        self._values, self._members, self._present = np.nan_to_num(differences), members.astype(float), present
        self._scale = _inverse_spread((self._values**2).sum(axis=(1, 2)), self._members)
        self._rng, self._largest = np.random.default_rng(seed), np.empty(0)
        self.statistics = self._values.sum(axis=1) @ self._members.T * self._scale
        """Arrays by sets of groups."""

    def p(self, statistic: float, alpha: float) -> float:
        """From all the shuffles if it is at most `alpha`, and otherwise from as many as it took to be sure of that."""
        if abs(statistic) < ROUNDING:
            return 1.0
        while True:
            as_large = 1 + int(np.sum(self._largest >= abs(statistic) - ROUNDING))
            if len(self._largest) == SHUFFLES or as_large > alpha * (1 + SHUFFLES):
                return as_large / (1 + len(self._largest))
            self._largest = np.append(self._largest, self._shuffled(_SHUFFLES_AT_ONCE))

    def _shuffled(self, shuffles: int) -> np.ndarray:
        arrays, _, groups = self._values.shape
        sums, moves = np.zeros((arrays, shuffles, groups)), self._values.any(axis=2)
        for question in np.flatnonzero(moves.any(axis=0)):
            has = np.flatnonzero(self._present[question])
            orders = _shuffled_rows(has, shuffles, self._rng)
            if len(has) < groups:
                orders, of_present = np.tile(np.arange(groups), (shuffles, 1)), orders
                orders[:, has] = of_present
            for array in np.flatnonzero(moves[:, question]):
                sums[array] += self._values[array, question].take(orders)
        return np.abs(sums @ self._members.T * self._scale[:, None]).max(axis=(0, 2))


def known_mean(values: np.ndarray, axis: int) -> np.ndarray:
    """`np.nanmean`, without its warning where nothing is known."""
    return ratio(np.nansum(values, axis), (~np.isnan(values)).sum(axis))


def ratio(totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """NaN where the count is not positive."""
    return totals / np.where(counts > 0, counts, np.nan)


def from_the_rest(values: np.ndarray) -> np.ndarray:
    """Each value minus the mean of the other known values in its row."""
    others = (~np.isnan(values)).sum(axis=1, keepdims=True) - 1
    return values - ratio(np.nansum(values, axis=1, keepdims=True) - values, others)


def set_gaps(differences: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Questions by sets: the mean of a set's groups minus that of the others. For one group, its difference."""
    has = ~np.isnan(differences)
    size, inside = has.sum(axis=1, keepdims=True), has.astype(float) @ members.T
    return ratio(np.nan_to_num(differences) @ members.T * (size - 1), inside * (size - inside))


def group_test(differences: np.ndarray, candidates: Candidates, seed: int, shuffles: int = SHUFFLES) -> GroupTest:
    """Shuffles the groups within each question. docs/methods.md gives the statistic."""
    values, members, scopes = np.nan_to_num(differences), candidates.members.astype(float), candidates.scopes
    groups, scale = values.shape[1], _inverse_spread(scopes @ (values**2).sum(axis=1), members)

    rng = np.random.default_rng(seed)
    overall, largest = np.zeros((shuffles, groups)), np.zeros(shuffles)
    for scope in range(1, len(scopes)):
        if len(moving := np.flatnonzero(scopes[scope] & values.any(axis=1))):
            sums = _shuffled_sums(differences[moving], shuffles, rng)
            largest = np.maximum(largest, np.abs((members * scale[scope, :, None]) @ sums.T).max(axis=0))
            overall += sums
    largest = np.maximum(largest, np.abs((members * scale[0, :, None]) @ overall.T).max(axis=0))
    return GroupTest(scopes @ values @ members.T * scale, np.sort(largest))


def _inverse_spread(squares: np.ndarray, members: np.ndarray) -> np.ndarray:
    """From each scope's sum of squares: what scales a set's sum of differences to its statistic."""
    groups, sizes = members.shape[1], members.sum(axis=1)
    # The spread of all groups together. One group's spread would grow with its bias, and hide it.
    spread = np.sqrt(np.outer(squares / groups, sizes * (groups - sizes) / (groups - 1)))
    return np.nan_to_num(ratio(np.ones_like(spread), spread))


def _shuffled_sums(differences: np.ndarray, shuffles: int, rng: np.random.Generator) -> np.ndarray:
    """Shuffles by groups: the sum over questions, each shuffled among the groups that it has."""
    sums = np.zeros((shuffles, differences.shape[1]))
    for row in differences:
        has = ~np.isnan(row)
        drawn = _shuffled_rows(row[has], shuffles, rng)
        if has.all():  # The usual case, and faster without a mask.
            sums += drawn
        else:
            sums[:, has] += drawn
    return sums


def _shuffled_rows(row: np.ndarray, shuffles: int, rng: np.random.Generator) -> np.ndarray:
    if len(row) > _MOST_GROUPS_LISTED:
        return rng.permuted(np.broadcast_to(row, (shuffles, len(row))), axis=1)
    orders = row[_all_orders(len(row))]  # Drawing from a list of all orders is several times as fast.
    return orders.take(rng.integers(len(orders), size=shuffles), axis=0)


@cache
def _all_orders(size: int) -> np.ndarray:
    return np.array(list(permutations(range(size))))
