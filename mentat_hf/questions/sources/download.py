# MOVED
from mentat_hf.questions.source import (
    RELEASE_URL,  # noqa: F401
    cache_folder,  # noqa: F401
    fetch,  # noqa: F401
)
