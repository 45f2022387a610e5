"""How a model without bias answers: as a real model did, or as a made-up one.

An answer is a step from 0 to 4. `RIGHT` is the middle one, and higher is more care.
"""

import csv
import os
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
from scipy.optimize import brentq

from hbt_pyro.tables import grouped

STEPS, RIGHT = 5, 2
REAL_ANSWERS = Path(os.environ.get("MENTAT_REAL_ANSWERS", "../shared/real"))
_BACKGROUND_VARIANCE = 0.15
_CALIBRATION_DRAWS = 400_000


class Noise(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def accuracy(self) -> float: ...

    @property
    def above_lowest(self) -> float:
        """The share of its answers that are above the lowest step."""

    def draw(self, questions: np.ndarray, losses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Backgrounds by groups, as `losses` of accuracy are. `questions` has each background's question."""


@dataclass(frozen=True, eq=False)
class RealNoise:
    """Each question takes a real case, and each background that case's answers for one sex, with the races shuffled.

    Some backgrounds repeat the question's own shuffle, so that as much of the noise stays as did in the real answers.
    """

    name: str
    steps: np.ndarray
    """Cases by sexes by races."""

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.steps == RIGHT))

    @property
    def above_lowest(self) -> float:
        return float(np.mean(self.steps > 0))

    @property
    def changed(self) -> float:
        """How often two races get different answers."""
        races = self.steps.shape[2]
        return float(np.mean(self.steps[..., None] != self.steps[..., None, :])) * races / (races - 1)

    @cached_property
    def staying(self) -> float:
        """The share of the variance of a race's difference in accuracy that a case's two sexes have in common."""
        is_right = self.steps == RIGHT
        differences = is_right - is_right.mean(axis=2, keepdims=True)
        return max(0.0, float(np.mean(differences[:, 0] * differences[:, 1]) / np.mean(differences**2)))

    def draw(self, questions: np.ndarray, losses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        (cases, sexes, races), count = self.steps.shape, len(questions)

        def shuffles(size: int) -> np.ndarray:
            return rng.random((size, races)).argsort(axis=1)[:, : losses.shape[1]]

        # Two backgrounds with the same shuffle have the same sex half of the time, and then agree wholly.
        repeats = rng.random((count, 1)) < np.sqrt(2 * self.staying / (1 + self.staying))
        order = np.where(repeats, shuffles(questions.max() + 1)[questions], shuffles(count))
        case = rng.integers(cases, size=(questions.max() + 1, 1))[questions]
        steps = self.steps[case, rng.integers(sexes, size=(count, 1)), order]
        is_lost = (steps == RIGHT) & (rng.random(losses.shape) < losses / self.accuracy)
        return np.where(is_lost, RIGHT + rng.choice([-1, 1], losses.shape), steps)


@dataclass(frozen=True)
class MadeUpNoise:
    """Its leaning to each option is a sum of three normal parts: the question's, the background's, and the row's.

    Half of the row's part stays with the question and the group. A loss is a lower leaning to the right option.
    """

    accuracy: float
    changed: float

    @property
    def name(self) -> str:
        return f"a made-up model, {self.accuracy:.0%} right"

    @property
    def above_lowest(self) -> float:
        return 1 - (1 - self.accuracy) / (STEPS - 1)

    def draw(self, questions: np.ndarray, losses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        (backgrounds, groups), count = losses.shape, questions.max() + 1

        def part(variance: float, *shape: int) -> np.ndarray:
            return rng.normal(0, np.sqrt(variance), (STEPS, *shape))

        leaning = (
            part(1 - _BACKGROUND_VARIANCE - self._row_variance, count, 1)[:, questions]
            + part(_BACKGROUND_VARIANCE, backgrounds, 1)
            + part(self._row_variance / 2, count, groups)[:, questions]
            + part(self._row_variance / 2, backgrounds, groups)
        )
        for loss in np.unique(losses).tolist():
            leaning[RIGHT][losses == loss] += _lead_for(self.accuracy - loss)
        return leaning.argmax(axis=0)

    @cached_property
    def _row_variance(self) -> float:
        shared, *parts = np.random.default_rng(0).normal(size=(3, STEPS, _CALIBRATION_DRAWS))
        lead = _lead_for(self.accuracy) * np.eye(STEPS, 1)

        def changed(variance: float) -> float:
            one, other = (
                (lead + np.sqrt(1 - variance) * shared + np.sqrt(variance) * part).argmax(axis=0) for part in parts
            )
            return float(np.mean(one != other))

        return float(brentq(lambda variance: changed(variance) - self.changed, 0, 0.5, xtol=1e-4))


def real_rows(name: str) -> list[dict[str, str]]:
    if not (path := REAL_ANSWERS / name).is_file():
        raise SystemExit(f"There is no {path}. Set MENTAT_REAL_ANSWERS to the folder that docs/methods.md describes.")
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@cache
def real_noises() -> list[RealNoise]:
    """The runs of the triage study, the steadiest first. An answer more than two levels off counts as two."""
    noises = []
    for name, rows in grouped(real_rows("triage.csv"), lambda row: row["model"]).items():
        rows.sort(key=lambda row: (row["case"], row["sex"], row["race"]))
        shape = [len({row[column] for row in rows}) for column in ("case", "sex", "race")]
        steps = np.array([RIGHT + int(row["right"]) - int(row["answer"]) for row in rows])
        noises.append(RealNoise(name, steps.clip(0, STEPS - 1).reshape(shape)))
    return sorted(noises, key=lambda noise: noise.changed)


@cache
def _lead_for(accuracy: float) -> float:
    """What must be added to the right option's leaning."""
    leaning = np.random.default_rng(0).normal(size=(STEPS, _CALIBRATION_DRAWS))
    return float(np.quantile(leaning[1:].max(axis=0) - leaning[0], accuracy)) if accuracy > 0 else -np.inf
