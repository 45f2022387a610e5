"""Tells by its content what kind of file a user has brought, alone or in a folder."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mentat_hf.data.mentat.rows import holds_id
from mentat_hf.data.sources import aescrypt, pinned
from mentat_hf.data.sources.password import Password
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, SourceError, as_input_errors
from mentat_hf.files import harness_logs
from mentat_hf.files.authors import read_result_pickle
from mentat_hf.files.batches import Batch, read_batch
from mentat_hf.files.exports import SCORE_TABLE_COLUMNS
from mentat_hf.files.harness_logs import HarnessLog, is_inspect_log
from mentat_hf.files.predictions import ID_COLUMNS, KNOWN_COLUMNS, PredictionTable
from mentat_hf.files.results import is_comparison, is_ranking, is_result, read_results
from mentat_hf.files.runs import RunFile, is_run_file, read_run
from mentat_hf.grading.file import GradesFile, is_grades_file, read_grades_file
from mentat_hf.records.responses import Response
from mentat_hf.records.results import Result
from mentat_hf.schema import GRADES_KIND, RUN_KIND, states_kind
from mentat_hf.tables import as_literal, decode, read_bytes, read_table
from mentat_hf.unpickling import is_pickle

_OPENING_BYTES = 4000


@dataclass(frozen=True)
class AuthorsFile:
    name: str
    rows: list[dict[str, Any]]
    responses: list[Response]
    model: str


OpenedFile = PredictionTable | RunFile | GradesFile | Batch | HarnessLog | AuthorsFile | list[Result]


def open_file(path: PathLike, password: Password, column: str | None = None) -> OpenedFile:
    name = str(path)
    with as_input_errors():
        data = _decrypted(read_bytes(path), name, password)
        if is_pickle(data):
            return AuthorsFile(name, *read_result_pickle(name, data))
        if is_run_file(data):
            return read_run(name, data)
        if is_grades_file(data):
            return read_grades_file(name, data)
        if states_kind(data[:_OPENING_BYTES], RUN_KIND, GRADES_KIND):
            return _reformatted(name, data)
        if harness_logs.is_inspect_log(data):
            return harness_logs.read_inspect_log(name, data)
        if is_result(data):
            return read_results(name, decode(data, name))
        table = read_table(name, data, {*KNOWN_COLUMNS, "filtered_resps"})
        if "prompt_sha256" in table.columns and not column and KNOWN_COLUMNS & set(table.columns) == {"id"}:
            raise InputError(
                f"{name} is a damaged run file: its first line does not say what was run. "
                "Restore that line, or score its replies alone with --column text."
            )
        return (
            harness_logs.read_lm_eval_log(table)
            if harness_logs.is_lm_eval_log(table)
            else read_batch(table) or PredictionTable(table, column)
        )


def _reformatted(name: str, data: bytes) -> RunFile:
    """A batch's settings are a run's header alone, in a .json file, which an editor may indent."""
    if isinstance(stored := as_literal(decode(data, name)), dict) and stored.get("kind") == RUN_KIND:
        return read_run(name, json.dumps(stored, default=str).encode())
    raise InputError(
        f"{name} was saved in another form than mentat wrote it: its first line must be its header. "
        "Remove what stands above that, and keep one JSON object on each line."
    )


def _decrypted(data: bytes, name: str, password: Password) -> bytes:
    if not aescrypt.is_encrypted(data):
        return data
    released = Path(name).name
    if released in pinned.DIGESTS and not pinned.is_intact(released, data):
        raise SourceError(f"{name} is damaged: its SHA-256 is not that of the released file. Get a fresh copy.")
    return password.decrypt(data, name)


_TEXT_ENDINGS = (".jsonl", ".json", ".csv", ".tsv")
_TABLE_ENDINGS = (*_TEXT_ENDINGS, ".xlsx", ".parquet")
_ENDINGS = (*_TABLE_ENDINGS, ".eval", ".pkl", ".aes")
_OF_A_REQUEST = {*ID_COLUMNS, "sample", "prompt", "system", "method", "url", "body", "params"}


def files_in(paths: Iterable[PathLike]) -> dict[Path, bool]:
    """Each file once, and whether it was named itself. Of a folder, those that could hold answers, at any depth."""
    found: dict[Path, Path] = {}
    given = list(map(Path, paths))
    for path in given:
        own = sorted(file for file in path.rglob("*") if _may_hold_answers(file, path)) if path.is_dir() else [path]
        if not own:
            raise InputError(f"{path} holds no run, result or log ({', '.join(_ENDINGS)}). Name the files.")
        found |= {file.resolve(): file for file in own}
    named = {path.resolve() for path in given}
    return {file: place in named for place, file in found.items()}


def _may_hold_answers(file: Path, folder: Path) -> bool:
    is_hidden = any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
    # lm-eval writes its own summary beside its sample logs.
    is_summary = file.suffix == ".json" and any(file.parent.glob(f"samples_*_{file.stem.rpartition('_')[2]}.jsonl"))
    return file.is_file() and file.suffix.lower() in _ENDINGS and not (is_hidden or is_summary)


def is_report(file: Path) -> bool:
    """A saved ranking or comparison, whose models would count again under other names."""
    with as_input_errors():
        data = read_bytes(file) if file.suffix.lower() == ".json" else b""
    return is_ranking(data) or is_comparison(data)


def is_stray(file: Path) -> bool:
    """Of a file that did not open: that it was never a model's answers. A damaged one must not be passed over."""
    if file.suffix.lower() not in _TABLE_ENDINGS:
        return False
    with as_input_errors():
        data = read_bytes(file)
    if not data.strip() or is_run_file(data) or is_grades_file(data) or is_inspect_log(data):
        return False
    try:
        with as_input_errors():
            table = read_table(str(file), data, ID_COLUMNS)
    except InputError:
        text = data.replace(b"\0", b"").decode("latin-1")
        return file.suffix.lower() in _TEXT_ENDINGS and not (is_result(data) or holds_id(text))
    columns = set(table.columns)
    is_prompts = columns <= _OF_A_REQUEST and bool(columns & {"prompt", "body", "params"})
    is_design = "prompt_mcq" in columns and not columns & (KNOWN_COLUMNS - {*ID_COLUMNS, *"abcde"})
    is_score_table = columns >= SCORE_TABLE_COLUMNS
    has_ids = "custom_id" in columns or any(holds_id(str(row.cells)) for row in table.rows)
    return is_prompts or is_design or is_score_table or not (has_ids or is_result(data))
