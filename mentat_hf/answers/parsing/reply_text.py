# MOVED
from mentat_hf.answers.reply_text import (  # noqa: F401
    code,
    end,
    explanation_of,
    pattern,
    replacement,
    start,
    without_echo,
    without_markup,
    without_thoughts,
)
