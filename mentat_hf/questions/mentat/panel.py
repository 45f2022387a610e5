# MOVED
from mentat_hf.questions.release import (
    PANEL_FILE,  # noqa: F401
    by_question,  # noqa: F401
    release_ratings,  # noqa: F401
    sample_ratings,  # noqa: F401
)
