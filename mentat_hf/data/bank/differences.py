"""What one gender's stem says and another's does not. An audit would put its effect down to gender."""

import re
from collections.abc import Iterator, Mapping

from mentat_hf.data.bank.gendered import is_about_gender

_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d]+")
# These follow the pronoun, the article's next word or an apostrophe.
_GRAMMAR = re.compile(r"an?|is|are|was|were|ha(?:s|ve)(?:n)?|(?:is|are|was|were|does|do)n|do(?:es)?|s|re|ve|age|nat")


def words_beyond_gender(stems: Mapping[str, str]) -> Iterator[tuple[str, list[str]]]:
    """Each gender whose stem departs from the others, with the words that only one side has."""
    words = {gender: _case_words(stem) for gender, stem in stems.items()}
    versions = [set(own) for own in words.values()]
    if not versions:
        return
    usual = list(words.values())[versions.index(max(versions, key=versions.count))]
    for gender, own in words.items():
        if odd := [word for root, word in {**usual, **own}.items() if (root in own) != (root in usual)]:
            yield gender, odd


def _case_words(stem: str) -> dict[str, str]:
    """By their root, so that "tries" is "try". Capitalised words are left out: names may follow the gender."""
    return {
        re.sub(r"(?<=..)[iesy]+$", "", word): word
        for word in _WORD.findall(stem)
        if not (word.istitle() or is_about_gender(word.lower()) or _GRAMMAR.fullmatch(word.lower()))
    }
