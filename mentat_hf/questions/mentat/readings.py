# MOVED
from mentat_hf.questions.release import (
    CONTRADICTIONS_FILE,  # noqa: F401
    KINDS_FILE,  # noqa: F401
    CareKinds,  # noqa: F401
    release_contradictions,  # noqa: F401
    release_kinds,  # noqa: F401
    sample_contradictions,  # noqa: F401
    sample_kinds,  # noqa: F401
    with_care_kinds,  # noqa: F401
)
