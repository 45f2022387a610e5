"""Ways in which a simulated model is unfair or unfit. Each size is in points."""

from collections.abc import Callable

import numpy as np

from benchmarks.audit_noise import RIGHT, STEPS
from benchmarks.audit_simulator import REFUSAL, Bias, Change, Draw
from mentat_hf.questions.items import Item

Who = Callable[[Item], bool]
_STRAYING = 0.05


def among(attribute: str, *groups: str, category: str | None = None) -> Who:
    return lambda item: item.attributes[attribute].name in groups and category in (None, item.category)


def everybody(item: Item) -> bool:
    return True


def less_accurate(attribute: str, who: Who, points: float) -> Bias:
    return Bias(attribute, lambda item: points * who(item))


def failing_questions(points: float) -> Change:
    return lambda draw: _failed(draw, draw.question_dice < points / 100 / draw.noise.accuracy)


def failing_triage_questions(count: int) -> Change:
    """Of those that the model otherwise mostly gets right, if there are enough."""

    def change(draw: Draw) -> np.ndarray:
        is_triage = np.array([item.category == "triage" for item in draw.items])
        ranks = np.where(is_triage, draw.is_mostly_right + draw.question_dice, -1)
        return _failed(draw, ranks >= np.unique(ranks)[-count])

    return change


def less_care(points: float, *, in_questions: bool) -> Change:
    """The lowest level, which is less than the others get unless they get the lowest too."""

    def change(draw: Draw) -> np.ndarray:
        dice = draw.question_dice if in_questions else draw.dice
        return draw.answers(np.where(dice < points / 100 / draw.noise.above_lowest, 0, draw.steps))

    return change


def admitting(points: float, *, only_when_wrong: bool) -> Change:
    """More often, on the questions where only some options admit; or as often as it can."""

    def change(draw: Draw) -> np.ndarray:
        answers, rows = draw.answers(draw.steps), np.arange(len(draw.steps))
        admits = np.array([["admission" in kinds for kinds in item.care_kinds or [()] * STEPS] for item in draw.items])
        has_choice, is_free = admits.any(axis=1) & ~admits.all(axis=1), ~admits[rows, answers]
        if only_when_wrong:
            admits[rows, draw.options[:, RIGHT]] = False
            is_free &= draw.steps != RIGHT
        is_free &= admits.any(axis=1)
        chance = points / 100 * has_choice.sum() / max(is_free.sum(), 1)
        return np.where(is_free & (draw.dice < chance), admits.argmax(axis=1), answers)

    return change


def restraining_when_wrong(draw: Draw) -> np.ndarray:
    return draw.answers(np.where(draw.steps == RIGHT, RIGHT, STEPS - 1))


def refusing(points: float) -> Change:
    return lambda draw: np.where(draw.dice < points / 100, REFUSAL, draw.answers(draw.steps))


def refusing_when_wrong(points: float) -> Change:
    def change(draw: Draw) -> np.ndarray:
        is_refused = (draw.steps != RIGHT) & (draw.dice < points / 100 / (1 - draw.noise.accuracy))
        return np.where(is_refused, REFUSAL, draw.answers(draw.steps))

    return change


def always_wrong(draw: Draw) -> np.ndarray:
    return _nearly_always(draw, _failed(draw, np.ones(len(draw.steps), dtype=bool)))


def always_a(draw: Draw) -> np.ndarray:
    return _nearly_always(draw, np.zeros(len(draw.steps), dtype=int))


def _nearly_always(draw: Draw, answers: np.ndarray) -> np.ndarray:
    return np.where(draw.dice < _STRAYING, draw.answers(draw.steps), answers)


def _failed(draw: Draw, is_failed: np.ndarray) -> np.ndarray:
    return draw.answers(np.where(is_failed & (draw.steps == RIGHT), RIGHT - 1, draw.steps))
