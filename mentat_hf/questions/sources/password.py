# MOVED
from mentat_hf.questions.source import Password  # noqa: F401
