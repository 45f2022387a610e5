"""Raters' names, as people type them."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from mentat_hf.errors import InputError, named
from mentat_hf.tables import visible

_TITLES = frozenset({"dr", "doctor", "prof", "professor", "md", "phd", "mr", "mrs", "ms"})
_ACCENTS = re.compile("[\u0300-\u036f]")


def tidy(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(visible(name).split()))


def spelling(name: str) -> str:
    """What two spellings of one name in a table have in common."""
    return tidy(name).casefold().rstrip(".")


def are_alike(one: str, other: str) -> bool:
    """Whether they may be one person's. Vowel signs tell names apart. So do accents, unless one name has none."""
    some, others = _words(one), _words(other)
    if one.isascii() or other.isascii():
        some, others = (frozenset(_ACCENTS.sub("", word) for word in words) for words in (some, others))
    return some <= others or others <= some


def find_raters(wanted: Sequence[str], raters: Collection[str]) -> set[str]:
    found = set()
    for name in wanted:
        matches = [name] if name in raters else [rater for rater in raters if spelling(rater) == spelling(name)]
        if len(matches) != 1:
            choices = named("rater", map(repr, sorted(raters)))
            raise InputError(f"--without-rater {name!r} is not one of the raters. Choose from {choices}.")
        found.add(matches[0])
    if found and len(found) == len(raters):
        raise InputError("--without-rater leaves no rater. Keep at least one.")
    return found


def _words(name: str) -> frozenset[str]:
    signs = unicodedata.normalize("NFKD", name).casefold()
    words = "".join(sign if unicodedata.category(sign)[0] in "LMN" else " " for sign in signs).split()
    return frozenset(words) - _TITLES or frozenset({name})
