# MOVED
from mentat_hf.questions.lookup import compact_prompts  # noqa: F401
