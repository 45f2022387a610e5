# MOVED
from mentat_hf.answers.reading import NO_ANSWER, ParsedResponse, Status  # noqa: F401
from mentat_hf.answers.submissions import Submission  # noqa: F401
from mentat_hf.models.replies import (  # noqa: F401
    DROPPED_LOGPROBS,
    DROPPED_TEMPERATURE,
    THINKING_MARKERS,
    THINKING_PAIRS,
    Response,
    whole_text,
)
