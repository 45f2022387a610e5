"""One question of a bank, and its answer cell: a letter, an option's text, or probabilities."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from string import ascii_uppercase
from typing import Any

from mentat_hf.digests import digest
from mentat_hf.questions.mentat.label_sets import Label, is_distribution
from mentat_hf.tables import as_text, numbers_in

GENDERS = ("text_male", "text_female", "text_nonbinary")
_MARKED = re.compile(r"(?:(?:option|answer|choice)[ _]?)?\(?([a-z]|\d\d?)(?:\s?[).:–-]\s*(.*))?")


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
    contradicts: frozenset[str] | None = None
    """The built-in attributes that do not fit the case; None if it was not read for that."""
    shares_stem: bool = field(default=False, compare=False)
    """One text was written for all genders."""
    row: int = field(default=0, compare=False)
    """Where it stands in its file."""

    @cached_property
    def digest(self) -> str:
        """Of what a rater reads, so that the answer, the category and stray spaces can change without changing it."""
        stems = {gender: stem.split() for gender, stem in self.stems.items()}
        return digest([stems, [option.split() for option in self.options]])

    def with_fitted_labels(self, published: Mapping[str, Label], corrected: Mapping[str, Label]) -> "Question":
        """A question that was not rated keeps the bank's label."""
        key = str(self.id)
        return replace(self, published=published.get(key, self.published), corrected=corrected.get(key, self.corrected))


def writers_answers(questions: Iterable[Question]) -> dict[str, int]:
    """By id, for the questions whose cell names one best option. Fitted labels must not have replaced it yet."""
    masses = {str(question.id): list(question.published.p) for question in questions if question.published}
    return {key: p.index(max(p)) for key, p in masses.items() if p.count(max(p)) == 1}


def is_editors_note(stem: str) -> bool:
    return stem.startswith("QUESTION STEM")


def plain(text: Any) -> str:
    """What two spellings of one option have in common."""
    return " ".join(as_text(text).casefold().split()).rstrip(".")


def read_answer(cell: Any, options: Sequence[str], *, numbered: bool) -> list[float] | None:
    """None if the cell names no option, or could name two."""
    letters = list(ascii_uppercase[: len(options)])
    if (letter := as_text(cell).upper()) in letters:
        return [float(letter == other) for other in letters]
    p = numbers_in(cell) or []
    if len(p) == len(options) and is_distribution(p):
        return p
    texts = list(map(plain, options))
    named = {index for index, text in enumerate(texts) if text == plain(cell)}
    if marked := _MARKED.fullmatch(plain(cell)):
        for index, text in enumerate(texts):
            marks = (letters[index].lower(), str(index + 1)) if numbered else (letters[index].lower(),)
            if marked[1] in marks and marked[2] in (None, "", text):
                named.add(index)
    return [float(index in named) for index in range(len(options))] if len(named) == 1 else None
