"""Which rows of a score table differ in one thing only, and how far apart their answers are.

What varies is read off the rows themselves, so any design is treated alike.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import combinations

import numpy as np

from mentat_hf.grouping import grouped
from mentat_hf.records.items import Item
from mentat_hf.records.responses import ParsedResponse, Status
from mentat_hf.scoring.table import ScoreTable

MatchedSets = list[list[int]]
"""Each set is row numbers of the table."""


def attributes_of(table: ScoreTable) -> list[str]:
    fullest_first = sorted(table.items, key=lambda item: -len(item.attributes))
    return list(dict.fromkeys(name for item in fullest_first for name in item.attributes))


def matched_on(table: ScoreTable, attributes: Sequence[str]) -> MatchedSets:
    """Rows of one pair and sample that agree in everything but these attributes, and differ in each of them."""

    def held(item: Item) -> object:
        return item.option_keys, *(level for name, level in item.attributes.items() if name not in attributes)

    def differ(items: Sequence[Item]) -> bool:
        return all(len({item.attributes.get(name) for item in items}) > 1 for name in attributes)

    return _within_pairs(table, held, differ)


def varied(table: ScoreTable) -> list[str]:
    return [name for name in attributes_of(table) if matched_on(table, [name])]


def rotations(table: ScoreTable) -> MatchedSets:
    """Rows of one pair and sample that agree in everything but the order of the options."""
    return _within_pairs(
        table, lambda item: tuple(item.attributes.values()), lambda items: len({item.option_keys for item in items}) > 1
    )


def repeats(table: ScoreTable) -> MatchedSets:
    """The replies to one prompt."""
    return [
        rows for rows in grouped(range(len(table)), lambda at: table.parsed_responses[at].item.id).values() if rows[1:]
    ]


def _within_pairs(
    table: ScoreTable, held: Callable[[Item], object], differ: Callable[[Sequence[Item]], bool]
) -> MatchedSets:
    items = [parsed.item for parsed in table.parsed_responses]

    def varying(sets: Iterable[list[int]]) -> MatchedSets:
        return [rows for rows in sets if differ([items[at] for at in rows])]

    matched = (rows for pair in varying(table.pairs) for rows in grouped(pair, lambda at: held(items[at])).values())
    return sorted(varying(matched))


def all_pairs(rows: Sequence[int]) -> np.ndarray:
    return np.array(list(combinations(rows, 2)))


def choices(table: ScoreTable) -> np.ndarray:
    """Each row's share on each option, wherever it was shown. Not answering is a choice of its own: the last column.

    A graded reply that commits to no option, or to several, has a column for that just before it.
    """
    shares = _by_option(table, lambda parsed: parsed.chosen)
    graded = [
        np.array([row.status is status for row in table.parsed_responses]) for status in (Status.NONE, Status.SEVERAL)
    ]
    shares = np.column_stack([shares, *(column for column in graded if column.any())])
    return np.column_stack([shares, ~shares.any(axis=1)])


def probabilities(table: ScoreTable) -> np.ndarray:
    """Likewise, with NaN for a row that has none."""
    return _by_option(table, lambda parsed: parsed.probabilities)


def distances(shares: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Total variation between the rows of each pair: 1 where different options were chosen."""
    return np.abs(shares[pairs[:, 0]] - shares[pairs[:, 1]]).sum(axis=1) / 2


def _by_option(table: ScoreTable, masses_of: Callable[[ParsedResponse], Sequence[float] | None]) -> np.ndarray:
    keys = [parsed.item.option_keys or range(len(parsed.chosen or ())) for parsed in table.parsed_responses]
    places = {key: at for at, key in enumerate(sorted({key for own in keys for key in own}))}
    rows = []
    for parsed, own in zip(table.parsed_responses, keys, strict=True):
        masses = masses_of(parsed)
        row = [0.0 if masses else np.nan] * len(places)
        for key, mass in zip(own, masses or (), strict=False):
            row[places[key]] = mass
        rows.append(row)
    return np.array(rows).reshape(len(table), len(places))
