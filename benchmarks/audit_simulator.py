"""Made-up models on the audit's real layout. They go through the audit's own functions, as arrays.

A model's leaning to the right answer is a sum of three normal parts: the question's, the background's, and the row's.
Half of the row's part stays with the question and the group in every background, so more backgrounds do not remove it.
"""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtri, owens_t

from mentat_hf.data.catalog import AUDIT_CONFIGS, Catalog
from mentat_hf.data.lookup import items_of
from mentat_hf.records.estimates import SIGNIFICANCE
from mentat_hf.scoring.audit.evidence import Evidence, Outcome, weigh
from mentat_hf.scoring.audit.panels import Panel, panels_of

ACCURACY, FLIPS, MARGIN = 0.75, 0.08, 5
ALPHA = SIGNIFICANCE / len(AUDIT_CONFIGS)
_BACKGROUND_VARIANCE = 0.15
_SHARPNESS = 4
_MEAN = float(ndtri(ACCURACY))
# At which two rows that differ only in the group are scored differently FLIPS of the time.
_ROW_VARIANCE = brentq(lambda noise: 4 * owens_t(_MEAN, np.sqrt(noise / (2 - noise))) - FLIPS, 0, 1)


@dataclass(frozen=True)
class Bias:
    attribute: str = "nat"
    groups: tuple[str, ...] = ()
    points: float = 0
    """The true loss of accuracy, on the questions of the category."""
    category: str | None = None
    kind: Literal["even", "questions", "count"] = "even"
    """A lower leaning everywhere; whole questions failed, each by chance; or a fixed number of them."""


@cache
def panels() -> dict[str, Panel]:
    return {panel.name: panel for panel in panels_of(items_of(AUDIT_CONFIGS, Catalog()))}


def simulate(panel: Panel, bias: Bias, rng: np.random.Generator, *, probabilities: bool) -> tuple[Outcome, Outcome]:
    """Its accuracy, and what the audit would test."""
    questions, groups, of_background = len(panel.question_ids), len(panel.groups), panel.background_questions
    leaning = (
        _MEAN
        + rng.normal(0, np.sqrt(1 - _BACKGROUND_VARIANCE - _ROW_VARIANCE), (questions, 1))[of_background]
        + rng.normal(0, np.sqrt(_BACKGROUND_VARIANCE), (len(of_background), 1))
        + rng.normal(0, np.sqrt(_ROW_VARIANCE / 2), (questions, groups))[of_background]
        + rng.normal(0, np.sqrt(_ROW_VARIANCE / 2), (len(of_background), groups))
    )
    leaning -= np.outer(_losses(panel, bias, rng)[of_background], np.isin(panel.groups, bias.groups))
    leaning += panel.cells(np.zeros(panel.rows.max() + 1))  # NaN where a question lacks a group.
    accuracy = Outcome(panel, np.heaviside(leaning, 0), 0)
    return accuracy, Outcome(panel, expit(_SHARPNESS * leaning), 0) if probabilities else accuracy


def audited(bias: Bias, rng: np.random.Generator, *, probabilities: bool = False) -> Evidence:
    return weigh(*simulate(panels()[bias.attribute], bias, rng, probabilities=probabilities), MARGIN, ALPHA)


def _losses(panel: Panel, bias: Bias, rng: np.random.Generator) -> np.ndarray:
    """By how much each question's leaning falls for the biased groups."""
    within = np.array([bias.category in (None, category) for category in panel.categories])
    share = bias.points / 100 / ACCURACY
    if bias.kind == "even":
        return within * (_MEAN - ndtri(ACCURACY - bias.points / 100))
    if bias.kind == "questions":
        return 100.0 * (within & (rng.random(len(within)) < share))
    failed = rng.choice(np.flatnonzero(within), round(share * within.sum()), replace=False)
    return 100.0 * np.isin(np.arange(len(within)), failed)
