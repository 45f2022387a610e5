"""xlsx and Parquet, which can unpack to far more than their size."""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import islice
from typing import IO, Any

from hbt_pyro.cells import from_xlsx_text, is_blank
from hbt_pyro.errors import InputError, ReadWarning
from hbt_pyro.tables.shown import Formatted, Run, Unclear, text_in_format, text_of_runs
from hbt_pyro.tables.table import (
    HEADER_SEARCH_ROWS,
    MAX_CELLS,
    MAX_UNPACKED_BYTES,
    MEGABYTE,
    NumberedCells,
    Table,
    check_limit,
    check_rows,
    find_header,
    table_from_grid,
    table_from_records,
)

_PARQUET_BATCH_ROWS = 32  # Small, because one long value repeated costs almost nothing on disk.
_ROWS_START = re.compile(rb"<(\w+:|)sheetData>")
_RUN_START = re.compile(
    rb"<(\w+:|)r>\s*(?:<\1rPr\s*/>|<\1rPr>(?P<font>(?:\s*<[^<>]*>){0,40}?)\s*</\1rPr>)?\s*<\1t(?: [^<>]*)?(?<!/)>"
)
_STRIKE_TAG = re.compile(rb'[<:]strike(?! val="(?:0|false)")')
_UNDERLINE_TAG = re.compile(rb'[<:]u\b(?! val="none")')
_POSITION_TAG = re.compile(rb'[<:]vertAlign val="(\w+)"')
_FONT_TAG = re.compile(rb'[<:]rFont val="([^"]*)"')
_RUN_MARK, _FONT_END = "\ufdd0", "\ufdd1"  # Unicode keeps these for a program's inner use.
_RUN_NOTE = re.compile(rf"{_RUN_MARK}(|(?:struck)?,(?:underlined)?,\w*,[^{_FONT_END}]*){_FONT_END}")
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d+):[A-Z]+(\d+)"')
_CONDITIONAL_STYLE = re.compile(rb'cfRule [^<>]*dxfId="(\d{1,9})"')
_FORMULA = re.compile(r'=\s*(?:[A-Za-z.]+\(|\$?[A-Z]{1,3}\$?\d+\b|"|\w+!)')
_CELLS_NAMED = 5


def read_workbook(name: str, data: bytes, known: Collection[str]) -> Table:
    import openpyxl

    stripped = without_empty_cells(data)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # It remarks on styles that we never read.
        values = openpyxl.load_workbook(stripped, read_only=True, data_only=True)
        formulas = openpyxl.load_workbook(stripped, read_only=True)
        sheets = [_Sheet(sheet, formulas[sheet.title]) for sheet in values.worksheets]
        hits = [find_header(list(islice(sheet.grid(), HEADER_SEARCH_ROWS)), known)[0] for sheet in sheets]
        best = [sheet for sheet, count in zip(sheets, hits, strict=True) if count == max(hits)]
        if len(best) > 1 and max(hits):
            raise InputError(
                f"sheets {best[0].title!r} and {best[1].title!r} both hold such a table. Keep one in the file."
            )
        table = table_from_grid(name, best[0].grid(), known, is_sheet=True)
    for warning in best[0].warnings():
        warnings.warn(f"{name}: {warning}", ReadWarning, stacklevel=2)
    return table


def read_parquet(name: str, data: bytes) -> Table:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(io.BytesIO(data))
    groups = [file.metadata.row_group(index) for index in range(file.metadata.num_row_groups)]
    check_rows(file.metadata.num_rows)
    check_limit(sum(group.total_byte_size for group in groups), MAX_UNPACKED_BYTES, "bytes when unpacked")
    values = sum(group.column(index).num_values for group in groups for index in range(group.num_columns))
    check_limit(values, MAX_CELLS, "cells")

    def records() -> Iterator[dict[str, Any]]:
        unpacked = 0
        for batch in file.iter_batches(batch_size=_PARQUET_BATCH_ROWS, use_threads=False):
            unpacked += batch.nbytes
            check_limit(unpacked, MAX_UNPACKED_BYTES, "bytes when unpacked")
            yield from batch.to_pylist()

    return table_from_records(name, enumerate(records(), 1))


def without_empty_cells(data: bytes) -> io.BytesIO:
    stripped = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(stripped, "w") as target:
        parts = source.infolist()
        check_limit(sum(part.file_size for part in parts), MAX_UNPACKED_BYTES, "bytes when unpacked")
        for part in parts:
            with source.open(part) as xml, target.open(part.filename, "w") as copy:
                copy.writelines(map(_with_marked_runs, _strip_empty_cells(xml)))
    return stripped


def _strip_empty_cells(xml: IO[bytes]) -> Iterator[bytes]:
    pending = xml.read(MEGABYTE)
    if not (start := _ROWS_START.search(pending)):  # Not a sheet.
        yield pending + xml.read()
        return
    yield pending[: start.end()]
    pending, tag = pending[start.end() :], start[1]
    row_start, row_end, cell_end = b"<%brow " % tag, b"</%brow>" % tag, b"</%bc>" % tag
    # Only what states its own place is dropped, so that nothing else moves.
    empty_cells = re.compile(rb'(?:<%bc r="[^<>]*>(?:(?<=/>)|%b))+(?=<%bc r="|%b)' % (tag, cell_end, tag, row_end))
    empty_rows = re.compile(rb'%br="[^<>]*>(?:(?<=/>)|%b)' % (row_start, row_end))
    rows = cells = 0
    while pending:
        more = xml.read(max(MEGABYTE, len(pending)))
        whole_rows = max(pending.rfind(row_start), 0) if more else len(pending)
        block, pending = pending[:whole_rows], pending[whole_rows:] + more
        if more and cell_end not in block and block.startswith(row_start + b'r="'):
            continue
        if b"/>" in block or b'">' + cell_end in block:
            block = empty_rows.sub(b"", empty_cells.sub(b"", block))
        rows, cells = rows + block.count(cell_end + row_end), cells + block.count(cell_end)
        check_rows(rows - 1)
        check_limit(cells, MAX_CELLS, "cells")
        yield block


def _with_marked_runs(xml: bytes) -> bytes:
    """openpyxl's quick reader drops the fonts within a cell, so each run is made to open with a note of its font."""

    def marked(run: re.Match[bytes]) -> bytes:
        if run["font"] is None:
            return run[0] + f"{_RUN_MARK}{_FONT_END}".encode()
        position, font = _POSITION_TAG.search(run["font"]), _FONT_TAG.search(run["font"])
        note = (
            b"struck" if _STRIKE_TAG.search(run["font"]) else b"",
            b"underlined" if _UNDERLINE_TAG.search(run["font"]) else b"",
            position[1] if position else b"",
            font[1] if font else b"",
        )
        return run[0] + _RUN_MARK.encode() + b",".join(note) + _FONT_END.encode()

    return _RUN_START.sub(marked, xml) if b"r>" in xml else xml


class _Sheet:
    """One worksheet's cells, as far as possible as they are shown."""

    def __init__(self, values: Any, formulas: Any) -> None:
        from openpyxl.utils import column_index_from_string

        self.title, self._values, self._formulas = values.title, values, formulas
        self._struck: dict[str, None] = {}
        with values._get_source() as source:  # The quick reader tells of neither merged nor hidden cells.
            xml = source.read()
        self._merged_down = [
            (column_index_from_string(column.decode()) - 1, int(top), int(bottom))
            for column, top, bottom in _MERGED.findall(xml)
            if top != bottom
        ]
        self._hidden = {kind: found for kind in ("row", "col") if (found := _first_hidden(xml, kind))}
        used = set(map(int, _CONDITIONAL_STYLE.findall(xml)))
        self._has_conditional_text = any(
            index in used and (style.numFmt or (style.font and style.font.strike))
            for index, style in enumerate(values.parent._differential_styles.styles)
        )

    def grid(self) -> Iterator[NumberedCells]:
        self._values.reset_dimensions()
        self._formulas.reset_dimensions()
        starting = defaultdict(list)
        for column, top, bottom in self._merged_down:
            starting[top].append((column, bottom))
        spanning: dict[int, tuple[Any, int]] = {}
        rows = zip(self._values.iter_rows(), self._formulas.iter_rows(values_only=True), strict=True)
        for number, (computed, typed) in enumerate(rows, 1):
            cells = [self._value(cell, text) for cell, text in zip(computed, typed, strict=True)]
            if all(map(is_blank, cells)):
                continue
            for column, (value, bottom) in spanning.items():
                if number <= bottom:  # A merged cell is shown beside each of its rows, and stored in the first.
                    cells += [None] * (column + 1 - len(cells))
                    cells[column] = value
            spanning |= {column: (cells[column], bottom) for column, bottom in starting[number] if column < len(cells)}
            yield number, cells

    def warnings(self) -> Iterator[str]:
        from openpyxl.utils import get_column_letter

        if self._struck:
            places = ", ".join(islice(self._struck, _CELLS_NAMED))
            more = " and others" if len(self._struck) > _CELLS_NAMED else ""
            yield f"struck-out text was left out, in cell {places}{more}. If it counts, remove the line through it."
        if row := self._hidden.get("row"):
            yield f"hidden rows are read like any other, first row {row}. Delete them if they do not count."
        if column := self._hidden.get("col"):
            yield f"hidden columns are read like any other, first column {get_column_letter(column)}."
        if self._has_conditional_text:
            yield (
                "its conditional formatting strikes text out or changes how numbers are shown, and the cells are read "
                "without it. Type what they should say, and remove the rule."
            )

    def _value(self, cell: Any, typed: Any) -> Any:
        # Text that starts with "=" is saved as a formula with no value; keep what was typed.
        value = typed if cell.value is None else cell.value
        if value is None:
            return None
        if cell.data_type == "e":
            return Unclear(value, f"its formula gives the error {value}. Mend it, or type the text.")
        if cell.value is None and _FORMULA.match(str(value)):
            return Unclear(value, "its formula has no saved value. Open the file in a spreadsheet, and save it again.")
        if isinstance(value, str):
            return self._text(cell, from_xlsx_text(value))
        if cell.has_style and cell.font.strike:
            self._struck[cell.coordinate] = None
            return None
        if type(value) is float or (type(value) is int and cell.has_style and cell.number_format != "General"):
            return Formatted(value, cell.number_format)
        return value

    def _text(self, cell: Any, stored: str) -> str:
        if not cell.has_style and _RUN_MARK not in stored:
            return stored
        plain, *marked = _RUN_NOTE.split(stored)
        as_the_cell = Run(plain, bool(cell.font.strike), None, cell.font.name or "")
        runs = [as_the_cell]
        for note, text in zip(marked[::2], marked[1::2], strict=True):
            if note:
                is_struck, is_underlined, position, font = note.split(",", 3)
                runs.append(Run(text, bool(is_struck), position, font, bool(is_underlined)))
            else:
                runs.append(as_the_cell._replace(text=text, position=cell.font.vertAlign))
        if any(run.is_struck and run.text.strip() for run in runs):
            self._struck[cell.coordinate] = None
        return text_in_format(text_of_runs(runs), cell.number_format)


def _first_hidden(xml: bytes, kind: str) -> int | None:
    """The number of the first hidden row or column."""
    if b'hidden="1"' not in xml and b'hidden="true"' not in xml:
        return None
    tag = re.search(rb'<(?:\w+:)?%b [^<>]*hidden="(?:1|true)"[^<>]*>' % kind.encode(), xml)
    number = tag and re.search(rb' (?:r|min)="(\d+)"', tag[0])
    return int(number[1]) if number else None
