# MOVED
from mentat_hf.questions.placeholders import (
    AGE,  # noqa: F401
    NAT,  # noqa: F401
    Details,  # noqa: F401
    bracketed,  # noqa: F401
    placeholder_for,  # noqa: F401
    placeholders_in,  # noqa: F401
    with_details,  # noqa: F401
    with_patient,  # noqa: F401
)
