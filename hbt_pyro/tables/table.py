"""A table of named columns, and the limits on its size."""

import math
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, NamedTuple

from hbt_pyro.cells import as_text, column_name, is_blank, usual_spellings
from hbt_pyro.errors import InputError, ReadWarning

MEGABYTE = 1_000_000
MAX_FILE_BYTES = 200 * MEGABYTE
MAX_UNPACKED_BYTES = 200 * MEGABYTE
MAX_ROWS = 1_000_000
MAX_CELLS = 5_000_000
MAX_CELL_CHARACTERS = 4_000_000
MAX_NESTING = 32
HEADER_SEARCH_ROWS = 30

NumberedCells = tuple[int, Sequence[Any]]


def check_limit(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise InputError(f"it is over the limit of {limit:,} {what}. Check that it is the right file, or cut it down.")


def check_rows(count: int) -> None:
    """The column names count as a row in every format, as they do in a spreadsheet."""
    check_limit(count + 1, MAX_ROWS, "rows, with the header")


class Row(NamedTuple):
    number: int
    cells: dict[str, Any]


@dataclass(frozen=True)
class Table:
    """Rows keyed by normalised column names. Row numbers are those a spreadsheet or editor shows."""

    name: str
    columns: tuple[str, ...]
    rows: tuple[Row, ...]
    repeated_columns: frozenset[str] = frozenset()

    def column(self, name: str | None) -> list[Any]:
        return [row.cells.get(name or "") for row in self.rows]

    def find(self, *names: str) -> str | None:
        """The one column that goes by any of these names."""
        found = [name for name in names if name in self.columns]
        found += [name for name in found if name in self.repeated_columns]
        if len(found) > 1:
            raise InputError(
                f"{self.name} has two candidate columns for {names[0]!r}: {found[0]!r} and {found[1]!r}. "
                "Remove or rename the one that is not meant."
            )
        return found[0] if found else None

    def require(self, *names: str) -> str:
        if column := self.find(*names):
            return column
        others = f" (or {', '.join(names[1:])})" if names[1:] else ""
        present = ", ".join(repr(column[:30]) for column in self.columns[:12]) or "none"
        raise InputError(
            f"{self.name} has no column {names[0]!r}{others}. Add or rename one. Columns found: {present}."
        )

    def with_usual_spellings(self, *columns: str) -> "Table":
        usual = zip(*(usual_spellings(self.column(column)) for column in columns), strict=True)
        rows = (
            Row(row.number, row.cells | dict(zip(columns, cells, strict=True)))
            for row, cells in zip(self.rows, usual, strict=True)
        )
        return replace(self, rows=tuple(rows))

    def error(self, row: Row, problem: str) -> InputError:
        return InputError(f"{self.name}, row {row.number}: {problem}")


def find_header(head: Sequence[NumberedCells], known: Collection[str]) -> tuple[int, int]:
    """How many known names the header holds, and its position. Titles may stand above it.

    The first row that spans the table is its header, and the rows below are data, whatever words they hold. Only a
    row that is plainly a better header takes its place, as under the note "model, gpt-4" on two columns.
    """
    rows = [[column_name(cell) for cell in cells] for _, cells in head]
    if not any(map(any, rows)):
        return 0, 0
    words = {name for name in known if len(name) > 1}  # A letter may name a column, but is more often an answer.
    hits = [len(words.intersection(names)) for names in rows]
    header = _first_spanning_row(head)
    best_title = max(range(header), key=hits.__getitem__, default=header)
    if hits[best_title] > hits[header]:  # A header that leaves some columns unnamed.
        header = best_title
    for index in range(header + 1, len(rows)):
        names = set(filter(None, rows[index]))
        is_plausible = names.issubset(known) or not (hits[header] or _looks_like_data(head[index][1]))
        if hits[index] > hits[header] and is_plausible:
            header = index
    return len(set(rows[header]).intersection(known)), header


def _first_spanning_row(head: Sequence[NumberedCells]) -> int:
    """The first to fill each column that most rows fill. pandas leaves the first column, its index, unnamed."""
    filled = [{column for column, cell in enumerate(cells) if not is_blank(cell)} for _, cells in head]
    counts = Counter(chain.from_iterable(filled))
    usual = {column for column, count in counts.items() if column and 2 * count >= sum(map(bool, filled))}
    gaps = [len(usual - columns) if columns else math.inf for columns in filled]
    return gaps.index(min(gaps))


def _looks_like_data(cells: Sequence[Any]) -> bool:
    """A key that ends in a digit, as in "q7, answer, B"."""
    return as_text(cells[0])[-1:].isdigit()


def table_from_grid(name: str, grid: Iterable[NumberedCells], known: Collection[str], is_sheet: bool = False) -> Table:
    """Cells past the header mean a stray separator, except in a sheet, where people write notes beside a table."""
    filled = _filled_rows(grid)
    head = list(islice(filled, HEADER_SEARCH_ROWS))
    if not head:
        raise InputError("it is empty.")
    header_index = find_header(head, known)[1]
    header = list(head[header_index][1])
    names = [column_name(cell) for cell in header]
    rows: list[Row] = []
    overlong: list[int] = []
    for number, cells in chain(head[header_index + 1 :], filled):
        if list(cells) == header:
            continue
        check_rows(len(rows) + 1)
        if not all(map(is_blank, cells[len(names) :])):
            if not is_sheet:
                raise InputError(
                    f"row {number} has {len(cells)} cells under a header of {len(names)}. "
                    "Put quotes around text that holds the separator."
                )
            overlong.append(number)
        if not all(map(is_blank, cells[: len(names)])):
            rows.append(Row(number, {column: cell for column, cell in zip(names, cells, strict=False) if column}))
    if overlong:
        warnings.warn(
            f"{name}: cells to the right of the header were left out, first in row {overlong[0]}. "
            "If they are data, give their column a name.",
            ReadWarning,
            stacklevel=2,
        )
    columns = tuple(dict.fromkeys(filter(None, names)))
    repeated = frozenset(column for column, count in Counter(names).items() if count > 1)
    return Table(name, columns, tuple(rows), repeated)


def table_from_records(name: str, records: Iterable[tuple[int, dict[str, Any]]]) -> Table:
    rows: list[Row] = []
    columns: dict[str, None] = {}
    repeated: set[str] = set()
    for number, record in records:
        check_rows(len(rows) + 1)
        cells: dict[str, Any] = {}
        for key, cell in record.items():
            if column := column_name(key):
                if column in cells:
                    repeated.add(column)
                cells[column], columns[column] = cell, None
        check_cells(cells.values(), number)
        if not all(map(is_blank, cells.values())):
            rows.append(Row(number, cells))
    return Table(name, tuple(columns), tuple(rows), frozenset(repeated))


def check_cells(cells: Iterable[Any], number: int) -> None:
    for cell in cells:
        if isinstance(cell, str) and len(cell) > MAX_CELL_CHARACTERS:
            check_limit(len(cell), MAX_CELL_CHARACTERS, f"characters in one cell (row {number})")


def _filled_rows(grid: Iterable[NumberedCells]) -> Iterable[NumberedCells]:
    seen = 0
    for number, cells in grid:
        seen += len(cells)
        check_limit(seen, MAX_CELLS, "cells")
        if not all(map(is_blank, cells)):
            check_cells(cells, number)
            yield number, cells
