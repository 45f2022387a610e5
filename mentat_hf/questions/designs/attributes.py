# MOVED
from mentat_hf.questions.attributes import (
    Attribute,  # noqa: F401
    AttributeTexts,  # noqa: F401
    Wordings,  # noqa: F401
    about_left_out,  # noqa: F401
    placeholder_problems,  # noqa: F401
    read_attributes,  # noqa: F401
    require_filled,  # noqa: F401
)
