# MOVED
from mentat_hf.stats.significance import rank_ranges  # noqa: F401
