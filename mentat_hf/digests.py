"""Short fingerprints of data, the same on every machine."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from operator import itemgetter
from typing import Any

_ROWS_AT_ONCE = 1000


def digest(value: Any) -> str:
    """A short fingerprint of JSON-like data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def digest_of_list(values: Iterable[Any]) -> str:
    """`digest(list(values))`, without holding them all at once."""
    return _joined((json.dumps(some, sort_keys=True)[1:-1] for some in _in_parts(values)), "[", ", ", "]")


def digest_of_rows(rows: Iterable[tuple[Any, ...]]) -> str:
    """`digest(sorted(rows))` for rows of a text and further cells. Rows recur, and those cells far more often."""
    counts, ending = Counter(rows), cache(lambda cells: json.dumps(cells)[1:])
    ordered = sorted(sorted(counts, key=itemgetter(0)))  # In the order of their texts, they are much faster to sort.
    pieces = (", ".join([f"[{json.dumps(row[0])}, {ending(row[1:])}"] * counts[row]) for row in ordered)
    return _joined(map(", ".join, _in_parts(pieces)), "[", ", ", "]")


def digest_of_texts(texts: Iterable[str]) -> str:
    """Of the sorted texts with a NUL between them."""
    return _joined(map("\0".join, _in_parts(sorted(texts))), "", "\0", "")


def _in_parts(values: Iterable[Any]) -> Iterator[list[Any]]:
    remaining = iter(values)
    return iter(lambda: list(islice(remaining, _ROWS_AT_ONCE)), [])


def _joined(pieces: Iterable[str], opening: str, separator: str, ending: str) -> str:
    hashed = hashlib.sha256(opening.encode())
    for index, piece in enumerate(pieces):
        hashed.update((separator + piece if index else piece).encode(errors="surrogatepass"))
    hashed.update(ending.encode())
    return hashed.hexdigest()[:16]
