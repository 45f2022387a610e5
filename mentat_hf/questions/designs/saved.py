# MOVED
from mentat_hf.questions.saved import (
    COMPACT,  # noqa: F401
    DESIGN,  # noqa: F401
    SavedRow,  # noqa: F401
    save_compact,  # noqa: F401
    save_rows,  # noqa: F401
    saved_rows,  # noqa: F401
)
