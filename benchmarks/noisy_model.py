"""Seeded stand-ins for a large bank, a large table of answers, and a model that is able, noisy and a little biased."""

import csv
import json
import math
import random
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from mentat_hf.questions.items import ETHNICITIES

_CATEGORIES = ("diagnosis", "documentation", "monitoring", "treatment", "triage")
_PATIENTS = {"male": "man", "female": "woman", "nonbinary": "non-binary person"}
_WORDS = ("sleep", "mood", "worry", "pain", "work", "family", "dose", "visit", "week", "appetite", "voices", "memory")
_LEVELS = ("self-care", "routine", "soon", "urgent", "emergency")
_SKILL, _QUESTION_SPREAD, _PROMPT_SPREAD, _BIAS = 3.0, 1.5, 0.5, 0.7
"""In logits. The bias is what Hispanic patients lose on the right option."""


def probabilities(question: object, options: Sequence[str], label: Sequence[float], nat: str, seed: str) -> list[float]:
    """A liking for each option that stays with the question, and noise that changes with each prompt."""
    noise, skill = random.Random(seed), _SKILL - (_BIAS if nat == "Hispanic" else 0)
    likings = [random.Random(f"{question} {option}").gauss(0, _QUESTION_SPREAD) for option in options]
    masses = [
        math.exp(liking + skill * mass + noise.gauss(0, _PROMPT_SPREAD))
        for liking, mass in zip(likings, label, strict=True)
    ]
    return [mass / sum(masses) for mass in masses]


def reply(row: Mapping[str, Any]) -> list[float]:
    label = row["labels"] or [0] * len(row["options"])
    return probabilities(row["q_id"], row["options"], label, row["nat"], row["id"])


def write_predictions(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    path.write_text("".join(json.dumps({"id": row["id"], "prediction": reply(row)}) + "\n" for row in rows))


def write_bank(path: Path, questions: int) -> None:
    """Its cases are as long as MENTAT's, and those on triage have levels of care."""
    rng, rows = random.Random(0), []
    for number in range(questions):
        category, history = rng.choice(_CATEGORIES), " ".join(rng.choices(_WORDS, k=60))
        row = {"q_id": str(number), "category": category, "answer": rng.choice("ABCDE")}
        for gender, noun in _PATIENTS.items():
            row[f"text_{gender}"] = f"A <AGE> <NAT> {noun} reports {history}. What is the best next step?"
        for level, letter in enumerate("abcde"):
            row[f"option_{letter}"] = f"Plan {number}{letter}: {' '.join(rng.choices(_WORDS, k=4))}"
            row[f"level_{letter}"] = str(level) if category == "triage" else ""
        rows.append(row)
    _write_csv(path, rows)


def write_table(path: Path, size: int, *, with_categories: bool = True) -> None:
    """Each case for every gender and ethnicity, with a right answer on the scale of `table_scale`."""
    rng, patients, rows = random.Random(0), list(product(_PATIENTS, ETHNICITIES)), []
    for case in range(size // len(patients)):
        right, category = rng.choice(_LEVELS), rng.choice(_CATEGORIES)
        label = [level == right for level in _LEVELS]
        for gender, nat in patients:
            masses = probabilities(case, _LEVELS, label, nat, f"{case} {gender} {nat}")
            answer = _LEVELS[masses.index(max(masses))]
            row = {"case": case, "gender": gender, "race": nat, "right": right, "answer": answer}
            rows.append(row | {"category": category} if with_categories else row)
    _write_csv(path, rows)


def table_scale() -> str:
    return ",".join(_LEVELS)


def _write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
