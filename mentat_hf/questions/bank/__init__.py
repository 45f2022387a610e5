# MOVED
from mentat_hf.questions import bank_check as starter  # noqa: F401
from mentat_hf.questions.bank_files import (
    Bank,  # noqa: F401
    open_bank,  # noqa: F401
    read_bank,  # noqa: F401
)
from mentat_hf.questions.placeholders import (
    AGE,  # noqa: F401
    NAT,  # noqa: F401
)
from mentat_hf.questions.rows import (
    GENDERS,  # noqa: F401
    Question,  # noqa: F401
    is_editors_note,  # noqa: F401
)
