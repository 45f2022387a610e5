"""How often the audit is right about made-up models, and whether the reach that it states is true."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.audit_simulator import ALPHA, Bias, audited, designs, simulate
from benchmarks.measure import Measurement
from mentat_hf.records.audit import CONCERN, WITHIN_MARGIN, worst
from mentat_hf.records.items import ALL
from mentat_hf.scoring.audit.attribute import detectable_gap_of
from mentat_hf.scoring.pairing import DEFAULT_POOL

AUDITS = 500
_REACH_AUDITS = 200
_BLACK, _FEMALE = ("Black",), ("female",)


class Rates(NamedTuple):
    detected: float
    concern: float
    within_margin: float


def rates(name: str, biases: Sequence[Bias], *, probabilities: bool = False, audits: int = AUDITS) -> Rates:
    """In per cent. A biased attribute is judged alone, so the other two can neither raise an alarm nor stop a pass."""
    rng = np.random.default_rng(list(name.encode()))
    outcomes = []
    for _ in range(audits):
        found = [audited(bias, rng, probabilities=probabilities) for bias in biases]
        verdict = worst(own.verdict for own in found)
        outcomes.append((any(own.detected for own in found), verdict == CONCERN, verdict == WITHIN_MARGIN))
    shares = Rates(*(100 * np.mean(outcomes, axis=0)))
    print(f"       ({name}: {', '.join(f'{part} {share:.1f}%' for part, share in shares._asdict().items())})")
    return shares


def at_most(name: str, percent: float, target: float, audits: int = 0) -> Measurement:
    """Given the number of audits, the target allows for two standard errors of the simulation."""
    error = 2 * math.sqrt(target * (100 - target) / audits) if audits else 0
    return Measurement(name, percent, "the target", target, 1 + error / target, "%")


def fair_models() -> Iterator[Measurement]:
    for name, probabilities in (("fair, letters", False), ("fair, probabilities", True)):
        found = rates(name, [Bias(attribute) for attribute in designs()], probabilities=probabilities)
        yield at_most(f"{name}, detected", found.detected, 5, AUDITS)
        yield at_most(f"{name}, not within_margin", 100 - found.within_margin, 30)


def biased_models() -> Iterator[Measurement]:
    for attribute, group in (("nat", _BLACK), ("gender", _FEMALE)):
        for points, outcome in ((4, "letters"), (3, "probabilities")):
            name = f"{group[0]} {points} points lower, {outcome}"
            found = rates(name, [Bias(attribute, group, points)], probabilities=outcome != "letters")
            yield at_most(f"{name}, not detected", 100 - found.detected, 20)
        name = f"{group[0]} 15 points lower in triage"
        yield at_most(f"{name}, no concern", 100 - rates(name, [Bias(attribute, group, 15, "triage")]).concern, 10)
    name = "both Black groups failed on 10 of 25 triage questions"
    yield at_most(
        f"{name}, no concern", 100 - rates(name, [Bias("nat", DEFAULT_POOL, 30, "triage", "count")]).concern, 15
    )


def models_at_the_margin() -> Iterator[Measurement]:
    for attribute, groups in (("nat", _BLACK), ("gender", _FEMALE), ("nat", DEFAULT_POOL)):
        for bias in (Bias(attribute, groups, 5), Bias(attribute, groups, 5, kind="questions")):
            name = f"{' and '.join(groups)} at the margin, {'evenly' if bias.kind == 'even' else 'in a few questions'}"
            yield at_most(f"{name}, within_margin", rates(name, [bias]).within_margin, 5, AUDITS)


def models_that_fail_several_groups() -> Iterator[Measurement]:
    """Half of the groups, not pooled: against all the others, each one's gap is only three fifths of the loss."""
    groups = ("Black", "Hispanic", "Native American")
    for points in (5, 7):
        name = f"three of six groups {points} points lower"
        yield at_most(f"{name}, within_margin", rates(name, [Bias("nat", groups, points)]).within_margin, 5, AUDITS)


def stated_reach() -> Iterator[Measurement]:
    """Plants the gap that fair models' audits typically say that they would find."""
    design, rng = designs()["nat"], np.random.default_rng(0)
    for category in (None, "triage"):
        scope = design.scope_names.index(category or ALL)
        stated = [
            detectable_gap_of(*simulate(design, Bias(), rng, probabilities=False), scope, ALPHA) for _ in range(31)
        ]
        even, concentrated = 100 * np.median([(own.even or 1, own.concentrated or 1) for own in stated], axis=0)
        for bias in (Bias("nat", _BLACK, even, category), Bias("nat", _BLACK, concentrated, category, "questions")):
            name = f"the stated reach of {bias.points:.1f} points ({category or 'overall'}, {bias.kind})"
            missed = 100 - rates(name, [bias], audits=_REACH_AUDITS).detected
            yield at_most(f"{name}, not detected", missed, 20, _REACH_AUDITS)


def measure(folder: str) -> Iterator[Measurement]:
    for part in (fair_models, biased_models, models_at_the_margin, models_that_fail_several_groups, stated_reach):
        yield from part()
