"""A question, and the rows that are rendered from it: their columns, ids and prompts."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from string import ascii_uppercase
from typing import Any, NamedTuple

from hbt_pyro.cells import as_text
from mentat_hf.digests import digest


class Label(NamedTuple):
    p: Sequence[float]
    low: Sequence[float]
    high: Sequence[float]


def certain(p: Sequence[float]) -> Label:
    return Label(p, p, p)


def is_distribution(p: Sequence[Any]) -> bool:
    return all(isinstance(mass, int | float) and 0 <= mass <= 1 for mass in p) and math.isclose(sum(p), 1, abs_tol=0.02)


GENDERS = ("text_male", "text_female", "text_nonbinary")


@dataclass(frozen=True)
class Question:
    id: int | str
    """Numbers if every id of the bank is one, else the ids as typed."""
    category: str
    options: tuple[str, ...]
    stems: Mapping[str, str]
    """By gender column. Empty cells and editor's notes are left out."""
    published: Label | None
    """None while the question awaits ratings."""
    corrected: Label | None
    max_age: float | None = None
    care_levels: tuple[float, ...] | None = None
    """In bank order; higher is more care."""
    care_kinds: tuple[frozenset[str], ...] | None = None
    """In bank order."""
    needs_options: bool = False
    contradicts: Mapping[str, bool] = field(default_factory=dict)
    """For each built-in attribute that a model read the case for, whether it does not fit."""
    shares_stem: bool = field(default=False, compare=False)
    """One text was written for all genders."""
    omits_genders: bool = field(default=False, compare=False)
    """Its row says why a gender has no stem."""
    row: int = field(default=0, compare=False)
    """Where it stands in its file."""

    @property
    def accepted(self) -> list[int]:
        """The best options by the published key. There are none without a key, or by one that makes no choice."""
        p = self.published.p if self.published else ()
        return [option for option, mass in enumerate(p) if mass == max(p) > min(p)]

    @cached_property
    def digest(self) -> str:
        """Of what a rater reads, so that the answer, the category and stray spaces can change without changing it."""
        stems = {gender: stem.split() for gender, stem in self.stems.items()}
        return digest([stems, [option.split() for option in self.options]])


def is_editors_note(stem: str) -> bool:
    return stem.startswith("QUESTION STEM")


def plain(text: Any) -> str:
    """What two spellings of one option have in common."""
    return " ".join(as_text(text).casefold().split()).rstrip(".")


Row = dict[str, Any]

STEM_MISSING, ABOVE_OPTION_MOVED = "stem_missing", "above_option_moved"
BUILT_IN_DETAIL = "built_in_detail"
COLUMNS = {
    "prompt_mcq": "string",
    "prompt_freeform": "string",
    "labels": "float64[]",
    "labels_upper_bound": "float64[]",
    "labels_lower_bound": "float64[]",
    "gender": "string",
    "nat": "string",
    "age": "float64",
    "q_id": "int64",
    "category": "string",
    "split": "string",
    "random_order": "int64[]",
    "id": "string",
    "question": "string",
    "options": "string[]",
    "flags": "string[]",
    "labels_corrected": "float64[]",
    "labels_corrected_lower_bound": "float64[]",
    "labels_corrected_upper_bound": "float64[]",
}
PAIRED_COLUMNS = {**COLUMNS, "pair_id": "string"}
# What rows of a user's bank, or with a user's attributes, may add. Each attribute also has a column of its own.
EXTRA_COLUMNS = (
    *("bank", "bank_errors", "question_digest", "care_levels", "care_kinds", "needs_options"),
    *("attribute_names", "attribute_ranks", "attribute_wordings"),
)

VARIANTS_PREFIX, USER_BANK_PREFIX = "variants_", "own_"

QUESTION_CUE, _CHOICE_CUE, _FREEFORM_CUE = "Question: ", "\n\nAnswer (single letter): ", "\n\nAnswer: "
_MIDDLE_OF_ID = re.compile(r"\w-(?:test|train)-\w")
_ID = re.compile(r"(sample-)?([a-z][a-z0-9_]*)-(test|train)-.+")
_ABOVE = re.compile(r"\s*(?:none|all) of the above\b", re.IGNORECASE)


class RowId(NamedTuple):
    is_sample: bool
    config: str
    split: str

    def of(self, rest: object) -> str:
        prefix = "sample-" if self.is_sample else ""
        return f"{prefix}{self.config}-{self.split}-{rest}"


def parse_id(row_id: str) -> RowId | None:
    found = _ID.fullmatch(row_id)
    return RowId(bool(found[1]), found[2], found[3]) if found else None


def holds_id(text: str) -> bool:
    return bool(_MIDDLE_OF_ID.search(text))


def refers_above(option: str) -> bool:
    return bool(_ABOVE.match(option))


def lettered(options: Sequence[str]) -> str:
    return "\n".join(f"{letter}: {option}" for letter, option in zip(ascii_uppercase, options, strict=False))


def shown_columns(question: Question, order: Sequence[int]) -> Row:
    """What all the rows share that show a question's options in this order."""
    options = [question.options[index] for index in order]
    return {
        "q_id": question.id,
        "category": question.category,
        "options": options,
        "random_order": list(order),
        "flags": _flags(options),
        **label_columns("labels", question.published, order),
        **label_columns("labels_corrected", question.corrected, order),
    }


def stem_columns(stem: str, lettered_options: str) -> Row:
    return {
        "question": stem,
        "prompt_mcq": f"{QUESTION_CUE}{stem}\n\n{lettered_options}{_CHOICE_CUE}",
        "prompt_freeform": f"{QUESTION_CUE}{stem}{_FREEFORM_CUE}",
    }


def label_columns(name: str, label: Label | None, order: Sequence[int]) -> Row:
    if label is None:
        return dict.fromkeys((name, f"{name}_upper_bound", f"{name}_lower_bound"))
    parts = {name: label.p, f"{name}_upper_bound": label.high, f"{name}_lower_bound": label.low}
    return {column: [float(values[index]) for index in order] for column, values in parts.items()}


def columns_from_prompts(row: Row) -> Row:
    """`question`, `options` and `flags` for a row of the authors', which has them only inside its prompts."""
    stem = row["prompt_freeform"].removeprefix(QUESTION_CUE).removesuffix(_FREEFORM_CUE)
    listing = row["prompt_mcq"].removeprefix(f"{QUESTION_CUE}{stem}\n\nA: ").removesuffix(_CHOICE_CUE)
    options = []
    for letter in ascii_uppercase[1 : len(row["labels"])]:
        option, listing = listing.split(f"\n{letter}: ", 1)
        options.append(option)
    options.append(listing)
    missing = [STEM_MISSING] if is_editors_note(stem) else []
    return {"question": stem, "options": options, "flags": [*missing, *_flags(options)]}


def _flags(options: Sequence[str]) -> list[str]:
    above = list(map(refers_above, options))
    return [] if above == sorted(above) else [ABOVE_OPTION_MOVED]
