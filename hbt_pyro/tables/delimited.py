"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

from hbt_pyro.cells import from_csv_text
from hbt_pyro.errors import InputError
from hbt_pyro.tables.table import (
    HEADER_SEARCH_ROWS,
    MAX_CELL_CHARACTERS,
    MAX_CELLS,
    MAX_ROWS,
    NumberedCells,
    Table,
    check_limit,
    check_rows,
    find_header,
    table_from_grid,
)

_DELIMITERS = ",;\t|"
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_WRAPPING = re.compile(r"\s{0,9}```\w{0,9}\r?\n|(?:(?:#|//)[^\n]{0,999}\n){1,30}(?=\s{0,9}[\[{])")


def without_wrapping(text: str) -> str:
    """Blanks a Markdown fence, and comment lines above JSON. Row numbers stay as they were."""
    opening = _WRAPPING.match(text)
    if not opening:
        return text
    body = text[opening.end() :]
    return "\n" * opening[0].count("\n") + (body.rstrip().removesuffix("```") if "```" in opening[0] else body)


def read_delimited(name: str, text: str, known: Collection[str]) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS + 1))
    check_limit(max(map(text.count, _DELIMITERS)), MAX_CELLS, "cells")
    delimiter = max(_DELIMITERS, key=lambda candidate: _header_fit(text, candidate, known))
    if max(text.count("\n"), text.count("\r")) >= MAX_ROWS:
        check_rows(_count_rows(text, delimiter) - 1)
    return table_from_grid(name, _grid(text, delimiter), known)


def _count_rows(text: str, delimiter: str) -> int:
    """Far cheaper than keeping them. Line ends alone would not do: a cell can hold many."""
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    with suppress(csv.Error):  # Reading the rows will name the place.
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        return sum(1 for _ in islice(filter(any, rows), MAX_ROWS + 1))
    return 0


def _header_fit(text: str, delimiter: str, known: Collection[str]) -> tuple[int, int]:
    head: list[NumberedCells] = []
    with suppress(InputError):
        head.extend(islice(_grid(text, delimiter), HEADER_SEARCH_ROWS))
    hits, index = find_header(head, known)
    return hits, len(head[index][1]) if head else 0


def _grid(text: str, delimiter: str) -> Iterator[NumberedCells]:
    source: list[str] = []

    def lines() -> Iterator[str]:
        for line in _LINE.finditer(text):
            source.append(line[0])
            yield line[0]
        source.append("")

    number = 0
    try:
        for number, cells in enumerate(csv.reader(lines(), delimiter=delimiter, skipinitialspace=True), 1):
            # An unclosed quote swallows the rows after it, up to the next quote or the end.
            if not source[-1] or (len(source) > 1 and not _is_well_quoted(source, delimiter)):
                raise InputError(f'row {number} has a quote that is never closed. Inside text, write " as "".')
            source.clear()
            yield number, list(map(from_csv_text, cells))
    except csv.Error as error:
        if "field limit" in str(error):
            check_limit(MAX_CELL_CHARACTERS + 1, MAX_CELL_CHARACTERS, f"characters in one cell (row {number + 1})")
        raise InputError(f"row {number + 1} is not valid CSV ({error}). Save the file again.") from None


def _is_well_quoted(lines: list[str], delimiter: str) -> bool:
    padding = re.compile(rf'"[ \xa0]+(?={re.escape(delimiter)}|[\r\n]|$)')
    try:
        list(
            csv.reader(
                [padding.sub('"', line) for line in lines], delimiter=delimiter, skipinitialspace=True, strict=True
            )
        )
    except csv.Error:
        return False
    return True
