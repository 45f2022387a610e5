"""Short fingerprints of data, the same on every machine."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import count, islice
from json.encoder import encode_basestring_ascii as quoted
from operator import add
from typing import Any

import numpy as np

_ROWS_AT_ONCE = 100


def digest(value: Any) -> str:
    """A short fingerprint of JSON-like data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def digest_of_pairs(pairs: Iterable[tuple[str, str]]) -> str:
    """`digest(list(pairs))`, without holding them all at once."""
    return _joined((f"[{quoted(first)}, {quoted(second)}]" for first, second in pairs), "[", ", ", "]")


def digests_of_rows(texts: Iterable[str], *tables: Iterable[tuple[Any, ...]]) -> Iterator[str]:
    """For each table, `digest(sorted(rows))`, where a row is a text and then its cells. Texts and cells recur."""
    openings, text_places = _written(texts, lambda text: f"[{quoted(text)}, ")
    for table in tables:
        endings, cell_places = _written(table, lambda cells: json.dumps(cells)[1:])
        order = np.lexsort((cell_places, text_places))
        yield _joined(map(add, openings[text_places[order]], endings[cell_places[order]]), "[", ", ", "]")


def _written(values: Iterable[Any], write: Callable[[Any], str]) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, sorted and then written out, and each value's place among them."""
    numbers: dict[Any, int] = defaultdict(count().__next__)
    given, ordered = np.fromiter(map(numbers.__getitem__, values), int), sorted(numbers)
    return np.fromiter(map(write, ordered), object), np.argsort([numbers[value] for value in ordered])[given]


def digest_of_texts(texts: Iterable[str]) -> str:
    """Of the sorted texts with a NUL between them."""
    return _joined(sorted(texts), "", "\0", "")


def _joined(pieces: Iterable[str], opening: str, separator: str, ending: str) -> str:
    hashed, remaining, before = hashlib.sha256(opening.encode()), iter(pieces), ""
    while some := list(islice(remaining, _ROWS_AT_ONCE)):
        hashed.update((before + separator.join(some)).encode(errors="surrogatepass"))
        before = separator
    hashed.update(ending.encode())
    return hashed.hexdigest()[:16]
