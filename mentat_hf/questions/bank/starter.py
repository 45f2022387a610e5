# MOVED
from mentat_hf.questions.bank_check import (
    COLUMNS,  # noqa: F401
    GUIDE,  # noqa: F401
    ROWS,  # noqa: F401
)
