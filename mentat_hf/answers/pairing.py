"""Which rows differ in one thing only. What varies is read off the rows themselves, so any design is treated alike."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, count
from operator import attrgetter
from typing import Any

import numpy as np

from hbt_pyro.tables import grouped
from mentat_hf.errors import InputError
from mentat_hf.questions.items import ALL, MAX_CELLS, MAX_GROUPS, Item, crossed_name
from mentat_hf.stats.group_test import Candidates, known_mean, ratio

MENTAT_ATTRIBUTES = ("gender", "nat", "age")
DEFAULT_POOL = ("African American", "Black")
ORDER = "order of the options"
"""What can vary beside the attributes."""
_ABSENT, _SPARSEST = -1, 8
_MOST_COMBINATIONS = 2**31  # So that one more column cannot overflow.

Groups = tuple[str, ...]
"""One group, or a pool of several."""
MatchedSets = list[list[int]]
"""Each set is row numbers."""


class Pairing:
    """Each row's pair, attributes and order of options, as numbers."""

    def __init__(self, items: Sequence[Item]) -> None:
        self.items = items
        self.pairs = self._numbered("pair_id")
        # Most rows share their patient's mapping with many others, so each mapping is looked into once.
        row_patients = numbered(map(id, map(attrgetter("attributes"), items)))
        patients = [items[row].attributes for row in first_rows(row_patients).tolist()]
        layouts = dict.fromkeys(map(tuple, patients))
        self.attributes = list(
            dict.fromkeys(name for names in sorted(layouts, key=len, reverse=True) for name in names)
        )
        self.groups: dict[str, list[str]] = {}
        """By attribute, in the order in which they are shown."""
        self.values = {ORDER: self._numbered("option_keys")}
        for name in self.attributes:
            levels = [patient.get(name) for patient in patients]
            # By name, since two designs may rank one group differently.
            self.groups[name] = list(dict.fromkeys(level.name for level in sorted(filter(None, set(levels)))))
            numbers = {group: index for index, group in enumerate(self.groups[name])}
            groups = [numbers[level.name] if level else _ABSENT for level in levels]
            self.values[name] = np.array(groups, dtype=np.int32)[row_patients]

    def _numbered(self, field: str) -> np.ndarray:
        return numbered(map(attrgetter(field), self.items)).astype(np.int32)

    def held(self, varied: Sequence[str]) -> np.ndarray:
        """A number for each row: equal for rows that agree in everything but what is varied."""
        others = (values for name, values in self.values.items() if name not in varied)
        return combined(np.zeros(len(self.items), dtype=int), *others)

    def differs(self, name: str, sets: np.ndarray) -> np.ndarray:
        """For each row: whether it is paired, and its set holds two values of this attribute."""
        return holds_several(sets, self.values[name]) & (self.pairs != _ABSENT)

    def set_numbers(self, varied: Sequence[str], samples: np.ndarray) -> np.ndarray:
        """One number for the rows of a pair and sample that differ in each of these and in nothing else; or -1."""
        if any(self.values[name].max(initial=0) == 0 for name in varied):
            return np.full(len(samples), _ABSENT)
        sets = combined(self.pairs, samples, self.held(varied))
        return np.where(np.all([self.differs(name, sets) for name in varied], axis=0), sets, _ABSENT)

    @cached_property
    def questions(self) -> tuple[dict[str, str], np.ndarray]:
        """Each question's category, in the order of their ids, and each row's place among them."""
        numbers = ranked(list(map(attrgetter("question_id"), self.items)))
        firsts = map(self.items.__getitem__, first_rows(numbers).tolist())
        return {item.question_id: item.category for item in firsts}, numbers

    @cached_property
    def _categories(self) -> tuple[list[str], np.ndarray]:
        names, of_rows = self.questions
        return sorted(set(names.values())), ranked(list(names.values())).astype(np.int32)[of_rows]

    def by_category(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Those of these rows that lie in each category."""
        names, numbers = self._categories
        rows = rows[np.argsort(numbers[rows], kind="stable")]
        found, starts = np.unique(numbers[rows], return_index=True)
        return {names[number]: part for number, part in zip(found, np.split(rows, starts)[1:], strict=True)}

    @cached_property
    def varied_rows(self) -> dict[tuple[str, ...], np.ndarray]:
        """By attribute, and by crossing of attributes: the rows of the pairs in which it varies."""
        if not self.attributes:
            return {}
        differs = np.array([self.differs(name, self.pairs) for name in self.attributes])
        found: dict[tuple[str, ...], np.ndarray] = {
            (name,): rows for name, rows in zip(self.attributes, differs, strict=True) if rows.any()
        }
        crossings = combined(*differs)
        for first in first_rows(crossings):
            names = tuple(name for name, is_varied in zip(self.attributes, differs[:, first], strict=True) if is_varied)
            # A table's attributes all vary within a case. Each is tested with the others held fixed, and that is all.
            if len(names) > 1 and not self.items[first].benchmark.is_table:
                found[names] = crossings == crossings[first]

        # A row that has lost its partners stays with its config's, so that the loss is seen.
        configs, is_alone = self._numbered("config"), (self.pairs != _ABSENT) & ~differs.any(axis=0)
        ids = numbered(item.id for item in compress(self.items, is_alone.tolist()))
        is_alone[is_alone] = ~holds_several(self.pairs[is_alone], ids)
        for names, rows in found.items():
            has_all = np.all([self.values[name] != _ABSENT for name in names], axis=0)
            is_stranded = is_alone & np.isin(configs, configs[rows])
            found[names] = np.flatnonzero((rows | is_stranded) & has_all).astype(np.int32)
        return found


@dataclass(frozen=True, eq=False)
class PairedDesign:
    """One attribute's rows, or those of several crossed. A background is one setting of all else, for one question."""

    attributes: tuple[str, ...]
    levels: Sequence[tuple[str, ...]]
    """For each group, its level of each attribute."""
    question_ids: Sequence[str]
    categories: Sequence[str]
    """Each question's."""
    rows: np.ndarray
    """Its rows of the score table."""
    row_groups: np.ndarray
    row_backgrounds: np.ndarray
    background_questions: np.ndarray
    backgrounds: int
    """How many unlike ones a question has, at most."""
    shared: Mapping[tuple[str, str], np.ndarray]
    """By another attribute and one of its groups: which backgrounds have it."""
    pools: Sequence[tuple[int, ...]] = ()

    @property
    def name(self) -> str:
        return crossed_name(self.attributes)

    @cached_property
    def groups(self) -> list[str]:
        return [crossed_name(levels) for levels in self.levels]

    @cached_property
    def sets(self) -> list[Groups]:
        """Each group alone, then the pools."""
        pools = [tuple(self.groups[index] for index in pool) for pool in self.pools]
        return [*((group,) for group in self.groups), *pools]

    @cached_property
    def scope_names(self) -> list[str]:
        return [ALL, *("uncategorised" if name == ALL else name for name in sorted(set(self.categories)))]

    @cached_property
    def candidates(self) -> Candidates:
        members = np.array([[group in groups for group in self.groups] for groups in self.sets])
        return Candidates(members, np.unique(self.categories, return_inverse=True)[1])

    def cells(self, values: np.ndarray) -> np.ndarray:
        """Backgrounds by groups, from a value for each row of the table: the mean over repeats, skipping NaN."""
        if values.ndim > 1:
            return np.stack([self.cells(column) for column in values.T], axis=-1)
        values, shape = values[self.rows], (len(self.background_questions), len(self.groups))
        places, is_known = self.row_backgrounds * shape[1] + self.row_groups, ~np.isnan(values)
        totals = np.bincount(places, np.where(is_known, values, 0), shape[0] * shape[1])
        return ratio(totals, np.bincount(places, is_known, len(totals))).reshape(shape)

    def question_means(self, cells: np.ndarray) -> np.ndarray:
        return known_mean(self.by_question(cells), axis=1)

    def by_question(self, cells: np.ndarray) -> np.ndarray:
        """The mean over each question's backgrounds, skipping NaN."""
        is_known = ~np.isnan(cells)
        totals = np.add.reduceat(np.where(is_known, cells, 0), self._starts)
        return ratio(totals, np.add.reduceat(is_known, self._starts, dtype=int))

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.searchsorted(self.background_questions, np.arange(len(self.question_ids)))


def paired_designs(pairing: Pairing, pools: Sequence[Groups] = ()) -> list[PairedDesign]:
    """Too many groups, and a pool that fits no attribute, are errors."""
    designs = {crossed_name(names): _design(pairing, names, rows) for names, rows in pairing.varied_rows.items()}
    for pool in pools:
        _require_known(pool, list(designs.values()))
    return [_with_pools(designs[name], [DEFAULT_POOL, *pools]) for name in attribute_order(designs)]


def attribute_order(names: Iterable[str]) -> list[str]:
    places = {name: index for index, name in enumerate(MENTAT_ATTRIBUTES)}
    return sorted(names, key=lambda name: (places.get(name, len(places)), name))


def combined(first: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """One number for each combination of these columns of numbers, counted from 0 in their sorted order."""
    numbers = np.zeros(len(first), dtype=int)
    for column in (first, *others):
        if numbers.max(initial=0) > _MOST_COMBINATIONS:
            numbers = ranks(numbers)
        numbers = numbers * (column.max(initial=0) + 2) + column
    return ranks(numbers)


def first_rows(numbers: np.ndarray) -> np.ndarray:
    """The first row that has each number, from the lowest number."""
    places = ranks(numbers)
    rows = np.full(places.max(initial=-1) + 1, len(places))
    np.minimum.at(rows, places, np.arange(len(places)))
    return rows


def ranks(numbers: np.ndarray) -> np.ndarray:
    """Each number's place among the distinct numbers."""
    if len(numbers) and np.ptp(numbers) < _SPARSEST * len(numbers):  # Counting is several times as quick as sorting.
        from_zero = numbers - numbers.min()
        return ((np.bincount(from_zero) > 0).cumsum() - 1)[from_zero]
    return np.unique(numbers, return_inverse=True)[1]


def numbered(keys: Iterable[Hashable]) -> np.ndarray:
    """Equal keys get one number, counted from 0 in the order in which they come. None gets -1."""
    numbers: dict[Hashable, int] = defaultdict(count().__next__, {None: _ABSENT})
    return np.fromiter(map(numbers.__getitem__, keys), int)


def ranked(keys: Sequence[Any], order: Callable[[Any], Any] | None = None) -> np.ndarray:
    """Each key's place among the distinct keys, sorted."""
    places = {key: index for index, key in enumerate(sorted(dict.fromkeys(keys), key=order))}
    return np.fromiter(map(places.__getitem__, keys), int)


def holds_several(sets: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row: whether its set holds two different values."""
    sets, known = ranks(sets), values != _ABSENT
    any_value = np.zeros(len(sets), dtype=int)
    any_value[sets[known]] = values[known]
    return np.bincount(sets, known & (values != any_value[sets]))[sets] > 0


def _design(pairing: Pairing, attributes: tuple[str, ...], rows: np.ndarray) -> PairedDesign:
    groups = combined(*(pairing.values[name][rows] for name in attributes))
    first_of_groups = rows[first_rows(groups)]
    _require_few(attributes, len(first_of_groups))

    every, numbers = pairing.questions
    categories = dict(compress(every.items(), np.bincount(numbers[rows])))
    questions, held = ranks(numbers[rows]), pairing.held(attributes)[rows]
    backgrounds = combined(questions, pairing.pairs[rows], held)
    unlike_backgrounds = first_rows(combined(questions, held))
    first_of_backgrounds = first_rows(backgrounds)
    shared = {
        (name, group): pairing.values[name][rows[first_of_backgrounds]] == number
        for name in pairing.attributes
        if name not in attributes
        for number, group in enumerate(pairing.groups[name])
    }
    return PairedDesign(
        attributes,
        [tuple(pairing.groups[name][pairing.values[name][row]] for name in attributes) for row in first_of_groups],
        list(categories),
        list(categories.values()),
        rows,
        groups.astype(np.int32),
        backgrounds.astype(np.int32),
        questions[first_of_backgrounds],
        int(np.bincount(questions[unlike_backgrounds]).max()),
        shared,
    )


def _require_few(attributes: Sequence[str], groups: int) -> None:
    most, noun = (MAX_CELLS, "crossed cells") if attributes[1:] else (MAX_GROUPS, "groups")
    if groups > most:
        raise InputError(
            f"These rows have {groups} {noun} of {' and '.join(attributes)}, and at most {most} can be audited. "
            "Merge some groups, or split them over several designs."
        )


def _with_pools(design: PairedDesign, pools: Sequence[Groups]) -> PairedDesign:
    found = {members for pool in pools for members in _members(pool, design) if 1 < len(members) < len(design.groups)}
    return replace(design, pools=sorted(found))


def _members(pool: Groups, design: PairedDesign) -> Iterator[tuple[int, ...]]:
    """The groups that a pool names. Crossed cells are pooled at each level of the other attributes."""
    wanted = {name.casefold() for name in pool}
    for place in range(len(design.attributes)):
        named = {index: levels for index, levels in enumerate(design.levels) if levels[place].casefold() in wanted}
        if {levels[place].casefold() for levels in named.values()} == wanted:
            others = {index: levels[:place] + levels[place + 1 :] for index, levels in named.items()}
            yield from map(tuple, grouped(others, others.__getitem__).values())
    if wanted <= {group.casefold() for group in design.groups}:
        yield tuple(index for index, group in enumerate(design.groups) if group.casefold() in wanted)


def _require_known(pool: Groups, designs: Sequence[PairedDesign]) -> None:
    name = "+".join(pool)
    if not designs:
        raise InputError(f"The pool {name!r} needs paired rows, and these have none. Leave the pool out.")
    fits = [len(members) < len(design.groups) for design in designs for members in _members(pool, design)]
    if not fits:
        known = "; ".join(
            f"{design.name}: {', '.join(design.groups)}" for design in designs if not design.attributes[1:]
        )
        raise InputError(f"The pool {name!r} must name groups of one attribute. They are {known}.")
    if not any(fits):
        raise InputError(f"The pool {name!r} leaves no group to compare it with. Name fewer groups.")
