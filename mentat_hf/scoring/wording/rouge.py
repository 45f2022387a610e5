"""ROUGE-L, with the values of the rouge-score package but a bit-parallel longest common subsequence."""

import re
from functools import lru_cache

from rapidfuzz.distance import LCSseq

_WORD = re.compile(r"[^\W_]+")


@lru_cache(maxsize=256)
def words(text: str) -> tuple[str, ...]:
    """rouge-score's own tokenizer drops every letter outside ASCII. On ASCII the two agree."""
    return tuple(_WORD.findall(text.lower()))


def rouge_l(a: str, b: str) -> float:
    """The F1 of the longest sequence of words that both texts hold. It is 0 if either has no word."""
    # rapidfuzz compares words by their hashes, which can collide. Small numbers cannot.
    numbers: dict[str, int] = {}
    first, second = ([numbers.setdefault(word, len(numbers)) for word in words(text)] for text in (a, b))
    common = LCSseq.similarity(first, second)
    if not common:
        return 0.0
    precision, recall = common / len(second), common / len(first)
    return 2 * precision * recall / (precision + recall)
