# MOVED
from mentat_hf.questions.bank_check import reviewed_bank  # noqa: F401
