# MOVED
from tests.judge.judges import (  # noqa: F401
    OPEN_CATEGORIES,
    Judge,
    accuracy,
    graded,
    literal_verdict,
    open_rows,
    reply_in,
    right_text,
    wrong_text,
)
