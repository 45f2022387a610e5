# MOVED
from mentat_hf.questions.source import HUB_PREFIX as PREFIX  # noqa: F401
