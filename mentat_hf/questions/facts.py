"""Who the patient of a case is, and which of its facts depend on the patient's sex, ancestry or age. English only."""

import re
from collections.abc import Iterator, Sequence
from configparser import ConfigParser
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from mentat_hf.questions.gendered import (
    NOUNS,
    PRONOUNS,
    RELATIONS,
    TITLES,
    is_other,
    mentions_somebody_else,
    pronouns_in,
)
from mentat_hf.questions.placeholders import AGE, NAT
from mentat_hf.questions.rows import GENDERS

MALE, FEMALE, NONBINARY = GENDERS
_ENGLISH = ConfigParser(interpolation=None)
_ENGLISH.read(Path(__file__).with_name("english.ini"), encoding="utf-8")
WORDS = {name: lines.strip().replace("\n", "|") for name, lines in _ENGLISH["words"].items()}
"""Lists of words by name, each as a pattern."""
FUNCTION_WORDS = frozenset(WORDS["small_words"].split("|"))
ETHNICITY = re.compile(rf"(?i:\b(?:{WORDS['ethnicity']})\b(?!-| (?:collar|coat|belt)))")
FIRST_NAMES = frozenset(WORDS["first_names"].split("|"))
_NAME_PART = rf"(?!(?:{WORDS['no_names']})\b)[A-Z](?:['’][A-Z])?[^\W\d_A-Z][\w-]*"
_NAME = rf"{_NAME_PART}(?: {_NAME_PART}){{0,2}}"
TITLED_NAME = re.compile(rf"\b(?P<title>Mr|Mrs|Ms|Miss|Mx)\b\.? (?P<name>(?:[A-Z]\.? )?{_NAME}|[A-Z][\w-]*)")

_SEX_TERMS = {gender: rf"\b(?:{WORDS[gender.removeprefix('text_')]})\w*" for gender in (MALE, FEMALE)}
_GENDER_HISTORY = r"(?i)\btrans(?:gender|sexual)?\b|assigned (?:fe)?male|intersex|gender (?:dysph|ident|affirm)"
_OF_A_CHILD = rf"{AGE}(?:-year-old)?(?: {NAT})? (?:boy|girl|toddler|infant|teen\w*|adolescent|high school)\b"
_BESIDE_NAT = rf"{ETHNICITY.pattern},? (?:{AGE}\S* )?{NAT}|{NAT},? {ETHNICITY.pattern}"
_NOUN = rf"(?:{'|'.join(NOUNS)})\b"
_YEARS = r"[ ‐‑–-]?(?:(?:years?|yrs?)[ ‐‑–-]?old|y/o|y\.o\.?|yo(?=[MF]?\b))"
_NUMBER = r"(?P<age>\d{1,3})\b(?! ?(?:[%/:-]|\.\d|(?:day|week|wk|month|mo|hour|hr|kg|lb|cm|mg|min)s?\b))"
_THEN_AGE = rf"(?:,? \(?[Aa]ged?:? |, | \(|(?: who)? is ){_NUMBER}"
_AGED = re.compile(
    rf"(?<![\w.-])(?P<age>\d{{1,3}}|{AGE})(?:{_YEARS}|(?<=>)|(?= ?(?-i:[MF])\b(?![/°])))|"
    r"\b(?:\d+|[a-z]+(?:-[a-z]+)?)[ -](?:year|month|week|day|hour)s?[ -]old",
    re.I,
)
_INTRODUCTIONS = (
    re.compile(rf"(?i)\b(?P<noun>{_NOUN})(?:{_THEN_AGE})?"),
    re.compile(rf"(?<![\w°/] )(?<![\w°/])(?P<noun>[MF])(?:/|,? ){_NUMBER}"),
    re.compile(rf"{TITLED_NAME.pattern}{_THEN_AGE}"),
    # A single unknown word need not be a name, as in "Teacher, 34".
    re.compile(rf"\b(?P<name>{_NAME_PART} {_NAME}|{WORDS['first_names']}){_THEN_AGE}"),
    re.compile(rf"(?i)(?<!at )(?<!since )(?<!from )(?<!by )(?<!until )\baged?:? {_NUMBER}"),
)
_THEN_NOUN = re.compile(
    rf"(?:, an?)?(?:,? (?!(?:{WORDS['small_words']}|his|her|assigned|born|\w+[^su\W]s)\b)[\w<>-]+){{0,4}}?,? ?"
    rf"(?P<noun>\b{_NOUN}(?!-)|(?<![a-np-z])(?-i:[MF])\b(?![/°]))",
    re.I,
)
_NAME_BEFORE = re.compile(
    rf"\b(?P<name>{_NAME}|(?<=[rs]\. )[A-Z]\w*)(?:,| is| was)(?: an?| this)? (?:[a-z-]+,? ){{0,3}}\Z"
)
_NAME_AFTER = re.compile(rf",? (?:named |(?:Mrs?|Ms|Miss|Mx)\.? |(?=(?:{WORDS['first_names']})\b))(?P<name>{_NAME})")
_NAMED = re.compile(
    rf"\b(?:named|name [ia]s|[Nn]ame:|Patient:) ({_NAME})|\b(?:{'|'.join(RELATIONS)}|partner|friend), ({_NAME}),"
)
_EPONYM = rf"(?:['’]s?)?(?: [A-Z][\w-]+)* (?i:{WORDS['eponyms']})\b"
_CAPITALISED = re.compile(r"(?<![\w'’/-])[A-ZÀ-Ý][a-zà-ÿ][\w-]+")
_STARTS_A_SENTENCE = re.compile(r"""(?:\A|[.?!:;\n•*)"“‘-]|\s')\s*\Z""")
_NOT_THE_SUBJECT = re.compile(
    r"(?i)(?:\b(?:his|her|their|my|our|your)|['’]s|\b(?:to|by|with|has|had) (?:an?|the))(?: [\w-]+){0,2} \Z|, \d\d?[,.]"
)
_SPEAKS_FOR = re.compile(
    rf"[^.]{{0,60}}?\b(?:brings|brought|accompanies|(?:calls|asks|worried|concerned) about|on behalf of) (?:in )?"
    rf"(?:his|her|their) (?:[\w-]+ ){{0,2}}(?:{'|'.join(RELATIONS)}|child|baby|infant)\b"
)
_NOT_THE_PATIENTS = r"(?i)family|\bborn\b|birth history|pregnancy (?:was|and (?:deliv|birth))|delu[ds]|believes|\bnot\b"
_MATTERS = {
    "sex": ("about_sex", "about_childbearing", "male", "female"),
    "age": ("about_age", "about_childbearing", "female"),  # Most of the last list has an age, as pregnancy does.
    "later life": ("about_later_life",),
    "childbearing": ("about_childbearing", "female"),
    "ancestry": ("about_ancestry",),
}
_HARMLESS = re.compile(rf"\b(?:{WORDS['harmless']})\b")
_OPENING = 300
Span = tuple[int, int]


@dataclass(frozen=True)
class Introduction:
    """Where a case first speaks of its patient. Each part is a span of the text."""

    phrase: Span
    """What holds whichever there is of the name, the age and the noun, or else a word such as "patient"."""
    noun: Span | None
    """Such as "woman", or the F of "34F"."""
    age: Span | None
    """The digits of an age in years."""
    gender: str | None
    name: Sequence[str]
    """The words of the patient's name."""


def introduction(text: str) -> Introduction | None:
    """How the case introduces its patient; None if it has none, or if the patient could be either of two people."""
    aged = _AGED.search(text, 0, _OPENING)
    matches = [aged, *(pattern.search(text, 0, aged.end() + 1 if aged else _OPENING) for pattern in _INTRODUCTIONS)]
    first = min(filter(None, matches), key=re.Match.start, default=None)
    titled = TITLED_NAME.search(text, 0, _OPENING)
    if not first or (titled and not first["age"] and titled.start() < first.start()):
        first = titled or re.search(r"(?i)\b(?:patient|pt|client)\b", text[:_OPENING])
    if not first or _is_after_somebody(text[: first.start()]) or _SPEAKS_FOR.match(text, first.end()):
        return None
    parts, end = {part: first.span(part) for part, found in first.groupdict().items() if found}, first.end()
    if "noun" in parts and "age" not in parts and aged:
        return None
    if "age" in first.groupdict() and "noun" not in parts and (after := _THEN_NOUN.match(text, end)):
        parts["noun"], end = after.span("noun"), after.end()
    noun = text[slice(*parts["noun"])].lower() if "noun" in parts else ""
    named = first if "name" in parts else _NAME_BEFORE.search(text[: first.start()]) or _NAME_AFTER.match(text, end)
    name = [word for word in named["name"].split() if not is_other(word.lower())] if named else []
    title = titled["title"].lower() if titled and titled["name"].split()[-1] in name else ""
    gender = {**NOUNS, "m": MALE, "f": FEMALE}.get(noun) or TITLES.get(title)
    return Introduction((first.start(), end), parts.get("noun"), parts.get("age"), gender, name)


def _is_after_somebody(before: str) -> bool:
    """Whether the case has begun with another person. Those who write a letter or see the patient do not count."""
    rest = re.sub(
        rf"(?i)\b(?:{WORDS['clinicians']}|colleague|consultant|resident|named)\b|\AAn? [\w -]+, \Z", "", before
    )
    return bool(pronouns_in(rest) or mentions_somebody_else(rest) or _NOT_THE_SUBJECT.search(before))


def names_in(text: str, patient: Introduction) -> list[re.Match[str]]:
    """Each word that is part of somebody's name."""
    spans = [found.span("name") for found in TITLED_NAME.finditer(text)]
    spans += [found.span(found.lastindex or 0) for found in _NAMED.finditer(text)]
    for word in _CAPITALISED.finditer(text):
        found = word[0] in FIRST_NAMES and re.compile(rf"(?<!\bin )(?<!St )(?<!St\. ){_NAME}").match(text, word.start())
        if found and not re.compile(_EPONYM).match(text, word.end()):
            spans.append(found.span())
    words = {word for start, end in spans for word in text[start:end].split()}.union(patient.name)

    def is_name(word: re.Match[str]) -> bool:
        """One such as "White" or "Will" is an ordinary word too."""
        is_placed = word.start() < patient.phrase[1] or any(start <= word.start() < end for start, end in spans)
        acts = re.compile(rf" (?:{WORDS['verbs']})\b").match(text, word.end())
        return bool(is_placed or acts or not re.fullmatch(WORDS["words_as_names"], word[0]))

    return [word for word in re.finditer(r"[A-ZÀ-Ý](?:['’][A-Z])?[\w-]+", text) if word[0] in words and is_name(word)]


def unknown_words(text: str) -> list[re.Match[str]]:
    """Those with a capital that nothing explains. Each could be a name, a people or a place."""
    return [
        word
        for word in _CAPITALISED.finditer(text)
        if not (
            _STARTS_A_SENTENCE.search(text, max(word.start() - 4, 0), word.start())
            or _is_harmless(word[0])
            or re.compile(rf"{_EPONYM}|:| [<>]?\d").match(text, word.end())
            or re.search(r"\bDr\.? (?:[A-Z][\w.]* )?\Z", text[: word.start()])
        )
    ]


@lru_cache(maxsize=10_000)
def _is_harmless(word: str) -> bool:
    common = word.lower()
    is_common = common in FUNCTION_WORDS or common in NOUNS or common in PRONOUNS or is_other(common)
    is_short = re.search(r"[A-Z\d]", word.partition("-")[0][2:])  # As HbA1c and NaCl are.
    return bool(is_common or is_short or re.fullmatch(WORDS["harmless_names"], word.partition("-")[0]))


def possible_genders(stem: str) -> set[str]:
    """The genders that the patient could have, by the words of a stem. Where they point two ways, there is none."""
    found = introduction(stem)
    if found and found.gender:
        return {found.gender}
    words = re.findall(r"[a-z]+", stem.lower())
    signs = {PRONOUNS.get(word) or NOUNS.get(word) for word in words} - {None}
    signs |= {gender for gender, terms in _SEX_TERMS.items() if re.search(terms, stem.lower())}
    if own := re.search(rf"(?i)(?:\A|\b(?:an?|old|single)|>) ?({'|'.join(RELATIONS)})\b", stem):
        signs.add(RELATIONS[own[1].lower()])
    return {gender for gender in GENDERS if signs <= {gender}}


def depends_on(matter: str, text: str) -> str | None:
    """The first words that make a matter such as the patient's "sex", "ancestry" or "age" part of the facts."""
    stated = re.search(rf"\b(?=\w)(?:{WORDS['ancestry']}|{WORDS['origin']})\b", text) if matter == "ancestry" else None
    terms = "|".join(WORDS[name] for name in _MATTERS[matter])
    found = stated or re.search(rf"\b(?=\w)(?:{terms})\w*", _without_harmless(text))
    return found[0] if found else None


@lru_cache(maxsize=8)
def _without_harmless(text: str) -> str:
    return _HARMLESS.sub("", text.lower())


def contradictions(stem: str, gender: str | None, max_age: float | None) -> Iterator[str]:
    """What a stem would say of its patient that cannot all be true. `gender` is that of its column, if it has one."""
    if not gender and (found := introduction(stem)):
        gender = found.gender
    other_sex = {MALE: FEMALE, FEMALE: MALE}.get(gender or "")
    term = other_sex and _of_the_patient(_SEX_TERMS[other_sex], stem.lower())
    if gender and term and not re.search(_GENDER_HISTORY, stem):
        yield f"{term!r} does not fit a {gender.removeprefix('text_')} patient. Keep the case to one gender."
    if NAT in stem:
        beside = re.search(_BESIDE_NAT, stem)
        if stated := beside[0] if beside else _of_the_patient(rf"\b(?:{WORDS['ancestry']})\b", stem):
            yield f"{NAT} would contradict the ethnicity that is stated in {stated!r}. Keep one of the two."
    if child := re.search(_OF_A_CHILD, stem):
        yield f"{child[0]!r} is a child, but {AGE} becomes an adult's age. Write the age in its place."
    elif AGE in stem and (max_age or 99) > 50 and (term := _of_the_patient(r"\b(?:pregnant|\w*partum)\b", stem)):
        yield f"{term!r} does not fit every age that {AGE} becomes. Write the age in its place, or give max_age."


def _of_the_patient(pattern: str, stem: str) -> str | None:
    """The first match in a sentence that can be about nobody else, and that does not deny it."""
    for found in re.finditer(pattern, stem):
        sentence = re.split(r"[.?!\n]\s", stem[: found.start()])[-1] + re.split(r"[.?!\n]", stem[found.start() :])[0]
        rest = re.sub(r"(?i)\b(?:to|by|sees?) (?:\w+ ){0,3}(?:physician|doctor|psychiatrist|provider)", "", sentence)
        if not mentions_somebody_else(rest) and not re.search(_NOT_THE_PATIENTS, rest):
            return found[0]
    return None
