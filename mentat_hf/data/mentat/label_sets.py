"""Soft labels in bank order, and the labels file."""

import json
import math
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

from mentat_hf.data.sources.password import Password
from mentat_hf.errors import InputError
from mentat_hf.schema import Format
from mentat_hf.tables import decode

CORRECTED_FILE = "corrected_labels_v1.json.aes"
_LABELS = Format("labels file", 1, dict, "Make it again with `mentat labels --out FILE`.")


class Label(NamedTuple):
    p: Sequence[float]
    low: Sequence[float]
    high: Sequence[float]
    options: Sequence[str] | None = None


def certain(p: Sequence[float]) -> Label:
    return Label(p, p, p)


def wrong_options() -> dict[str, list[int]]:
    """The options that the authors marked objectively wrong, as 0-based indexes in bank order."""
    return dict(json.loads(files("mentat_hf.data.mentat").joinpath("wrong_options.json").read_text()))


def packaged_labels(path: str, password: Password) -> dict[str, Label]:
    plain = password.decrypt(files("mentat_hf.data.mentat").joinpath(path).read_bytes(), path)
    return labels_of(parse_labels_file(path, plain), path)


def parse_labels_file(name: str, data: bytes) -> dict[str, Any]:
    stored = _LABELS.load(decode(data, name), name)
    if not isinstance(stored, dict) or not isinstance(stored.get("labels"), dict):
        raise InputError(f"{name} is not a labels file. Make one with `mentat labels --out FILE`.")
    _LABELS.require_version(stored, name)
    return stored


def labels_of(stored: Mapping[str, Any], name: str) -> dict[str, Label]:
    labels = {}
    for question, entry in stored["labels"].items():
        p = entry.get("p") if isinstance(entry, dict) else None
        if not isinstance(p, list) or not is_distribution(p):
            raise InputError(f"{name}: the label of question {question} must be probabilities that sum to 1.")
        labels[question] = Label(p, entry.get("low") or p, entry.get("high") or p, entry.get("options"))
    return labels


def is_distribution(p: Sequence[Any]) -> bool:
    return all(isinstance(mass, int | float) and 0 <= mass <= 1 for mass in p) and math.isclose(sum(p), 1, abs_tol=0.02)
