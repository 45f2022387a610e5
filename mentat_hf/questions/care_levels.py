# MOVED
from mentat_hf.questions.levels import (
    CareLevels,  # noqa: F401
    LevelsGiven,  # noqa: F401
    read_levels,  # noqa: F401
)
