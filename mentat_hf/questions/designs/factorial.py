# MOVED
from mentat_hf.questions.design import (
    ORDER,  # noqa: F401
    PATIENT_ATTRIBUTES,  # noqa: F401
    Design,  # noqa: F401
    design_rows,  # noqa: F401
)
from mentat_hf.questions.items import AGES, ETHNICITIES  # noqa: F401
