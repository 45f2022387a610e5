# MOVED
from mentat_hf.ranking.comparison import GapArrays, lined_up  # noqa: F401
