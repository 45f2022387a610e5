"""Short fingerprints of data, the same on every machine."""

import hashlib
import json
from collections.abc import Hashable, Iterable, Sequence
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

_ROWS_AT_ONCE = 1000


class PartDigests(NamedTuple):
    whole: str
    by_part: dict[str, str]


def digest(value: Any) -> str:
    """A short fingerprint of JSON-like data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def digest_of_list(values: Iterable[Any]) -> str:
    """`digest(list(values))`, without holding them all at once."""
    hashed, remaining, separator = hashlib.sha256(b"["), iter(values), ""
    while some := list(islice(remaining, _ROWS_AT_ONCE)):
        hashed.update(f"{separator}{json.dumps(some, sort_keys=True)[1:-1]}".encode())
        separator = ", "
    hashed.update(b"]")
    return hashed.hexdigest()[:16]


def digests_of_rows(rows: Sequence[tuple[Hashable, ...]], parts: Sequence[str]) -> PartDigests:
    """`digest(sorted(rows))`, for all the rows and for each part's. A cell is encoded once, however many share it."""
    encoded = cache(lambda cell: json.dumps(cell).encode())
    pieces = ((b"[%b]" % b", ".join(map(encoded, rows[index])), parts[index]) for index in _order(rows))
    return _joined(pieces, b"[", b", ", b"]")


def digests_of_texts(texts: Sequence[str], parts: Sequence[str]) -> PartDigests:
    """Of the sorted texts with a NUL between them, for all of them and for each part's."""
    pieces = ((texts[index].encode(errors="surrogatepass"), parts[index]) for index in _order(texts))
    return _joined(pieces, b"", b"\0", b"")


def _order(values: Sequence[Any]) -> list[int]:
    return sorted(range(len(values)), key=values.__getitem__)


def _joined(pieces: Iterable[tuple[bytes, str]], opening: bytes, separator: bytes, ending: bytes) -> PartDigests:
    whole = hashlib.sha256(opening)
    by_part: dict[str, Any] = {}
    for piece, part in pieces:
        whole.update(separator + piece if by_part else piece)
        if part in by_part:
            by_part[part].update(separator + piece)
        else:
            by_part[part] = hashlib.sha256(opening + piece)
    for hashed in (whole, *by_part.values()):
        hashed.update(ending)
    return PartDigests(whole.hexdigest()[:16], {part: hashed.hexdigest()[:16] for part, hashed in by_part.items()})
