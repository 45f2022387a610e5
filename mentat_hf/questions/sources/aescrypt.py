# MOVED
from mentat_hf.questions.source import (
    decrypt,  # noqa: F401
    encrypt,  # noqa: F401
    is_encrypted,  # noqa: F401
)
