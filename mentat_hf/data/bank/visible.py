"""Text without the invisible characters that come along when it is pasted from a page or a word processor."""

import re
import unicodedata

_UNUSUAL = re.compile(r"[^\t\n -~]")
_LINE_BREAKS = "\r\v\f\x85\u2028\u2029"
_JOINERS = "\u200c\u200d"


def visible(text: str) -> str:
    return _UNUSUAL.sub(_plain, text.replace("\r\n", "\n"))


def _plain(found: re.Match[str]) -> str:
    character, kind = found[0], unicodedata.category(found[0])
    if character in _LINE_BREAKS:
        return "\n"
    if character in _JOINERS and not found.string[: found.start()][-1:].isascii():
        return character  # Persian and Indian scripts are spelt with these.
    return " " if kind == "Zs" else "" if kind in ("Cc", "Cf") else character
