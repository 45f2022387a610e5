# MOVED
from mentat_hf.questions.lookup import authors_items  # noqa: F401
