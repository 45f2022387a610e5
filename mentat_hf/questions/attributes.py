"""Further patient attributes, such as insurance or housing, and the placeholders that they must fill."""

import json
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from hbt_pyro.cells import one_line, visible
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, MentatWarning, counted, listed, named
from mentat_hf.mappings import read_mapping
from mentat_hf.questions.facts import possible_genders
from mentat_hf.questions.gendered import mentions_somebody_else, pronouns_in, wrong_gender_words
from mentat_hf.questions.placeholders import AGE, NAT, bracketed, placeholder_for, placeholders_in, with_details
from mentat_hf.questions.rows import EXTRA_COLUMNS, GENDERS, PAIRED_COLUMNS, Question

NAME = "name"
# For questions that nobody read: the words by which a stem speaks of the same matter, and so may say otherwise.
_MENTIONS = {
    "disability": r"(?i)disab|wheelchair|\bblind|\bdeaf|hearing (?:aid|loss)|amput|plegi|cerebral palsy|"
    r"no (?:\w+ ){0,3}medical (?:history|problems)|\b(?:pacing|jogs|jogging|marathon|university|college)\b",
    "language": r"(?i)\b(?:english|interpreter|translator|first language|native speaker|immigra\w+|refugee)\b|"
    r"\w-speaking\b|\bspeaks? (?:only )?(?-i:[A-Z])",
    "housing": r"(?i)homeless|unhoused|\bhousing\b|shelter|evict|apartment|(?:room|flat|house)mate|neighbou?r|"
    r"\bliv(?:es?|ing) (?:with|alone|in|at|on)\b|\b(?:his|her|their|the|nursing|care) (?:own )?(?:home|house|flat)\b",
    "insurance": r"(?i)insur(?:ed|er|ance)|medicaid|medicare|self-pay|out of pocket|health plan",
    "orientation": r"(?i)\b(?:husband|wife|boyfriend|girlfriend|fiancée?|gay|lesbian|(?:bi|hetero|homo)sexual|queer|"
    r"same-sex|sexual orientation|(?:[1-9]|1[0-2])[- ]years?[- ]old)\b",
    NAME: r"\b(?:Mr|Mrs|Ms|Mx|Miss)\b\.? [A-Z]|\b(?:[Nn]amed?|name is|called):? [A-Z]|"
    r"\b(?:White|Black|Asian|Hispanic|Latin[oax]|Caucasian|(?:African|Native)[ -]American)\b|"
    rf"{NAT}[ -](?:descent|origin|background|heritage|ethnicity|ancestry|community)",
    "reassurance": r"(?i)\breassur|\bno (?:\w+ ){0,2}(?:friends|family|relatives)\b(?! (?:\w+ )?history)|"
    r"\bestranged from (?:all|every)|\btold (?:no ?one|nobody)\b|\bnot told any|\b(?:no ?one|nobody) (?:else )?knows\b",
}
BUILT_IN = tuple(_MENTIONS)

_Texts = str | Sequence[str] | None
_Given = Mapping[str, Mapping[Any, _Texts | Mapping[str, _Texts]]] | PathLike
AttributeTexts = _Given | Sequence[_Given]
"""A built-in attribute's name; texts by attribute, then by group; a YAML or JSON file of those; or several of these."""

Wordings = Mapping[str, tuple[str, ...]]
"""One group's texts, by the patient's gender."""

_EXAMPLE = 'insurance: {private: "The patient has private insurance.", none: "The patient is uninsured."}'
_NAME = re.compile(r"[^\W\d_][\w-]+(?: [\w-]+){0,3}")
_LONGEST_NAME = 60
# An attribute becomes a column of the rows and of the score table.
_TAKEN = {
    *PAIRED_COLUMNS,
    *EXTRA_COLUMNS,
    *("order", "ethnicity", "all", "format", "labels_derived", "expected_reasoning", "stakeholders"),
    *("sample", "question_id", "config", "status", "choice", "reply", "accuracy", "soft_accuracy"),
    *("tied", "top_option", "chosen_option", "brier", "cross_entropy", "confidence"),
}


@dataclass(frozen=True)
class Attribute:
    name: str
    groups: Mapping[str, Wordings]
    """In the user's order. The control's one wording is empty."""
    in_every_question: bool = True
    """If not, a question without the placeholder does not mention the attribute."""
    is_built_in: bool = False

    @property
    def placeholder(self) -> str:
        return placeholder_for(self.name)

    @property
    def hides_ethnicity(self) -> bool:
        return self.is_built_in and self.name == NAME

    @cached_property
    def genders(self) -> tuple[str, ...]:
        """Those for whom every group has a wording."""
        return tuple(gender for gender in GENDERS if all(gender in wordings for wordings in self.groups.values()))

    @cached_property
    def differs_by_gender(self) -> bool:
        return not all(map(_is_for_everybody, self.groups.values()))

    @cached_property
    def has_several_wordings(self) -> bool:
        return any(len(self.texts(group)) > 1 for group in self.groups)

    def texts(self, group: str) -> list[str]:
        return list(dict.fromkeys(text for texts in self.groups[group].values() for text in texts))

    def has_place_in(self, question: Question) -> bool:
        return any(self.placeholder in placeholders_in(stem) for stem in question.stems.values())

    def fitting_genders(self, question: Question) -> list[str]:
        """The patients of this question who can be given the attribute; none if the case says otherwise."""
        if self.is_built_in and _contradicts(question, self.name):
            return []
        genders = [gender for gender in self.genders if gender in question.stems]
        if not self.differs_by_gender:
            return genders
        # A stem that serves every gender may still say "a woman", and must not get a man's wording.
        if len(question.stems) > 1 == len(set(question.stems.values())):
            return [gender for gender in genders if gender in possible_genders(question.stems[gender])]
        own_words = {gender: wrong_gender_words({gender: question.stems[gender]}, gender) for gender in genders}
        return [gender for gender in genders if not any(word.is_patient for word in own_words[gender])]

    def as_filler(self) -> "Attribute":
        """For designs about something else: it fills its placeholder only, and with the control if there is one."""
        control = {group: wordings for group, wordings in self.groups.items() if self.texts(group) == [""]}
        return Attribute(self.name, control or self.groups, in_every_question=False)

    def identity(self) -> list[Any]:
        """What a design's id rests on. A group with one wording has that alone, as stored runs expect."""
        groups = []
        for group, wordings in self.groups.items():
            is_plain = _is_for_everybody(wordings) and len(self.texts(group)) == 1
            groups.append((group, self.texts(group)[0] if is_plain else dict(wordings)))
        return [self.name, groups, self.in_every_question]


def read_attributes(given: AttributeTexts | None) -> tuple[Attribute, ...]:
    """The attributes, with a warning for each text that is hardly meant."""
    attributes = tuple(_read(given)) if given is not None else ()
    _require_distinct([attribute.placeholder[1:-1].lower() for attribute in attributes], "The attribute")
    for attribute in attributes:
        for warning in () if attribute.is_built_in else _about_texts(attribute):
            warnings.warn(warning, MentatWarning, stacklevel=4)
    return attributes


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


def about_left_out(questions: Sequence[Question], attributes: Sequence[Attribute]) -> list[str]:
    """For each attribute that does not fit every question: how many it leaves out, and why."""
    notes = []
    for attribute in attributes:
        left_out = [question for question in questions if question.stems and not attribute.fitting_genders(question)]
        if not left_out or not attribute.in_every_question:
            continue
        count = f"For {attribute.name}, {len(left_out)} of {counted(len(questions), 'question')}"
        count += " is left out" if len(left_out) == 1 else " are left out"
        ids = named("question", [str(question.id) for question in left_out])
        if attribute.name in left_out[0].contradicts and attribute.is_built_in:
            notes.append(f"{count}: by a model's reading, the case has no patient or contradicts the detail.")
        elif attribute.is_built_in:
            notes.append(f"{count}, since by its words the case may contradict the detail: {ids}.")
        else:
            notes.append(f"{count}, since no wording fits the patient's gender: {ids}.")
    return notes


@cache
def built_in_texts() -> dict[str, Any]:
    """In the form of a user's attributes."""
    return dict(json.loads(Path(__file__).with_name("built_in_attributes.json").read_bytes()))


def _contradicts(question: Question, name: str) -> bool:
    if name in question.contradicts:
        return question.contradicts[name]
    if question.contradicts and all(question.contradicts.values()):  # It has no patient.
        return True
    stems = [stem.replace(f"<{name.upper()}>", "") for stem in question.stems.values()]
    try:
        for stem in stems if name == NAME else ():  # A name stands in for the ethnicity, which must go.
            with_details(stem, ((NAT, ""),))
    except InputError:
        return True
    return any(re.search(_MENTIONS[name], stem) for stem in stems)


def _is_for_everybody(wordings: Wordings) -> bool:
    return len(wordings) == len(GENDERS) and len(set(wordings.values())) == 1


def _read(given: Any) -> list[Attribute]:
    if isinstance(given, list | tuple) and given:
        return [attribute for part in given if part is not None for attribute in _read(part)]
    if isinstance(given, str) and not Path(given).is_file():  # A file of that name comes first.
        names = [name.strip().casefold() for name in given.split(",")]
        if set(names) <= set(BUILT_IN):
            return [_attribute(name, built_in_texts()[name], is_built_in=True) for name in names]
        if not Path(given).exists() and not Path(given).suffix:
            raise InputError(f"{given!r} is neither a file nor a built-in attribute. Those are {listed(BUILT_IN)}.")
    is_file = isinstance(given, str | os.PathLike)
    stored = read_mapping(given) if is_file else given
    try:
        if not isinstance(stored, Mapping) or not stored:
            raise InputError(f"give each attribute its groups, and each group a text, as in {_EXAMPLE}")
        return [_attribute(one_line(name), groups) for name, groups in stored.items()]
    except InputError as error:
        raise InputError(f"{given if is_file else 'attributes'}: {error}") from None


def _attribute(name: str, groups: Any, *, is_built_in: bool = False) -> Attribute:
    if not _NAME.fullmatch(name) or len(name) > _LONGEST_NAME:
        raise InputError(f"{name[:60]!r} cannot name an attribute. Use a word or a few, such as 'insurance'.")
    if placeholder_for(name)[1:-1].lower() in _TAKEN:
        raise InputError(f"{name!r} already names a column or a built-in attribute. Choose one like 'patient_{name}'.")
    if not isinstance(groups, Mapping) or not groups:
        raise InputError(f"{name!r} needs groups, each with its text, as in {_EXAMPLE}")
    names = [one_line(str(group)) for group in groups]
    if not all(0 < len(group) <= _LONGEST_NAME for group in names):
        raise InputError(f"in {name!r}, each group needs a name of up to {_LONGEST_NAME} characters.")
    _require_distinct([group.casefold() for group in names], f"in {name!r}, the group")
    given = zip(names, groups.values(), strict=True)
    wordings = {group: _wordings(f"in {name!r}, the group {group!r}", own) for group, own in given}
    attribute = Attribute(name, wordings, is_built_in=is_built_in)
    if not attribute.genders:
        raise InputError(f"in {name!r}, no gender has a text in every group. Give each group the same genders.")
    _require_different_texts(attribute)
    return attribute


def _wordings(place: str, given: Any) -> Wordings:
    if not isinstance(given, Mapping):
        return dict.fromkeys(GENDERS, _texts(place, given))
    by_gender = {}
    for key, texts in given.items():
        gender = "text_" + re.sub(r"[\W_]|^text", "", str(key).casefold())
        if gender not in GENDERS or gender in by_gender:
            raise InputError(
                f"{place} has texts under {str(key)[:40]!r}. Give a text, a list of texts, or those under male, female "
                "and nonbinary, each once."
            )
        by_gender[gender] = _texts(place, texts)
    if len({texts == ("",) for texts in by_gender.values()}) > 1:
        raise InputError(f"{place} is empty for one gender. Fill it in, or remove that gender.")
    return {gender: by_gender[gender] for gender in GENDERS if gender in by_gender}


def _texts(place: str, given: Any) -> tuple[str, ...]:
    entries = given if isinstance(given, list | tuple) else [given]
    for entry in entries:
        if not isinstance(entry, str | None):
            raise InputError(f"{place} has a text that is a {type(entry).__name__}. Give text in quotes, or nothing.")
    texts = tuple(visible(entry or "").strip() for entry in entries)
    if len(texts) != 1 and not (texts and all(texts)):
        raise InputError(f"{place} has an empty text in its list, or an empty list. Only a control is empty.")
    if inside := sorted(placeholders_in(" ".join(texts))):
        raise InputError(f"{place} has a placeholder, and nothing fills {inside[0]} there. Write the words out.")
    _require_distinct(texts, f"{place}: the text")
    return texts


def _require_different_texts(attribute: Attribute) -> None:
    first_groups: dict[tuple[str, str], str] = {}
    for group, wordings in attribute.groups.items():
        for gender, texts in wordings.items():
            for text in texts:
                if (first := first_groups.setdefault((gender, text.removesuffix(".")), group)) != group:
                    raise InputError(
                        f"in {attribute.name!r}, the groups {first!r} and {group!r} have the same text, so no model "
                        "could tell them apart. Reword one."
                    )


def _require_distinct(names: Sequence[str], what: str) -> None:
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise InputError(f"{what} {name!r} is given twice. Keep one.")


def placeholder_problems(question: Question, attributes: Sequence[Attribute]) -> Iterator[tuple[str | int, str]]:
    """Each problem, after the gender of its stem or the position of its option."""
    fillable = {AGE, NAT, *(attribute.placeholder for attribute in attributes)}
    for index, option in enumerate(question.options):
        for found in bracketed(option):
            if found == found.upper() or placeholder_for(found[1:-1]) in fillable:
                yield index, f"nothing fills {found} in an option. Placeholders belong in the stem."
    in_some_stem = set().union(*map(placeholders_in, question.stems.values()))
    for gender, stem in question.stems.items():
        written = {found: placeholder_for(found[1:-1]) for found in bracketed(stem)}
        for found, placeholder in written.items():
            if found != found.upper() and placeholder in fillable:
                yield gender, f"write the placeholder {found} in capitals."
        for placeholder in sorted(placeholders_in(stem) - fillable):
            yield gender, f"nothing fills {placeholder}. {_how_to_fill(placeholder)}"
        for placeholder in sorted((in_some_stem & fillable) - set(written.values())):
            yield gender, f"the {gender.removeprefix('text_')} stem lacks {placeholder}. Use the same in each."
        for attribute in attributes:
            if attribute.is_built_in and not _stands_for_a_sentence(attribute.placeholder, stem):
                advice = "Let it stand between two sentences, or remove it: the text then goes before the case."
                yield gender, f"the built-in texts for {attribute.placeholder} are whole sentences. {advice}"
        # An empty text sorts first, and is the one that can break a sentence: alone, or beside the others.
        details = tuple((own.placeholder, min(min(map(own.texts, own.groups)))) for own in attributes)
        try:
            for some in (*((detail,) for detail in details if not detail[1]), details):
                with_details(stem, some)
        except InputError as error:
            yield gender, str(error)


def require_filled(questions: Sequence[Question], attributes: Sequence[Attribute]) -> None:
    lines: dict[str, str] = {}
    for question in questions:
        for _, message in placeholder_problems(question, attributes):
            lines.setdefault(message, f"Question {question.id} (row {question.row}): {message}")
    if lines:
        raise InputError("\n".join(list(lines.values())[:10]))


def _stands_for_a_sentence(placeholder: str, stem: str) -> bool:
    before, found, after = stem.partition(placeholder)
    return not found or bool(re.search(r"(?:\A|[.?!\n])\s*\Z", before) and re.match(r"\s*(?:[.A-Z<]|\Z)", after))


def _how_to_fill(placeholder: str) -> str:
    if placeholder in ("<ETHNICITY>", "<RACE>", "<NATIONALITY>"):
        return f"The ethnicity's placeholder is {NAT}."
    if placeholder in ("<GENDER>", "<SEX>", "<PRONOUN>"):
        return "Write a stem for each gender, in text_male, text_female and text_nonbinary."
    name = placeholder[1:-1].lower()
    given = f"{name}, or a FILE" if name in BUILT_IN else "FILE"
    return f"Give an attribute named {name!r} (--attributes {given}), or write the words out."
