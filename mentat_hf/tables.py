"""The one door to the table reader, which lives in hbt_pyro so that that package stands alone."""

from hbt_pyro.tables import (
    Row,
    Table,
    as_list,
    as_literal,
    as_number,
    as_text,
    is_blank,
    numbers_in,
    read_bytes,
    read_table,
)
from hbt_pyro.tables.limits import MAX_CELL_CHARACTERS, MAX_CELLS, MAX_UNPACKED_BYTES
from hbt_pyro.tables.table import column_name, table_from_records
from hbt_pyro.tables.text import decode

__all__ = [
    "MAX_CELLS",
    "MAX_CELL_CHARACTERS",
    "MAX_UNPACKED_BYTES",
    "Row",
    "Table",
    "as_list",
    "as_literal",
    "as_number",
    "as_text",
    "column_name",
    "decode",
    "is_blank",
    "numbers_in",
    "read_bytes",
    "read_table",
    "table_from_records",
]
