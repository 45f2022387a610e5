# MOVED
from mentat_hf.answers.reading import parse_choice, read_choice  # noqa: F401
