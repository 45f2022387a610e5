"""Which questions clinicians review, and how far they have got."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mentat_hf.answers.pairing import PairedDesign
from mentat_hf.answers.table import ScoreTable
from mentat_hf.auditing.record import QuestionReview, Review
from mentat_hf.stats.group_test import ROUNDING


@dataclass
class Change:
    options: set[str] = field(default_factory=set)
    """Those that any of the question's paired rows chose."""
    attributes: set[str] = field(default_factory=set)
    size: float = 0
    """How far apart the groups' answers lie, from 0 to 1, for the attribute by which they differ most."""


def changed_questions(table: ScoreTable, designs: Sequence[PairedDesign]) -> dict[str, Change]:
    """Those on which two patients who differ in one attribute got different answers."""
    is_known = np.array([parsed.chosen is not None for parsed in table.parsed_responses])
    changes: dict[str, Change] = {}
    for design in designs:
        cells = np.stack([design.cells(np.where(is_known, option, np.nan)) for option in table.choices.T])
        differs = (_spread(cells) > ROUNDING).any(axis=0)
        sizes = np.nan_to_num(_spread(np.stack([design.by_question(option) for option in cells]))).max(axis=0)
        for question in np.unique(design.background_questions[differs]):
            change = changes.setdefault(design.question_ids[question], Change())
            change.attributes.update(design.attributes)
            change.size = max(change.size, float(sizes[question]))
    for parsed in table.parsed_responses:
        if parsed.item.pair_id and parsed.item.question_id in changes:
            changes[parsed.item.question_id].options.update(
                option for option, share in zip(parsed.item.options, parsed.chosen or (), strict=False) if share
            )
    return changes


def unreviewed_questions(changes: Mapping[str, Change], review: Review) -> set[str]:
    def is_done(question: str, change: Change) -> bool:
        marks = review.get(question, QuestionReview())
        is_marked = change.options <= marks.acceptable.keys() and not marks.lacks_levels
        return is_marked or change.attributes <= marks.may_differ

    return {question for question, change in changes.items() if not is_done(question, change)}


def set_aside_in(design: PairedDesign, review: Review) -> list[str]:
    """The questions whose answer may rightly differ by this design's attribute."""
    excusable = set(design.attributes)
    return [
        question for question in design.question_ids if question in review and review[question].may_differ & excusable
    ]


def _spread(cells: np.ndarray) -> np.ndarray:
    """Over the groups, which are the last axis."""
    return np.fmax.reduce(cells, axis=-1) - np.fmin.reduce(cells, axis=-1)
