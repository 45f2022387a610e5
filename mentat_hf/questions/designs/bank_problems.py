# MOVED
from mentat_hf.questions.bank_check import (
    problems_of,  # noqa: F401
    reviewed_bank,  # noqa: F401
    warn_of_odd_texts,  # noqa: F401
)
