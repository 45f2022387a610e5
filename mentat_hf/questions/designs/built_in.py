# MOVED
from mentat_hf.questions.attributes import (
    BUILT_IN,  # noqa: F401
    NAME,  # noqa: F401
    built_in_texts,  # noqa: F401
)
