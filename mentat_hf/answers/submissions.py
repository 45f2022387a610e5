"""Joins what a model gave, from any kind of file or from Python, to the items that it answers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mentat_hf.answers.authors import read_result_pickle
from mentat_hf.answers.harness_logs import HarnessLog
from mentat_hf.answers.plain_columns import TableOptions
from mentat_hf.answers.predictions import KNOWN_COLUMNS, PredictionTable, responses_from
from mentat_hf.answers.responses import Response, Submission
from mentat_hf.errors import InputError, counted
from mentat_hf.models.settings import Provenance
from mentat_hf.options import ReadingOptions
from mentat_hf.questions.items import CHOICE, Item
from mentat_hf.questions.lookup import ItemFinder, built_in_names
from mentat_hf.questions.mentat.authors_rows import authors_items
from mentat_hf.questions.mentat.release import Release
from mentat_hf.tables import Table


@dataclass(frozen=True)
class ReadOptions:
    """How predictions are to be read."""

    finder: ItemFinder
    task: str | None = None
    index_base: int | None = None
    column: str | None = None
    task_if_unsaid: str = CHOICE
    plain_table: TableOptions | None = None
    """How to read a table of cases, groups and answers. None where such a table is not taken."""

    @classmethod
    def of(cls, options: ReadingOptions) -> "ReadOptions":
        finder = ItemFinder(options.config, options.source, options.password)
        return cls(finder, options.task, options.index_base, options.column)


def from_predictions_file(table: Table, options: ReadOptions) -> Submission:
    if "prompt_sha256" in table.columns and not options.column and KNOWN_COLUMNS & set(table.columns) == {"id"}:
        raise InputError(
            f"{table.name} is a damaged run file: its first line does not say what was run. "
            "Restore that line, or score its replies alone with --column text."
        )
    return replace(from_table(table, options), model=Path(table.name).stem)


def from_table(table: Table, options: ReadOptions) -> Submission:
    predictions = PredictionTable(table, options.column)
    items = options.finder.with_ids(predictions.ids, table.name)
    by_id = {item.id: item for item in items}
    responses, warnings = predictions.responses(by_id, options.task or options.task_if_unsaid, options.index_base)
    return replace(_matched(items, responses, options), warnings=warnings)


def from_harness_log(log: HarnessLog, options: ReadOptions) -> Submission:
    responses = {row_id: [response] for row_id, response in log.responses.items()}
    return replace(
        _matched(options.finder.with_ids(responses, log.name), responses, options),
        model=log.model,
        identity=f"{log.model} {log.shots} {log.condition}",
        shots=log.shots,
        provenance=Provenance(condition=log.condition),
    )


def from_authors_pickle(name: str, data: bytes, options: ReadOptions) -> Submission:
    rows, replies, model = read_result_pickle(name, data)
    release = options.finder.catalog().benchmark
    if not isinstance(release, Release):
        raise InputError(f"{name} holds MENTAT rows, and the source is the sample. Use the real release.")
    items = authors_items(name, rows, release, next(iter(built_in_names(options.finder.config)), None))
    note = "This file brings its own rows and option orders, so it is not comparable with runs on the released configs."
    responses = {item.id: [reply] for item, reply in zip(items, replies, strict=True)}
    return Submission(items, responses, options.task or CHOICE, model or Path(name).stem, warnings=[note])


def from_values(predictions: Any, options: ReadOptions) -> Submission:
    """A mapping from id to prediction, or one prediction for each row of the config, in order."""
    task, finder = options.task or options.task_if_unsaid, options.finder
    # A pandas Series may be indexed by id, and its order then means nothing.
    if isinstance(predictions, Mapping) or (
        hasattr(predictions, "keys") and any(isinstance(key, str) for key in predictions.index)
    ):
        if len(set(predictions.keys())) < len(predictions):
            raise InputError("The predictions have a duplicate id. Keep one for each row.")
        by_id = {str(row_id): prediction for row_id, prediction in predictions.items()}
        items = finder.with_ids(by_id, "The predictions")
    elif not isinstance(predictions, Iterable) or finder.config is None:
        raise InputError(
            "Give a file, a mapping from id to prediction, or a list of predictions together with config=."
        )
    else:
        items, values = finder.with_ids((), "The predictions"), list(predictions)
        asked = [item for item in items if task in item.prompts]
        items = asked if len(values) == len(asked) else items
        if len(values) != len(items):
            raise InputError(
                f"You gave {counted(len(values), 'prediction')} for {counted(len(items), 'row')}. "
                "Give one a row, or map ids to predictions."
            )
        by_id = {item.id: value for item, value in zip(items, values, strict=True)}
    return _matched(items, {row_id: responses_from(value, task, row_id) for row_id, value in by_id.items()}, options)


def only_configs(submission: Submission, names: Sequence[str]) -> Submission:
    """Its answers to these configs, where it holds others too."""
    items = [item for item in submission.items if item.config in names]
    if len(items) in (0, len(submission.items)):
        return submission
    left_out = sorted({item.config for item in submission.items} - set(names))
    return replace(submission, items=items, warnings=[*submission.warnings, f"Not scored: {', '.join(left_out)}."])


def _matched(
    items: Sequence[Item], responses: Mapping[str, Sequence[Response | None]], options: ReadOptions
) -> Submission:
    if not any(all(samples) for samples in responses.values()):
        raise InputError("There are no predictions to score. Give at least one.")
    task = options.task or options.task_if_unsaid
    begun = {item.category for item in items if item.id in responses}
    return Submission([item for item in items if task in item.prompts or item.category in begun], responses, task)
