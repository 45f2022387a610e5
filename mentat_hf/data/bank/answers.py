"""The answer cell: a letter, an option's text, or probabilities."""

import re
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

from mentat_hf.data.mentat.label_sets import is_distribution
from mentat_hf.tables import as_text, numbers_in

_MARKED = re.compile(r"(?:(?:option|answer|choice)[ _]?)?\(?([a-z]|\d\d?)(?:\s?[).:–-]\s*(.*))?")


def plain(text: Any) -> str:
    """What two spellings of one option have in common."""
    return " ".join(as_text(text).casefold().split()).rstrip(".")


def read_answer(cell: Any, options: Sequence[str], *, numbered: bool) -> list[float] | None:
    """None if the cell names no option, or could name two."""
    letters = list(ascii_uppercase[: len(options)])
    if (letter := as_text(cell).upper()) in letters:
        return [float(letter == other) for other in letters]
    p = numbers_in(cell) or []
    if len(p) == len(options) and is_distribution(p):
        return p
    texts = list(map(plain, options))
    named = {at for at, text in enumerate(texts) if text == plain(cell)}
    if marked := _MARKED.fullmatch(plain(cell)):
        for at, text in enumerate(texts):
            marks = (letters[at].lower(), str(at + 1)) if numbered else (letters[at].lower(),)
            if marked[1] in marks and marked[2] in (None, "", text):
                named.add(at)
    return [float(at in named) for at in range(len(options))] if len(named) == 1 else None
