# MOVED
from mentat_hf.outputs import require_sheet_name, write_sheet  # noqa: F401
