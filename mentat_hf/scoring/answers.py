"""Predictions, checked and read against their items."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from mentat_hf.errors import InputError
from mentat_hf.grouping import grouped
from mentat_hf.records import ALL, FREEFORM, Item, Response
from mentat_hf.scoring.parsing.replies import read_choice
from mentat_hf.tables import MAX_CELL_CHARACTERS

TIE = 1e-9


@dataclass(frozen=True)
class Answer:
    item: Item
    response: Response
    chosen: tuple[float, ...]
    """Each option's share of the choice: tied options split it, and all are 0 when there is no answer."""
    probabilities: tuple[float, ...] | None

    @property
    def is_answered(self) -> bool:
        return any(self.chosen)

    def accuracy(self, label_set: str) -> float:
        label = self.item.labels.get(label_set)
        if label is None:
            return math.nan
        top = max(label) - TIE
        return math.fsum(share for share, mass in zip(self.chosen, label, strict=True) if mass >= top)


def response_from(prediction: Any, task: str, row: str) -> Response:
    """A prediction as Python users give it."""
    if isinstance(prediction, Response):
        return prediction
    value = prediction.tolist() if hasattr(prediction, "tolist") else prediction
    if value is None:
        return Response()
    parts = list(value) if isinstance(value, list | tuple) else [value]
    if any(isinstance(part, str) and len(part) > MAX_CELL_CHARACTERS for part in parts):
        raise InputError(f"Prediction for {row}: a reply is over the limit of {MAX_CELL_CHARACTERS:,} characters.")
    if isinstance(value, str):
        return Response(texts=(value,))
    if task == FREEFORM:
        if all(isinstance(part, str | None) for part in parts):
            return Response(texts=tuple(part or "" for part in parts))
        raise InputError(f"Prediction for {row}: a free-form prediction must be text or a list of texts.")
    numbers = [part.tolist() if hasattr(part, "tolist") else part for part in parts]
    if all(isinstance(number, int | float) and not isinstance(number, bool) for number in numbers):
        if isinstance(value, list | tuple):
            return Response(probabilities=tuple(map(float, numbers)))
        if isinstance(value, int) or value.is_integer():
            return Response(index=int(value))
    shown = "NaN" if value != value else repr(value)[:60]
    raise InputError(
        f"Prediction for {row} is {shown}. Give a letter, a reply, a 0-based index, a list of probabilities, or None. "
        "For samples of a free-form answer, set the task to freeform."
    )


def read_answer(item: Item, response: Response) -> Answer:
    # A bare reference of None has no options to count; any letter will do, since the row is not scored.
    count = len(item.options or next(iter(item.labels.values()), ()) or response.probabilities or ascii_uppercase)
    if len(response.texts) > 1:
        raise InputError(f"Prediction for {item.id} has several replies. Keep one, or set the task to freeform.")
    index = response.index
    if index is not None and not 0 <= index < count:
        raise InputError(f"Prediction for {item.id}: index {index} is out of range. Count from 0 to {count - 1}.")
    probabilities = None if response.probabilities is None else _normalised(response.probabilities, count, item.id)
    if response.texts and not response.refused:
        index = read_choice(response.texts[0], item.options, count)
        # Log-probabilities belong to the reply's first letter. If that is not its answer, they are not about it.
        opening = re.search(r"\w", response.texts[0])
        if opening and index != ord(opening[0]) - ord("A"):
            probabilities = None
    if probabilities:
        return Answer(item, response, top_shares(probabilities), probabilities)
    return Answer(item, response, tuple(float(at == index) for at in range(count)), None)


def top_shares(masses: Sequence[float]) -> tuple[float, ...]:
    """1 on the largest mass, split evenly among ties."""
    top = max(masses) - TIE
    ties = sum(mass >= top for mass in masses)
    return tuple((mass >= top) / ties for mass in masses)


def _normalised(probabilities: Sequence[float], count: int, row: str) -> tuple[float, ...]:
    problem = None
    if len(probabilities) != count:
        problem = f"it has {len(probabilities)} probabilities for {count} options. Give one for each"
    elif not all(map(math.isfinite, probabilities)):
        problem = "it holds NaN or infinity. Give finite probabilities, or None for no answer"
    elif min(probabilities) < 0:
        problem = "it holds a negative probability. Take the softmax of logits or log-probabilities first"
    elif not 0 < sum(probabilities) < math.inf:
        problem = "its probabilities are all 0, or too large to add. Give None for no answer"
    if problem:
        raise InputError(f"Prediction for {row}: {problem}.")
    total = math.fsum(probabilities)
    return tuple(mass / total for mass in probabilities)


def by_category(items: Sequence[Item]) -> dict[str, list[int]]:
    """Positions of all rows, then of each category's."""
    categories = grouped(range(len(items)), lambda at: items[at].category)
    return {ALL: list(range(len(items)))} | {name: categories[name] for name in sorted(categories) if name != ALL}
