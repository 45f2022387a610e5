"""Tells by its content what kind of file a user has brought. `api/opening.py` has a reader for each kind."""

import json
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from pathlib import Path

from mentat_hf.answers.batches import is_batch_requests, is_batch_results
from mentat_hf.answers.harness_logs import is_inspect_log, is_lm_eval_log
from mentat_hf.answers.plain_columns import HEADER_COLUMNS
from mentat_hf.answers.predictions import KNOWN_COLUMNS
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, SourceError
from mentat_hf.questions.sources import aescrypt, pinned
from mentat_hf.questions.sources.password import Password
from mentat_hf.questions.unpickling import is_pickle
from mentat_hf.schema import StoredKind, header_kind, stated_kind
from mentat_hf.stored_results import is_comparison, is_ranking, is_result
from mentat_hf.tables import Table, as_literal, decode, read_bytes, read_table

_HEADER_COLUMNS = {*KNOWN_COLUMNS, *HEADER_COLUMNS, "filtered_resps"}
"""The names by which a table's header row is found."""
_OPENING_BYTES = 4000


class Kind(Enum):
    AUTHORS_PICKLE = auto()
    RUN = auto()
    """Also a batch's settings, which are a run's header alone."""
    GRADES = auto()
    INSPECT_LOG = auto()
    RESULTS = auto()
    COMPARISON = auto()
    RANKING = auto()
    LM_EVAL_LOG = auto()
    BATCH_REQUESTS = auto()
    BATCH_RESULTS = auto()
    PREDICTIONS = auto()
    """Any other table: predictions by row id, or cases, groups and answers."""


@dataclass(frozen=True)
class UserFile:
    name: str
    data: bytes

    @cached_property
    def table(self) -> Table:
        return read_table(self.name, self.data, _HEADER_COLUMNS)

    @cached_property
    def kind(self) -> Kind:
        return kind_of_bytes(self.data) or kind_of_table(self.table)


def load_file(path: PathLike, password: Password) -> UserFile:
    name = str(path)
    data = _decrypted(read_bytes(path), name, password)
    if not is_pickle(data) and not header_kind(data) and stated_kind(data[:_OPENING_BYTES]):
        data = _header_on_one_line(name, data)
    return UserFile(name, data)


def kind_of_bytes(data: bytes) -> Kind | None:
    """None if it can only be a table."""
    if is_pickle(data):
        return Kind.AUTHORS_PICKLE
    if stored := header_kind(data):
        return Kind.RUN if stored is StoredKind.RUN else Kind.GRADES
    if is_inspect_log(data):
        return Kind.INSPECT_LOG
    if not is_result(data):
        return None
    if is_ranking(data):
        return Kind.RANKING
    return Kind.COMPARISON if is_comparison(data) else Kind.RESULTS


def kind_of_table(table: Table) -> Kind:
    if is_lm_eval_log(table):
        return Kind.LM_EVAL_LOG
    if is_batch_requests(table):
        return Kind.BATCH_REQUESTS
    if is_batch_results(table):
        return Kind.BATCH_RESULTS
    return Kind.PREDICTIONS


def _header_on_one_line(name: str, data: bytes) -> bytes:
    """A batch's settings are a .json file, which an editor may indent."""
    stored = as_literal(decode(data, name))
    if isinstance(stored, dict) and stored.get("kind") == StoredKind.RUN.value:
        return json.dumps(stored, default=str).encode()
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
