# MOVED
from mentat_hf.questions.source import HUB_PREFIX as PREFIX  # noqa: F401
from mentat_hf.questions.source import HubRepository  # noqa: F401
