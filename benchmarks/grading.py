"""How often the corrected accuracy's interval covers, and what the local judge costs."""

import time
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from benchmarks.measure import Measurement, timed
from mentat_hf.judge.check import check_cases
from mentat_hf.judge.local import Encoders, commitments
from mentat_hf.stats import RATE, Bootstrap, corrected_rate, mean_interval

_QUESTIONS, _STUDIES = 100, 200
_JUDGES = {"perfect": (0.0, 0.0), "rare errors": (0.0, 0.04), "harsh": (0.03, 0.25), "lenient": (0.3, 0.02)}
"""How often a wrong reply is credited, and a right one missed."""


class Coverage(NamedTuple):
    corrected: float
    uncorrected: float
    width: float


def coverage(accuracy: float, errors: tuple[float, float], sheet: int, samples: int, studies: int) -> Coverage:
    """Questions differ in difficulty, and a judge that errs on a question errs on all its replies of that kind."""
    rng, bootstrap = np.random.default_rng([sheet, samples]), Bootstrap(1000)
    outcomes, ones = [], np.ones(_QUESTIONS)
    for _ in range(studies):
        true = rng.random((_QUESTIONS, samples)) < rng.beta(accuracy, 1 - accuracy, (_QUESTIONS, 1))
        credits, misses = rng.random((2, _QUESTIONS, 1)) < np.reshape(errors, (2, 1, 1))
        judged = np.where(true, ~misses, credits)
        # A sheet takes one reply of each question before a second of any.
        is_reviewed = np.arange(_QUESTIONS)[:, None] + _QUESTIONS * np.arange(samples) < sheet
        seen = is_reviewed.sum(axis=1)
        slips = ((true.astype(float) - judged) * is_reviewed).sum(axis=1) / np.where(seen, seen, np.nan)
        _, corrected = corrected_rate(judged.mean(axis=1), ones, ones, slips, bootstrap)
        plain = mean_interval(judged.mean(axis=1), ones, RATE, bootstrap)
        assert corrected and plain
        width = min(corrected[1], 1) - max(corrected[0], 0)
        outcomes.append([*(low <= accuracy <= high for low, high in (corrected, plain)), width])
    return Coverage(*np.mean(outcomes, axis=0))


def coverages() -> Iterator[Measurement]:
    for (name, errors), (sheet, samples) in product(
        _JUDGES.items(), [(10, 1), (30, 1), (100, 1), (100, 10), (300, 10)]
    ):
        found = np.array([coverage(accuracy, errors, sheet, samples, _STUDIES) for accuracy in (0.3, 0.7, 0.95)])
        worst = Coverage(found[:, 0].min(), found[:, 1].min(), found[:, 2].max())
        title = (
            f"intervals that miss, {name} judge, sheet of {sheet}, {samples} a question "
            f"(width up to {worst.width:.2f}; uncorrected, {1 - worst.uncorrected:.0%} miss)"
        )
        yield Measurement(title, 100 * (1 - worst.corrected), "the nominal rate", 5, 1, "%")


def speed() -> Measurement:
    cases, encoders = check_cases(), Encoders("cpu")
    ours, _ = timed(
        lambda: [commitments(case.reply, case.options, encoders) for case in cases], clock=time.process_time
    )
    pairs = [[(case.reply, option) for option in case.options] for case in cases]
    theirs, _ = timed(lambda: list(map(encoders.infer, pairs)), clock=time.process_time)
    return Measurement(
        "local judge, a reply", ours / len(cases), "entailment of each option", theirs / len(cases), 1, "CPU-s"
    )


def measure(folder: str) -> Iterator[Measurement]:
    yield from coverages()
    yield speed()
