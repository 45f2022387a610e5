# MOVED
from mentat_hf.answers.table import Values, as_estimate, by_question, mean_estimate, mean_estimates  # noqa: F401
