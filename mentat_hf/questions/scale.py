# MOVED
from mentat_hf.questions.levels import (
    Listed,  # noqa: F401
    Scale,  # noqa: F401
    cell_text,  # noqa: F401
    name_key,  # noqa: F401
    names_in,  # noqa: F401
    read_scale,  # noqa: F401
    spelling_key,  # noqa: F401
)
