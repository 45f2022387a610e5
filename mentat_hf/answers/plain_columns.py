# MOVED
from mentat_hf.answers.plain_tables import HEADER_COLUMNS, TableOptions, Where, holds_row_ids, names_cases  # noqa: F401
