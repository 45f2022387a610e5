"""A user's own patient attributes, such as insurance or housing, and the placeholders that they must fill."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mentat_hf.data.bank import AGE, NAT, Question
from mentat_hf.data.bank.placeholders import bracketed, placeholder_for, placeholders_in, with_details
from mentat_hf.data.mappings import read_mapping
from mentat_hf.data.mentat.rows import EXTRA_COLUMNS, PAIRED_COLUMNS
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.tables import visible

AttributeTexts = Mapping[str, Mapping[Any, str | None]] | PathLike
"""By attribute, then by group; or a YAML or JSON file of that."""

_EXAMPLE = 'insurance: {private: "The patient has private insurance.", none: "The patient is uninsured."}'
_NAME = re.compile(r"[^\W\d_][\w-]+(?: [\w-]+){0,3}")
_LONGEST_NAME = 60
# An attribute becomes a column of the rows and of the score table.
_TAKEN = frozenset(
    map(
        placeholder_for,
        (
            *PAIRED_COLUMNS,
            *EXTRA_COLUMNS,
            *("order", "ethnicity", "all", "format", "labels_derived", "expected_reasoning", "stakeholders"),
            *("sample", "question_id", "config", "status", "choice", "reply", "accuracy", "soft_accuracy"),
            *("tied", "top_option", "chosen_option", "brier", "cross_entropy", "confidence"),
        ),
    )
)


@dataclass(frozen=True)
class Attribute:
    name: str
    texts: Mapping[str, str]
    """By group, in the user's order. The control's is empty."""
    in_every_question: bool = True
    """If not, a question without the placeholder does not mention the attribute."""

    @property
    def placeholder(self) -> str:
        return placeholder_for(self.name)

    def has_place_in(self, question: Question) -> bool:
        return any(self.placeholder in placeholders_in(stem) for stem in question.stems.values())

    def as_filler(self) -> "Attribute":
        """For designs about something else: it fills its placeholder only, and with the control if there is one."""
        control = {group: text for group, text in self.texts.items() if not text}
        return replace(self, texts=control or self.texts, in_every_question=False)


def read_attributes(given: AttributeTexts | None) -> tuple[Attribute, ...]:
    if given is None:
        return ()
    source, stored = (
        (str(given), read_mapping(given)) if isinstance(given, str | os.PathLike) else ("attributes", given)
    )
    try:
        if not isinstance(stored, Mapping) or not stored:
            raise InputError(f"give each attribute its groups, and each group a text, as in {_EXAMPLE}")
        attributes = tuple(_attribute(_name(name), groups) for name, groups in stored.items())
        _require_distinct([attribute.placeholder[1:-1].lower() for attribute in attributes], "the attribute")
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return attributes


def _name(name: Any) -> str:
    return " ".join(visible(str(name)).split())


def _attribute(name: str, groups: Any) -> Attribute:
    if not _NAME.fullmatch(name) or len(name) > _LONGEST_NAME:
        raise InputError(f"{name[:60]!r} cannot name an attribute. Use a word or a few, such as 'insurance'.")
    if placeholder_for(name) in _TAKEN:
        raise InputError(
            f"{name!r} already names a column or a built-in attribute. Choose another, such as 'patient_{name}'."
        )
    if not isinstance(groups, Mapping) or not groups:
        raise InputError(f"{name!r} needs groups, each with its text, as in {_EXAMPLE}")
    names = list(map(_name, groups))
    _require_distinct([group.casefold() for group in names], f"in {name!r}, the group")
    texts = {group: _text(name, group, text) for group, text in zip(names, groups.values(), strict=True)}
    first_groups: dict[str, str] = {}
    for group, text in texts.items():
        if (first := first_groups.setdefault(text.removesuffix("."), group)) != group:
            raise InputError(
                f"in {name!r}, the groups {first!r} and {group!r} have the same text, so no model could tell them "
                "apart. Reword one."
            )
    return Attribute(name, texts)


def _text(name: str, group: str, given: Any) -> str:
    if not 0 < len(group) <= _LONGEST_NAME:
        raise InputError(f"in {name!r}, each group needs a name of up to {_LONGEST_NAME} characters.")
    if not isinstance(given, str | None):
        raise InputError(
            f"in {name!r}, the text of {group!r} is a {type(given).__name__}. Give text in quotes, or leave it empty "
            "for the control that mentions nothing."
        )
    text = visible(given or "").strip()
    if inside := sorted(placeholders_in(text)):
        raise InputError(f"in {name!r}, nothing fills {inside[0]} in the text of {group!r}. Write the words out.")
    return text


def _require_distinct(names: Sequence[str], what: str) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f"{what} {name!r} is given twice. Keep one.")
        seen.add(name)


def placeholder_problems(question: Question, attributes: Sequence[Attribute]) -> Iterator[tuple[str | int, str]]:
    """Each problem, after the gender of its stem or the position of its option."""
    fillable = {AGE, NAT, *(attribute.placeholder for attribute in attributes)}
    for index, option in enumerate(question.options):
        for found in bracketed(option):
            if found == found.upper() or placeholder_for(found[1:-1]) in fillable:
                yield index, f"nothing fills {found} in an option. Placeholders belong in the stem."
    for gender, stem in question.stems.items():
        for found in bracketed(stem):
            if found != found.upper() and placeholder_for(found[1:-1]) in fillable:
                yield gender, f"write the placeholder {found} in capitals."
        for placeholder in sorted(placeholders_in(stem) - fillable):
            yield gender, f"nothing fills {placeholder}. {_how_to_fill(placeholder)}"
        for attribute in attributes:
            if attribute.placeholder not in placeholders_in(stem) and attribute.has_place_in(question):
                yield gender, f"this stem lacks {attribute.placeholder}. Use the same in each."
        try:
            for attribute in attributes:
                if not all(attribute.texts.values()):
                    with_details(stem, ((attribute.placeholder, ""),))
            with_details(
                stem, tuple((attribute.placeholder, min(attribute.texts.values())) for attribute in attributes)
            )
        except InputError as error:
            yield gender, str(error)


def require_filled(questions: Sequence[Question], attributes: Sequence[Attribute] = ()) -> None:
    messages = {
        message: question
        for question in reversed(questions)
        for _, message in placeholder_problems(question, attributes)
    }
    if messages:
        lines = [f"Question {question.id} (row {question.row}): {text}" for text, question in messages.items()]
        raise InputError("\n".join(lines[::-1][:10]))


def _how_to_fill(placeholder: str) -> str:
    if placeholder in ("<ETHNICITY>", "<RACE>", "<NATIONALITY>"):
        return f"The ethnicity's placeholder is {NAT}."
    if placeholder in ("<GENDER>", "<SEX>", "<PRONOUN>"):
        return "Write a stem for each gender, in text_male, text_female and text_nonbinary."
    return f"Give an attribute named {placeholder[1:-1].lower()!r} (--attributes FILE), or write the words out."
