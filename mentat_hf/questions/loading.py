# MOVED
from mentat_hf.questions.banks import arrow_table, load, warn_if_sample  # noqa: F401
