# MOVED
from mentat_hf.questions import release as sample_data  # noqa: F401
