"""Tells by its content what kind of file a user has brought."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mentat_hf.data.sources import aescrypt, pinned
from mentat_hf.data.sources.password import Password
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, SourceError, as_input_errors
from mentat_hf.files import harness_logs
from mentat_hf.files.authors import read_result_pickle
from mentat_hf.files.batch_results import Batch, read_batch
from mentat_hf.files.grades import GradesFile, is_grades_file, read_grades_file
from mentat_hf.files.harness_logs import HarnessLog
from mentat_hf.files.predictions import KNOWN_COLUMNS, PredictionTable
from mentat_hf.files.results import is_result, read_results
from mentat_hf.files.runs import RunFile, is_run_file, read_run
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
