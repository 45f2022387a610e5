# MOVED
from hbt_pyro.cells import (  # noqa: F401
    as_id,
    as_list,
    as_literal,
    as_number,
    as_text,
    column_name,
    in_natural_order,
    is_blank,
    name_key,
    natural_key,
    numbers_in,
    one_line,
    to_csv_text,
    to_xlsx_text,
    usual_spellings,
    visible,
)
from hbt_pyro.tables import (  # noqa: F401
    MAX_CELL_CHARACTERS,
    MAX_CELLS,
    MAX_UNPACKED_BYTES,
    Row,
    Table,
    decode,
    open_table,
    read_bytes,
    read_table,
    read_text,
    table_from_records,
)
from hbt_pyro.workbooks import as_shown  # noqa: F401
