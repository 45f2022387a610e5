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
    groups, sizes = values.shape[1], members.sum(axis=1)
    # The spread of all groups together. One group's spread would grow with its bias, and hide it.
    spread = np.sqrt(np.outer(scopes @ (values**2).sum(axis=1) / groups, sizes * (groups - sizes) / (groups - 1)))
    scale = np.nan_to_num(ratio(np.ones_like(spread), spread))

    rng = np.random.default_rng(seed)
    overall, largest = np.zeros((shuffles, groups)), np.zeros(shuffles)
    for scope in range(1, len(scopes)):
        if len(moving := np.flatnonzero(scopes[scope] & values.any(axis=1))):
            sums = _shuffled_sums(differences[moving], shuffles, rng)
            largest = np.maximum(largest, np.abs((members * scale[scope, :, None]) @ sums.T).max(axis=0))
            overall += sums
    largest = np.maximum(largest, np.abs((members * scale[0, :, None]) @ overall.T).max(axis=0))
    return GroupTest(scopes @ values @ members.T * scale, np.sort(largest))


def _shuffled_sums(differences: np.ndarray, shuffles: int, rng: np.random.Generator) -> np.ndarray:
    """Shuffles by groups: the sum over questions, each shuffled among the groups that it has."""
    sums = np.zeros((shuffles, differences.shape[1]))
    for row in differences:
        has = ~np.isnan(row)
        known = row[has]
        if len(known) <= _MOST_GROUPS_LISTED:  # Drawing from a list of all orders is several times as fast.
            orders = known[_all_orders(len(known))]
            drawn = orders.take(rng.integers(len(orders), size=shuffles), axis=0)
        else:
            drawn = rng.permuted(np.broadcast_to(known, (shuffles, len(known))), axis=1)
        if has.all():  # The usual case, and faster without a mask.
            sums += drawn
        else:
            sums[:, has] += drawn
    return sums


@cache
def _all_orders(size: int) -> np.ndarray:
    return np.array(list(permutations(range(size))))
