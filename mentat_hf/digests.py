"""Short fingerprints of data, the same on every machine."""

import hashlib
import json
from collections.abc import Hashable, Iterable
from functools import cache
from typing import Any


def digest(value: Any) -> str:
    """A short fingerprint of JSON-like data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def digest_of_rows(rows: Iterable[tuple[Hashable, ...]]) -> str:
    """`digest(sorted(rows))`, but each cell is encoded once, however many rows share it."""
    encoded, hashed = cache(lambda cell: json.dumps(cell).encode()), hashlib.sha256(b"[")
    for index, row in enumerate(sorted(rows)):
        hashed.update(b"%b[%b]" % (b", " if index else b"", b", ".join(map(encoded, row))))
    hashed.update(b"]")
    return hashed.hexdigest()[:16]
