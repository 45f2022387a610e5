from collections.abc import Mapping
from dataclasses import dataclass

from mentat_hf.records.estimates import Estimate


@dataclass(frozen=True)
class PanelScores:
    """How often a held-out clinician, and the model, chose the top option of the other clinicians."""

    clinicians: Estimate
    model: Estimate
    difference: Estimate
    """The model minus the clinicians."""


Clinicians = Mapping[str, PanelScores]
"""By category."""
