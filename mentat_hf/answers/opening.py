"""`read`: a model's answers from any file or Python value. A file is known by its content, whatever its name."""

import json
import os
import re
import shlex
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hbt_pyro.cells import as_literal
from hbt_pyro.tables import Table, decode, grouped, read_bytes, read_table, table_from_records
from mentat_hf.answers import logs
from mentat_hf.answers.graded_files import read_graded_file
from mentat_hf.answers.plain_tables import HEADER_COLUMNS, holds_row_ids, names_cases, plain_submission
from mentat_hf.answers.predictions import ID_COLUMNS, KNOWN_COLUMNS, PredictionTable
from mentat_hf.answers.runs import (
    OPENING_BYTES,
    batch_submission,
    is_streamed,
    opening_of,
    read_run_file,
    read_streamed,
)
from mentat_hf.answers.submissions import Submission, by_model, joined
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, MentatWarning, SourceError, counted, named
from mentat_hf.keywords import Options
from mentat_hf.models.batches import Batch, gather_batches, is_batch, read_batch
from mentat_hf.models.replies import Response, responses_from
from mentat_hf.models.settings import Provenance
from mentat_hf.options import PlainTable, ReadingOptions
from mentat_hf.outputs import SCORE_TABLE_COLUMNS
from mentat_hf.questions.items import CHOICE, Item
from mentat_hf.questions.lookup import ItemFinder, records_of
from mentat_hf.questions.release import is_pickle
from mentat_hf.questions.rows import holds_id
from mentat_hf.questions.source import DIGESTS, Password, is_encrypted, is_intact
from mentat_hf.schema import StoredKind, header_kind, stated_kind

_HEADER_COLUMNS = {*KNOWN_COLUMNS, *HEADER_COLUMNS, "filtered_resps"}
_REQUEST_COLUMNS = {*ID_COLUMNS, "sample", "prompt", "system", "method", "url", "body", "params"}
_ANSWER_COLUMNS = KNOWN_COLUMNS - {*ID_COLUMNS, *"abcde"}
_TEXT_ENDINGS = (".jsonl", ".json", ".csv", ".tsv")
_TABLE_ENDINGS = (*_TEXT_ENDINGS, ".xlsx", ".parquet")
_ENDINGS = (*_TABLE_ENDINGS, ".eval", ".pkl", ".aes")
_OPENS_AS_JSON = re.compile(rb"[^!-~]{0,99}(?:[`#/].*\s+)?(?:\[\s*)?\{")  # Perhaps under a fence or a comment.
_NEXT_RECORD = re.compile(rb"\}\r?\n\{")
# Keys that nothing else has, so that a cut-off or reordered file is still known for what it is.
_KEY_OF_A_RESULT = re.compile(
    rb'"(?:(?:choice_by_config|labels_digest|question_scores)"\s*:|signature"\s*:\s*"mentat-hf:)'
)
_KEY_OF_INSPECT = re.compile(rb'"(?:model_generate_config"\s*:|status":\s*"\w+",\s*"eval":)')


@dataclass(frozen=True)
class ReadOptions:
    """How answers are to be read."""

    finder: ItemFinder
    given: ReadingOptions
    task_if_unsaid: str
    plain_table: PlainTable | None
    """How to read a table of cases, groups and answers. None where such a table is not taken."""

    @classmethod
    def of(cls, options: Options, task_if_unsaid: str = CHOICE) -> "ReadOptions":
        given, plain_table = options.only(ReadingOptions), options if isinstance(options, PlainTable) else None
        return cls(ItemFinder(given.config, given.source, given.password), given, task_if_unsaid, plain_table)

    def task_of(self, items: Sequence[Item]) -> str:
        """For answers that do not say their task. A scenario with a rubric is always asked with its options."""
        return self.given.task or (CHOICE if items and items[0].rubric else self.task_if_unsaid)


def read(answers: Any, options: ReadOptions) -> Submission:
    """One model's answers: from a file, a folder or `Path`s that hold their parts, a table, a mapping or a list."""
    if isinstance(answers, str | os.PathLike):
        found = read_files(files_in([answers]) if os.path.isdir(answers) else {answers: True}, options)  # noqa: PTH112
        if len(found) != 1:
            raise InputError(f"{answers} holds {counted(len(found), 'set')} of answers. Name only one.")
        return found[0]
    if isinstance(answers, list | tuple) and {isinstance(part, os.PathLike) for part in answers} == {True}:
        return read_files(dict.fromkeys(answers, True), options, join=True)[0]
    if hasattr(answers, "signature"):
        raise _not_answers("This")
    is_rows = isinstance(answers, list) and {isinstance(row, Mapping) for row in answers} == {True}
    if not (is_rows or hasattr(answers, "iterrows") or hasattr(answers, "column_names")):
        return _from_values(answers, options)
    content = _from_table(table_from_records("predictions", enumerate(records_of(answers))), options, model="")
    return _from_batch(content, options) if isinstance(content, Batch) else content


def read_files(files: Mapping[PathLike, bool], options: ReadOptions, *, join: bool = False) -> list[Submission]:
    """Each model's answers, in the files' order; with `join`, all as one model's. `files` is as `files_in` gives it."""
    parts: list[Submission] = []
    named_batches: list[Batch] = []
    found_batches: list[Batch] = []
    unrelated = []
    for path, is_named in files.items():
        try:
            content = _from_file(str(path), options)
        except InputError:
            if is_named or not _is_unrelated(Path(path)):
                raise
            unrelated.append(str(path))
            continue
        if isinstance(content, Batch):  # It lies in several files, which are gathered below.
            (named_batches if is_named else found_batches).append(content)
        else:
            parts.append(replace(content, origin=str(path)))
    if unrelated:
        warnings.warn(f"Passed over, as no model's answers: {named('file', unrelated)}.", MentatWarning, stacklevel=4)

    batches = gather_batches(named_batches, join=join)
    for folder, found in grouped(found_batches, lambda batch: Path(batch.first_file).parent).items():
        batches += gather_batches(found, folder=folder)
    parts += [replace(_from_batch(batch, options), origin=batch.first_file) for batch in batches]
    names = list(map(str, files))
    parts.sort(key=lambda part: names.index(part.origin))
    return [joined(parts)] if join else by_model(parts)


def files_in(paths: Iterable[PathLike]) -> dict[PathLike, bool]:
    """Each file once, and whether it was named itself. Of a folder, those that could hold answers, at any depth."""
    found: dict[Path, Path] = {}
    given = list(map(Path, paths))
    for path in given:
        files = sorted(file for file in path.rglob("*") if _may_hold_answers(file, path)) if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path} holds no run, result or log ({', '.join(_ENDINGS)}). Name the files.")
        found |= {file.resolve(): file for file in files}
    named_files = {path.resolve() for path in given}
    return {file: resolved in named_files for resolved, file in found.items()}


def is_stored_result(given: Any) -> bool:
    """Whether this is a file that --json wrote. A pipe is not looked into, since it can be read only once."""
    if not (isinstance(given, str | os.PathLike) and os.path.isfile(given)):  # noqa: PTH113
        return False
    return not is_streamed(given) and _is_one_document(opening_of(given)) and _holds_result(read_bytes(given))


def _is_one_document(data: bytes) -> bool:
    """Whether it opens as JSON, but not as JSON Lines or with a header of ours."""
    opening = data[:OPENING_BYTES].replace(b"\0", b"")  # PowerShell's > writes UTF-16.
    return bool(_OPENS_AS_JSON.match(opening)) and not (_NEXT_RECORD.search(opening) or header_kind(opening))


def _has_key(data: bytes, key: re.Pattern[bytes]) -> bool:
    return _is_one_document(data) and bool(key.search(data.replace(b"\0", b"")))


def _is_inspect_log(data: bytes) -> bool:
    is_archive = data.startswith(b"PK") and (b"_journal/start.json" in data or b"header.json" in data)
    return is_archive or _has_key(data, _KEY_OF_INSPECT)


def _holds_result(data: bytes) -> bool:
    return _has_key(data, _KEY_OF_A_RESULT) and not _is_inspect_log(data)


def _not_answers(name: str) -> InputError:
    return InputError(f"{name} is a stored result, which holds no replies. Name the run or predictions file instead.")


def _from_file(name: str, options: ReadOptions) -> Submission | Batch:
    if is_streamed(name):
        return read_streamed(name, options.finder, options.given.task)
    data = read_bytes(name)
    if is_encrypted(data):
        if Path(name).name in DIGESTS and not is_intact(Path(name).name, data):
            raise SourceError(f"{name} is damaged: its SHA-256 is not that of the released file. Get a fresh copy.")
        data = Password(options.given.password).decrypt(data, name)
    if is_pickle(data):
        return logs.read_authors_pickle(name, data, options.finder, options.given.task or CHOICE)
    if 0 in data[:OPENING_BYTES] and stated_kind(data[:OPENING_BYTES].replace(b"\0", b"")):  # Saved as UTF-16.
        data = decode(data, name).encode()
    kind = header_kind(data)
    if kind is StoredKind.GRADES:
        return read_graded_file(name, data, options.finder, options.given.task)
    if kind or stated_kind(data[:OPENING_BYTES]):
        data = data if kind else _header_on_one_line(name, data)
        return read_run_file(name, data, options.finder, options.given.task)
    if _is_inspect_log(data):
        return _from_log(logs.read_inspect_log(name, data), options)
    if _holds_result(data):
        raise _not_answers(name)
    return _from_table(read_table(name, data, _HEADER_COLUMNS), options, model=Path(name).stem)


def _header_on_one_line(name: str, data: bytes) -> bytes:
    """A batch's settings are a .json file, which an editor may indent."""
    stored = as_literal(decode(data, name))
    if isinstance(stored, dict) and stored.get("kind") == StoredKind.RUN.value:
        return json.dumps(stored, default=str).encode()
    raise InputError(
        f"{name} was saved in another form than mentat wrote it: its first line must be its header. "
        "Remove what stands above that, and keep one JSON object on each line."
    )


def _from_table(table: Table, options: ReadOptions, model: str) -> Submission | Batch:
    columns = set(table.columns)
    if logs.is_lm_eval_log(table):
        return _from_log(logs.read_lm_eval_log(table), options)
    if is_batch(table):
        return read_batch(table.name, (row.cells for row in table.rows))
    if columns.isdisjoint(ID_COLUMNS) or (options.finder.config is None and not holds_row_ids(table)):
        if options.plain_table:
            return plain_submission(table, options.plain_table)
        if names_cases(table):
            raise InputError(
                f"{table.name} has no column 'id' with the ids that `mentat prompts` writes. If it is a table of "
                f"cases, groups and answers, judge it with `mentat audit --answers {shlex.quote(table.name)}` (in "
                "Python, audit(answers=...)). `mentat compare` takes two such tables."
            )
    if "prompt_sha256" in columns and not options.given.column and KNOWN_COLUMNS & columns == {"id"}:
        raise InputError(
            f"{table.name} is a damaged run file: its first line does not say what was run. "
            "Restore that line, or score its replies alone with --column text."
        )
    predictions = PredictionTable(table, options.given.column)
    items = options.finder.with_ids(predictions.ids, table.name)
    task = options.task_of(items)
    responses, notes = predictions.responses({item.id: item for item in items}, task, options.given.index_base)
    return Submission(_asked(items, responses, task), responses, task, model, warnings=notes)


def _from_log(log: logs.HarnessLog, options: ReadOptions) -> Submission:
    items = options.finder.with_ids(log.responses, log.name)
    task = options.task_of(items)
    return Submission(
        items=_asked(items, log.responses, task),
        responses=log.responses,
        task=task,
        model=log.model,
        identity=f"{log.model} {log.shots} {log.condition}",
        shots=log.shots,
        provenance=Provenance(condition=log.condition),
        warnings=log.warnings,
    )


def _from_batch(batch: Batch, options: ReadOptions) -> Submission:
    return batch_submission(batch, options.finder, options.given.task, options.task_if_unsaid)


def _from_values(predictions: Any, options: ReadOptions) -> Submission:
    """From a mapping of id to prediction, or from one prediction for each row of the config, in order."""
    # A pandas Series may be indexed by id, and its order then means nothing.
    if isinstance(predictions, Mapping) or (
        hasattr(predictions, "keys") and any(isinstance(key, str) for key in predictions.index)
    ):
        if len(set(predictions.keys())) < len(predictions):
            raise InputError("The predictions have a duplicate id. Keep one for each row.")
        by_id = {str(row_id): prediction for row_id, prediction in predictions.items()}
        items = options.finder.with_ids(by_id, "The predictions")
    elif isinstance(predictions, Iterable) and options.finder.config is not None:
        items, values = options.finder.with_ids((), "The predictions"), list(predictions)
        asked = [item for item in items if options.task_of(items) in item.prompts]
        items = asked if len(values) == len(asked) else items
        if len(values) != len(items):
            raise InputError(
                f"You gave {counted(len(values), 'prediction')} for {counted(len(items), 'row')}. "
                "Give one a row, or map ids to predictions."
            )
        by_id = {item.id: value for item, value in zip(items, values, strict=True)}
    else:
        raise InputError(
            "Give a file, a mapping from id to prediction, or a list of predictions together with config=."
        )
    task = options.task_of(items)
    responses = {row_id: responses_from(value, task, row_id) for row_id, value in by_id.items()}
    return Submission(_asked(items, responses, task), responses, task)


def _asked(items: Sequence[Item], responses: Mapping[str, Sequence[Response | None]], task: str) -> list[Item]:
    """The items that the task asks, and those of any other category that was begun."""
    if not any(all(samples) for samples in responses.values()):
        raise InputError("There are no predictions to score. Give at least one.")
    begun = {item.category for item in items if item.id in responses}
    return [item for item in items if task in item.prompts or item.category in begun]


def _may_hold_answers(file: Path, folder: Path) -> bool:
    is_hidden = any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
    # lm-eval writes its summary beside its sample logs.
    is_summary = file.suffix == ".json" and any(file.parent.glob(f"samples_*_{file.stem.rpartition('_')[2]}.jsonl"))
    return file.is_file() and file.suffix.lower() in _ENDINGS and not (is_hidden or is_summary)


def _is_unrelated(file: Path) -> bool:
    """Of a file that did not open: that it was never a model's answers. A damaged one must not be passed over."""
    data = b"" if is_streamed(file) else read_bytes(file)
    if file.suffix.lower() not in _TABLE_ENDINGS or not data.strip() or header_kind(data) or _is_inspect_log(data):
        return False
    if _holds_result(data):
        return True
    try:
        table = read_table(str(file), data, ID_COLUMNS)
    except InputError:
        return file.suffix.lower() in _TEXT_ENDINGS and not holds_id(data.replace(b"\0", b"").decode("latin-1"))
    columns = set(table.columns)
    is_prompts = columns <= _REQUEST_COLUMNS and bool(columns & {"prompt", "body", "params"})
    is_design = "prompt_mcq" in columns and not columns & _ANSWER_COLUMNS
    has_ids = "custom_id" in columns or any(holds_id(str(cells)) for cells in table.cells.values())
    return is_prompts or is_design or columns >= SCORE_TABLE_COLUMNS or not has_ids
