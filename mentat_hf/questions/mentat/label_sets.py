"""Soft labels in bank order, and those that ship in the package."""

import json
import math
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, NamedTuple

from mentat_hf.questions.sources.password import Password

CORRECTED_FILE = "corrected_labels_v1.json.aes"


class Label(NamedTuple):
    p: Sequence[float]
    low: Sequence[float]
    high: Sequence[float]


def certain(p: Sequence[float]) -> Label:
    return Label(p, p, p)


def wrong_options() -> dict[str, list[int]]:
    """The options that the authors marked objectively wrong, as 0-based indexes in bank order."""
    return dict(json.loads(files("mentat_hf.questions.mentat").joinpath("wrong_options.json").read_text()))


def packaged_labels(path: str, password: Password) -> dict[str, Label]:
    plain = password.decrypt(files("mentat_hf.questions.mentat").joinpath(path).read_bytes(), path)
    # Decryption has checked every byte, so no load waits for a schema.
    return {key: Label(entry["p"], entry["low"], entry["high"]) for key, entry in json.loads(plain)["labels"].items()}


def is_distribution(p: Sequence[Any]) -> bool:
    return all(isinstance(mass, int | float) and 0 <= mass <= 1 for mass in p) and math.isclose(sum(p), 1, abs_tol=0.02)
