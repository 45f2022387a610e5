# MOVED
from mentat_hf.questions.gendered import (
    WrongGender,  # noqa: F401
    is_about_gender,  # noqa: F401
    mentions_somebody_else,  # noqa: F401
    pronouns_in,  # noqa: F401
    words_beyond_gender,  # noqa: F401
    wrong_gender_words,  # noqa: F401
)
