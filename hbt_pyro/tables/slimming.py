"""Drops a workbook's empty cells before openpyxl sees them. A styled column has a million, and each costs it time."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import IO

from hbt_pyro.tables.limits import MAX_CELLS, MAX_UNPACKED_BYTES, MEGABYTE, check_limit, check_rows

_ROWS_START = re.compile(rb"<(\w+:|)sheetData>")


def without_empty_cells(data: bytes) -> io.BytesIO:
    slim = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(slim, "w") as target:
        parts = source.infolist()
        check_limit(sum(part.file_size for part in parts), MAX_UNPACKED_BYTES, "bytes when unpacked")
        for part in parts:
            with source.open(part) as xml, target.open(part.filename, "w") as copy:
                copy.writelines(_slimmed(xml))
    return slim


def _slimmed(xml: IO[bytes]) -> Iterator[bytes]:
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
