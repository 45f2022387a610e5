# MOVED
from mentat_hf.questions.bank_files import (
    KNOWN,  # noqa: F401
    Columns,  # noqa: F401
    find_columns,  # noqa: F401
)
