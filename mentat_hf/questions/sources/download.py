# MOVED
from mentat_hf.questions.source import RELEASE_URL  # noqa: F401
