# MOVED
from mentat_hf.questions import source as aescrypt  # noqa: F401
from mentat_hf.questions import source as download  # noqa: F401
from mentat_hf.questions import source as pinned  # noqa: F401
