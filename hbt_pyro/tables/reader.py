"""From a file's bytes to its text, and to its table."""

import math
import os
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from hbt_pyro.errors import InputError, ReadWarning
from hbt_pyro.tables.delimited import read_delimited, without_wrapping
from hbt_pyro.tables.json_rows import looks_like_json, read_json
from hbt_pyro.tables.packed import read_parquet, read_workbook
from hbt_pyro.tables.table import MAX_FILE_BYTES, Table, check_limit

_XLSX, _PARQUET, _OLD_EXCEL, _GZIP = _PACKED = (b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")
_NOT_UNICODE = "cp1252"
_PREFERRED = {"ascii": 0, "utf_8": 0, _NOT_UNICODE: 1}
_ENCODINGS = [*_PREFERRED, "utf_16", "utf_32"]
_UNMARKED_UTF_16 = ["utf_16_le", "utf_16_be"]  # Nearly any bytes pass for these, but real ones hold zeros.
_MOST_NULS = 3


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    with _reading(path):
        try:
            check_limit(Path(path).stat().st_size, MAX_FILE_BYTES, "bytes")
            with Path(path).open("rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)  # A pipe has no size to ask for.
        except InputError:
            raise
        except (OSError, ValueError) as error:
            raise InputError(f"{getattr(error, 'strerror', error)}. Check the path.") from None
        check_limit(len(data), MAX_FILE_BYTES, "bytes")
    return data


def read_table(name: str, data: bytes, known: Collection[str]) -> Table:
    """Read a table by its content, whatever its file ending. `known` column names tell the header from a title."""
    if data.startswith(_PACKED):
        with _reading(name):
            table = _read_packed(name, data, known)
    else:
        text = without_wrapping(decode(data, name))
        with _reading(name):
            table = read_json(name, text, known) if looks_like_json(text) else read_delimited(name, text, known)
    if not table.rows:
        raise InputError(f"{name} has no rows under a header. Check that it is the right file.")
    return table


def open_table(path: str | os.PathLike[str], known: Collection[str]) -> Table:
    return read_table(str(path), read_bytes(path), known)


def read_text(path: str | os.PathLike[str]) -> str:
    return decode(read_bytes(path), str(path)).replace("\r\n", "\n")


def decode(data: bytes, name: str = "the file") -> str:
    """The text of the file `name`, with a warning if it is not Unicode."""
    from charset_normalizer import from_bytes

    encodings = _ENCODINGS + _UNMARKED_UTF_16 if 0 in data else _ENCODINGS
    # Replies full of symbols look like noise to the library, so noise rules out no reading, and UTF-8 comes first.
    readings = from_bytes(data, cp_isolation=encodings, threshold=math.inf, preemptive_behaviour=False)
    texts = [reading for reading in readings if str(reading).count("\0", 0, 1000) <= _MOST_NULS]
    if not texts:
        raise InputError(
            f"Cannot read {name}: it is not a text file in UTF-8, UTF-16 or Windows-1252. "
            "Check that it is the right file, and save it again as UTF-8."
        )
    text = min(texts, key=lambda reading: _PREFERRED.get(reading.encoding, len(_PREFERRED)))
    if text.encoding == _NOT_UNICODE:
        warnings.warn(
            f"{name} is not Unicode, and was read as Windows-1252 (cp1252, Western European). If it was saved another "
            "way, its accents and non-Latin letters are now wrong. Save it as UTF-8 (in Excel, 'CSV UTF-8').",
            ReadWarning,
            stacklevel=2,
        )
    return str(text).replace("\0", "").removesuffix("\x1a")


@contextmanager
def _reading(name: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot read {name}: {error}") from None


def _read_packed(name: str, data: bytes, known: Collection[str]) -> Table:
    if data.startswith(_OLD_EXCEL):
        raise InputError("it is an old or password-protected Excel file. Save it as plain xlsx or CSV.")
    if data.startswith(_GZIP):
        raise InputError("it is compressed. Unpack it first.")
    is_workbook = data.startswith(_XLSX)
    try:
        return read_workbook(name, data, known) if is_workbook else read_parquet(name, data)
    except InputError:
        raise
    except Exception as error:  # The libraries raise nearly any kind on a damaged file.
        kind = "xlsx" if is_workbook else "Parquet"
        raise InputError(f"it is not a whole {kind} file ({type(error).__name__}). Save it again.") from None
