# MOVED
from mentat_hf.questions.design import (
    Variants,  # noqa: F401
    build_variants,  # noqa: F401
    checked_design,  # noqa: F401
    design_variants,  # noqa: F401
)
