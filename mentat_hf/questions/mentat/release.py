# MOVED
from mentat_hf.questions.release import Release  # noqa: F401
