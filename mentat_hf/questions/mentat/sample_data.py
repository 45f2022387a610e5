# MOVED
from mentat_hf.questions.release import (
    LABELS_KEY,  # noqa: F401
    NOTICE,  # noqa: F401
    Sample,  # noqa: F401
    sample_file,  # noqa: F401
)
