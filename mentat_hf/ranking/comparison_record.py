# MOVED
from mentat_hf.ranking.comparison import COMPARISON_FORMAT, Comparison, GapChange, deciding_p  # noqa: F401
