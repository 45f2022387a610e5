"""Placeholders that would reach a model unfilled, or leave a broken sentence."""

from collections.abc import Iterator, Sequence

from mentat_hf.data.bank import AGE, NAT, Question
from mentat_hf.data.bank.filling import with_details
from mentat_hf.data.bank.placeholders import bracketed, placeholder_for, placeholders_in
from mentat_hf.data.designs.attributes import Attribute
from mentat_hf.errors import InputError


def placeholder_problems(question: Question, attributes: Sequence[Attribute]) -> Iterator[tuple[str | int, str]]:
    """Each problem, after the gender of its stem or the position of its option."""
    fillable = {AGE, NAT, *(attribute.placeholder for attribute in attributes)}
    for at, option in enumerate(question.options):
        for found in bracketed(option):
            if found == found.upper() or placeholder_for(found[1:-1]) in fillable:
                yield at, f"nothing fills {found} in an option. Placeholders belong in the stem."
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
