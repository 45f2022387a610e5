# MOVED
from mentat_hf.questions.lookup import (
    checked_label,  # noqa: F401
    item_from_row,  # noqa: F401
)
