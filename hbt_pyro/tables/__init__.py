"""The one reader for tables as people save them. It lives here so that hbt_pyro needs no other package of ours."""

from hbt_pyro.cells import as_id, as_number, as_text, is_blank, numbers_in  # noqa: F401
from hbt_pyro.tables.reader import decode, open_table, read_bytes, read_table, read_text  # noqa: F401
from hbt_pyro.tables.table import MAX_CELL_CHARACTERS, MAX_CELLS, MAX_UNPACKED_BYTES, Row, Table, table_from_records  # noqa: F401
