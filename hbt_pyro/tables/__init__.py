"""The one reader for tables as people save them. It lives here so that hbt_pyro needs no other package of ours."""

from hbt_pyro.tables.cells import as_id, as_list, as_literal, as_number, as_text, is_blank, numbers_in
from hbt_pyro.tables.reader import read_bytes, read_table
from hbt_pyro.tables.table import Row, Table

__all__ = [
    "Row",
    "Table",
    "as_id",
    "as_list",
    "as_literal",
    "as_number",
    "as_text",
    "is_blank",
    "numbers_in",
    "read_bytes",
    "read_table",
]
