# MOVED
from mentat_hf.answers.mentions import without_markup  # noqa: F401
from mentat_hf.answers.reading import explanation_of, without_echo  # noqa: F401
from mentat_hf.models.replies import without_thoughts  # noqa: F401
