"""Saved designs.

Format 1 is JSON Lines that any tool reads: one row a line, each with the format's number. Format 2, which an audit
keeps beside its run file, is gzipped JSON Lines: a header, then for each row only what differs from the row before.
"""

import gzip
import json
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from hbt_pyro.tables import read_text
from mentat_hf.disk import PathLike, replacing
from mentat_hf.errors import InputError
from mentat_hf.outputs import require_safe_output
from mentat_hf.questions.rows import Row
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
    attribute_wordings: list[str] | None = None


DESIGN = Format("saved design", 1, SavedRow, "Write it again with variants(...).save().")
COMPACT = Format(DESIGN.noun, 2, SavedRow, "Run the same `mentat audit` again: it asks nothing twice.")
_CHUNK_BYTES = 1 << 17
_KIND, _GZIP = "mentat-design", b"\x1f\x8b"


def save_rows(path: PathLike, rows: Iterable[Row], bank: PathLike | None = None) -> None:
    require_safe_output(path, bank, is_design=True)
    with replacing(path) as file:
        for row in rows:
            file.write(json.dumps({"format": DESIGN.version, **row}).encode() + b"\n")


def save_compact(path: PathLike, rows: Iterable[Row]) -> None:
    require_safe_output(path, is_design=True)
    # With no name and no time in it, the same rows give the same bytes.
    with replacing(path) as file, gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
        packed.write(json.dumps({"kind": _KIND, "format": COMPACT.version}).encode() + b"\n")
        previous: Row = {}
        for row in rows:
            changed = {name: value for name, value in row.items() if name not in previous or previous[name] != value}
            dropped = [name for name in previous if name not in row]
            packed.write(json.dumps([changed, dropped], separators=(",", ":")).encode() + b"\n")
            previous = row


def saved_rows(path: PathLike) -> Iterator[Row]:
    with Path(path).open("rb") as file:
        is_compact = file.read(len(_GZIP)) == _GZIP
    return _compact_rows(path) if is_compact else _plain_rows(path)


def _compact_rows(path: PathLike) -> Iterator[Row]:
    """Gzip's checksum vouches for every byte, so no row waits for a schema. It comes last: read on to the end."""
    try:
        with gzip.open(path) as file:
            header = file.readline()
            if _KIND.encode() not in header:
                raise InputError(f"{path} is compressed, and is not an audit's saved design. Unpack it first.")
            COMPACT.require_version(COMPACT.load(header, str(path)), str(path))
            row: Row = {}
            while lines := file.read(_CHUNK_BYTES) + file.readline():
                for changed, dropped in COMPACT.load(b"[%b]" % lines.rstrip().replace(b"\n", b","), str(path)):
                    row = row | changed
                    for name in dropped:
                        del row[name]
                    yield row
    except InputError:
        raise
    except (OSError, EOFError, zlib.error, ValueError, TypeError, KeyError) as error:
        raise COMPACT.damaged(str(path), f"it is cut off or changed ({error})") from None


def _plain_rows(path: PathLike) -> Iterator[Row]:
    lines = ((number, line) for number, line in enumerate(read_text(path).split("\n"), 1) if line.strip())
    for index, (number, line) in enumerate(lines):
        name = f"{path}, row {number},"
        if index == 0 and not _looks_like_a_row(line):
            raise InputError(f"{name} is not a saved design. Write one with variants(...).save().")
        row = DESIGN.load(line, name)
        if fault := _fault(DESIGN.read(row, name), row):
            raise DESIGN.damaged(name, fault)
        yield row


def _looks_like_a_row(line: str) -> bool:
    is_torn = '{"' in line[:8] and not line.rstrip().endswith("}")
    return is_torn or '"prompt_mcq"' in line or '"random_order"' in line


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
