"""Telling a placeholder such as <AGE> from ordinary text such as "<5 mg" or "<b>"."""

import re

AGE, NAT = "<AGE>", "<NAT>"
# Not "<LLN and CRP>5": between two comparisons stand several words, and a number follows.
_BRACKETED = re.compile(r"<([^\W\d_][\w-]*(?=>)|[^\W\d_][\w-]*(?: [\w-]+){1,3}(?!> ?=?\d))>")
_HTML_TAGS = frozenset(("BR", "HR", "LI"))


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
