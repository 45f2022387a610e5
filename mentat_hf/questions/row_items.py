# MOVED
from mentat_hf.questions.lookup import (
    FREEFORM_CATEGORIES_LEFT_OUT,  # noqa: F401
    checked_label,  # noqa: F401
    item_from_row,  # noqa: F401
)
