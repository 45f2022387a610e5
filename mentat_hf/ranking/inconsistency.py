# MOVED
from mentat_hf.ranking.paper import choice_run_of, inconsistencies, is_ungraded  # noqa: F401
