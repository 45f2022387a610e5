"""The cells of an xlsx file as its author sees them, which is not always what it stores."""

import io
import re
from collections.abc import Iterator
from datetime import date, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from itertools import islice
from typing import Any

from hbt_pyro.cells import WORKING_FORMULA, Unclear, Unsaved, from_xlsx_text, is_blank

_PLACED_LETTERS = {
    "superscript": ("^", dict(zip("0123456789+-−–=()n ", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿ ", strict=True))),
    "subscript": ("_", dict(zip("0123456789+-−–=() ", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎ ", strict=True))),
}
_RAISED_FOR_LOOKS = re.compile(r"st|nd|rd|th|[®™©*†‡°]+")
_PICTURE_FONTS = ("symbol", "wingdings", "webdings")
_PICTURE_CHARACTER = re.compile("[\uf020-\uf0ff]")  # What a sign in such a font becomes when it is pasted from Word.
_UNDERLINED_SIGNS = {">": "≥", "<": "≤", "+": "±"}
_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|General|[#0?][#0?,]*(?:\.[#0?,]*)?|\.[#0?][#0?,]*|.', re.IGNORECASE)
_DIGITS = re.compile(r"([#?]*(?:,[#?]+)*,?(?:0+(?:,0+)*)?)(?<!,)(?:\.(0*)([#?]*))?")
_COLOUR = re.compile(r"\[(?:black|blue|cyan|green|magenta|red|white|yellow|color ?\d+)\]", re.IGNORECASE)
_TYPE_THE_SIGN = "Type the character itself, such as µ or ≥, in an ordinary font."
_RETYPE = "Type it again as text, after an apostrophe."
_STRUCK = "struck-out text was left out, in cell {} first. If it counts, remove the line through it."
_HIDDEN_ROW = "it has hidden rows, first row {}. Show them if they count, as by clearing a filter, or else delete them."
_HIDDEN_COLUMN = "hidden columns are read like any other, first column {}."
_HIDDEN_SHEET = "its table is on the hidden sheet {!r}. Show that sheet if it counts, or else delete it."
_INVISIBLE = "text that is tiny, or coloured like its background, is read like any other, first in cell {}."
_WHITE = (("rgb", "FFFFFF"), ("theme", "0"), ("indexed", "1"), ("indexed", "9"))
_BLACK = (("rgb", "000000"), ("theme", "1"), ("indexed", "0"), ("indexed", "8"))
_CONDITIONAL = "conditional formatting changes what {} shows. Type what it says, and remove the rule."
REFUSED = (_HIDDEN_ROW, _HIDDEN_SHEET, _CONDITIONAL)
"""The notes after which either reading of the sheet may be wrong."""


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
    # From the file itself, since openpyxl takes this to be set where it is absent.
    is_uncalculated = bool(re.search(rb'fullCalcOnLoad="[1t]', book._archive.read("xl/workbook.xml")))
    return [Sheet(worksheet, is_uncalculated) for worksheet in book.worksheets]


class Sheet:
    """One worksheet. It drives openpyxl's parser itself, as the quick reader tells of no merged or hidden cells."""

    def __init__(self, worksheet: Any, is_uncalculated: bool) -> None:
        self.title: str = worksheet.title
        self.notes: dict[str, str] = {}
        """What was not read as it is shown, each with its first place. Whole once `grid` has run."""
        self._worksheet, self._is_uncalculated = worksheet, is_uncalculated
        with worksheet._get_source() as source:
            self._xml = _without_empty_tail(source.read())

    def grid(self, most_rows: int | None = None) -> Iterator[tuple[int, list[Any]]]:
        """The rows that hold something, with their numbers."""
        parser = self._parser()
        parsed = (
            (number, {column: cell for column, cell in row if not is_blank(cell)}) for number, row in parser.parse()
        )
        rows = dict(islice(((number, cells) for number, cells in parsed if cells), most_rows))
        for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
            # A merged cell is shown beside each of its rows, and stored in the first.
            for number in range(merged.min_row + 1, min(merged.max_row, parser.row_counter) + 1):
                if number in rows and merged.min_row in rows:
                    rows[number][merged.min_col] = rows[merged.min_row].get(merged.min_col)
        self._note_layout(parser, rows)
        for number, cells in rows.items():
            yield number, [cells.get(column) for column in range(1, max(cells) + 1)]

    def _parser(self) -> Any:
        """openpyxl's parser, with each cell as `_value` gives it."""
        from openpyxl.cell.read_only import ReadOnlyCell
        from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser

        book, strings = self._worksheet.parent, self._worksheet._shared_strings
        dates = book.epoch, book._date_formats, book._timedelta_formats
        parser = WorkSheetParser(io.BytesIO(self._xml), strings, True, *dates, rich_text=True)
        parse_stored = parser.parse_cell

        def parse_cell(element: Any) -> tuple[int, Any]:
            cell = ReadOnlyCell(self._worksheet, **parse_stored(element))
            formula = element.findtext(FORMULA_TAG)
            if formula is None:
                return cell.column, self._value(cell)
            return cell.column, self._formula(cell, f"={formula}", element.findtext(VALUE_TAG))

        parser.parse_cell = parse_cell
        return parser

    def _formula(self, cell: Any, typed: str, saved: str | None) -> Any:
        if cell.data_type == "e":
            return Unsaved(typed, f"its formula gives the error {saved}.")
        # A script saves nothing or 0, and leaves the sums to the spreadsheet. Only a text can truly be empty.
        is_missing = saved is None or (saved == "" and cell.data_type != "str")
        if not is_missing and not (self._is_uncalculated and saved in ("", "0")):
            return self._value(cell)
        is_formula = typed == "=" or WORKING_FORMULA.fullmatch(typed)  # Only the first of a filled range is spelt out.
        return Unsaved(typed, "its formula has no saved value.") if is_formula else typed

    def _value(self, cell: Any) -> Any:
        value = cell.value
        if value is None:
            return None
        if cell.data_type == "e":
            return Unsaved(value, f"it holds a formula's error {value}.")
        if isinstance(value, str) and not cell.has_style:
            return from_xlsx_text(value)
        parts = value if isinstance(value, list | tuple) else [value]  # Rich text is a list.
        runs = [(str(part), getattr(part, "font", cell.font)) for part in parts]
        if any(font.strike and text.strip() for text, font in runs):
            self.notes.setdefault(_STRUCK, cell.coordinate)
        if any(text.strip() and _is_invisible(font, cell.fill) for text, font in runs):
            self.notes.setdefault(_INVISIBLE, cell.coordinate)
            return Unclear("".join(text for text, _ in runs), "some of its text cannot be seen. Delete or show it.")
        if isinstance(value, str | list | tuple):
            return _text_in_format(_text_of_runs(runs, is_rich=parts is value), cell.number_format)
        if cell.font.strike:
            return None
        is_formatted = type(value) is float or (type(value) is int and cell.number_format != "General")
        return Formatted(value, cell.number_format) if is_formatted else value

    def _note_layout(self, parser: Any, rows: dict[int, dict[int, Any]]) -> None:
        if self._worksheet.sheet_state != "visible":
            self.notes[_HIDDEN_SHEET] = self.title
        for number, row in parser.row_dimensions.items():
            if _is_hidden(row, "ht") and int(number) in rows:
                self.notes.setdefault(_HIDDEN_ROW, number)
        for letter, column in parser.column_dimensions.items():
            if _is_hidden(column, "width"):
                self.notes.setdefault(_HIDDEN_COLUMN, letter)
        styles = self._worksheet.parent._differential_styles
        for formatting in parser.formatting:
            for style in (styles[rule.dxfId] for rule in formatting.rules if rule.dxfId is not None):
                if style.numFmt or (style.font and style.font.strike):
                    self.notes.setdefault(_CONDITIONAL, str(formatting.sqref))


def _is_hidden(row_or_column: dict[str, str], size: str) -> bool:
    return row_or_column.get("hidden") in ("1", "true") or float(row_or_column.get(size, 1)) < 0.5


def _is_invisible(font: Any, fill: Any) -> bool:
    background = _shade(fill.fgColor) if getattr(fill, "patternType", None) == "solid" else _WHITE
    return (font.sz or 10) <= 2 or (_shade(font.color) if font.color else _BLACK) == background


def _shade(colour: Any) -> object:
    """What is equal for two ways of writing one colour."""
    code = (colour.type, str(colour.value).upper()[-6:])
    return next((names for names in (_WHITE, _BLACK) if code in names and not colour.tint), (code, colour.tint))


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
