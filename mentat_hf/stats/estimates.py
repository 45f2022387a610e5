# MOVED
from mentat_hf.stats import SIGNIFICANCE, UNDEFINED, Estimate, Scores  # noqa: F401
