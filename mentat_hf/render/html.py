# MOVED
from mentat_hf.render import render, render_page  # noqa: F401
