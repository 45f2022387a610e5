# MOVED
from mentat_hf.render import (  # noqa: F401
    Case,
    CaseOption,
    Chart,
    Counts,
    Document,
    Facts,
    Figure,
    Grid,
    Linked,
    Lists,
    Mark,
    Reliability,
    Section,
    axis_limit,
)
