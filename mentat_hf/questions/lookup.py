"""Finding the items that a config names, or that a file's ids point to."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.questions.catalog import CONFIGS, Catalog
from mentat_hf.questions.designs.saved import saved_rows
from mentat_hf.questions.items import Item
from mentat_hf.questions.mentat.rows import parse_id
from mentat_hf.questions.row_items import item_from_row
from mentat_hf.questions.sources.source import SAMPLE

Config = PathLike | Iterable[Any]
"""A config's name, a saved design, dataset rows, or a list of any of those."""


def items_of(config: Config, catalog: Catalog, split: str = "test") -> list[Item]:
    items = [item_from_row(row, position) for position, row in enumerate(rows_of(config, catalog, split))]
    if not items:
        raise InputError("The config has no rows. Name a config, or pass dataset rows.")
    row_id, count = Counter(item.id for item in items).most_common(1)[0]
    if count > 1:
        raise InputError(f"Duplicate id {row_id!r} among the rows. Give each config once.")
    if len({item.benchmark.family for item in items}) > 1:
        raise InputError(
            "These configs are different benchmarks, and one score over both means nothing. Take them one at a time."
        )
    return _with_repeats_marked(items)


def _with_repeats_marked(items: list[Item]) -> list[Item]:
    """Designs of earlier releases do not say that their bank had errors, but a repeated question shows in them."""
    questions = {(item.benchmark.key, item.question_digest, item.question_id) for item in items if item.question_digest}
    copies = Counter((bank, digest) for bank, digest, _ in questions)
    faulty = {bank for (bank, _), count in copies.items() if count > 1}
    return [replace(item, bank_errors=True) if item.benchmark.key in faulty else item for item in items]


def rows_of(config: Config, catalog: Catalog, split: str = "test") -> Iterator[Mapping[str, Any]]:
    if isinstance(config, str | os.PathLike):
        is_file = config not in CONFIGS and Path(config).is_file()
        return saved_rows(config) if is_file else iter(catalog.rows(os.fspath(config), split))
    if hasattr(config, "iterrows"):
        return records_of(config)
    if isinstance(config, Mapping) or not isinstance(config, Iterable):
        raise InputError('config must be a name or rows. From a DatasetDict, pass one split, as in dataset["test"].')
    return chain.from_iterable(
        records_of([part]) if isinstance(part, Mapping) else rows_of(part, catalog, split) for part in config
    )


def records_of(table: Any) -> Iterator[dict[str, Any]]:
    """The rows of a DataFrame, a Dataset or a list, with arrays as lists."""
    for row in table.to_dict("records") if hasattr(table, "iterrows") else table:
        yield {name: value.tolist() if hasattr(value, "tolist") else value for name, value in row.items()}


def built_in_names(config: Config | None) -> list[str]:
    """The names, if `config` is nothing but names of built-in configs."""
    names: Sequence[Any] = config if isinstance(config, list | tuple) else [config]
    return list(names) if all(isinstance(name, str) and name in CONFIGS for name in names) else []


class ItemFinder:
    """Serves any number of files, and builds each config's items once."""

    def __init__(self, config: Config | None, source: PathLike | None, password: str | None) -> None:
        self.config, self._source, self._password = config, source, password
        self._catalogs: dict[PathLike | None, Catalog] = {}
        self._built_in: dict[tuple[Catalog, str, str], list[Item]] = {}
        self._given: list[Item] | None = None

    def catalog(self, *, is_sample: bool = False) -> Catalog:
        source = self._source or (SAMPLE if is_sample else None)
        if source not in self._catalogs:
            self._catalogs[source] = Catalog(source, self._password)
        return self._catalogs[source]

    def of_configs(self, parts: Collection[tuple[str, str]], name: str, *, is_sample: bool) -> list[Item]:
        """The items of these configs and splits, which the file `name` says that it answers.

        A config of the user's comes in their place, unless it only names some of them.
        """
        catalog, named = self.catalog(is_sample=is_sample), built_in_names(self.config)
        found = {config for config, _ in parts}
        if self.config is not None and not (named and set(named) <= found <= set(CONFIGS)):
            # Kept, since rows may come from an iterator that runs only once.
            self._given = self._given or items_of(self.config, catalog)
            return self._given
        if other := sorted(found - set(CONFIGS)):
            raise InputError(
                f"{name} is for {other[0]!r}, which is not a built-in config. "
                "Pass that design, or its saved file, as the config."
            )
        for part in parts:
            if (catalog, *part) not in self._built_in:
                self._built_in[catalog, part[0], part[1]] = items_of(part[0], catalog, part[1])
        items = [item for config, split in sorted(parts) for item in self._built_in[catalog, config, split]]
        if len({item.benchmark.family for item in items}) > 1:
            raise InputError(f"{name} mixes different benchmarks. Score them one at a time.")
        return items

    def of_configs_in(self, ids: Collection[str], name: str) -> list[Item]:
        """All items of the configs that these ids name, whether or not the ids are among them."""
        parsed = [found for row_id in ids if (found := parse_id(row_id))]
        parts = {(found.config, found.split) for found in parsed}
        return self.of_configs(parts, name, is_sample=bool(parsed) and all(found.is_sample for found in parsed))

    def with_ids(self, ids: Collection[str], name: str) -> list[Item]:
        """All items of the configs that these ids belong to. An unknown id is an error."""
        items = self.of_configs_in(ids, name)
        known = {item.id for item in items}
        if unknown := [row_id for row_id in ids if row_id not in known]:
            raise InputError(
                f"{name}: {_about_unknown_id(unknown[0], items)} (Unknown ids: {len(unknown)} of {len(ids)}.)"
            )
        return items


def _about_unknown_id(row_id: str, items: Sequence[Item]) -> str:
    found, configs = parse_id(row_id), sorted({item.config for item in items})
    if found and items and found.is_sample != items[0].benchmark.is_sample:
        return (
            f"id {row_id!r} is {'' if found.is_sample else 'not '}from the sample, unlike the rows scored. "
            "Change the source."
        )
    if found and found.config not in configs:
        return (
            f"id {row_id!r} belongs to config {found.config!r}, not {' or '.join(configs)}. "
            "Change the config, or leave it out."
        )
    example = f", such as {items[0].id!r}" if items else ""
    return f"no row has the id {row_id[:80]!r}. Use the ids that `mentat prompts` writes{example}."
