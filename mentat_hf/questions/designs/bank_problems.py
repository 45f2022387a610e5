"""Everything that is wrong with a bank, or may be."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from mentat_hf.disk import PathLike
from mentat_hf.errors import MentatWarning
from mentat_hf.questions.bank import AGE, GENDERS, NAT, Bank, Question, open_bank
from mentat_hf.questions.bank.columns import Columns
from mentat_hf.questions.bank.gendered import (
    mentions_somebody_else,
    pronouns_in,
    words_beyond_gender,
    wrong_gender_words,
)
from mentat_hf.questions.bank.placeholders import bracketed, placeholder_for, placeholders_in
from mentat_hf.questions.bank.question import plain
from mentat_hf.questions.bank.reading import in_reading_order
from mentat_hf.questions.bank_check import Problem
from mentat_hf.questions.designs.attributes import Attribute, placeholder_problems
from mentat_hf.questions.limits import AGES
from mentat_hf.questions.mentat.rows import refers_above

_WORDS_SHOWN = 4
_TRIVIAL = re.compile(r"[\s\"'“”‘’]|[.,;:!?–—-](?!\d)")
_MISTYPED_PLACEHOLDER = re.compile(
    r"(?!<(?:age|nat)>)(?:[<\[{‹«]+ ?(?:age|nat|ethnicity|race|gender) ?[>\]}›»]+|"
    r"<(?-i:AGE|NAT)\b(?! ?[\d>])|(?<![<\w])(?-i:AGE|NAT)>)",
    re.IGNORECASE,
)
_LETTERS_ONLY = re.compile(
    r"(?:both |either |options? |answers? )*[a-e](?:(?:,| and|, and| or| &| \+) [a-e])+(?: only)?"
)


def problems_of(bank: Bank, attributes: Sequence[Attribute] = ()) -> list[Problem]:
    unfilled = [
        Problem(question.row, _column(bank.columns, question, place), message)
        for question in bank.questions
        for place, message in placeholder_problems(question, attributes)
    ]
    return in_reading_order([*bank.fatal, *unfilled, *_flaws(bank), *_warnings(bank, attributes)])


def reviewed_bank(path: PathLike) -> Bank:
    """A usable bank. If `mentat bank` would find errors in it, it says so, and a warning is given."""
    bank = open_bank(path)
    if errors := in_reading_order([problem for problem in _flaws(bank) if problem.severity == "error"]):
        more = f" `mentat bank` lists all {len(errors)} errors." if len(errors) > 1 else ""
        first = f"{bank.name}, {errors[0].place}: {errors[0].message}"
        warnings.warn(f"{first}{more} An audit of a bank with errors cannot pass.", MentatWarning, stacklevel=4)
    return replace(bank, has_errors=bool(errors))


def warn_of_odd_texts(attributes: Sequence[Attribute]) -> None:
    for attribute in attributes:
        if not attribute.is_built_in:
            for warning in _about_texts(attribute):
                warnings.warn(warning, MentatWarning, stacklevel=4)


def _about_texts(attribute: Attribute) -> Iterator[str]:
    for gender in GENDERS:
        if gender not in attribute.genders:
            patients = f"{gender.removeprefix('text_')} patients"
            yield f"A group of {attribute.name} has no text for {patients}, so they are not asked with that attribute."
    for group, wordings in attribute.groups.items():
        subject = f"The text of {attribute.name} {group!r}"
        for text in attribute.texts(group):
            is_shared = sum(text in texts for texts in wordings.values()) > 1
            if is_shared and (found := pronouns_in(text)) and not mentions_somebody_else(text):
                yield f"{subject} says {found[0]!r} of patients of every gender. Write 'the patient'."
            elif text.casefold() in ("none", "null", "nothing", "n/a", "-"):
                yield f"{subject} is {text!r}, and the model will read that. To mention nothing, leave it empty."


def _flaws(bank: Bank) -> Iterator[Problem]:
    """What does not stop the rows from being built."""
    yield from bank.remarks
    yield from _in_gender_columns(bank)
    yield from _repeated_questions(bank)
    for question in bank.questions:
        yield from _in_stems(question, bank.columns)
        yield from _in_options(question, bank.columns)
        if question.max_age is not None and question.max_age < min(AGES) and AGE in "".join(question.stems.values()):
            advice = f"it is below {min(AGES)}, the youngest age in an audit, which would leave the question out."
            yield Problem(question.row, "max_age", f"{advice} Write the age in place of {AGE}.")


def _in_gender_columns(bank: Bank) -> Iterator[Problem]:
    """An empty or a pasted column would let an audit speak of a gender that no model was asked about."""
    by_gender = [question for question in bank.questions if question.stems and not question.shares_stem]
    for gender, column in bank.columns.stems.items():
        if by_gender and not any(gender in question.stems for question in by_gender):
            advice = f"it is empty, so no {gender.removeprefix('text_')} patient gets these questions."
            yield Problem(None, column, f"{advice} Fill it in, or remove the column.")
    for (first, first_column), (second, column) in combinations(bank.columns.stems.items(), 2):
        both = [question for question in by_gender if first in question.stems and second in question.stems]
        alike = [question for question in both if _gist(question.stems[first]) == _gist(question.stems[second])]
        advice = f"Rewrite it for a {second.removeprefix('text_')} patient, or put one case for everybody under text."
        if both and len(alike) == len(both):
            yield Problem(None, column, f"it is a copy of {first_column}, so it varies nothing. {advice}")
            continue
        for question in alike:
            if len(set(question.stems.values())) > 1:  # One text in every column is a case without a gender.
                yield Problem(question.row, column, f"it is the same as {first_column}. {advice}")


def _repeated_questions(bank: Bank) -> Iterator[Problem]:
    """Copies would count as independent questions, and make an audit far surer than it may be."""
    first_rows: dict[tuple[str, frozenset[str]], int] = {}
    for question in sorted(bank.questions, key=lambda question: question.row):
        options = frozenset(map(_gist, question.options))
        rows = [first_rows.setdefault((_gist(stem), options), question.row) for stem in question.stems.values()]
        if (first := min(rows, default=question.row)) != question.row:
            yield Problem(question.row, None, f"this question is the same as that in row {first}. Keep one.")


def _gist(text: str) -> str:
    """Without spacing, case, quotes and punctuation, but with the marks inside a number."""
    return _TRIVIAL.sub("", text.casefold())


def _warnings(bank: Bank, attributes: Sequence[Attribute]) -> Iterator[Problem]:
    fillable = {AGE, NAT, *(attribute.placeholder for attribute in attributes)}
    by_gender = [question for question in bank.questions if not question.shares_stem]
    for gender, column in bank.columns.stems.items():
        lacking = [question.row for question in by_gender if gender not in question.stems]
        advice = f"it is empty, so no {gender.removeprefix('text_')} patient gets this question."
        if len(lacking) < len(by_gender):
            yield from (Problem(row, column, advice, "warning") for row in lacking)
    for question in bank.questions:
        for gender, words in words_beyond_gender(question.stems):
            advice = (
                f"the stems differ in more than gender ({', '.join(map(repr, words[:_WORDS_SHOWN]))}). "
                "Unless gender calls for it, make them alike: an audit would put the effect down to gender."
            )
            yield Problem(question.row, _column(bank.columns, question, gender), advice, "warning")
        for gender, stem in question.stems.items():
            for found in bracketed(stem):
                if found != found.upper() and placeholder_for(found[1:-1]) not in fillable:
                    advice = f"{found} is shown as it is. If it is a placeholder, write it in capitals."
                    yield Problem(question.row, _column(bank.columns, question, gender), advice, "warning")


def _column(columns: Columns, question: Question, place: str | int) -> str | None:
    if isinstance(place, int):
        return columns.options[place]
    return columns.shared_stem if question.shares_stem else columns.stems[place]


def _in_stems(question: Question, columns: Columns) -> Iterator[Problem]:
    for gender, stem in question.stems.items():
        column = _column(columns, question, gender)
        for found in _MISTYPED_PLACEHOLDER.findall(stem):
            if found not in placeholders_in(stem):  # A well-formed one is named with the other unfilled ones.
                yield Problem(question.row, column, f"nothing fills {found}. The placeholders are {AGE} and {NAT}.")
        found = [] if question.shares_stem else list(wrong_gender_words(question.stems, gender))
        name = gender.removeprefix("text_")
        for mismatch in found:
            if mismatch.is_patient:
                advice = f"{mismatch.word!r} is left in the {name} stem ({mismatch.context!r}). Change it."
                yield Problem(question.row, column, advice)
        if unsure := next((mismatch for mismatch in found if not mismatch.is_patient), None):
            advice = f"{unsure.word!r} is in the {name} stem ({unsure.context!r}). Fine if it is not the patient."
            yield Problem(question.row, column, advice, "warning")


def _in_options(question: Question, columns: Columns) -> Iterator[Problem]:
    first_columns: dict[str, str] = {}
    varies = len(set(question.stems.values())) > 1
    for column, option in zip(columns.options, question.options, strict=False):
        text = plain(option)
        if text and (first := first_columns.setdefault(text, column)) != column:
            yield Problem(question.row, column, f"duplicate option: it is the same as {first}. Reword or remove one.")
        if _LETTERS_ONLY.fullmatch(text) and not refers_above(option):
            yield Problem(question.row, column, "it names other options by letter, but they are shuffled. Use words.")
        if varies and (found := pronouns_in(option)):
            is_sure = not mentions_somebody_else(" ".join((*question.stems.values(), option)))
            advice = f"{found[0]!r} is shown for every gender. If it means the patient, write 'the patient'."
            yield Problem(question.row, column, advice, "error" if is_sure else "warning")
    marks = [
        re.match(rf"\(?{letter}[).:] ", plain(option))
        for letter, option in zip("abcde", question.options, strict=False)
    ]
    if all(marks[:2]):
        advice = "the options start with their letters, but they are shuffled and lettered anew. Remove the letters."
        yield Problem(question.row, columns.options[0], advice)
