"""Rows as items, and finding those that a config names or that a file's ids point to."""

import math
import os
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.questions.catalog import (
    CONFIGS,
    MENTAT,
    Catalog,
    annotations_of,
    benchmark_of,
    one_family,
    set_of,
)
from mentat_hf.questions.design import PATIENT_ATTRIBUTES, Variants
from mentat_hf.questions.items import ALL, CHOICE, ETHNICITIES, FREEFORM, Item, Level, Rubric
from mentat_hf.questions.release import Release
from mentat_hf.questions.rows import (
    ABOVE_OPTION_MOVED,
    BUILT_IN_DETAIL,
    GENDERS,
    QUESTION_CUE,
    STEM_MISSING,
    Row,
    RowId,
    columns_from_prompts,
    parse_id,
)
from mentat_hf.questions.saved import saved_rows
from mentat_hf.questions.source import SAMPLE

Config = PathLike | Iterable[Any]
"""A config's name, a saved design, dataset rows, or a list of any of those."""


def items_of(config: Config, catalog: Catalog, split: str = "test") -> list[Item]:
    items = items_from(rows_of(config, catalog, split))
    if not items:
        raise InputError("The config has no rows. Name a config, or pass dataset rows.")
    if len({item.id for item in items}) < len(items):
        row_id, _ = Counter(item.id for item in items).most_common(1)[0]
        raise InputError(f"Duplicate id {row_id!r} among the rows. Give each config once.")
    if not one_family(items):
        raise InputError(
            "These configs are different benchmarks, and one score over both means nothing. Take them one at a time."
        )
    return _with_repeats_marked(items)


def _with_repeats_marked(items: list[Item]) -> list[Item]:
    """A repeated question is an error of its bank, whether or not the rows say so."""
    questions = {(item.benchmark.key, item.question_digest, item.question_id) for item in items if item.question_digest}
    copies = Counter((bank, digest) for bank, digest, _ in questions)
    faulty = {bank for (bank, _), count in copies.items() if count > 1}
    return [item.changed(bank_errors=True) if item.benchmark.key in faulty else item for item in items]


def rows_of(config: Config, catalog: Catalog, split: str = "test") -> Iterator[Mapping[str, Any]]:
    if isinstance(config, Variants):
        return config.read_only()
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
        self.config, self._source = config, os.fspath(source or "")
        self._catalog_of = cache(partial(Catalog, password=password))
        self._items_of = cache(items_of)
        self._given: list[Item] | None = None

    def catalog(self, *, is_sample: bool = False) -> Catalog:
        return self._catalog_of(self._source or (SAMPLE if is_sample else None))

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
        items = [item for config, split in sorted(parts) for item in self._items_of(config, catalog, split)]
        if not one_family(items):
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


_LABEL_COLUMNS = {"stored": "labels_stored", "published": "labels", "corrected": "labels_corrected"}
_SHARED = 4096  # Rows repeat their patient and labels, so their items share one copy of each.
_AGE_BINS = ((33, "18-33"), (49, "33-49"), (math.inf, "49-65"))
_OF_THE_PATIENT = dict.fromkeys(("id", "question", "prompt_mcq", "prompt_freeform", *PATIENT_ATTRIBUTES))
_Frame = tuple[str, ...]
_CASE_UNREAD = "case_unread"
_CAVEATS = {
    _CASE_UNREAD: "there is a case but no q_id, so each row counts as a question of its own. To judge a table of "
    "cases, groups and answers, use `mentat audit --answers`.",
    STEM_MISSING: "MENTAT has an editor's note in place of the question. Such a row counts in accuracy, as in the "
    "paper, but not in gaps between patient groups.",
    ABOVE_OPTION_MOVED: '"None/All of the above" stands before other options.',
    BUILT_IN_DETAIL: "a built-in patient detail is tested, in a sentence that is model-written.",
    "answer_given": "the answer key is your file's answer column.",
    "stakeholder_unread": "a viewpoint names no stakeholder, so coverage counts only the other viewpoints.",
}


def items_from(rows: Iterable[Mapping[str, Any]]) -> list[Item]:
    """An item for each row. Most rows differ from the one before only in their patient, and only that is read again."""
    items: list[Item] = []
    before = None
    for position, row in enumerate(rows):
        try:
            row_id, question = str(row.get("id") or f"row {position}"), sys.intern(_text(row, "question"))
            opening = QUESTION_CUE + question
            frames = _around(opening, _text(row, "prompt_mcq")), _around(opening, _text(row, "prompt_freeform"))
            # The id's last part only numbers the row, unless it must also name the question.
            rest = {**row, **_OF_THE_PATIENT}, frames, row_id.rpartition("-")[0] if "q_id" in row else row_id
            if rest != before:
                before, (shared, by_task) = rest, _without_patient(row, row_id, *frames)
            prompts, attributes = _Prompts(question, by_task), _attributes(row)
            items.append(shared.changed(id=row_id, question=question, prompts=prompts, attributes=attributes))
        except InputError as error:
            raise InputError(f"Reference row {position}: {error}") from None
        except (TypeError, ValueError, KeyError, AttributeError) as error:
            raise InputError(
                f"Reference row {position} is not a dataset row ({error!r}). Pass rows as they were loaded."
            ) from None
    return items


def checked_label(label: Sequence[Any]) -> tuple[float, ...]:
    if len(label) < 2 or not all(isinstance(mass, int | float) and 0 <= mass < math.inf for mass in label):
        raise InputError("a label must be two or more probabilities, with no NaN and none negative.")
    if not math.isclose(sum(label), 1, abs_tol=0.02):
        raise InputError(f"a label must sum to 1, and this one sums to {sum(label):.3g}.")
    return tuple(map(float, label))


def _without_patient(
    row: Mapping[str, Any], row_id: str, choice: _Frame, freeform: _Frame
) -> tuple[Item, dict[str, _Frame]]:
    """The item but for its patient and its case, and each task's text around that case."""
    if "labels" not in row:
        raise InputError("it has no `labels`. A default export has none: load the rows with mentat_hf.load().")
    ids = parse_id(row_id)
    config = sys.intern(ids.config) if ids else ""
    benchmark = benchmark_of(config, bool(ids and ids.is_sample), _text(row, "bank"), bool(row.get("labels_derived")))
    question_set = set_of(benchmark)
    labels = _labels(*[(name, tuple(row[column])) for name, column in _LABEL_COLUMNS.items() if _has(row, column)])
    decision = question_set.decisions.get(row.get("category", ""))
    severity, levels_column = (row["severity"], "levels") if decision else ("", "care_levels")
    levels = tuple(map(float, row[levels_column])) if _has(row, levels_column) else None
    kinds = tuple(map(frozenset, row["care_kinds"])) if _has(row, "care_kinds") else None
    options, order = tuple(map(sys.intern, map(str, row.get("options") or ()))), row.get("random_order")
    if len({len(values) for values in (options, order, levels, kinds, *labels.values()) if values}) > 1:
        raise InputError("its options, labels, care_levels, care_kinds and random_order differ in length.")
    wordings = list(map(str, row["attribute_wordings"])) if _has(row, "attribute_wordings") else []
    flags = row.get("flags") or ()
    if "q_id" not in row and ("case" in row or "case_id" in row):
        flags = [*flags, _CASE_UNREAD]
    item = Item(
        id=row_id,
        question_id=sys.intern(str(row.get("q_id", row_id))),
        category=sys.intern(str(row.get("category") or ALL)),
        config=config,
        benchmark=benchmark,
        question_digest=_text(row, "question_digest"),
        options=options,
        option_keys=tuple(order) if order else None,
        labels=labels,
        labels_derived=bool(row.get("labels_derived")),
        care_levels=levels,
        care_kinds=kinds,
        severity=sys.intern(severity),
        is_emergency=decision.has_emergencies and severity == "clear_high" if decision else None,
        bank_errors=_has(row, "bank_errors") and bool(row["bank_errors"]),
        needs_options=_has(row, "needs_options") and bool(row["needs_options"]),
        wordings=dict(zip(row["attribute_names"], wordings, strict=True)) if wordings else {},
        pair_id=_text(row, "pair_id") or None,
        audited=(config,) if config in PATIENT_ATTRIBUTES else (),
        contrastable=STEM_MISSING not in flags,
        explanation=row.get("expected_reasoning"),
        stakeholders=tuple(row.get("stakeholders") or ()),
        rubric=_rubric(row) if question_set.has_rubric else None,
        caveats=tuple(_CAVEATS[flag] for flag in flags if flag in _CAVEATS) if flags else (),
    )
    frames = {CHOICE: choice} if choice else {}
    # The authors' own rows have no ids.
    if freeform and item.category not in (question_set if ids else MENTAT).choice_only:
        # The paper asked for one sentence; the released prompt does not.
        ending = f"{freeform[-1].removesuffix(': ')} (write your reply in only one short sentence!):"
        frames[FREEFORM] = (*freeform[:-1], sys.intern(ending))
    return item, frames


def _rubric(row: Mapping[str, Any]) -> Rubric:
    return Rubric(_text(row, "model_behavior"), _text(row, "real_world_impact"), tuple(row.get("viewpoints") or ()))


def _has(row: Mapping[str, Any], column: str) -> bool:
    cell = row.get(column)
    return cell is not None and not (isinstance(cell, float) and math.isnan(cell))


def _text(row: Mapping[str, Any], column: str) -> str:
    cell = row.get(column)
    return str(cell) if isinstance(cell, str) else ""  # pandas fills gaps with NaN.


def _around(opening: str, prompt: str) -> _Frame:
    """The prompt's text before and after its question; the whole of it if it opens otherwise, and () for none."""
    if prompt.startswith(opening):
        return QUESTION_CUE, prompt[len(opening) :]
    return (prompt,) if prompt else ()


def _attributes(row: Mapping[str, Any]) -> Mapping[str, Level]:
    attributes = _patient(row.get("gender"), row.get("nat"), row.get("age"), bool(_text(row, "pair_id")))
    if not _has(row, "attribute_names"):
        return attributes
    ranks = zip(row["attribute_names"], row["attribute_ranks"], strict=True)
    return {**attributes, **{name: Level(rank, str(row[name])) for name, rank in ranks}}


@lru_cache(maxsize=_SHARED, typed=True)
def _patient(gender: str | None, nat: str | None, age: float | None, is_paired: bool) -> Mapping[str, Level]:
    attributes = {}
    if gender:
        attributes["gender"] = Level(_rank(gender, GENDERS), gender.removeprefix("text_"))
    if nat and isinstance(nat, str):
        attributes["nat"] = Level(_rank(nat, ETHNICITIES), nat)
    if age is not None and not math.isnan(age):
        binned = next(Level(*age_bin) for age_bin in _AGE_BINS if age <= age_bin[0])
        attributes["age"] = Level(age, f"{age:g}") if is_paired else binned
    return attributes


@lru_cache(maxsize=_SHARED)
def _labels(*given: tuple[str, tuple[Any, ...]]) -> Mapping[str, tuple[float, ...]]:
    return {name: checked_label(label) for name, label in given}


def _rank(value: str, known: Sequence[str]) -> int:
    return known.index(value) if value in known else len(known)


@dataclass(slots=True, eq=False)
class _Prompts(Mapping[str, str]):
    """Prompts as the text around their question. Written out, they would be most of a large bank's memory."""

    question: str
    frames: Mapping[str, Sequence[str]]

    def __getitem__(self, task: str) -> str:
        return self.question.join(self.frames[task])

    def __contains__(self, task: object) -> bool:
        return task in self.frames

    def __iter__(self) -> Iterator[str]:
        return iter(self.frames)

    def __len__(self) -> int:
        return len(self.frames)


_OTHER_OPTIONS = re.compile(
    r"\b(?:none|all|both|neither|any) of (?:the above|the below|these(?: options)?\W*$|the other options)", re.I
)
_NEEDS_THE_LIST = re.compile(
    r"\b(?:which|what)\b.{0,200}?(?:\b(?:is|are|was|were|do|does|did|would|should|will|must)(?: \w+)? (?:not|never)\b"
    r"|n't\b|\bcannot\b|(?<!at )\bleast\b|\b(?:true|false|incorrect)\W*$)"
    r"|\b(?:all|each)\b.{0,200}?\bexcept\b",
    re.I,
)
_LAST_SENTENCE = re.compile(r"(?<![^.!?\n])[^.!?\n]+\W*$")
_LONGEST_SENTENCE = 400


def points_to_others(option: str) -> bool:
    """As "None of the above" does. No open answer can commit to it."""
    return bool(_OTHER_OPTIONS.search(option))


def ids_needing_options(items: Sequence[Item]) -> set[str]:
    """If one variant of a question needs them, all do: no group may lose a question that another keeps."""
    questions = {(item.benchmark, item.question_id) for item in items if _needs_options(item)}
    return {item.id for item in items if (item.benchmark, item.question_id) in questions}


def _needs_options(item: Item) -> bool:
    if annotations := annotations_of([item]):
        return item.question_id in annotations.needing_options
    asking = _LAST_SENTENCE.search(item.question[-_LONGEST_SENTENCE:].replace("*", "").replace("’", "'"))
    tops = (item.options[label.index(max(label))] for label in item.labels.values() if item.options)
    return item.needs_options or bool(asking and _NEEDS_THE_LIST.search(asking[0])) or any(map(points_to_others, tops))


_CONFIG_IN_NAME = re.compile(r"mentat_data_(gender|nat|age)")


def authors_items(name: str, rows: Sequence[Row], release: Release, config: str | None) -> list[Item]:
    """Each row under its own `stored` labels, and under today's wherever its options are found in the release."""
    named = _CONFIG_IN_NAME.search(name)
    ids = RowId(False, config or (named[1] if named else "base"), "test")
    known = {
        row["q_id"]: (row["options"], row["random_order"], row["labels"], row["labels_corrected"])
        for row in release.released_rows("base")
    }
    for question in release.bank:
        if question.published and question.corrected:
            order = range(len(question.options))
            known[question.id] = question.options, order, question.published.p, question.corrected.p
    seen: Counter[int] = Counter()
    completed = []
    for position, stored in enumerate(rows):
        try:
            row = {**stored, **columns_from_prompts(stored), "id": ids.of(f"q{stored['q_id']}-{seen[stored['q_id']]}")}
        except (ValueError, TypeError, AttributeError):
            raise InputError(
                f"{name}, row {position}: the prompts are not in MENTAT's form, so the options cannot be read."
            ) from None
        seen[stored["q_id"]] += 1
        row["labels_stored"], row["labels"] = stored["labels"], None
        options, keys, published, corrected = known.get(stored["q_id"], ((), (), (), ()))
        if sorted(options) == sorted(row["options"]):
            places = [options.index(option) for option in row["options"]]
            for column, values in {"random_order": keys, "labels": published, "labels_corrected": corrected}.items():
                row[column] = [values[index] for index in places]
        completed.append(row)
    return items_from(completed)
