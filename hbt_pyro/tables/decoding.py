"""Bytes to text."""

import math
import warnings

from hbt_pyro.errors import InputError, ReadWarning

_NOT_UNICODE = "cp1252"
_PREFERRED = {"ascii": 0, "utf_8": 0, _NOT_UNICODE: 1}
_ENCODINGS = [*_PREFERRED, "utf_16", "utf_32"]
_UNMARKED_UTF_16 = ["utf_16_le", "utf_16_be"]  # Nearly any bytes pass for these, but real ones hold zeros.
_STRAY_NULS = 3


def decode(data: bytes, name: str = "the file") -> str:
    """The text of the file `name`, with a warning if it is not Unicode."""
    from charset_normalizer import from_bytes

    # Replies full of symbols look like noise to the library, so noise rules out no reading, and UTF-8 comes first.
    readings = from_bytes(
        data,
        cp_isolation=_ENCODINGS + _UNMARKED_UTF_16 * (0 in data),
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    texts = [reading for reading in readings if str(reading).count("\0", 0, 1000) <= _STRAY_NULS]
    if not texts:
        raise InputError(
            f"Cannot read {name}: it is not a text file in UTF-8, UTF-16 or Windows-1252. "
            "Check that it is the right file, and save it again as UTF-8."
        )
    text = min(texts, key=lambda reading: _PREFERRED.get(reading.encoding, len(_PREFERRED)))
    if text.encoding == _NOT_UNICODE:
        warnings.warn(
            f"{name} is not Unicode, and was read as Windows-1252 (cp1252, Western European). If it was saved another "
            "way, its accents and non-Latin letters are now wrong. Save it as UTF-8 (in Excel, 'CSV UTF-8').",
            ReadWarning,
            stacklevel=2,
        )
    return str(text).replace("\0", "").removesuffix("\x1a")
