# MOVED
from mentat_hf.mappings import read_mapping  # noqa: F401
