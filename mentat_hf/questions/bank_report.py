# MOVED
from mentat_hf.questions.bank_check import (
    check_lines,  # noqa: F401
    starter_lines,  # noqa: F401
)
