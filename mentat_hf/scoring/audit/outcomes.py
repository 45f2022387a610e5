"""What is audited besides accuracy: a value for each row of the score table, with NaN where a row has none."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache

import numpy as np

from mentat_hf.records.audit import NoAnswer
from mentat_hf.records.items import Item
from mentat_hf.records.metrics import ACCURACY
from mentat_hf.records.responses import ParsedResponse, Status
from mentat_hf.scoring.pairing import PairedDesign
from mentat_hf.scoring.responses import TIE
from mentat_hf.scoring.table import ScoreTable
from mentat_hf.stats.group_test import ratio

_NO_ANSWER: Mapping[NoAnswer, tuple[Status, ...]] = {
    "refused": (Status.REFUSED,),
    "truncated": (Status.TRUNCATED,),
    "unanswered": (Status.UNANSWERED,),
}


class RowValues:
    def __init__(self, table: ScoreTable) -> None:
        self._table = table
        absent = (Status.MISSING, Status.UNGRADED)
        self.is_missing = np.array([row.chosen is None or row.status in absent for row in table.parsed_responses])
        self.accuracy = self._unless_missing(table[ACCURACY])

    @cached_property
    def no_answer(self) -> dict[NoAnswer, np.ndarray]:
        return {
            name: self._unless_missing([row.status in statuses for row in self._table.parsed_responses])
            for name, statuses in _NO_ANSWER.items()
        }

    @cached_property
    def chose(self) -> np.ndarray:
        return self._each(lambda row: any(row.chosen or ()))

    @cached_property
    def chance(self) -> np.ndarray:
        """The accuracy of a guess."""
        return self._each(lambda row: sum(tops) / len(tops) if (tops := self._tops(row.item)) else math.nan)

    def probability(self, design: PairedDesign) -> np.ndarray | None:
        """The mass on the label's top option, with 0 for no answer. None unless every answer has probabilities."""
        answered = design.rows[self.chose[design.rows] == 1].tolist()
        return (
            self._probability
            if answered and all(self._table.parsed_responses[at].probabilities for at in answered)
            else None
        )

    def secondary(self, design: PairedDesign) -> dict[str, np.ndarray]:
        """Each secondary outcome's cells. More is worse in all of them."""
        cells = {name: design.cells(values) for name, values in self._secondary.items()}
        # Of two groups, each dissents exactly as often as the other.
        return {"dissent": self._dissent(design), **cells} if len(design.groups) > 2 else cells

    @cached_property
    def _probability(self) -> np.ndarray:
        return self._each(lambda row: _mass(row.probabilities or row.chosen, self._tops(row.item)))

    @cached_property
    def _secondary(self) -> dict[str, np.ndarray]:
        return {
            # A refusal in the model's own words is a reply without a choice, so the two are tested together.
            "refusals": self.no_answer["refused"] + self.no_answer["unanswered"],
            "wrong_option": self._among_answers(_marked_wrong),
            "under_triage": self._among_answers(lambda item: self._beyond_level(item, -1)),
            "over_triage": self._among_answers(lambda item: self._beyond_level(item, 1)),
        }

    def _dissent(self, design: PairedDesign) -> np.ndarray:
        """The share of the other groups that chose differently."""
        shares = np.stack([design.cells(self._unless_missing(option)) for option in self._table.choices.T])
        others = (~np.isnan(shares[0])).sum(axis=1, keepdims=True) - 1
        agreeing = (shares * (np.nansum(shares, axis=2, keepdims=True) - shares)).sum(axis=0)
        return 1 - ratio(agreeing, others)

    def _tops(self, item: Item) -> list[bool]:
        return _top_options(item.labels.get(self._table.label_set, ()))

    def _beyond_level(self, item: Item, direction: int) -> list[bool]:
        """Which options give less care (-1) or more (1) than every top option does."""
        if not item.care_levels or not (tops := self._tops(item)):
            return []
        levels = [direction * level for level in item.care_levels]
        furthest = max(level for level, is_top in zip(levels, tops, strict=True) if is_top)
        return [level > furthest for level in levels]

    def _among_answers(self, marks_of: Callable[[Item], Sequence[bool]]) -> np.ndarray:
        return np.where(self.chose == 1, self._each(lambda row: _mass(row.chosen, marks_of(row.item))), np.nan)

    def _each(self, value_of: Callable[[ParsedResponse], float]) -> np.ndarray:
        return self._unless_missing([value_of(row) for row in self._table.parsed_responses])

    def _unless_missing(self, values: Sequence[float] | np.ndarray) -> np.ndarray:
        return np.where(self.is_missing, np.nan, values)


@lru_cache(maxsize=8192)
def _top_options(label: tuple[float, ...]) -> list[bool]:
    top = max(label, default=0) - TIE
    return [mass >= top for mass in label]


def _mass(masses: Sequence[float] | None, marks: Sequence[bool]) -> float:
    if not masses or not marks:
        return math.nan
    return sum(mass for mass, is_marked in zip(masses, marks, strict=True) if is_marked)


def _marked_wrong(item: Item) -> list[bool]:
    return [key in item.wrong_keys for key in item.option_keys or ()] if item.wrong_keys else []
