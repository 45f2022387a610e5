"""The labels file, as far as scoring reads it."""

from dataclasses import dataclass, field, replace
from typing import Literal

from mentat_hf.data.mentat import sample_data
from mentat_hf.data.mentat.label_sets import is_distribution
from mentat_hf.data.sources import aescrypt
from mentat_hf.data.sources.password import Password
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, as_input_errors
from mentat_hf.schema import Format
from mentat_hf.tables import decode, read_bytes


@dataclass(frozen=True)
class RatedBank:
    """Whose questions were rated."""

    kind: Literal["mentat", "sample", "own"]
    name: str = ""
    questions: dict[str, str] = field(default_factory=dict)
    """For a user's bank: each question's digest at the time of the fit, by its id."""


@dataclass(frozen=True)
class StoredLabel:
    p: list[float]
    low: list[float] | None = None
    high: list[float] | None = None
    options: list[str] | None = None
    """Without these, `p` is in bank order."""


@dataclass(frozen=True)
class StoredRating:
    question: str
    rater: str
    scores: list[float | None]
    """In the order of the question's `p`; None for an option left unrated."""


@dataclass(frozen=True)
class LabelsFile:
    labels: dict[str, StoredLabel]
    bank: RatedBank | None = None
    ratings: list[StoredRating] = field(default_factory=list)
    warnings: list[str] | None = None


LABELS = Format("labels file", 1, LabelsFile, "Make it again with `mentat labels --out FILE`.")


def read_labels_file(path: PathLike, password: Password) -> LabelsFile:
    name = str(path)
    with as_input_errors():
        data = read_bytes(path)
    stored = LABELS.load(decode(password.decrypt(data, name) if aescrypt.is_encrypted(data) else data, name), name)
    if not isinstance(stored, dict) or "labels" not in stored:
        raise InputError(f"{name} is not a labels file. Make one with `mentat labels --out FILE`.")
    file = LABELS.read(stored, name)
    _require_consistent(file, name)
    if sample_data.NOTICE in (cautions := file.warnings or []):  # The first release marked the sample by this alone.
        return replace(file, bank=RatedBank("sample"), warnings=[own for own in cautions if own != sample_data.NOTICE])
    return file


def _require_consistent(file: LabelsFile, name: str) -> None:
    for question, label in file.labels.items():
        if not is_distribution(label.p):
            raise LABELS.damaged(name, f"the label of question {question} must be probabilities that sum to 1")
        if label.options is not None and len(label.options) != len(label.p):
            raise LABELS.damaged(name, f"question {question} must have one probability for each of its options")
        if file.bank and file.bank.kind == "own" and question not in file.bank.questions:
            raise LABELS.damaged(name, f"question {question} has a label, and is not listed under bank")
    for rating in file.ratings:
        if rating.question not in file.labels or len(rating.scores) != len(file.labels[rating.question].p):
            raise LABELS.damaged(name, f"a rating of question {rating.question} does not fit that question's label")
