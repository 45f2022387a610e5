import os
from collections.abc import Collection
from pathlib import Path

from hbt_pyro.errors import InputError
from hbt_pyro.tables.json_rows import looks_like_json, read_json
from hbt_pyro.tables.limits import MAX_FILE_BYTES, check_limit
from hbt_pyro.tables.packed import read_parquet, read_workbook
from hbt_pyro.tables.table import Table
from hbt_pyro.tables.text import decode, read_delimited, without_wrapping


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        check_limit(Path(path).stat().st_size, MAX_FILE_BYTES, "bytes")
        with Path(path).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)  # A pipe has no size to ask for.
        check_limit(len(data), MAX_FILE_BYTES, "bytes")
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', error)}. Check the path.") from None
    return data


def read_table(name: str, data: bytes, known: Collection[str]) -> Table:
    """Read a table by its content, whatever its file ending. `known` column names tell the header from a title."""
    try:
        table = _read(name, data, known)
    except InputError as error:
        raise InputError(f"Cannot read {name}: {error}") from None
    if not table.rows:
        raise InputError(f"{name} has no rows under a header. Check that it is the right file.")
    return table


def _read(name: str, data: bytes, known: Collection[str]) -> Table:
    if data.startswith((b"PK\x03\x04", b"PAR1")):
        is_workbook = data.startswith(b"PK")
        try:
            return read_workbook(name, data, known) if is_workbook else read_parquet(name, data)
        except InputError:
            raise
        except Exception as error:  # Both libraries raise nearly any kind on a damaged file.
            kind = "xlsx" if is_workbook else "Parquet"
            raise InputError(f"it is not a whole {kind} file ({type(error).__name__}). Save it again.") from None
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("it is an old or password-protected Excel file. Save it as plain xlsx or CSV.")
    if data.startswith(b"\x1f\x8b"):
        raise InputError("it is compressed. Unpack it first.")
    text = without_wrapping(decode(data))
    return read_json(name, text, known) if looks_like_json(text) else read_delimited(name, text, known)
