"""Writing tables that people open in a spreadsheet. Text stays text, and our reader gets it back as it was."""

import csv
import io
import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from mentat_hf.disk import PathLike, replacing, write_whole
from mentat_hf.errors import InputError
from mentat_hf.tables import to_csv_text, to_xlsx_text

Rows = Iterable[Sequence[Any]]

_NOT_TEXT = re.compile(r"[\x00\ud800-\udfff]")
_LONGEST_XLSX_CELL = 32_767
_NARROWEST, _WIDEST = 10, 70
_CHARACTERS_IN_A_LINE, _POINTS_FOR_A_LINE, _TALLEST_ROW = 62, 15, 409


def as_cell(text: str) -> str:
    """Text for a CSV cell that no spreadsheet runs as a formula. `write_sheet` does this itself."""
    return to_csv_text(_writable(text))


def require_sheet_name(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".xlsx", ".csv", ".tsv"):
        raise InputError(f"Cannot write {path} as a sheet. End the name in .xlsx, .csv or .tsv.")


def write_sheet(
    path: PathLike,
    columns: Sequence[str],
    rows: Rows,
    *,
    help_rows: Rows = (),
    title: str = "Sheet1",
    is_for_paper: bool = False,
) -> None:
    """Write xlsx, CSV or TSV, by the ending. None and NaN leave a cell empty.

    Only xlsx has room for `title`, the sheet's name, and for `help_rows`, which go on a second sheet.
    """
    require_sheet_name(path)
    ending = Path(path).suffix.lower()
    grid = [[_plain(cell) for cell in row] for row in (columns, *rows)]
    if ending == ".xlsx":
        sheets = {title: grid, "help": [[_plain(cell) for cell in row] for row in help_rows]}
        _write_workbook(path, sheets, is_for_paper)
    else:
        text = io.StringIO()
        # All text is quoted, so that a spreadsheet which splits at semicolons finds no formula inside it.
        writer = csv.writer(text, delimiter="," if ending == ".csv" else "\t", quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows([as_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in grid)
        write_whole(path, text.getvalue().encode("utf-8-sig"))  # Without the mark, Excel assumes a local encoding.


def _writable(text: str) -> str:
    return _NOT_TEXT.sub("\ufffd", text)


def _plain(cell: Any) -> str | int | float | None:
    if hasattr(cell, "tolist"):  # A numpy value.
        cell = cell.tolist()
    if isinstance(cell, float) and not math.isfinite(cell):
        return None if math.isnan(cell) else str(cell)
    return cell if cell is None or isinstance(cell, int | float) else _writable(str(cell))


def _write_workbook(path: PathLike, sheets: dict[str, list[list[Any]]], is_for_paper: bool) -> None:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font

    book = Workbook()
    book.remove(book.active)
    wrapped = Alignment(wrap_text=True, vertical="top")
    for title, grid in sheets.items():
        if not grid:
            continue
        sheet = book.create_sheet(title)
        for number, row in enumerate(grid, 1):
            for column, value in enumerate(row, 1):
                cell = sheet.cell(number, column)
                cell.alignment = wrapped
                if isinstance(value, str) and value:
                    cell.value = _xlsx_text(value, f"{path}, row {number}")
                    cell.data_type = "s"  # Or openpyxl stores "=..." as a formula.
                    cell.number_format = "@"  # Or Excel makes one of it when the cell is edited.
                elif value != "":
                    cell.value = value
        for cells in sheet.columns:
            longest = max(len(str(cell.value or "")) for cell in cells)
            sheet.column_dimensions[cells[0].column_letter].width = min(max(longest + 2, _NARROWEST), _WIDEST)
            cells[0].font = Font(bold=True)
        if is_for_paper:
            _lay_out_for_paper(sheet, grid)
    book.worksheets[0].freeze_panes = "A2"
    with replacing(path) as file:
        book.save(file)


def _lay_out_for_paper(sheet: Any, grid: list[list[Any]]) -> None:
    """One page wide, with boxes to write in. Without a height, LibreOffice may print a long text over the next row."""
    sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
    sheet.sheet_properties.pageSetUpPr.fitToPage = sheet.print_options.gridLines = True
    sheet.print_title_rows = "1:1"
    for number, row in enumerate(grid, 1):
        lines = max(_count_lines(str(cell or "")) for cell in row)
        sheet.row_dimensions[number].height = min((lines + 0.5) * _POINTS_FOR_A_LINE, _TALLEST_ROW)


def _count_lines(text: str) -> int:
    return sum(len(textwrap.wrap(paragraph, _CHARACTERS_IN_A_LINE)) or 1 for paragraph in text.split("\n"))


def _xlsx_text(text: str, place: str) -> str:
    escaped = to_xlsx_text(text)
    if len(escaped) > _LONGEST_XLSX_CELL:
        raise InputError(
            f"Cannot write {place}: an xlsx cell holds at most {_LONGEST_XLSX_CELL:,} characters. End the name in .csv."
        )
    return escaped
