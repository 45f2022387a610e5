# MOVED
from mentat_hf.ranking.comparison_report import differences_section, gap_changes_section  # noqa: F401
