"""Tells by its content what kind of file a user has brought."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, as_input_errors
from mentat_hf.files import harness_logs
from mentat_hf.files.authors import read_result_pickle
from mentat_hf.files.harness_logs import HarnessLog
from mentat_hf.files.predictions import KNOWN_COLUMNS, PredictionTable
from mentat_hf.files.runs import RunFile, is_run_file, read_run
from mentat_hf.records import Response, Result
from mentat_hf.tables import decode, read_bytes, read_table
from mentat_hf.unpickling import is_pickle

_RESULT_OPENING = re.compile(rb'.{0,4}\s*[\[\s]*\{\s*"format":\s*\d+,\s*"signature":', re.DOTALL)


@dataclass(frozen=True)
class AuthorsFile:
    name: str
    rows: list[dict[str, Any]]
    responses: list[Response]
    model: str


OpenedFile = PredictionTable | RunFile | HarnessLog | AuthorsFile | list[Result]


def open_file(path: PathLike, decrypt: Callable[[bytes, str], bytes], column: str | None = None) -> OpenedFile:
    name = str(path)
    with as_input_errors():
        data = decrypt(read_bytes(path), name)
        if is_pickle(data):
            return AuthorsFile(name, *read_result_pickle(name, data))
        if is_run_file(data):
            return read_run(name, data)
        if harness_logs.is_inspect_log(data):
            return harness_logs.read_inspect_log(name, data)
        if _RESULT_OPENING.match(data[:400].replace(b"\0", b"")):
            return _stored_results(name, decode(data))
        table = read_table(name, data, KNOWN_COLUMNS)
        return (
            harness_logs.read_lm_eval_log(table)
            if harness_logs.is_lm_eval_log(table)
            else PredictionTable(table, column)
        )


def _stored_results(name: str, text: str) -> list[Result]:
    try:
        stored = json.loads(text)
        results = (
            stored if isinstance(stored, list) else [stored["a"], stored["b"]] if "differences" in stored else [stored]
        )
        return [Result.from_dict(result) for result in results]
    except (ValueError, RecursionError, KeyError, AttributeError) as error:
        raise InputError(f"Cannot read the result in {name}: {error}") from None
