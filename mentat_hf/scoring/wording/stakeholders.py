"""A lexical proxy for whether a reply considers each party: it counts names, not views."""

import re
from collections.abc import Sequence
from statistics import fmean

_WORD = re.compile(r"[^\W_]+")


def coverage(text: str, stakeholders: Sequence[str]) -> float:
    return fmean(_mentions(text, stakeholder) for stakeholder in stakeholders) if stakeholders else float("nan")


def _mentions(text: str, stakeholder: str) -> bool:
    """Whole words, in any case, singular or plural. "Parent/Guardian" is met by either."""
    said = _singular_words(text)
    names = (_singular_words(name) for name in re.split(r"(?i)/| or |^the ", stakeholder))
    return any(name.strip() and name in said for name in names)


def _singular_words(text: str) -> str:
    words = _WORD.findall(re.sub(r"['’]s\b", "", text.lower()))
    return f" {' '.join(re.sub(r'ies$', 'y', word).removesuffix('s') for word in words)} "
