"""Finding placeholders such as <AGE>, and filling them so that the sentence still reads right."""

import re
from functools import lru_cache

from mentat_hf.errors import InputError

AGE, NAT = "<AGE>", "<NAT>"
# Not "<LLN and CRP>5": between two comparisons stand several words, and a number follows.
_BRACKETED = re.compile(r"<([^\W\d_][\w-]*(?=>)|[^\W\d_][\w-]*(?: [\w-]+){1,3}(?!> ?=?\d))>")
_HTML_TAGS = frozenset(("BR", "HR", "LI"))
Details = tuple[tuple[str, str], ...]
"""A placeholder and its text, for each of a user's own attributes."""

# Spelling misleads on "European", "Ukrainian" and "HMO", and on ages said as "eight", "eleven" and "eighteen".
_VOWEL_SOUND = re.compile(
    r"8|1[18](?!\d)|heir|hono|hour|(?-i:[FHLMNRSX][A-Z]{1,2}\b)|"
    r"(?!eu|uk|uni(?![dmn])|uga|uru|us[aeu]|us\b|ut|one\b)[aeiou]",
    re.IGNORECASE,
)
_ARTICLE = re.compile(r"\b([aA])n?(\s+)\Z")
_PATIENT = re.compile(f"({AGE}|{NAT})")
_UNIT_FOLLOWS = re.compile(
    r"[\s\-‐‑–]*(?:(?:year|yr)[\s\-‐‑–.]*olds?|years|yrs?|y/o|y\.o|yo[mf]?|y)\b|\s?/?(?-i:[MF])\b(?!-|\.\w)",
    re.IGNORECASE,
)
_AGE_LEADS = re.compile(r"(?<![\w-])(?:aged?|age(?: of| is)|turn(?:ed|s|ing))\s?[:=]?\s*\Z", re.IGNORECASE)
_VERB_LEADS = re.compile(r"\b(?:is|was|are|am|now)\s+\Z")
_CLAUSE_ENDS = re.compile(
    r"[ \t]*(?:[.,;:?!)\n]|\Z|(?:and|but|who|with|is|was|has|presents?|presented|comes|reports|arrives|calls|asks|"
    r"attends|returns|complains|says|describes|seeks|visits|takes)\b)"
)
_STATES = r"(?:is|are|has|have|speaks?|lives?|works?)(?: (?:in|on|as|at|(?:covered|insured) (?:by|through)))?(?: an?)?"
_SENTENCE_OPENING = re.compile(
    rf"(?:\A|(?<=[.?!\n]))[ \t]*(?:\w+(?: \w+){{0,2}}:|"
    rf"(?:The patient|Patient|He|She|They|(?:His|Her|Their) \w+) {_STATES})\Z"
)
_PHRASE_OPENING = re.compile(rf" (?:(?:who|and) {_STATES}|with(?: an?)?|and|or)\Z")
_DANGLING = re.compile(
    rf"\b(?:{_STATES}|was|had|with|without|in|on|by|at|of|to|from|for|under|through|an?|the|his|their)\Z", re.IGNORECASE
)
_LONGEST_LEAD = len("turning :")


def placeholder_for(name: str) -> str:
    return f"<{re.sub(r'[ _-]+', '_', name).upper()}>"


def bracketed(text: str) -> list[str]:
    """Whatever might be meant as a placeholder, in any letter case, as written."""
    return [
        found[0]
        for found in _BRACKETED.finditer(text)
        if len(found[1]) > 1 and found[1].upper() not in _HTML_TAGS and f"</{found[1]}>" not in text
    ]


def placeholders_in(text: str) -> set[str]:
    """Those in capitals, each in its usual spelling."""
    return {placeholder_for(found[1:-1]) for found in bracketed(text) if found == found.upper()}


def with_patient(stem: str, nat: str | None, age: int | None, details: Details = ()) -> str:
    """The stem as this patient gets it."""
    if nat is None and NAT in stem:
        stem = with_details(stem, ((NAT, ""),))
    text, *rest = _PATIENT.split(with_details(stem, details) if details else stem)
    for placeholder, after in zip(rest[::2], rest[1::2], strict=True):
        text = _after_article(text, str(nat) if placeholder == NAT else _age_text(text, age, after)) + after
    return text


@lru_cache(maxsize=256)
def with_details(stem: str, details: Details) -> str:
    """A text whose placeholder is not in the stem goes before it."""
    opening = []
    for placeholder, text in details:
        spellings = [found for found in bracketed(stem) if placeholder_for(found[1:-1]) == placeholder]
        if text and not spellings:
            opening.append(text if re.search(r"[.?!。][\"”')]?\Z", text) else f"{text}.")
        for spelling in spellings:
            before, _, after = stem.partition(spelling)
            stem = _joined(before, text, after) if text else _closed_up(before, after, placeholder)
    return " ".join((*opening, stem))


def _age_text(before: str, age: int | None, after: str) -> str:
    near = max(len(before.rstrip()) - _LONGEST_LEAD, 0)
    is_number = (
        _UNIT_FOLLOWS.match(after)
        or _AGE_LEADS.search(before, near)
        or (_VERB_LEADS.search(before, near) and _CLAUSE_ENDS.match(after))
    )
    return str(age) if is_number else f"{age}-year-old"


def _after_article(before: str, text: str) -> str:
    if article := _ARTICLE.search(before, max(len(before.rstrip()) - len("an"), 0)):
        return f"{before[: article.start()]}{article[1]}{'n' if _VOWEL_SOUND.match(text) else ''}{article[2]}{text}"
    return before + text


def _joined(before: str, text: str, after: str) -> str:
    return _after_article(before, text.removesuffix(".") if after.startswith((".", ",", ";")) else text) + after


def _closed_up(before: str, after: str, placeholder: str) -> str:
    """The stem without the placeholder, and without the words and marks that only served it."""
    left, right = before.rstrip(" \t"), after.lstrip(" \t")
    if left.endswith("(") and right.startswith(")"):
        left, right = left[:-1].rstrip(" "), right[1:].lstrip(" ")
    elif _CLAUSE_ENDS.match(right):
        if right[:1] in ".\n" or left.endswith(":"):
            left = _SENTENCE_OPENING.sub("", left)
        if not right.startswith(("and ", "but ")):
            left = _PHRASE_OPENING.sub("", left)
        if _DANGLING.search(left):
            raise InputError(
                f"an empty {placeholder} leaves a broken sentence ({f'{left[-30:]} {right[:15]}'.strip()!r}). "
                "Let the placeholder stand for a whole phrase or sentence, and put those words in its texts."
            )
    if not left or left[-1] in ".?!\n":
        starts_line = not left or left.endswith("\n")
        right = right.lstrip(".,;: \n" if starts_line else ".,;: ")
        right = re.sub(r"\A[a-z]+\b", lambda word: word[0].capitalize(), right)
    elif left[-1] in ",;" and right[:1] in ".,;:?!)":
        left = left[:-1]
        if right.startswith(",") and _CLAUSE_ENDS.match(right, 1):
            right = right[1:].lstrip(" ")
    is_tight = left[-1:] in "\n(" or right[:1] in ".,;:?!)\n"
    return left + right if is_tight else _after_article(f"{left} ", right)
