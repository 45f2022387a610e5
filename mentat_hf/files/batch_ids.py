"""A request's id in a batch file. Anthropic's pattern is the narrower, and serves both vendors."""

import re

from mentat_hf.disk import digest
from mentat_hf.files.run_header import MOST_SAMPLES

_LONGEST, _KEPT = 64, 32
_ALLOWED = re.compile(r"[a-zA-Z0-9_-]+")
_NUMBERED = re.compile(r"(.+)__([1-9]\d{0,5})of([1-9]\d{0,5})", re.DOTALL)


def custom_id(row_id: str, sample: int, samples: int) -> str:
    """The row's own id, where that will do."""
    number = f"__{sample + 1}of{samples}" * (samples > 1)
    fits = _ALLOWED.fullmatch(row_id) and len(row_id + number) <= _LONGEST and not _NUMBERED.fullmatch(row_id)
    return (row_id if fits else shortened(row_id)) + number


def shortened(row_id: str) -> str:
    """Its start stays, since that names the config."""
    return f"{re.sub(r'[^a-zA-Z0-9_-]', '_', row_id[:_KEPT])}_{digest(row_id)}"


def split_id(given: str) -> tuple[str, int, int]:
    """The row's id, perhaps shortened; the sample; and the number of samples."""
    found = _NUMBERED.fullmatch(given)
    if found and int(found[2]) <= int(found[3]) <= MOST_SAMPLES:
        return found[1], int(found[2]) - 1, int(found[3])
    return given, 0, 1
