# MOVED
from mentat_hf.questions.lookup import (
    ids_needing_options,  # noqa: F401
    points_to_others,  # noqa: F401
)
