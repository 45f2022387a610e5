"""Does any group differ from the rest? One permutation test over all groups, pools and subsets of questions.

Every array of differences is questions by groups, with NaN where a question lacks a group.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import permutations

import numpy as np

from hbt_pyro.tables import grouped

SHUFFLES = 9_999
ROUNDING = 1e-9
_MOST_GROUPS_LISTED = 6
_FIRST_SHUFFLES, _MOST_AT_ONCE = 1_111, 3_333
_TIE = 1e-4
"""Shuffled statistics are in single precision. One that falls short by less than this counts as equal."""
_SURE = 5
"""In standard errors."""
_MOST_BLOCKS, _BLOCKS_FOR_ANY_CATEGORY = 1_000, 200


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


class SharedShuffle:
    """One permutation test over many arrays of differences: each shuffle moves a question's groups in all of them.

    docs/methods.md gives the statistic.
    """

    def __init__(self, differences: Sequence[np.ndarray], where: Candidates, seed: int, whole: int = 0) -> None:
        """The last `whole` arrays are tested only over all questions, and the others in each category too."""
        values, self._present, categories = _blocks(differences, where.categories)
        count, self._members = where.categories.max() + 1, where.members.astype(float)
        sums, squares = (sums_by(categories, part, count) for part in (values, (values**2).sum(axis=1)))
        sums, squares = (np.concatenate([part.sum(axis=0)[None], part]) for part in (sums, squares))
        squares[1:, len(differences) - whole :] = 0
        groups, sizes = self._members.shape[1], self._members.sum(axis=1)
        # The spread of all groups together. One group's spread would grow with its bias, and hide it.
        deviation = np.sqrt(squares[:, None] / groups * (sizes * (groups - sizes) / (groups - 1))[:, None])
        self._scale = np.nan_to_num(ratio(np.ones_like(deviation), deviation))
        self._values = values.astype(np.float32)
        self._categories = grouped(range(len(values)), categories.tolist().__getitem__)
        self._rng, self._largest = np.random.default_rng(seed), np.empty(0)
        self.statistics = (self._members @ sums * self._scale).transpose(2, 0, 1)
        """Arrays by scopes by sets of groups. Negative where the set lies below the rest."""

    def p(self, statistics: np.ndarray, alpha: float = 1) -> np.ndarray:
        """For each, allowing for all the others. No more shuffles are drawn once all lie far above `alpha`."""
        sizes = np.abs(statistics) - _TIE
        while True:
            drawn = len(self._largest)
            as_large = drawn - np.searchsorted(self._largest, sizes)
            is_far = as_large > alpha * drawn + _SURE * (1 + np.sqrt(alpha * drawn))
            if drawn == SHUFFLES or np.all(is_far | (sizes < 0)):
                return (1 + as_large) / (1 + drawn)
            more = min(2 * drawn or _FIRST_SHUFFLES, _MOST_AT_ONCE)
            self._largest = np.sort(np.append(self._largest, self._shuffled(more)))

    def _shuffled(self, shuffles: int) -> np.ndarray:
        """The largest statistic of each shuffle."""
        _, groups, arrays = self._values.shape
        overall, largest = np.zeros((arrays, groups, shuffles), dtype=np.float32), np.zeros(shuffles)

        def peak(sums: np.ndarray, scale: np.ndarray) -> np.ndarray:
            highest = np.zeros(shuffles, dtype=np.float32)
            for array in np.flatnonzero(scale.any(axis=0)):
                weights = (self._members * scale[:, array, None]).astype(np.float32)
                highest = np.maximum(highest, np.abs(weights @ sums[array]).max(axis=0))
            return highest

        for category, blocks in self._categories.items():
            used = np.flatnonzero(self._values[blocks].any(axis=(0, 1)))
            sums = np.zeros((shuffles, groups, len(used)), dtype=np.float32)
            for block in blocks:
                sums += _in_random_orders(self._values[block][:, used], self._present[block], shuffles, self._rng)
            sums = sums.T.copy()
            overall[used] += sums
            largest = np.maximum(largest, peak(sums, self._scale[1 + category][:, used]))
        return np.maximum(largest, peak(overall, self._scale[0]))


def _blocks(differences: Sequence[np.ndarray], categories: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Blocks by groups by arrays, the groups that each block has, and its category.

    A block is a question in which the groups differ. In a very large category it is the sum of several, which are
    then shuffled alike: the test stays exact, and takes no longer for a million rows than for ten thousand.
    """
    moving = np.flatnonzero(reduce(np.logical_or, (np.abs(array) > 0 for array in differences)).any(axis=1))
    moving = moving[np.argsort(categories[moving], kind="stable")]
    present, within = ~reduce(np.logical_and, map(np.isnan, differences))[moving], categories[moving]
    most = max(_MOST_BLOCKS // (categories.max() + 1), _BLOCKS_FOR_ANY_CATEGORY)
    places = (np.arange(len(moving)) - np.searchsorted(within, within)) % most
    keys, blocks = np.unique(np.column_stack([within, places, present]), axis=0, return_inverse=True)
    values = [sums_by(blocks.ravel(), _or_zero(array[moving]), len(keys)) for array in differences]
    return np.stack(values, axis=-1), keys[:, 2:].astype(bool), keys[:, 0]


def sums_by(numbers: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """For each number below `count`, the sum of the rows that have it."""
    columns = values.reshape(len(values), math.prod(values.shape[1:])).T
    sums = np.array([np.bincount(numbers, column, count) for column in columns], dtype=float)
    return sums.T.reshape(count, *values.shape[1:])


def means_by(numbers: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """The same for the mean, skipping NaN."""
    return ratio(sums_by(numbers, _or_zero(values), count), sums_by(numbers, ~np.isnan(values), count))


def known_mean(values: np.ndarray, axis: int) -> np.ndarray:
    """`np.nanmean`, without its warning where nothing is known."""
    return ratio(np.nansum(values, axis), (~np.isnan(values)).sum(axis))


def standard_error(values: np.ndarray) -> float:
    """That of the mean of the known values. It is infinite for fewer than two."""
    known = values[~np.isnan(values)]
    return float(known.std(ddof=1) / np.sqrt(len(known))) if len(known) > 1 else np.inf


def spread(cells: np.ndarray) -> np.ndarray:
    """The highest known value minus the lowest, over the groups, which are the second axis."""
    return reduce(np.fmax, cells.swapaxes(0, 1)) - reduce(np.fmin, cells.swapaxes(0, 1))


def ratio(totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """NaN where the count is not positive."""
    return totals / np.where(counts > 0, counts, np.nan)


def from_the_rest(values: np.ndarray) -> np.ndarray:
    """Each value minus the mean of the other known values in its row."""
    return values - ratio(over_groups(values)[:, None] - values, over_groups(0 * values + 1)[:, None] - 1)


def over_groups(cells: np.ndarray) -> np.ndarray:
    """The sum of the known values over the second axis. `np.nansum` is several times as slow over so short a one."""
    return np.einsum("bg...->b...", _or_zero(cells))


def packed(values: np.ndarray) -> np.ndarray:
    """The same values in a quarter of the memory, if none changes by it. They are for keeping, and not for sums."""
    small = values.astype(np.float16)
    return small if ((small == values) | np.isnan(values)).all() else values


def _or_zero(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), 0, values)


def set_gaps(differences: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Questions by sets: the mean of a set's groups minus that of the others. For one group, its difference."""
    has = 1.0 - np.isnan(differences)
    size, inside = over_groups(has)[:, None], has @ members.T
    return ratio(_or_zero(differences) @ members.T * (size - 1), inside * (size - inside))


def _in_random_orders(values: np.ndarray, present: np.ndarray, shuffles: int, rng: np.random.Generator) -> np.ndarray:
    """For each shuffle: the rows of the groups that are present in a random order, and the others in their places."""
    if present.sum() <= _MOST_GROUPS_LISTED:  # Drawing from a list of all orders is several times as fast.
        listed = values.take(_all_orders(*present.tolist()), axis=0)
        return listed.take(rng.integers(len(listed), size=shuffles), axis=0)
    orders = np.tile(np.arange(len(present)), (shuffles, 1))
    orders[:, present] = rng.permuted(np.tile(np.flatnonzero(present), (shuffles, 1)), axis=1)
    return values.take(orders, axis=0)


@lru_cache(maxsize=64)
def _all_orders(*present: bool) -> np.ndarray:
    orders = np.tile(np.arange(len(present)), (math.factorial(sum(present)), 1))
    orders[:, np.array(present)] = list(permutations(np.flatnonzero(present)))
    return orders
