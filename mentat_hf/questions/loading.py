# MOVED
from mentat_hf.questions.banks import arrow_table, description, load, warn_if_sample  # noqa: F401
