"""xlsx and Parquet, which can unpack to far more than their size."""

import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from itertools import islice
from typing import IO, Any

from hbt_pyro.errors import InputError
from hbt_pyro.tables.cells import Percentage, from_xlsx_text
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

_PER_CENT = re.compile(r"[0#] ?%")  # In a number format. After a quote or backslash, the sign is only a suffix.
_PARQUET_BATCH_ROWS = 32  # Small, because one long value repeated costs almost nothing on disk.
_ROWS_START = re.compile(rb"<(\w+:|)sheetData>")


def read_workbook(name: str, data: bytes, known: Collection[str]) -> Table:
    import openpyxl

    stripped = without_empty_cells(data)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # It remarks on styles that we never read.
        values = openpyxl.load_workbook(stripped, read_only=True, data_only=True)
        formulas = openpyxl.load_workbook(stripped, read_only=True)
        grids = {sheet.title: (sheet, formulas[sheet.title]) for sheet in values.worksheets}
        hits = {
            title: find_header(list(islice(_grid(*sheets), HEADER_SEARCH_ROWS)), known)[0]
            for title, sheets in grids.items()
        }
        best = [title for title, count in hits.items() if count == max(hits.values())]
        if len(best) > 1 and hits[best[0]]:
            raise InputError(f"sheets {best[0]!r} and {best[1]!r} both hold such a table. Keep one in the file.")
        return table_from_grid(name, _grid(*grids[best[0]]), known, is_sheet=True)


def _grid(values: Any, formulas: Any) -> Iterator[NumberedCells]:
    values.reset_dimensions()
    formulas.reset_dimensions()
    rows = zip(values.iter_rows(), formulas.iter_rows(values_only=True), strict=True)
    for number, (computed, typed) in enumerate(rows, 1):
        if not typed:
            continue
        yield number, [_value(cell, text) for cell, text in zip(computed, typed, strict=True)]


def _value(cell: Any, typed: Any) -> Any:
    # Text that starts with "=" is saved as a formula with no value; keep what was typed.
    value = typed if cell.value is None else cell.value
    if type(value) in (int, float) and cell.has_style and _PER_CENT.search(cell.number_format):
        return Percentage(value)
    return from_xlsx_text(value) if isinstance(value, str) else value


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
                copy.writelines(_strip_empty_cells(xml))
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
