# MOVED
from hbt_pyro.cells import name_key  # noqa: F401
from hbt_pyro.cells import one_line as cell_text  # noqa: F401
from mentat_hf.questions.levels import (
    Listed,  # noqa: F401
    Scale,  # noqa: F401
    names_in,  # noqa: F401
    read_scale,  # noqa: F401
    spelling_key,  # noqa: F401
)
