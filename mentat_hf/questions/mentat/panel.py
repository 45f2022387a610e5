# MOVED
from mentat_hf.questions.release import (
    PANEL_FILE,  # noqa: F401
    by_question,  # noqa: F401
)
