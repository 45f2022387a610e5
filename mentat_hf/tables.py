"""The one door to the table reader, which lives in hbt_pyro so that that package stands alone."""

import os
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from hbt_pyro.errors import ReadWarning
from hbt_pyro.tables import (
    Row,
    Table,
    as_id,
    as_list,
    as_literal,
    as_number,
    as_text,
    is_blank,
    numbers_in,
    read_bytes,
    reader,
)
from hbt_pyro.tables.cells import to_csv_text, to_xlsx_text, visible
from hbt_pyro.tables.shown import as_shown
from hbt_pyro.tables.table import MAX_CELL_CHARACTERS, MAX_CELLS, MAX_UNPACKED_BYTES, column_name, table_from_records
from mentat_hf.errors import MentatWarning, as_input_errors

__all__ = [
    "MAX_CELLS",
    "MAX_CELL_CHARACTERS",
    "MAX_UNPACKED_BYTES",
    "Row",
    "Table",
    "as_id",
    "as_list",
    "as_literal",
    "as_mentat_warnings",
    "as_number",
    "as_shown",
    "as_text",
    "column_name",
    "decode",
    "is_blank",
    "numbers_in",
    "read_bytes",
    "read_table",
    "read_text",
    "table_from_records",
    "to_csv_text",
    "to_xlsx_text",
    "visible",
]


@contextmanager
def as_mentat_warnings() -> Iterator[None]:
    """The reader knows nothing of MentatWarning; callers of mentat_hf need only that one."""
    caught: list[warnings.WarningMessage] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ReadWarning)
            yield
    finally:  # A wrong encoding may be why the reading failed.
        for warning in caught:
            category = MentatWarning if warning.category is ReadWarning else warning.category
            warnings.warn(str(warning.message), category, stacklevel=3)


def read_table(name: str, data: bytes, known: Collection[str]) -> Table:
    with as_mentat_warnings():
        return reader.read_table(name, data, known)


def decode(data: bytes, name: str = "the file") -> str:
    with as_input_errors(), as_mentat_warnings():
        return reader.decode(data, name)


def read_text(path: str | os.PathLike[str]) -> str:
    """A user's text file, such as a system prompt, a template or YAML. Line ends become "\\n"."""
    with as_input_errors():
        return decode(read_bytes(path), str(path)).replace("\r\n", "\n")
