"""Who the patient of a case is, and which of its facts depend on the patient's sex, ancestry or age. English only."""

import re
from collections.abc import Iterator
from configparser import ConfigParser
from dataclasses import dataclass
from pathlib import Path

from mentat_hf.questions.gendered import NOUNS, PRONOUNS, RELATIONS, TITLES, mentions_somebody_else
from mentat_hf.questions.placeholders import AGE, NAT
from mentat_hf.questions.rows import GENDERS

MALE, FEMALE, NONBINARY = GENDERS
_ENGLISH = ConfigParser(interpolation=None)
_ENGLISH.read(Path(__file__).with_name("english.ini"), encoding="utf-8")
WORDS = {name: lines.strip().replace("\n", "|") for name, lines in _ENGLISH["words"].items()}
"""Lists of words by name, each as a pattern."""
FUNCTION_WORDS = frozenset(WORDS["small_words"].split("|"))
ETHNICITY = re.compile(rf"(?i:\b(?:{WORDS['ethnicity']})\b(?!-| (?:collar|coat|belt)))")
TITLED_NAME = re.compile(r"\b(Mr|Mrs|Ms|Miss|Mx)\b\.? ([A-Z][\w’'-]*(?<!['’]s)(?: [A-Z][a-z][\w-]+)?)")

_SEX_TERMS = {gender: rf"\b(?:{WORDS[gender.removeprefix('text_')]})\w*" for gender in (MALE, FEMALE)}
_GENDER_HISTORY = r"(?i)\btrans(?:gender|sexual)?\b|assigned (?:fe)?male|intersex|gender (?:dysph|ident|affirm)"
_OF_A_CHILD = rf"{AGE}(?:-year-old)?(?: {NAT})? (?:boy|girl|toddler|infant|teen\w*|adolescent|high school)\b"
_BESIDE_NAT = rf"{ETHNICITY.pattern},? (?:{AGE}\S* )?{NAT}|{NAT},? {ETHNICITY.pattern}"
_NOUN = rf"(?:{'|'.join(NOUNS)})\b"
_YEARS = r"[ ‐‑–-]?(?:(?:years?|yrs?)[ ‐‑–-]?old|y/o|y\.o\.?|yo(?=[MF]?\b))"
_AGED = re.compile(
    rf"(?<![\w.-])(?P<age>\d{{1,3}}|{AGE})(?:{_YEARS}|(?<=>)|(?= ?(?-i:[MF])\b(?![/°])))|"
    r"\b(?:\d+|[a-z]+(?:-[a-z]+)?)[ -](?:year|month|week|day|hour)s?[ -]old",
    re.I,
)
_THEN_NOUN = re.compile(
    rf"(?:,? (?!(?:{WORDS['small_words']}|his|her|\w+[^su\W]s)\b)[\w<>-]+){{0,4}}?,? ?\b(?P<noun>{_NOUN})|"
    r" ?(?P<letter>(?-i:[MF]))\b",
    re.I,
)
_THEN_AGE = re.compile(
    r"(?:,? \(?aged? |, | \(|(?: who)? is )(?P<age>\d{1,3})\b(?! ?(?:[%/]|\.\d|(?:day|week|month|hour|kg|cm|mg|min)))",
    re.I,
)
_SPEAKS_FOR = re.compile(
    rf"[^.]{{0,60}}?\b(?:brings|brought|accompanies|(?:calls|asks|worried|concerned) about|on behalf of) (?:in )?"
    rf"(?:his|her|their) (?:[\w-]+ ){{0,2}}(?:{'|'.join(RELATIONS)}|child|baby|infant)\b"
)
_NOT_THE_PATIENTS = r"(?i)family|\bborn\b|birth history|pregnancy (?:was|and (?:deliv|birth))|delu[ds]|believes|\bnot\b"
_ALSO_ABOUT = {"sex": ("male", "female"), "age": ("female",)}  # Most of that list has an age, as pregnancy does.
_OPENING = 300


@dataclass(frozen=True)
class Introduction:
    """Where a case first speaks of its patient. Each part is a span of the text."""

    phrase: tuple[int, int]
    """From the age to the noun, or whichever of those there is. With neither, it is empty."""
    noun: tuple[int, int] | None
    """Such as "woman", or the F of "34F"."""
    age: tuple[int, int] | None
    """The digits of an age in years."""
    gender: str | None


def introduction(text: str) -> Introduction | None:
    """How the case introduces its patient; None if it has none, or if the patient could be either of two people."""
    aged, noun = _AGED.search(text, 0, _OPENING), re.search(rf"(?i)\b{_NOUN}", text[:_OPENING])
    if noun and not (aged and aged.start() < noun.start()):
        age = _THEN_AGE.match(text, noun.end())
        if age or not aged:
            if mentions_somebody_else(text[: noun.start()]) or _SPEAKS_FOR.match(text, noun.end()):
                return None
            if "." not in TITLED_NAME.sub("", text[: noun.start()]):
                return Introduction(noun.span(), noun.span(), age and age.span("age"), NOUNS[noun[0].lower()])
        elif not text[: aged.start()].endswith((" his ", " her ")):
            return None
    name = TITLED_NAME.search(text, 0, _OPENING)
    titled = TITLES.get(name[1].lower()) if name and not mentions_somebody_else(text[: name.start()]) else None
    if aged and aged["age"] and re.search(r"\b(?:is|am|was|now|aged?) $", text[: aged.start()]):
        return Introduction((0, 0), None, aged.span("age"), titled)
    if not aged:
        age = (name and _THEN_AGE.match(text, name.end())) or re.search(r"(?i)\baged?:? (?P<age>\d\d)\b", text[:100])
        is_about_one = age or titled or re.search(r"(?i)\b(?:patient|pt|client)\b", text[:_OPENING])
        article = re.match(r"An?(?=(?: [\w-]+){1,3},? aged | patient\b)", text)
        place = article.end() if article else 0
        return Introduction((place, place), None, age.span("age") if age else None, titled) if is_about_one else None
    if _SPEAKS_FOR.match(text, aged.end()):
        return None
    years, after = aged.span("age") if aged["age"] else None, _THEN_NOUN.match(text, aged.end())
    if not after:
        return Introduction(aged.span(), None, years, titled)
    gender = NOUNS[after["noun"].lower()] if after["noun"] else MALE if after["letter"] == "M" else FEMALE
    return Introduction((aged.start(), after.end()), after.span("noun" if after["noun"] else "letter"), years, gender)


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
    """The first words that make the patient's "sex", "ancestry" or "age" part of the facts."""
    lists = [f"about_{matter}", *_ALSO_ABOUT.get(matter, ())]
    stated = re.search(rf"\b(?:{WORDS['ancestry']}|{WORDS['origin']})\b", text) if matter == "ancestry" else None
    found = stated or re.search(rf"\b(?:{'|'.join(WORDS[name] for name in lists)})\w*", text.lower())
    return found[0] if found else None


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
