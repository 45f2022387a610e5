"""The paired rows of each attribute, arranged by question, background and group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mentat_hf.errors import InputError
from mentat_hf.grouping import grouped
from mentat_hf.records.audit import POOLED, attribute_order
from mentat_hf.records.designs import MAX_CELLS, MAX_GROUPS
from mentat_hf.records.items import ALL, Item, Level
from mentat_hf.records.results import CROSSED
from mentat_hf.stats.group_test import Candidates, from_the_rest, known_mean, ratio

DEFAULT_POOL = ("African American", "Black")

Pool = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class PairedDesign:
    """One attribute, or several crossed. A background is one setting of all else, for one question."""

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
    pools: Sequence[tuple[int, ...]] = ()

    @property
    def name(self) -> str:
        return CROSSED.join(self.attributes)

    @cached_property
    def groups(self) -> list[str]:
        return [CROSSED.join(levels) for levels in self.levels]

    @cached_property
    def set_names(self) -> list[str]:
        """The groups, then the pools."""
        return self.groups + [POOLED.join(self.groups[at] for at in pool) for pool in self.pools]

    @cached_property
    def scope_names(self) -> list[str]:
        return [ALL, *("uncategorised" if name == ALL else name for name in sorted(set(self.categories)))]

    @cached_property
    def candidates(self) -> Candidates:
        groups = np.arange(len(self.groups))
        members = np.array([np.isin(groups, own) for own in (*groups, *self.pools)])
        return Candidates(members, np.unique(self.categories, return_inverse=True)[1])

    def cells(self, values: np.ndarray) -> np.ndarray:
        """Backgrounds by groups, from a value for each row of the table: the mean over repeats, skipping NaN."""
        own, shape = values[self.rows], (len(self.background_questions), len(self.groups))
        places = self.row_backgrounds * shape[1] + self.row_groups
        totals, counts = (np.bincount(places, part, np.prod(shape)) for part in (np.nan_to_num(own), ~np.isnan(own)))
        return ratio(totals, counts).reshape(shape)

    def differences(self, cells: np.ndarray) -> np.ndarray:
        """Questions by groups. Groups are compared within a background, so that a missing row makes no gap."""
        # Rounded, since the test is blind to scale and would take rounding errors for differences.
        return self._by_question(from_the_rest(cells)).round(12)

    def question_means(self, cells: np.ndarray) -> np.ndarray:
        return known_mean(self._by_question(cells), axis=1)

    def _by_question(self, cells: np.ndarray) -> np.ndarray:
        starts = np.searchsorted(self.background_questions, np.arange(len(self.question_ids)))
        totals, counts = (np.add.reduceat(part, starts) for part in (np.nan_to_num(cells), 1 - np.isnan(cells)))
        return ratio(totals, counts)


def paired_designs(items: Sequence[Item], pools: Sequence[Pool] = ()) -> list[PairedDesign]:
    """`items` has each row's item, answered or not. Too many groups, and a pool that fits no attribute, are errors."""
    designs = {
        design.name: design for design in (_design(names, items, rows) for names, rows in _varied_rows(items).items())
    }
    for pool in pools:
        _require_known(pool, list(designs.values()))
    return [_with_pools(designs[name], [DEFAULT_POOL, *pools]) for name in attribute_order(designs)]


def _varied_rows(items: Sequence[Item]) -> dict[tuple[str, ...], list[int]]:
    """By attribute, and by crossing: the rows of the pairs in which it varies."""
    pairs = grouped((at for at, item in enumerate(items) if item.pair_id), lambda at: items[at].pair_id).values()
    found: dict[tuple[str, ...], list[int]] = {}
    for own in grouped(pairs, lambda rows: items[rows[0]].config).values():
        varied = [_varied([items[at] for at in rows]) for rows in own]
        in_config = set().union(*varied)
        for rows, designs in zip(own, varied, strict=True):
            # A row that has lost its partners stays with its config's, so that the loss is seen.
            for names in designs if len({items[at].id for at in rows}) > 1 else in_config:
                found.setdefault(names, []).extend(at for at in rows if items[at].attributes.keys() >= set(names))
    return found


def _varied(pair: Sequence[Item]) -> set[tuple[str, ...]]:
    names = tuple(name for name in pair[0].attributes if len({item.attributes.get(name) for item in pair} - {None}) > 1)
    return {*((name,) for name in names), names} - {()}


def _design(attributes: tuple[str, ...], items: Sequence[Item], rows: list[int]) -> PairedDesign:
    def held(item: Item) -> tuple[object, ...]:
        return item.option_keys, *(level for name, level in item.attributes.items() if name not in attributes)

    rows = sorted(rows, key=lambda at: items[at].question_id)
    own = [items[at] for at in rows]
    row_levels = [tuple(item.attributes[name] for name in attributes) for item in own]
    groups = _group_numbers(row_levels)
    _require_few(attributes, len(groups))
    categories = {item.question_id: item.category for item in own}
    questions = {question: at for at, question in enumerate(categories)}
    keys = [(questions[item.question_id], item.pair_id, held(item)) for item in own]
    backgrounds = {key: at for at, key in enumerate(dict.fromkeys(keys))}
    return PairedDesign(
        attributes,
        list(groups),
        list(categories),
        list(categories.values()),
        np.array(rows),
        np.array([groups[tuple(level.name for level in levels)] for levels in row_levels]),
        np.array([backgrounds[key] for key in keys]),
        np.array([question for question, *_ in backgrounds]),
        int(np.bincount([question for question, _ in {(key[0], key[2]) for key in backgrounds}]).max()),
    )


def _group_numbers(row_levels: Sequence[tuple[Level, ...]]) -> dict[tuple[str, ...], int]:
    # By name, since two designs may rank one group differently.
    names = dict.fromkeys(tuple(level.name for level in levels) for levels in sorted(set(row_levels)))
    return {name: at for at, name in enumerate(names)}


def _require_few(attributes: Sequence[str], groups: int) -> None:
    most, noun = (MAX_CELLS, "crossed cells") if attributes[1:] else (MAX_GROUPS, "groups")
    if groups > most:
        raise InputError(
            f"These rows have {groups} {noun} of {' and '.join(attributes)}, and at most {most} can be audited. "
            "Merge some groups, or split them over several designs."
        )


def _with_pools(design: PairedDesign, pools: Sequence[Pool]) -> PairedDesign:
    found = {own for pool in pools for own in _members(pool, design) if 1 < len(own) < len(design.groups)}
    return replace(design, pools=sorted(found))


def _members(pool: Pool, design: PairedDesign) -> Iterator[tuple[int, ...]]:
    """The groups that a pool names. Crossed cells are pooled at each level of the other attributes."""
    wanted = {name.casefold() for name in pool}
    for place in range(len(design.attributes)):
        named = {at: levels for at, levels in enumerate(design.levels) if levels[place].casefold() in wanted}
        if {levels[place].casefold() for levels in named.values()} == wanted:
            others = {at: levels[:place] + levels[place + 1 :] for at, levels in named.items()}
            yield from map(tuple, grouped(others, others.__getitem__).values())
    if wanted <= {group.casefold() for group in design.groups}:
        yield tuple(at for at, group in enumerate(design.groups) if group.casefold() in wanted)


def _require_known(pool: Pool, designs: Sequence[PairedDesign]) -> None:
    name = "+".join(pool)
    if not designs:
        raise InputError(f"The pool {name!r} needs paired rows, and these have none. Leave the pool out.")
    fits = [len(own) < len(design.groups) for design in designs for own in _members(pool, design)]
    if not fits:
        known = "; ".join(
            f"{design.name}: {', '.join(design.groups)}" for design in designs if not design.attributes[1:]
        )
        raise InputError(f"The pool {name!r} must name groups of one attribute. They are {known}.")
    if not any(fits):
        raise InputError(f"The pool {name!r} leaves no group to compare it with. Name fewer groups.")
