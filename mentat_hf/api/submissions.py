"""Joins what a model gave, from any kind of file or from Python, to the items that it answers."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mentat_hf.api.loading import Config, items_of, records_of
from mentat_hf.api.run_submissions import prompts_digest, run_submission
from mentat_hf.data.catalog import CONFIGS, Catalog
from mentat_hf.data.mentat.authors_rows import authors_items
from mentat_hf.data.mentat.release import Release
from mentat_hf.data.mentat.rows import parse_id
from mentat_hf.data.sources import aescrypt, pinned
from mentat_hf.data.sources.password import Password
from mentat_hf.data.sources.source import SAMPLE
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, SourceError, as_input_errors
from mentat_hf.files.harness_logs import HarnessLog
from mentat_hf.files.opening import AuthorsFile, OpenedFile, open_file
from mentat_hf.files.predictions import PredictionTable
from mentat_hf.files.runs import RunFile
from mentat_hf.records import CHOICE, Item, Response, Result, require_task
from mentat_hf.scoring.answers import response_from
from mentat_hf.scoring.results import Submission
from mentat_hf.tables import table_from_records


@dataclass
class Reader:
    """The options that say how predictions are to be read."""

    config: Config | None = None
    task: str | None = None
    source: PathLike | None = None
    password: str | None = None
    index_base: int | None = None
    column: str | None = None

    def __post_init__(self) -> None:
        require_task(self.task)
        if self.index_base not in (None, 0, 1):
            raise InputError(f"index_base is {self.index_base!r}. Use 0 or 1.")
        self._catalogs: dict[PathLike | None, Catalog] = {}
        self._given: list[Item] | None = None

    def from_file(self, path: PathLike) -> Submission | list[Result]:
        opened: OpenedFile = open_file(path, self._decrypt, self.column)
        if isinstance(opened, list):
            return opened
        if isinstance(opened, RunFile):
            return self._from_run(opened)
        if isinstance(opened, AuthorsFile):
            return self._from_authors(opened)
        if isinstance(opened, HarnessLog):
            submission = self._matched(self._items_for(opened.responses, opened.name), opened.responses)
            return replace(
                submission,
                model=opened.model,
                identity=f"{opened.model} {opened.shots}",
                protocol={"shots": opened.shots},
            )
        return self._from_table(opened)

    def from_values(self, predictions: Any) -> Submission:
        """A mapping from id to prediction, or one prediction for each row of the config, in order."""
        task = self.task or CHOICE
        if hasattr(predictions, "iterrows") or hasattr(predictions, "column_names") or _holds_records(predictions):
            with as_input_errors():
                table = table_from_records("predictions", enumerate(records_of(predictions)))
                return replace(self._from_table(PredictionTable(table, self.column)), model="")
        # A pandas Series may be indexed by id, and its order then means nothing.
        if isinstance(predictions, Mapping) or (
            hasattr(predictions, "keys") and any(isinstance(key, str) for key in predictions.index)
        ):
            if len(set(predictions.keys())) < len(predictions):
                raise InputError("The predictions have a duplicate id. Keep one for each row.")
            by_id = {str(row_id): prediction for row_id, prediction in predictions.items()}
            items = self._items_for(by_id, "The predictions")
        elif not isinstance(predictions, Iterable) or self.config is None:
            raise InputError(
                "Give a file, a mapping from id to prediction, or a list of predictions together with config=."
            )
        else:
            items, values = self._items_for((), "The predictions"), list(predictions)
            asked = [item for item in items if task in item.prompts]
            items = asked if len(values) == len(asked) else items
            if len(values) != len(items):
                raise InputError(
                    f"There are {len(values)} predictions for {len(items)} rows. "
                    "Give one a row, or map ids to predictions."
                )
            by_id = {item.id: value for item, value in zip(items, values, strict=True)}
        return self._matched(items, {row_id: response_from(value, task, row_id) for row_id, value in by_id.items()})

    def _from_table(self, table: PredictionTable) -> Submission:
        items = self._items_for(table.ids, table.name)
        with as_input_errors():
            responses, warnings = table.responses(
                {item.id: item for item in items}, self.task or CHOICE, self.index_base
            )
        return replace(self._matched(items, responses), model=Path(table.name).stem, warnings=warnings)

    def _from_authors(self, file: AuthorsFile) -> Submission:
        release = self._catalog(False).benchmark
        if not isinstance(release, Release):
            raise InputError(f"{file.name} holds MENTAT rows, and the source is the sample. Use the real release.")
        names = self.config if isinstance(self.config, list) else [self.config]
        items = authors_items(
            file.name,
            file.rows,
            release,
            next((name for name in names if isinstance(name, str) and name in CONFIGS), None),
        )
        note = (
            "This file brings its own rows and option orders, so it is not comparable with runs on the "
            "released configs."
        )
        pairs = list(zip(items, file.responses, strict=True))
        return Submission(pairs, self.task or CHOICE, file.model or Path(file.name).stem, warnings=[note])

    def _from_run(self, run: RunFile) -> Submission:
        data, task = run.header.data, run.header.settings["task"]
        if self.task not in (None, task):
            raise InputError(f"{run.name} is a run of the {task} task. Leave the task out.")
        if self.config is None:
            self._require_known(data["configs"], run.name)
        catalog = self._catalog(data["sample"])
        items = (
            self._given_items(self.config, catalog) if self.config is not None else items_of(data["configs"], catalog)
        )
        asked = [
            item
            for item in items
            if task in item.prompts and (data["questions"] is None or item.question_id in data["questions"])
        ]
        if prompts_digest(asked, task) != data["digest"]:
            raise InputError(
                f"{run.name} was run on other data "
                f"({', '.join(map(str, data['configs']))}{', from the sample' * data['sample']}). "
                "Score it with the source and config that it was run with."
            )
        return run_submission(run, asked)

    def _items_for(self, ids: Collection[str], name: str) -> list[Item]:
        parsed = [found for row_id in ids if (found := parse_id(row_id))]
        catalog = self._catalog(bool(parsed) and all(found.is_sample for found in parsed))
        if self.config is not None:
            items = self._given_items(self.config, catalog)
        else:
            parts = sorted({(found.config, found.split) for found in parsed})
            self._require_known([config for config, _ in parts], name)
            items = items_of([catalog.rows(*part) for part in parts], catalog) if parts else []
        known = {item.id for item in items}
        if strangers := [row_id for row_id in ids if row_id not in known]:
            raise InputError(
                f"{name}: {_about_unknown_id(strangers[0], items)} ({len(strangers)} of {len(ids)} ids are unknown.)"
            )
        return items

    def _given_items(self, config: Config, catalog: Catalog) -> list[Item]:
        # Kept, since rows may come from an iterator that runs only once.
        if self._given is None:
            self._given = items_of(config, catalog)
        return self._given

    def _require_known(self, configs: Iterable[str], name: str) -> None:
        if other := next((config for config in configs if config not in CONFIGS), None):
            raise InputError(
                f"{name} is for {other!r}, which is not a built-in config. "
                "Pass that design, or its saved file, as the config."
            )

    def _matched(self, items: Sequence[Item], responses: Mapping[str, Response]) -> Submission:
        if not responses:
            raise InputError("There are no predictions to score. Give at least one.")
        task = self.task or CHOICE
        begun = {item.category for item in items if item.id in responses}
        expected = {item.id for item in items if task in item.prompts or item.category in begun}
        return Submission(
            [(item, responses[item.id]) for item in items if item.id in responses], task, expected_ids=expected
        )

    def _catalog(self, ids_say_sample: bool) -> Catalog:
        source = self.source or (SAMPLE if ids_say_sample else None)
        if source not in self._catalogs:
            self._catalogs[source] = Catalog(source, self.password)
        return self._catalogs[source]

    def _decrypt(self, data: bytes, name: str) -> bytes:
        if not aescrypt.is_encrypted(data):
            return data
        released = Path(name).name
        if released in pinned.DIGESTS and not pinned.is_intact(released, data):
            raise SourceError(f"{name} is damaged: its SHA-256 is not that of the released file. Get a fresh copy.")
        return Password(self.password).decrypt(data, name)


def _holds_records(predictions: Any) -> bool:
    return isinstance(predictions, list) and bool(predictions) and all(isinstance(row, Mapping) for row in predictions)


def _about_unknown_id(row_id: str, items: Sequence[Item]) -> str:
    found, configs = parse_id(row_id), sorted({item.config for item in items})
    if found and items and found.is_sample != (items[0].data == SAMPLE):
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
