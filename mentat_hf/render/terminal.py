# MOVED
from mentat_hf.render import Terminal  # noqa: F401
