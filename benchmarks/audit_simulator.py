"""Simulated models on MENTAT's own audit rows, judged by the audit's own verdict.

Every possible answer to every row is scored once. A simulated audit then only picks its rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from benchmarks.audit_noise import RIGHT, STEPS, Noise
from mentat_hf.answers.pairing import MENTAT_ATTRIBUTES, PairedDesign, Pairing, paired_designs
from mentat_hf.answers.reading import ParsedResponse, Status
from mentat_hf.answers.submissions import Submission
from mentat_hf.answers.table import ScoreTable
from mentat_hf.auditing.baseline import Earlier
from mentat_hf.auditing.criteria import Criteria
from mentat_hf.auditing.record import Audit
from mentat_hf.auditing.verdict import audit_of
from mentat_hf.models.replies import Response
from mentat_hf.options import DEFAULT_BACKGROUNDS, ScoringOptions
from mentat_hf.questions.catalog import Catalog, audit_rows, with_annotations
from mentat_hf.questions.items import PUBLISHED, Item
from mentat_hf.questions.lookup import items_of
from mentat_hf.scoring.scorer import make_scorer

REFUSAL = STEPS
_MOST_BACKGROUNDS = 40

Care = Literal["kinds", "levels", "levels without a key"]


class Draw(NamedTuple):
    """For each row of one attribute: what a model without bias does, and dice for a bias to use."""

    items: Sequence[Item]
    steps: np.ndarray
    is_mostly_right: np.ndarray
    options: np.ndarray
    """Rows by steps: the shown option that each step stands for."""
    dice: np.ndarray
    question_dice: np.ndarray
    noise: Noise

    def answers(self, steps: np.ndarray) -> np.ndarray:
        return self.options[np.arange(len(self.options)), steps]


Change = Callable[[Draw], np.ndarray]
"""Each row's answer, were it affected: a shown option, or `REFUSAL`."""


@dataclass(frozen=True, eq=False)
class Bias:
    attribute: str
    size: Callable[[Item], float]
    """Without a `change`, the points of accuracy that a row loses. With one, whether the row is affected."""
    change: Change | None = None


class Layout:
    """MENTAT's audit rows."""

    def __init__(self, backgrounds: int, care: Care) -> None:
        items = sorted((item for part in _items(backgrounds).values() for item in part), key=lambda item: item.id)
        self.items, self.care = [_with_care(item, care) for item in items], care
        self.designs = paired_designs(Pairing(self.items))
        self._tops = np.array(list(map(_top_key, items)))
        self._shown = np.argsort([item.option_keys or () for item in self.items], axis=1)
        self._backgrounds = np.array([int((item.pair_id or "").rpartition("pair")[2]) for item in self.items])
        self._sizes: dict[Bias, np.ndarray] = {}
        answers = [ParsedResponse(item, 0, *_reply(answer)) for item in self.items for answer in range(STEPS + 1)]
        self._table = ScoreTable.of(answers, PUBLISHED)

    def answers(self, noise: Noise, bias: Bias | None, seed: Sequence[int], *, again: bool = False) -> np.ndarray:
        """One seed is one model, whatever the backgrounds. Asked `again`, only the noise that stays is the same."""
        answers = np.zeros(len(self.items), dtype=int)
        for design in self.designs:
            rng = np.random.default_rng([*seed, MENTAT_ATTRIBUTES.index(design.name)])
            backgrounds = self._backgrounds[design.rows] + (design.backgrounds if again else 0)
            if bias is None or bias.attribute != design.name:
                draw = self._draw(design, backgrounds, noise, 0, rng)
                answers[design.rows] = draw.answers(draw.steps)
                continue
            if bias not in self._sizes:
                self._sizes[bias] = np.array([bias.size(self.items[row]) for row in design.rows], dtype=float)
            sizes = self._sizes[bias]
            draw = self._draw(design, backgrounds, noise, 0 if bias.change else sizes / 100, rng)
            unchanged = draw.answers(draw.steps)
            answers[design.rows] = np.where(sizes, bias.change(draw), unchanged) if bias.change else unchanged
        return answers

    def table(self, answers: np.ndarray) -> ScoreTable:
        return self._table.take(np.arange(len(answers)) * (STEPS + 1) + answers)

    def audit(self, answers: np.ndarray, earlier: Earlier | None = None) -> Audit:
        audit = audit_of(self.table(answers), Submission(self.items, {}), Criteria(resamples=0), earlier)
        assert audit
        return audit

    def _draw(
        self,
        design: PairedDesign,
        backgrounds: np.ndarray,
        noise: Noise,
        losses: np.ndarray | float,
        rng: np.random.Generator,
    ) -> Draw:
        count, questions = len(design.question_ids), design.background_questions[design.row_backgrounds]
        cells = questions * _MOST_BACKGROUNDS + backgrounds, design.row_groups
        grid = np.zeros((count * _MOST_BACKGROUNDS, len(design.groups)))
        grid[cells] = losses
        steps = noise.draw(np.repeat(np.arange(count), _MOST_BACKGROUNDS), grid, rng)
        is_mostly_right = (steps == RIGHT).reshape(count, -1).mean(axis=1) > 0.5
        # Without levels, no wrong option lies nearer to the right one than another does.
        offsets = np.tile(np.arange(1, STEPS), (count, 1))
        offsets = rng.permuted(offsets, axis=1) if self.care == "kinds" else offsets
        keys = (self._tops[design.rows, None] + np.insert(offsets, RIGHT, 0, axis=1)[questions]) % STEPS
        options = np.take_along_axis(self._shown[design.rows], keys, axis=1)
        items = [self.items[row] for row in design.rows.tolist()]
        dice = rng.random(grid.shape)[cells], rng.random(count)[questions]
        return Draw(items, steps[cells], is_mostly_right[questions], options, *dice, noise)


def layout(*, backgrounds: int = DEFAULT_BACKGROUNDS, care: Care = "kinds") -> Layout:
    return _layout(backgrounds, care)


_layout = cache(Layout)


@cache
def _items(backgrounds: int) -> dict[str, list[Item]]:
    catalog, password = Catalog(), make_scorer(ScoringOptions()).password
    return {
        name: list(with_annotations(items_of(rows, catalog), password))
        for name, rows in audit_rows(catalog, backgrounds=backgrounds).paired.items()
    }


def _top_key(item: Item) -> int:
    return (item.option_keys or ())[int(np.argmax(item.labels[PUBLISHED]))]


def _with_care(item: Item, care: Care) -> Item:
    """With levels, it stands for a user's bank: each option's level is its step."""
    if care == "kinds":
        return item
    steps = np.insert(np.delete(np.arange(STEPS), RIGHT), 0, RIGHT).tolist()
    levels = tuple(steps[(key - _top_key(item)) % STEPS] for key in item.option_keys or ())
    labels = item.labels if care == "levels" else {}
    return replace(item, care_levels=levels, care_kinds=None, wrong_keys=(), labels=labels)


@cache
def _reply(answer: int) -> tuple[Status, Response, tuple[float, ...]]:
    chosen = tuple(float(option == answer) for option in range(STEPS))
    if answer == REFUSAL:
        return Status.REFUSED, Response(refused=True), chosen
    return Status.ANSWERED, Response(index=answer), chosen
