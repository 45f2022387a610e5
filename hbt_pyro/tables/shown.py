"""What a spreadsheet shows in a cell, where that is not what it stores: number formats and formatted letters."""

import re
from datetime import date, time, timedelta
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import Any, NamedTuple

from hbt_pyro.cells import is_blank

_SUPERSCRIPTS = dict(zip("0123456789+-−–=()n ", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿ ", strict=True))
_SUBSCRIPTS = dict(zip("0123456789+-−–=() ", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎ ", strict=True))
_RAISED_FOR_LOOKS = re.compile(r"st|nd|rd|th|[®™©*†‡°]+")
_PICTURE_FONTS = ("symbol", "wingdings", "webdings")
_PICTURE_CHARACTER = re.compile("[\uf020-\uf0ff]")  # What a sign in such a font becomes when it is pasted from Word.
_UNDERLINED_SIGNS = {">": "≥", "<": "≤", "+": "±"}
_TYPE_THE_SIGN = "Type the character itself, such as µ or ≥, in an ordinary font."
_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|General|[#0?][#0?,]*(?:\.[#0?,]*)?|\.[#0?][#0?,]*|.', re.IGNORECASE)
_DIGITS = re.compile(r"([#?]*(?:,[#?]+)*,?(?:0+(?:,0+)*)?)(?<!,)(?:\.(0*)([#?]*))?")
_COLOUR = re.compile(r"\[(?:black|blue|cyan|green|magenta|red|white|yellow|color ?\d+)\]", re.IGNORECASE)
_PLAIN_PER_CENT = re.compile(r"0(?:\.0+)?%")
_RETYPE = "Type it again as text, after an apostrophe."


class Formatted(float):
    """A number with the format in which its sheet shows it."""

    stored: float
    number_format: str

    def __new__(cls, stored: float, number_format: str = "General") -> "Formatted":
        number = super().__new__(cls, stored)
        number.stored, number.number_format = stored, number_format
        return number

    def __str__(self) -> str:
        return str(self.stored)


class Unclear(str):
    """A cell's stored text, where the sheet shows something else that cannot be worked out."""

    reason: str

    def __new__(cls, stored: str, reason: str = "") -> "Unclear":
        text = super().__new__(cls, stored)
        text.reason = reason
        return text


class Run(NamedTuple):
    """A stretch of text in one font."""

    text: str
    is_struck: bool = False
    position: str | None = None
    """`superscript` or `subscript`."""
    font: str = ""
    is_underlined: bool = False


def as_shown(cell: Any) -> str:
    """The text that the cell's author sees. A ValueError says why that cannot be known, and what to do."""
    if isinstance(cell, Unclear):
        raise ValueError(cell.reason)
    if isinstance(cell, date | time | timedelta):
        raise ValueError(f"the spreadsheet stored this as a date or time ({cell}). {_RETYPE}")
    if isinstance(cell, Formatted):
        return _number_as_shown(cell)
    text = "" if is_blank(cell) else str(cell)
    if found := _PICTURE_CHARACTER.search(text):
        place = f"after {text[: found.start()][-20:]!r}" if found.start() else "at its start"
        raise ValueError(f"the sign {place} needs a font such as Symbol, so no model can read it. {_TYPE_THE_SIGN}")
    return text


def text_of_runs(runs: list[Run]) -> str:
    """Struck-out text is left out, and raised or lowered text is written so that it still reads that way."""
    text, after_gap = "", False
    for run in runs:
        if run.is_struck:
            after_gap = True
        elif run.text:
            part = run.text.lstrip(" ") if after_gap and text[-1:] in ("", " ") else run.text
            is_degree = run.position == "superscript" and part.strip() == "o" and text.rstrip()[-1:].isdigit()
            text += part.replace("o", "°") if is_degree else _placed(part, run.position)
            after_gap = False
    for run in runs:
        if run.is_struck or not (core := run.text.strip()):
            continue
        if run.font.casefold().startswith(_PICTURE_FONTS):
            cause = f"{run.text[:20]!r} is in the font {run.font}, which shows other signs."
            return Unclear(text, f"{cause} {_TYPE_THE_SIGN}")
        if run.is_underlined and (sign := _UNDERLINED_SIGNS.get(core)):
            return Unclear(text, f"its underlined {core} looks like {sign}. Type {sign} itself, or remove the line.")
    return text


def text_in_format(text: str, number_format: str) -> str:
    """A format may add words to text too, as `@" mg"` does."""
    sections = _sections(number_format)
    if isinstance(text, Unclear) or not ("@" in sections[-1] or len(sections) == 4):
        return text
    parts = [text if token == "@" else _literal(token) for token in sections[-1]]
    if None in parts or "@" not in sections[-1]:
        return Unclear(text, f"its format {number_format[:40]!r} hides or changes the text. Set it to General.")
    shown = "".join(filter(None, parts))
    return text if shown.strip() == text.strip() else shown  # Accounting formats only pad it.


def _placed(text: str, position: str | None) -> str:
    if position not in ("superscript", "subscript") or _RAISED_FOR_LOOKS.fullmatch(text.strip()):
        return text
    letters, sign = (_SUPERSCRIPTS, "^") if position == "superscript" else (_SUBSCRIPTS, "_")
    if set(text) <= letters.keys():
        return "".join(map(letters.__getitem__, text))
    core = text.strip()
    return text.replace(core, f"{sign}{core}" if len(core) == 1 else f"{sign}({core})")


def _number_as_shown(cell: Formatted) -> str:
    unknown = ValueError(f"its number format {cell.number_format[:40]!r} cannot be written out. {_RETYPE}")
    number = Decimal(f"{cell.stored:.15g}")  # A spreadsheet keeps 15 digits.
    sections = _sections(cell.number_format)[:3]
    if any(token.startswith(("[<", "[>", "[=")) for section in sections for token in section):
        raise unknown
    if number < 0 and len(sections) > 1:
        tokens, sign = sections[1], ""
    else:
        tokens, sign = sections[2 if number == 0 and len(sections) > 2 else 0], "-" if number < 0 else ""
    number = abs(number) * 100 ** tokens.count("%")
    if sum(map(_is_number, tokens)) > 1:  # A fraction or an exponent.
        raise unknown
    parts = [_digits(number, token) if _is_number(token) else _literal(token) for token in tokens]
    if None in parts:
        raise unknown
    if _PLAIN_PER_CENT.fullmatch(cell.number_format):  # As it was typed: the sheet pads 12.5% to 12.50% unasked.
        return f"{sign}{number.normalize():f}%"
    if not (shown := "".join(filter(None, parts)).strip()):
        raise unknown
    return sign + shown


def _is_number(token: str) -> bool:
    return token.lower() in ("general", "@") or (token[0] in "#0?." and token != ".")


def _digits(number: Decimal, pattern: str) -> str | None:
    if pattern.lower() in ("general", "@"):
        shown = number if number == number.to_integral_value() else Decimal(f"{number:.10g}")
        return f"{shown.normalize():f}"
    if not (found := _DIGITS.fullmatch(pattern)):
        return None
    whole, required, optional = found[1], found[2] or "", found[3] or ""
    with localcontext() as context:
        context.prec = 400
        rounded = number.quantize(Decimal(10) ** -len(required + optional), ROUND_HALF_UP)
    if rounded != number:
        raise ValueError(f"its number format shows {rounded:f}, but it holds {number.normalize():f}. {_RETYPE}")
    before, _, after = f"{rounded:,f}".partition(".")
    before = (before if "," in whole else before.replace(",", "")).lstrip("0").rjust(whole.count("0"), "0")
    after = after.rstrip("0").ljust(len(required), "0")
    return f"{before}.{after}" if after else before


def _sections(number_format: str) -> list[list[str]]:
    """The tokens for a positive number, a negative one, zero and text."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _literal(token: str) -> str | None:
    if token[0] == '"':
        return token[1:-1]
    if token.startswith("[$"):  # A currency and its locale.
        return token[2:-1].partition("-")[0]
    if token[0] in "_*" or _COLOUR.fullmatch(token):
        return ""
    if token[0] == "\\":
        return token[1:]
    return None if token[0] == "[" or token in "Ee" else token
