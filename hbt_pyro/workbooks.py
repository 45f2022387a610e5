"""The cells of an xlsx file as its author sees them, which is not always what it stores."""

import io
import re
from collections.abc import Iterator
from datetime import date, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from itertools import islice
from typing import Any

from hbt_pyro.cells import from_xlsx_text, is_blank

_PLACED_LETTERS = {
    "superscript": ("^", dict(zip("0123456789+-−–=()n ", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿ ", strict=True))),
    "subscript": ("_", dict(zip("0123456789+-−–=() ", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎ ", strict=True))),
}
_RAISED_FOR_LOOKS = re.compile(r"st|nd|rd|th|[®™©*†‡°]+")
_PICTURE_FONTS = ("symbol", "wingdings", "webdings")
_PICTURE_CHARACTER = re.compile("[\uf020-\uf0ff]")  # What a sign in such a font becomes when it is pasted from Word.
_UNDERLINED_SIGNS = {">": "≥", "<": "≤", "+": "±"}
_FORMULA = re.compile(r'=\s*(?:[A-Za-z.]+\(|\$?[A-Z]{1,3}\$?\d+\b|"|\w+!)')
_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|General|[#0?][#0?,]*(?:\.[#0?,]*)?|\.[#0?][#0?,]*|.', re.IGNORECASE)
_DIGITS = re.compile(r"([#?]*(?:,[#?]+)*,?(?:0+(?:,0+)*)?)(?<!,)(?:\.(0*)([#?]*))?")
_COLOUR = re.compile(r"\[(?:black|blue|cyan|green|magenta|red|white|yellow|color ?\d+)\]", re.IGNORECASE)
_TYPE_THE_SIGN = "Type the character itself, such as µ or ≥, in an ordinary font."
_RETYPE = "Type it again as text, after an apostrophe."
_STRUCK = "struck-out text was left out, in cell {} first. If it counts, remove the line through it."
_HIDDEN_ROW = "hidden rows are read like any other, first row {}. Delete them if they do not count."
_HIDDEN_COLUMN = "hidden columns are read like any other, first column {}."
_CONDITIONAL = "conditional formatting changes what {} shows, and was ignored. Type what it says, and remove the rule."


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


def read_sheets(data: bytes) -> list["Sheet"]:
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, rich_text=True)
    return [Sheet(worksheet) for worksheet in book.worksheets]


class Sheet:
    """One worksheet. It drives openpyxl's parser itself, as the quick reader tells of no merged or hidden cells."""

    def __init__(self, worksheet: Any) -> None:
        self.title: str = worksheet.title
        self.notes: dict[str, str] = {}
        """What was not read as it is shown, each with its first place. Whole once `grid` has run."""
        self._worksheet = worksheet
        with worksheet._get_source() as source:
            self._xml = _without_empty_tail(source.read())

    def grid(self, most_rows: int | None = None) -> Iterator[tuple[int, list[Any]]]:
        """The rows that hold something, with their numbers."""
        parser = self._parser(data_only=True)
        rows = dict(islice(self._filled_rows(parser), most_rows))
        for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
            # A merged cell is shown beside each of its rows, and stored in the first.
            for number in range(merged.min_row + 1, min(merged.max_row, parser.row_counter) + 1):
                if number in rows and merged.min_row in rows:
                    rows[number][merged.min_col] = rows[merged.min_row].get(merged.min_col)
        self._note_layout(parser, rows)
        for number, cells in rows.items():
            yield number, [cells.get(column) for column in range(1, max(cells) + 1)]

    def _parser(self, data_only: bool) -> Any:
        from openpyxl.worksheet._reader import WorkSheetParser

        book, strings = self._worksheet.parent, self._worksheet._shared_strings
        dates = book.epoch, book._date_formats, book._timedelta_formats
        return WorkSheetParser(io.BytesIO(self._xml), strings, data_only, *dates, rich_text=True)

    def _filled_rows(self, parser: Any) -> Iterator[tuple[int, dict[int, Any]]]:
        from openpyxl.cell.read_only import ReadOnlyCell

        # Only a second reading tells of formulas.
        typed_rows = self._parser(data_only=False).parse() if b"f>" in self._xml else None
        for number, saved in parser.parse():
            typed = next(typed_rows)[1] if typed_rows else saved
            cells = {
                cell["column"]: self._value(ReadOnlyCell(self._worksheet, **cell), as_typed["value"])
                for cell, as_typed in zip(saved, typed, strict=True)
                if as_typed["value"] is not None
            }
            if not all(map(is_blank, cells.values())):
                yield number, cells

    def _value(self, cell: Any, typed: Any) -> Any:
        # Text that starts with "=" is saved as a formula with no value; keep what was typed.
        value = typed if cell.value is None else cell.value
        if cell.data_type == "e":
            return Unclear(value, f"its formula gives the error {value}. Mend it, or type the text.")
        if cell.value is None and _FORMULA.match(str(value)):
            return Unclear(value, "its formula has no saved value. Open the file in a spreadsheet, and save it again.")
        if isinstance(value, str) and not cell.has_style:
            return from_xlsx_text(value)
        parts = value if isinstance(value, list | tuple) else [value]  # Rich text is a list.
        runs = [(str(part), getattr(part, "font", cell.font)) for part in parts]
        if any(font.strike and text.strip() for text, font in runs):
            self.notes.setdefault(_STRUCK, cell.coordinate)
        if isinstance(value, str | list | tuple):
            return _text_in_format(_text_of_runs(runs, is_rich=parts is value), cell.number_format)
        if cell.font.strike:
            return None
        is_formatted = type(value) is float or (type(value) is int and cell.number_format != "General")
        return Formatted(value, cell.number_format) if is_formatted else value

    def _note_layout(self, parser: Any, rows: dict[int, dict[int, Any]]) -> None:
        for number, row in parser.row_dimensions.items():
            if row.get("hidden") in ("1", "true") and int(number) in rows:
                self.notes.setdefault(_HIDDEN_ROW, number)
        for letter, column in parser.column_dimensions.items():
            if column.get("hidden") in ("1", "true"):
                self.notes.setdefault(_HIDDEN_COLUMN, letter)
        styles = self._worksheet.parent._differential_styles
        for formatting in parser.formatting:
            for style in (styles[rule.dxfId] for rule in formatting.rules if rule.dxfId is not None):
                if style.numFmt or (style.font and style.font.strike):
                    self.notes.setdefault(_CONDITIONAL, str(formatting.sqref))


def _without_empty_tail(xml: bytes) -> bytes:
    """A sheet's XML without the million empty rows that styling a whole column can leave below its table."""
    end = xml.rfind(b"</sheetData>")
    last_row = xml.find(b"</row>", max(xml.rfind(tag, 0, end) for tag in (b"</v>", b"</is>", b"</f>")), end)
    return xml if min(end, last_row) < 0 else xml[:last_row] + b"</row>" + xml[end:]


def _text_of_runs(runs: list[tuple[str, Any]], is_rich: bool) -> str:
    """The text of stretches in different fonts, less what is struck out. Raised or lowered text still reads so."""
    text, after_gap, doubt = "", False, ""
    for part, font in runs:
        if font.strike:
            after_gap = True
            continue
        part = from_xlsx_text(part.lstrip(" ") if after_gap and text[-1:] in ("", " ") else part)
        core, font_name = part.strip(), getattr(font, "rFont", font.name) or ""
        if core and font_name.casefold().startswith(_PICTURE_FONTS):
            doubt = f"{part[:20]!r} is in the font {font_name}, which shows other signs. {_TYPE_THE_SIGN}"
        if is_rich and font.u and (sign := _UNDERLINED_SIGNS.get(core)):
            doubt = f"its underlined {core} looks like {sign}. Type {sign} itself, or remove the line."
        is_degree = font.vertAlign == "superscript" and core == "o" and text.rstrip()[-1:].isdigit()
        text += part.replace("o", "°") if is_degree else _placed(part, font.vertAlign if is_rich else None)
        after_gap = False
    return Unclear(text, doubt) if doubt else text


def _placed(text: str, position: str | None) -> str:
    core = text.strip()
    if position not in _PLACED_LETTERS or _RAISED_FOR_LOOKS.fullmatch(core):
        return text
    sign, letters = _PLACED_LETTERS[position]
    if set(text) <= letters.keys():
        return "".join(letters[letter] for letter in text)
    return text.replace(core, f"{sign}{core}" if len(core) == 1 else f"{sign}({core})")


def _text_in_format(text: str, number_format: str) -> str:
    """The text with the words that its format adds, as `@" mg"` does."""
    sections = _sections(number_format)
    if isinstance(text, Unclear) or not ("@" in sections[-1] or len(sections) == 4):
        return text
    parts = [text if token == "@" else _literal(token) for token in sections[-1]]
    if None in parts or "@" not in sections[-1]:
        return Unclear(text, f"its format {number_format[:40]!r} hides or changes the text. Set it to General.")
    shown = "".join(filter(None, parts))
    return text if shown.strip() == text.strip() else shown  # Accounting formats only pad it.


def _number_as_shown(cell: Formatted) -> str:
    number = Decimal(f"{cell.stored:.15g}")  # A spreadsheet keeps 15 digits.
    sections = _sections(cell.number_format)[:3]
    if number < 0 and len(sections) > 1:
        tokens, sign = sections[1], ""
    else:
        tokens, sign = sections[2 if number == 0 and len(sections) > 2 else 0], "-" if number < 0 else ""
    number = abs(number) * 100 ** tokens.count("%")
    # Conditions, fractions and exponents are not worked out.
    is_plain = not re.search(r"\[[<>=]", cell.number_format) and sum(map(_is_number, tokens)) <= 1
    parts = [_digits(number, token) if _is_number(token) else _literal(token) for token in tokens if is_plain]
    shown = "".join(filter(None, parts)).strip()
    if None in parts or not shown:
        raise ValueError(f"its number format {cell.number_format[:40]!r} cannot be written out. {_RETYPE}")
    if re.fullmatch(r"0(?:\.0+)?%", cell.number_format):  # As it was typed: the sheet pads 12.5% to 12.50% unasked.
        return f"{sign}{number.normalize():f}%"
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
    rounded = number.quantize(Decimal(10) ** -len(required + optional), ROUND_HALF_UP, Context(prec=400))
    if rounded != number:
        raise ValueError(f"its number format shows {rounded:f}, but it holds {number.normalize():f}. {_RETYPE}")
    before, _, after = f"{rounded:,f}".partition(".")
    before = (before if "," in whole else before.replace(",", "")).lstrip("0").rjust(whole.count("0"), "0")
    after = after.rstrip("0").ljust(len(required), "0")
    return f"{before}.{after}" if after else before


def _sections(number_format: str) -> list[list[str]]:
    """A format's tokens for a positive number, a negative one, zero and text."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _literal(token: str) -> str | None:
    """What a token that is no number shows. None if that cannot be told."""
    if token[0] == '"':
        return token[1:-1]
    if token.startswith("[$"):  # A currency and its locale.
        return token[2:-1].partition("-")[0]
    if token[0] in "_*" or _COLOUR.fullmatch(token):
        return ""
    if token[0] == "\\":
        return token[1:]
    return None if token[0] == "[" or token in "Ee" else token
