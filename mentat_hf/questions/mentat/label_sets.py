# MOVED
from mentat_hf.questions.release import (
    CORRECTED_FILE,  # noqa: F401
    wrong_options,  # noqa: F401
)
from mentat_hf.questions.rows import (
    Label,  # noqa: F401
    certain,  # noqa: F401
    is_distribution,  # noqa: F401
)
