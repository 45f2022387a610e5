"""The one opener: whatever `score`, `compare`, `rank` and `grade` are given, as models' answers or results.

A new kind of file is a member of `Kind` with its test in `files/kinds.py`, and a case in `_read`.
"""

import os
import shlex
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from typing_extensions import assert_never

from mentat_hf.answers import submissions
from mentat_hf.answers.batch_parts import gather_batches, gather_batches_in_folder
from mentat_hf.answers.batches import Batch, batch_submission, is_batch_settings, read_batch
from mentat_hf.answers.folders import files_in, is_report, is_unrelated
from mentat_hf.answers.graded_files import graded_submission, read_grades_file
from mentat_hf.answers.harness_logs import read_inspect_log, read_lm_eval_log
from mentat_hf.answers.joining import can_join, joined, parts_by_model
from mentat_hf.answers.kinds import Kind, UserFile, kind_of_table, load_file
from mentat_hf.answers.plain_columns import holds_row_ids, names_cases
from mentat_hf.answers.plain_tables import plain_submission
from mentat_hf.answers.predictions import ID_COLUMNS
from mentat_hf.answers.responses import Submission
from mentat_hf.answers.run_submissions import items_of_run, run_submission
from mentat_hf.answers.submissions import ReadOptions
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, MentatWarning, named
from mentat_hf.grouping import grouped
from mentat_hf.models.run_files import read_run
from mentat_hf.questions.lookup import records_of
from mentat_hf.questions.sources.password import Password
from mentat_hf.results import Result
from mentat_hf.stored_results import read_results
from mentat_hf.tables import Table, decode, table_from_records

Opened = Submission | Result


class Sourced(NamedTuple):
    content: Opened
    origin: str
    """The name of its file; empty if it came from Python."""


def open_one(predictions: Any, options: ReadOptions, password: Password) -> Opened:
    """One model's answers or result, from anything that `score` takes."""
    if isinstance(predictions, Result):
        return predictions
    if isinstance(predictions, str | os.PathLike):
        opened = open_files([predictions], options, password, join=False)
    elif isinstance(predictions, list | tuple) and {isinstance(path, os.PathLike) for path in predictions} == {True}:
        opened = open_files(predictions, options, password, join=len(predictions) > 1)
    else:
        return _from_python(predictions, options)
    if len(opened) > 1:
        raise InputError(f"{predictions} holds {len(opened)} results. Open each with Result.from_dict().")
    return opened[0]


def open_files(paths: Sequence[PathLike], options: ReadOptions, password: Password, *, join: bool) -> list[Opened]:
    """One for each model in these files; one in all when they are the parts of one model's answers."""
    opened = [entry.content for entry in _open_paths([(path, True) for path in paths], options, password, join=join)]
    parts = [part for part in opened if isinstance(part, Submission)]
    if len(parts) == len(opened) and (join or can_join(parts)):
        return [joined(parts)]
    if join:
        raise InputError(
            "A stored result cannot be joined with other files. Name the predictions or run files instead."
        )
    return opened


def open_models(inputs: Iterable[Any], options: ReadOptions, password: Password) -> list[Sourced]:
    """One for each model in these files, folders and Python values, which come one by one or in lists."""
    given = [part for entry in inputs for part in (entry if _is_list_of_models(entry) else [entry])]
    paths = files_in(part for part in given if isinstance(part, str | os.PathLike))
    values = [part for part in given if not isinstance(part, str | os.PathLike)]
    opened = [Sourced(open_one(value, options, password), "") for value in values]
    opened += _open_paths(list(paths.items()), options, password, join=False)

    graded = [part for part, _ in opened if isinstance(part, Submission) and part.judged]
    answers = [(part, name) for part, name in opened if isinstance(part, Submission) and not _was_graded(part, graded)]
    models = [entry for entry in opened if isinstance(entry.content, Result)]
    for indexes in parts_by_model([part for part, _ in answers]):
        parts, names = zip(*(answers[index] for index in indexes), strict=True)
        models.append(Sourced(joined(parts), names[0]))
    return models


def _read(file: UserFile, options: ReadOptions) -> Sequence[Opened] | Batch:
    """A batch lies in several files, so its parts are returned as they are, to be gathered."""
    name, data, kind = file.name, file.data, file.kind
    match kind:
        case Kind.AUTHORS_PICKLE:
            return [submissions.from_authors_pickle(name, data, options)]
        case Kind.RUN:
            run = read_run(name, data)
            if is_batch_settings(run):
                return Batch((), {}, settings=run)
            return [run_submission(run, items_of_run(run, options.finder, options.task))]
        case Kind.GRADES:
            return [graded_submission(read_grades_file(name, data), options.finder, options.task)]
        case Kind.INSPECT_LOG:
            return [submissions.from_harness_log(read_inspect_log(name, data), options)]
        case Kind.RESULTS | Kind.COMPARISON | Kind.RANKING:
            return read_results(name, decode(data, name))
        case Kind.LM_EVAL_LOG:
            return [submissions.from_harness_log(read_lm_eval_log(file.table), options)]
        case Kind.BATCH_REQUESTS | Kind.BATCH_RESULTS:
            return read_batch(file.table)
        case Kind.PREDICTIONS:
            return [_from_plain(file.table, options) or submissions.from_predictions_file(file.table, options)]
        case _:
            assert_never(kind)


def _from_python(predictions: Any, options: ReadOptions) -> Submission:
    if not _is_table(predictions):
        return submissions.from_values(predictions, options)
    table = table_from_records("predictions", enumerate(records_of(predictions)))
    if kind_of_table(table) in (Kind.BATCH_REQUESTS, Kind.BATCH_RESULTS):
        return _from_batch(read_batch(table), options)
    return _from_plain(table, options) or submissions.from_table(table, options)


def _from_plain(table: Table, options: ReadOptions) -> Submission | None:
    """None if the table's ids point to a benchmark's rows, or to those of the config."""
    has_ids = not set(ID_COLUMNS).isdisjoint(table.columns)
    if has_ids and (options.finder.config is not None or holds_row_ids(table)):
        return None
    if options.plain_table:
        return plain_submission(table, options.plain_table, options.column)
    if names_cases(table):
        raise InputError(
            f"{table.name} has no column 'id' with the ids that `mentat prompts` writes. If it is a table of cases, "
            f"groups and answers, judge it with `mentat audit --answers {shlex.quote(table.name)}` (in Python, "
            "audit(answers=...)). Its --json result can be compared and ranked."
        )
    return None


def _open_paths(
    paths: Sequence[tuple[PathLike, bool]], options: ReadOptions, password: Password, *, join: bool
) -> list[Sourced]:
    """Each path comes with whether it was named itself. One that was only found in a folder may be passed over."""
    opened: list[Sourced] = []
    named_parts: list[Batch] = []
    found_parts: list[Batch] = []
    unrelated = []
    for path, is_named in paths:
        content = _read_path(path, options, password) if is_named else _read_found(Path(path), options, password)
        if content is None:
            unrelated.append(str(path))
        elif isinstance(content, Batch):
            (named_parts if is_named else found_parts).append(content)
        else:
            opened += [Sourced(part, str(path)) for part in content]

    batches = gather_batches(named_parts, join=join)
    for parts in grouped(found_parts, lambda part: Path(part.first_file).parent).values():
        batches += gather_batches_in_folder(parts)
    opened += [Sourced(_from_batch(batch, options), batch.first_file) for batch in batches]
    if unrelated:
        warnings.warn(f"Passed over, as no model's answers: {named('file', unrelated)}.", MentatWarning, stacklevel=4)
    names = [str(path) for path, _ in paths]
    return sorted(opened, key=lambda entry: names.index(entry.origin)) if batches else opened


def _read_path(path: PathLike, options: ReadOptions, password: Password) -> Sequence[Opened] | Batch:
    return _read(load_file(path, password), options)


def _read_found(path: Path, options: ReadOptions, password: Password) -> Sequence[Opened] | Batch | None:
    """None if this file of a folder holds no model's answers."""
    if is_report(path):
        return None
    try:
        return _read_path(path, options, password)
    except InputError:
        if is_unrelated(path):
            return None
        raise


def _from_batch(batch: Batch, options: ReadOptions) -> Submission:
    return batch_submission(batch, options.finder, options.task, options.task_if_unsaid)


def _was_graded(run: Submission, graded: Sequence[Submission]) -> bool:
    """`grade` saves its file beside the run, and that file holds the run's replies."""

    def replies(part: Submission) -> dict[str, list[str | None]]:
        return {row_id: [reply.text for reply in samples if reply] for row_id, samples in part.responses.items()}

    return not run.judged and any(other.model == run.model and replies(other) == replies(run) for other in graded)


def _is_table(given: Any) -> bool:
    """A DataFrame, a Dataset, or a list of rows."""
    if isinstance(given, list):
        return bool(given) and all(isinstance(row, Mapping) for row in given)
    return hasattr(given, "iterrows") or hasattr(given, "column_names")


def _is_list_of_models(given: Any) -> bool:
    is_one_model = isinstance(given, str) or hasattr(given, "keys") or hasattr(given, "column_names")
    return isinstance(given, Iterable) and not is_one_model
