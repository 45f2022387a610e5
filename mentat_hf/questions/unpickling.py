# MOVED
from mentat_hf.questions.release import (
    StandIn,  # noqa: F401
    frame_rows,  # noqa: F401
    is_pickle,  # noqa: F401
    unpickle,  # noqa: F401
)
from mentat_hf.questions.release import unpacked as plain  # noqa: F401
