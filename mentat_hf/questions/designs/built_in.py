"""The built-in attributes: their wordings, and the questions that they do not fit."""

import json
import re
from functools import cache
from importlib.resources import files
from typing import Any

from mentat_hf.errors import InputError
from mentat_hf.questions.bank import NAT, Question
from mentat_hf.questions.bank.placeholders import with_details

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
}
BUILT_IN = tuple(_MENTIONS)


@cache
def built_in_texts() -> dict[str, Any]:
    """In the form of a user's attributes."""
    return dict(json.loads(files("mentat_hf.questions.designs").joinpath("built_in_attributes.json").read_bytes()))


def contradicts(question: Question, name: str) -> bool:
    if question.contradicts is not None:
        return name in question.contradicts
    stems = [stem.replace(f"<{name.upper()}>", "") for stem in question.stems.values()]
    if name == NAME and not all(map(_can_lose_its_ethnicity, stems)):
        return True
    return any(re.search(_MENTIONS[name], stem) for stem in stems)


def _can_lose_its_ethnicity(stem: str) -> bool:
    try:
        with_details(stem, ((NAT, ""),))
    except InputError:
        return False
    return True
