"""How text is kept as text in a spreadsheet, and how that is undone on reading."""

import re

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_XML_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")


def to_csv_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_csv_text(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def to_xlsx_text(text: str) -> str:
    """XML cannot hold control characters, so Excel spells them _x001B_."""
    return _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def from_xlsx_text(text: str) -> str:
    return _XML_ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
