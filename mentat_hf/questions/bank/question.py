# MOVED
from mentat_hf.questions.bank_files import read_answer  # noqa: F401
from mentat_hf.questions.rows import (
    GENDERS,  # noqa: F401
    Question,  # noqa: F401
    is_editors_note,  # noqa: F401
    plain,  # noqa: F401
    writers_answers,  # noqa: F401
)
