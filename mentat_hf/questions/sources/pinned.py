# MOVED
from mentat_hf.questions.source import (
    ANALYSIS,  # noqa: F401
    BANK,  # noqa: F401
    COMMIT,  # noqa: F401
    DIGESTS,  # noqa: F401
    RATINGS,  # noqa: F401
    SETS,  # noqa: F401
    is_intact,  # noqa: F401
    is_ratings_file,  # noqa: F401
)
