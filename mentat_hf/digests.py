"""Short fingerprints of data, the same on every machine."""

import hashlib
import json
from collections import Counter
from collections.abc import Hashable, Iterable
from functools import lru_cache
from itertools import islice
from typing import Any

_ROWS_AT_ONCE = 1000


def digest(value: Any) -> str:
    """A short fingerprint of JSON-like data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def digest_of_list(values: Iterable[Any]) -> str:
    """`digest(list(values))`, without holding them all at once."""
    return _joined(map(json.JSONEncoder(sort_keys=True).encode, values), "[", ", ", "]")


def digest_of_rows(rows: Iterable[tuple[Hashable, ...]]) -> str:
    """`digest(sorted(rows))`. Rows and cells recur, so each is encoded once."""
    counts, encoded = Counter(rows), lru_cache(_ROWS_AT_ONCE)(json.dumps)
    pieces = (", ".join([f"[{', '.join(map(encoded, row))}]"] * counts[row]) for row in sorted(counts))
    return _joined(pieces, "[", ", ", "]")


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
