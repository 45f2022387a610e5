# MOVED
from mentat_hf.questions.source import (
    EXPORT,  # noqa: F401
    MANIFEST,  # noqa: F401
    SAMPLE,  # noqa: F401
    Manifest,  # noqa: F401
    Source,  # noqa: F401
    exported_name,  # noqa: F401
    require_readable_export,  # noqa: F401
    source_name,  # noqa: F401
)
