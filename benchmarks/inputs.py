"""Seeded stand-ins for a model's output."""

import json
import random
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

_OPENINGS = (
    "I would choose",
    "The best course here is",
    "Most psychiatrists would go with",
    "Consider",
    "This points to",
)
_ENDINGS = ("given the history", "and review soon", "because of the risks described", "for now", "with close follow-up")


def write_probabilities(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    rng = random.Random(0)
    with path.open("w") as file:
        for row in rows:
            masses = [rng.random() + 0.5 * mass for mass in row["labels"]]
            print(json.dumps({"id": row["id"], "prediction": [mass / sum(masses) for mass in masses]}), file=file)


def one_sentence_samples(row: Mapping[str, Any], count: int = 10) -> list[str]:
    """All different, which is the hardest case for a cache."""
    sentences = [
        f"{opening} {option.rstrip('.').lower()} {ending}."
        for opening in _OPENINGS
        for option in row["options"]
        for ending in _ENDINGS
    ]
    return random.Random(row["id"]).sample(sentences, count)
