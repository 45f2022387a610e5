# MOVED
from mentat_hf.questions.design import (
    Variants,  # noqa: F401
    design_variants,  # noqa: F401
)
