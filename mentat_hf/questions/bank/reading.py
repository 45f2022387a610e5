# MOVED
from mentat_hf.questions.bank_files import (
    Bank,  # noqa: F401
    examine_file,  # noqa: F401
    in_reading_order,  # noqa: F401
    open_bank,  # noqa: F401
    read_bank,  # noqa: F401
)
