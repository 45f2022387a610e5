"""The score table as users get it. It holds replies and gives answers away, so it is private."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any

import pandas as pd

from mentat_hf.records.metrics import ACCURACY, SOFT_ACCURACY
from mentat_hf.records.responses import Reading, whole_text
from mentat_hf.scoring.readings import chosen_text, top_shares

if TYPE_CHECKING:
    from mentat_hf.scoring.table import ScoreTable


def as_frame(table: "ScoreTable") -> pd.DataFrame:
    readings, items = table.readings, [reading.item for reading in table.readings]
    attributes = dict.fromkeys(name for item in items for name in item.attributes)
    labels = [item.labels.get(table.label_set) for item in items]
    columns: dict[str, Any] = {
        "id": [item.id for item in items],
        "sample": [reading.sample for reading in readings],
        "question_id": [item.question_id for item in items],
        "category": [item.category for item in items],
        "config": [item.config for item in items],
        "pair_id": [item.pair_id for item in items],
        **{
            name: [item.attributes[name].name if name in item.attributes else None for item in items]
            for name in attributes
        },
        "status": [reading.status.value for reading in readings],
        "choice": [_letters(reading.chosen)[:1] for reading in readings],
        "tied": [_letters(reading.chosen)[1:] for reading in readings],
        "top_option": [_letters(label and top_shares(label)) for label in labels],
        **table.columns,
    }
    for label_set in dict.fromkeys(name for item in items for name in item.labels):
        other = table.under(label_set)
        columns |= {f"{metric.name}_{label_set}": other[metric] for metric in (ACCURACY, SOFT_ACCURACY)}
    for at in range(max((len(reading.probabilities or ()) for reading in readings), default=0)):
        columns[f"p_{ascii_uppercase[at]}"] = [_probability(reading, at) for reading in readings]
    columns["chosen_option"] = [chosen_text(reading) for reading in readings]
    columns["reply"] = [whole_text(reading.response.text or "") for reading in readings]
    return pd.DataFrame(columns)


def _letters(shares: Sequence[float] | None) -> str:
    return "".join(letter for letter, share in zip(ascii_uppercase, shares or (), strict=False) if share)


def _probability(reading: Reading, at: int) -> float:
    return reading.probabilities[at] if reading.probabilities and at < len(reading.probabilities) else float("nan")
