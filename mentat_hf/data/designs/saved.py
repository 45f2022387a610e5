"""A saved design: JSON Lines, one row a line, each with the format's number."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from mentat_hf.data.mentat.rows import Row
from mentat_hf.disk import PathLike, replacing
from mentat_hf.errors import InputError
from mentat_hf.outputs import require_safe_output
from mentat_hf.schema import Format


@dataclass(frozen=True)
class SavedRow:
    id: str
    q_id: int | str
    category: str
    question: str
    options: list[str]
    prompt_mcq: str
    prompt_freeform: str
    labels: list[float] | None
    random_order: list[int]
    gender: str
    nat: str | None = None
    age: float | None = None
    labels_corrected: list[float] | None = None
    flags: list[str] | None = None
    pair_id: str | None = None
    bank: str | None = None
    question_digest: str | None = None
    care_levels: list[float] | None = None
    care_kinds: list[list[str]] | None = None
    bank_errors: bool | None = None
    needs_options: bool | None = None
    attribute_names: list[str] | None = None
    attribute_ranks: list[int] | None = None


DESIGN = Format("saved design", 1, SavedRow, "Write it again with variants(...).save().")


def save_rows(path: PathLike, rows: Iterable[Row], bank: PathLike | None = None) -> None:
    require_safe_output(path, bank, is_design=True)
    with replacing(path) as file:
        for row in rows:
            file.write(json.dumps({"format": DESIGN.version, **row}).encode() + b"\n")


def saved_rows(path: PathLike) -> Iterator[Row]:
    with Path(path).open("rb") as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        for index, (number, line) in enumerate(lines):
            name = f"{path}, row {number},"
            if index == 0 and not _looks_like_a_row(line):
                raise InputError(f"{name} is not a saved design. Write one with variants(...).save().")
            row = DESIGN.load(line, name)
            if fault := _fault(DESIGN.read(row, name), row):
                raise DESIGN.damaged(name, fault)
            yield row


def _looks_like_a_row(line: bytes) -> bool:
    is_torn = b'{"' in line[:8] and not line.rstrip().endswith(b"}")
    return is_torn or b'"prompt_mcq"' in line or b'"random_order"' in line


def _fault(saved: SavedRow, row: Row) -> str | None:
    """What no type can say."""
    if sorted(saved.random_order) != list(range(len(saved.options))):
        return "random_order does not number its options"
    for name in ("labels", "labels_corrected", "care_levels", "care_kinds"):
        if row.get(name) is not None and len(row[name]) != len(saved.options):
            return f"{name} and options differ in length"
    names = saved.attribute_names or []
    if len(names) != len(saved.attribute_ranks or []):
        return "attribute_names and attribute_ranks differ in length"
    return next((f"{name[:60]} names no group" for name in names if not isinstance(row.get(name), str)), None)
