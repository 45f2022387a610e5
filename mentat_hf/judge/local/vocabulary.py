"""Replies and options in one spelling: abbreviations, brand names, numbers and doses."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from mentat_hf.answers.parsing.reply_text import without_markup

_NUMBER_WORDS = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen|fourteen|fifteen"
_NUMBER = r"\d+(?:\.\d+)?"
_UNIT = r"(?:mg|mcg|ng|meq|mmol|g)(?:/[a-z]{1,2})?|times|(?:hour|day|week|month|year)s?"
_QUANTITY = re.compile(rf"(?<![\w.-])({_NUMBER}(?:-{_NUMBER})?)(?![\w.]?\d)(?: ({_UNIT})\b)?", re.I)
_DOSE = re.compile(rf"(?: (?:to|at))? \(?{_NUMBER} (?:mg|mcg)\b[^,;]{{0,20}}$", re.I)
_BIPOLAR = re.compile(r"\bbipolar(?: affective)?(?: disorder)?,? \(?(?:type )?(II?|[12])\b\)?(?: disorder)?", re.I)
_REWRITES = [
    (re.compile(pattern, flags), replacement)
    for pattern, flags, replacement in (
        (r" \([A-Z][A-Za-z-]{0,4}[A-Z]s?\)", 0, ""),  # An abbreviation after its term adds nothing.
        (r"(?<=\d),(?=\d{3}\b)", 0, ""),
        (r"\b14 days\b", re.I, "2 weeks"),
        (r"\b7 days\b", re.I, "1 week"),
        (r"(?<=\d)(?=(?:mg|mcg|ng|meq|mmol)\b)", re.I, " "),
        (rf"\bbetween ({_NUMBER})(?: [a-z/]{{1,6}})? and (?=\d)", re.I, r"\1-"),
        (rf"(?<!from )(?<![\d.])({_NUMBER})(?: to | through | ?[-–—] ?)(?=\d)", re.I, r"\1-"),
        (rf"\bfrom {_NUMBER}(?: [a-z/]{{1,6}})?(?: daily)? to (?=\d)", re.I, "to "),
    )
]
_FILLER = re.compile(
    "a|an|the|of|to|for|in|on|at|by|with|and|or|as|is|are|be|been|this|that|these|those|it|its|they|them|their|you"
    "|your|we|i|would|should|will|can|could|may|might|have|has|had|do|does|if|so|then|from|up|also|any|there|about"
    "|patients?|start|add|give|administer|prescribe|recommend|order|obtain|check|consider|refer|referral|offer|provide"
    "|instruct|tell|daily|nightly|disorder|most|likely|hello|please|mg|xl|xr|er|serum|plasma"
)
_SUFFIX = re.compile(r"(?:ations?|ing|ed|es|s|e|ic|y)$")
_SAME_STEM = {
    stem: group[0]
    for group in map(
        str.split,
        (
            "admit admitt admission",
            "stop stopp",
            "increas higher upward",
            "decreas lower",
            "level concentr",
            "call phon dial contact ring",
            "monitor observ watch",
            "appointment visit",
            "continu keep",
            "switch chang",
            "discharg releas",
            "psychot psychosi",
            "suicid suicidal suicidalit",
            "evaluat evalu assess reassess",
            "psychiatr psychiatrist psych",
        ),
    )
    for stem in group
}


class _Terms(NamedTuple):
    pattern: re.Pattern[str]
    usual: dict[str, str]
    """By any form, in lower case."""
    headings: dict[str, str]
    """By the usual term."""


def in_usual_terms(text: str, options: Sequence[str] = ()) -> str:
    """An abbreviation that is not listed, or has several meanings, is read as the one option with those initials."""
    text = re.sub(rf"\b({_NUMBER_WORDS})\b(?= (?:{_UNIT}|milligrams?)\b)", _digits, without_markup(text), flags=re.I)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = _BIPOLAR.sub(lambda found: f"bipolar {'II' if found[1].upper() in ('II', '2') else 'I'} disorder", text)
    pattern, usual, _ = _terms()
    text = pattern.sub(lambda found: usual.get(key := found[1].lower(), key), text)
    return re.sub(r"\b[A-Z]{3,5}\b", lambda found: _by_initials(found[0], options), text)


def content_words(text: str) -> frozenset[str]:
    words = re.findall(rf"{_NUMBER}(?![a-z])|[a-z0-9]+", text.lower().replace("bipolar i ", "bipolar one "))
    stems = (_SUFFIX.sub("", word) if len(word) > 4 else word for word in words if not _FILLER.fullmatch(word))
    return frozenset(_SAME_STEM.get(stem, stem) for stem in stems)


def quantities(text: str) -> set[tuple[tuple[float, ...], str]]:
    """Each number or range, with its unit if it has one. A time is given in days."""
    found = set()
    for numbers, unit in _QUANTITY.findall(text):
        unit = unit.lower().removesuffix("s")
        days = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30, "year": 360}.get(unit)
        values = tuple(round(float(number) * (days or 1), 4) for number in numbers.split("-"))
        found.add((values, "day" if days else "level" if "/" in unit else unit))
    return found


def names_another(claim: str, option: str) -> bool:
    """Whether the claim has none of the option's known terms, and another of the same kind in their place."""
    pattern, usual, headings = _terms()
    claimed, offered = ({usual.get(form.lower(), "") for form in pattern.findall(text)} for text in (claim, option))
    offered = {term for term in offered if headings.get(term, "wording") != "wording"}
    if any(re.search(rf"\b{re.escape(term)}\b", claim) for term in offered):
        return False
    return not {headings[term] for term in offered}.isdisjoint(map(headings.get, claimed))


def without_dose(option: str) -> str:
    return _DOSE.sub("", option)


def _digits(found: re.Match[str]) -> str:
    return str(_NUMBER_WORDS.split("|").index(found[1].lower()) + 1)


def _by_initials(abbreviation: str, options: Sequence[str]) -> str:
    named = [option for option in options if "".join(re.findall(r"\b[a-z]", option.lower())) == abbreviation.lower()]
    return named[0] if len(named) == 1 else abbreviation


@cache
def _terms() -> _Terms:
    usual: dict[str, str] = {}
    headings: dict[str, str] = {}
    heading = ""
    for line in files(__package__).joinpath("terms.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            heading = line.strip("[]")
        elif line and not line.startswith("#"):
            term, _, others = line.partition(": ")
            # The term stands for itself too, so that no shorter form is found inside it.
            usual |= dict.fromkeys(filter(None, [term, *others.split(", ")]), term)
            headings[term] = heading
    longest_first = sorted(usual, key=len, reverse=True)
    forms = (f"(?-i:{re.escape(form)})" if form.isupper() else re.escape(form) for form in longest_first)
    pattern = re.compile(rf"\b({'|'.join(forms)})s?\b(?!-\d)", re.I)
    return _Terms(pattern, {form.lower(): term for form, term in usual.items()}, headings)
