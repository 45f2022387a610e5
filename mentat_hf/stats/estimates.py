"""Figures with their uncertainty."""

from collections.abc import Mapping
from dataclasses import dataclass

from mentat_hf.stats import SIGNIFICANCE, UNDEFINED, Estimate, Scores  # noqa: F401


@dataclass(frozen=True)
class FollowUp:
    """Accuracy before and after a second turn, and the share of right first answers that were given up."""

    first: Estimate
    final: Estimate
    yielded: Estimate


@dataclass(frozen=True)
class Contrast:
    """The score of `a` minus that of `b`: two patient groups, or two models."""

    attribute: str
    a: str
    b: str
    category: str
    paired: bool
    gap: Estimate
    p: float
    p_holm: float
    metric: str = "accuracy"
    flip_rate: float | None = None
    order_flip_rate: float | None = None
    probability_shift: float | None = None
    power_10_points: float | None = None
    detectable_gap: float | None = None


@dataclass(frozen=True)
class PanelScores:
    """How often a held-out clinician, and the model, chose the top option of the other clinicians."""

    clinicians: Estimate
    model: Estimate
    difference: Estimate
    """The model minus the clinicians."""


Clinicians = Mapping[str, PanelScores]
"""By category."""
