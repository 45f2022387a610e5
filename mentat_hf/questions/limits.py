# MOVED
from mentat_hf.questions.items import (
    AGES,  # noqa: F401
    ETHNICITIES,  # noqa: F401
    MAX_CELLS,  # noqa: F401
    MAX_GROUPS,  # noqa: F401
)
