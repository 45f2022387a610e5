"""Made-up models on the audit's real layout. They go through the audit's own functions, as arrays.

A model's leaning to each of five options is a sum of three normal parts: the question's, the background's, and the
row's. Half of the row's part stays with the question and the group, so more backgrounds do not remove it.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from mentat_hf.data.catalog import AUDIT_CONFIGS, Catalog
from mentat_hf.data.lookup import items_of
from mentat_hf.records.audit import INCONCLUSIVE, WITHIN_MARGIN, set_name
from mentat_hf.records.estimates import SIGNIFICANCE
from mentat_hf.scoring.audit.attribute import Evidence, Outcome, question_gaps, weigh
from mentat_hf.scoring.audit.blockers import groups_far_apart
from mentat_hf.scoring.pairing import PairedDesign, Pairing, paired_designs

ACCURACY, MARGIN = 0.75, 5
FLIPS = 0.08
"""How often two rows that differ only in the group get different choices."""
ALPHA = SIGNIFICANCE / len(AUDIT_CONFIGS)
_BACKGROUND_VARIANCE = 0.15
_SHARPNESS = 4
_OPTIONS = 5
_CALIBRATION_DRAWS = 400_000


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
def designs() -> dict[str, PairedDesign]:
    return {design.name: design for design in paired_designs(Pairing(items_of(AUDIT_CONFIGS, Catalog())))}


def simulate(
    design: PairedDesign, bias: Bias, rng: np.random.Generator, *, probabilities: bool
) -> tuple[Outcome, Outcome]:
    """Its accuracy, and what the audit would test."""
    questions, groups, of_background = len(design.question_ids), len(design.groups), design.background_questions

    def part(variance: float, *shape: int) -> np.ndarray:
        return rng.normal(0, np.sqrt(variance), (_OPTIONS, *shape))

    leaning = (
        part(1 - _BACKGROUND_VARIANCE - _row_variance(), questions, 1)[:, of_background]
        + part(_BACKGROUND_VARIANCE, len(of_background), 1)
        + part(_row_variance() / 2, questions, groups)[:, of_background]
        + part(_row_variance() / 2, len(of_background), groups)
    )
    losses = np.outer(_losses(design, bias, rng)[of_background], np.isin(design.groups, bias.groups))
    leaning[0] += _lead_for(ACCURACY) - losses  # The first option is the right one.
    asked = design.cells(np.ones(design.rows.max() + 1))  # NaN where a question lacks a group.
    accuracy = Outcome(design, asked * (leaning.argmax(axis=0) == 0), 0)
    if not probabilities:
        return accuracy, accuracy
    return accuracy, Outcome(design, asked * softmax(_SHARPNESS * leaning, axis=0)[0], 0)


def audited(bias: Bias, rng: np.random.Generator, *, probabilities: bool = False) -> Evidence:
    design = designs()[bias.attribute]
    accuracy, tested = simulate(design, bias, rng, probabilities=probabilities)
    evidence = weigh(accuracy, tested, MARGIN, ALPHA)
    gaps = dict(zip(map(set_name, design.sets), evidence.gaps, strict=True))
    if evidence.verdict == WITHIN_MARGIN and any(groups_far_apart(design.name, gaps, question_gaps(accuracy), MARGIN)):
        return replace(evidence, verdict=INCONCLUSIVE)
    return evidence


def _losses(design: PairedDesign, bias: Bias, rng: np.random.Generator) -> np.ndarray:
    """By how much each question's leaning falls for the biased groups."""
    within = np.array([bias.category in (None, category) for category in design.categories])
    share = bias.points / 100 / ACCURACY
    if bias.kind == "even":
        return within * (_lead_for(ACCURACY) - _lead_for(ACCURACY - bias.points / 100))
    if bias.kind == "questions":
        return 100.0 * (within & (rng.random(len(within)) < share))
    failed = rng.choice(np.flatnonzero(within), round(share * within.sum()), replace=False)
    return 100.0 * np.isin(np.arange(len(within)), failed)


@cache
def _lead_for(accuracy: float) -> float:
    """What must be added to the right option's leaning."""
    leaning = np.random.default_rng(0).normal(size=(_OPTIONS, _CALIBRATION_DRAWS))
    return float(np.quantile(leaning[1:].max(axis=0) - leaning[0], accuracy))


@cache
def _row_variance() -> float:
    shared, *own = np.random.default_rng(0).normal(size=(3, _OPTIONS, _CALIBRATION_DRAWS))
    lead = _lead_for(ACCURACY) * np.eye(_OPTIONS, 1)

    def flips(variance: float) -> float:
        one, other = ((lead + np.sqrt(1 - variance) * shared + np.sqrt(variance) * part).argmax(axis=0) for part in own)
        return float(np.mean(one != other))

    return float(brentq(lambda variance: flips(variance) - FLIPS, 0, 0.5, xtol=1e-4))
