"""Single cells as text, names, numbers or lists, and the escapes that keep text as text in a spreadsheet."""

import ast
import json
import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any

_NUMBER = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d{1,3})?", re.IGNORECASE | re.ASCII)
_RAISED_OR_LOWERED = re.compile("[¹²³⁰-₉]")
_THOUSANDS_OR_DECIMAL = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_ID_AS_FLOAT = re.compile(r"\d+[.,]0", re.ASCII)
_NUMPY_WRAPPING = re.compile(r"np\.float\d\d\(|array\(|tensor\(|[()\[\]]")
_QUOTED = re.compile(r"""\s*('[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*")\s*,?""", re.DOTALL)
_LONGEST_NUMBER = 64
_LONGEST_NAME = 200
_LONGEST_LIST = 200_000
_UNUSUAL = re.compile(r"[^\t\n -~]")
_LINE_BREAKS = "\r\v\f\x85\u2028\u2029"
_JOINERS = "\u200c\u200d"
_BETWEEN_ANSWERS = (r"[;|]", r"(?i),?\s+or\s+", r",(?!\d)", "/")  # The loosest first, as an answer may hold a "/".
_STRAIGHT = str.maketrans("‘’“”–—−", "''\"\"---")
_ERROR_VALUE = re.compile(r"#(?:N/A|NAME\?|ERROR!|(?:REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC)!)|Err:5\d\d")
_FORMULA = re.compile(rf"'*(?:[=+\-@\t\r]|(?:{_ERROR_VALUE.pattern})$)")
WORKING_FORMULA = re.compile(r"=(?![=>]).*[\d)\]\"%]\s*", re.DOTALL)
"""Not a text that merely starts with "=", which scripts save in the same way."""
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_XML_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_", re.IGNORECASE)


class Unclear(str):
    """A cell's stored text, where the sheet shows something else that cannot be worked out."""

    reason: str

    def __new__(cls, stored: str, reason: str = "") -> "Unclear":
        text = super().__new__(cls, stored)
        text.reason = reason
        return text


class Unsaved(Unclear):
    """A formula that nothing has worked out, or that gives an error. No column that holds one can be used."""


def is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell or cell.isspace()
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def as_text(cell: Any) -> str:
    """A cell's text. Text is never converted; a cell that holds the number 32.0 gives "32"."""
    if is_blank(cell):
        return ""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell).strip()


def as_id(cell: Any) -> str:
    """A cell as an id. pandas writes the id 32 as "32.0" in a column with a gap, and this turns it back."""
    text = as_text(cell)
    return text[:-2] if _ID_AS_FLOAT.fullmatch(text) else text


def visible(text: str) -> str:
    """Without the invisible characters that come along when text is pasted from a page or a word processor."""
    return _UNUSUAL.sub(_visible_character, text.replace("\r\n", "\n"))


def one_line(cell: Any) -> str:
    """A cell's visible text, with single spaces between its words."""
    text = as_text(cell)
    return " ".join((text if text.isascii() and text.isprintable() else visible(text)).split())


def name_key(name: Any) -> str:
    """What two spellings of one name have in common: "Triage" and "triage.", or "32" and "32.0"."""
    plain = unicodedata.normalize("NFKC", as_id(one_line(name))).translate(_STRAIGHT).casefold()
    return plain.rstrip(".") or plain


def column_name(header: Any) -> str:
    """A header as an identifier: "Model Output" gives "model_output"."""
    return re.sub(r"[\W_]+", "_", as_text(header)[:_LONGEST_NAME].lower()).strip("_")


def usual_spellings(cells: Collection[Any], key: Callable[[str], str] = name_key) -> list[str]:
    """Each cell in the commonest spelling of its name, so that "Male" and "male " are one group."""
    texts = cells if set(map(type, cells)) == {str} else list(map(as_text, cells))
    as_typed, counts = Counter(texts), Counter[str]()
    for text, count in as_typed.items():
        counts[text.strip()] += count
    keys = {text: key(text) for text in counts}
    rarest_first = sorted(counts, key=lambda text: (counts[text], text == keys[text], text))
    usual = {keys[text]: one_line(text) for text in rarest_first}
    spellings = {text: usual[keys[text.strip()]] for text in as_typed}
    return list(map(spellings.__getitem__, texts))


def natural_key(name: str) -> tuple[float, str, str]:
    """A key that sorts numbers by size, and then words by the alphabet, with Q2 before Q10."""
    number = as_number(name)
    padded = re.sub(r"[0-9]+", lambda digits: digits[0].zfill(_LONGEST_NUMBER), name.casefold())
    return math.inf if number is None else number, padded, name


def in_natural_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=natural_key)


def as_number(cell: Any) -> float | None:
    """A finite number, with a decimal point or comma. None for anything else, "1,234" included: it reads two ways."""
    if isinstance(cell, (bool, list, dict)) or cell is None:
        return None
    typed = str(cell).strip()[: _LONGEST_NUMBER + 1]
    if _RAISED_OR_LOWERED.search(typed):  # Normalising would turn 10⁹ into 109.
        return None
    text = unicodedata.normalize("NFKC", typed).replace("−", "-")
    if len(text) > _LONGEST_NUMBER or not _NUMBER.fullmatch(text) or _THOUSANDS_OR_DECIMAL.fullmatch(text):
        return None
    number = float(text.replace(",", "."))
    return number if math.isfinite(number) else None


def as_list(cell: Any) -> list[Any] | None:
    """A real list, or one written out by JSON, Python or numpy."""
    if isinstance(cell, list | tuple):
        return list(cell)
    text = cell.strip() if isinstance(cell, str) else ""
    if not (text.startswith("[") and text.endswith("]")):
        return None
    # Strings are taken one by one: numpy puts no commas between them, and Python would join them into one.
    quoted, position = [], 1
    while found := _QUOTED.match(text, position):
        quoted.append(as_literal(found[1]))
        position = found.end()
    parsed = quoted if text[position:].strip() == "]" and None not in quoted else as_literal(text)
    if isinstance(parsed, list):
        return parsed
    curled = re.fullmatch(r"\[\s*[“‘](.*)[”’]\s{0,9}\]", text, re.DOTALL)  # Word processors curl the quotes.
    return re.split(r"[”’]\s{0,9},\s{0,9}[“‘]", curled[1]) if curled else None


def acceptable_answers(text: str, is_answer: Callable[[str], bool]) -> list[str]:
    """The answers that a key names, as in "C/D", "C or D" and "C; D". A text that is itself an answer stays whole."""
    for separator in () if is_answer(text) else _BETWEEN_ANSWERS:
        parts = [part.strip() for part in re.split(separator, text) if part.strip()]
        if len(parts) > 1:
            return [answer for part in parts for answer in acceptable_answers(part, is_answer)]
    return [text]


def as_literal(text: str) -> Any:
    """JSON or a Python literal, parsed and never run; None if it is neither."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    if len(text) > _LONGEST_LIST:
        return None
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A stray backslash in a literal is only text.
        return ast.literal_eval(text)
    return None


def numbers_in(cell: Any) -> list[float] | None:
    """Two or more numbers in one cell: "[0.2, 0.8]", "[0.2 0.8]", "0,2; 0,8" or a real list. NaN is passed on."""
    if isinstance(cell, str):
        if len(cell) > _LONGEST_LIST:
            return None
        text = _NUMPY_WRAPPING.sub(" ", cell).strip()
        parts: list[Any] = re.split(r"[;|]|,\s", text) if re.search(r"[;|]|,\s", text) else text.split()
        if len(parts) == 1 and (cell.lstrip().startswith("[") or text.count(",") > 1):
            parts = text.split(",")
    elif isinstance(cell, list | tuple):
        parts = list(cell)
    else:
        return None
    numbers = [_number_or_not_finite(part) for part in parts]
    found = [number for number in numbers if number is not None]
    return found if len(found) == len(numbers) > 1 else None


def to_csv_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_csv_text(text: str) -> str:
    """The text that a spreadsheet would show. Some programs write ="007" to keep it from becoming a number."""
    if _ERROR_VALUE.fullmatch(text):
        return Unsaved(text, f"its formula gives the error {text}.")
    if text.startswith("'"):
        return text[1:] if _FORMULA.match(text) else text
    if re.fullmatch(r'="[^"]*"', text):
        return text[2:-1]
    return Unsaved(text, "its formula has no saved value.") if WORKING_FORMULA.fullmatch(text) else text


def to_xlsx_text(text: str) -> str:
    """XML cannot hold control characters, so Excel spells them _x001B_."""
    return _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04x}_", text)  # openpyxl mangles _x005F_ in capitals.


def from_xlsx_text(text: str) -> str:
    return _XML_ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)


def _visible_character(found: re.Match[str]) -> str:
    character, kind = found[0], unicodedata.category(found[0])
    if character in _LINE_BREAKS:
        return "\n"
    if character in _JOINERS and not found.string[: found.start()][-1:].isascii():
        return character  # Persian and Indian scripts are spelt with these.
    if kind == "Zs":
        return " "
    return "" if kind in ("Cc", "Cf") else character


def _number_or_not_finite(part: Any) -> float | None:
    if type(part) is float:
        return part
    spelling = str(part).strip().lower()
    return float(spelling) if spelling in ("nan", "inf", "-inf", "infinity", "-infinity") else as_number(part)
