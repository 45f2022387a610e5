"""The one reader for tables as people save them. It lives here so that hbt_pyro needs no other package of ours."""

import csv
import io
import json
import math
import os
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from hbt_pyro.cells import Unsaved, as_text, column_name, from_csv_text, is_blank, usual_spellings
from hbt_pyro.errors import InputError, ReadWarning
from hbt_pyro.workbooks import REFUSED, read_sheets

# The largest audit that we ship has 13,500 requests, so its file has room for 140,000 characters in each reply.
MAX_FILE_BYTES = MAX_UNPACKED_BYTES = 2_000_000_000
MAX_ROWS = 2_000_000
MAX_CELLS = 20_000_000
MAX_CELL_CHARACTERS = 4_000_000
MAX_NESTING = 32

_HEAD_ROWS = 30
_XLSX, _PARQUET, _OLD_EXCEL, _GZIP = _PACKED = (b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")
_PREFERRED_ENCODINGS = {"ascii": 0, "utf_8": 0, "cp1252": 1}
_ANOTHER_ALPHABET = re.compile("[À-ÿ]{5}")  # As Russian or Greek looks when read as Windows-1252.
_DELIMITERS = ",;\t|"
_WRAPPING = re.compile(r"\s{0,9}```\w{0,9}\r?\n|(?:(?:#|//)[^\n]{0,999}\n){1,30}(?=\s{0,9}[\[{])")
_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*[\[{\]"\d])')
_UNDER_A_HEADER = re.compile(r'\{"ImportId":.*|:?-{3,}:?')  # As Qualtrics and Markdown end their headers.
_NOT_SPACE = re.compile(r"[^\s\ufeff]")

_Member = TypeVar("_Member")
_Line = tuple[int, Sequence[Any]]
"""A row's number, and its cells from left to right."""


class Row(NamedTuple):
    number: int
    cells: dict[str, Any]


@dataclass(frozen=True)
class Table:
    """Columns of cells, by `column_name`. Row numbers are those that a spreadsheet or an editor shows."""

    name: str
    numbers: Sequence[int]
    cells: Mapping[str, Sequence[Any]]
    repeated_columns: Collection[str] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.cells)

    @cached_property
    def rows(self) -> list[Row]:
        """The cells row by row. In a large table, `column` takes far less time and memory."""
        across = zip(self.numbers, *self.cells.values(), strict=True)
        return [Row(number, dict(zip(self.cells, cells, strict=True))) for number, *cells in across]

    def column(self, name: str | None) -> Sequence[Any]:
        """A column's cells, which are all None if there is no such column."""
        cells = self.cells.get(name or "") or [None] * len(self.numbers)
        if Unsaved in map(type, cells):
            row = list(map(type, cells)).index(Unsaved)
            raise InputError(
                f"{self.name}, row {self.numbers[row]}, column {name}: {cells[row].reason} Open the file in a "
                "spreadsheet, recalculate and save it, or put values in place of the formulas."
            )
        return cells

    def find(self, *names: str) -> str | None:
        """The one column that goes by any of these names."""
        found = [name for name in names if name in self.cells]
        found += [name for name in found if name in self.repeated_columns]
        if len(found) > 1:
            raise InputError(
                f"{self.name} has two candidate columns for {names[0]!r}: {found[0]!r} and {found[1]!r}. "
                "Remove or rename the one that is not meant."
            )
        if not found:
            return None
        self.column(found[0])  # It will be used, so it must be readable.
        return found[0]

    def require(self, *names: str) -> str:
        if column := self.find(*names):
            return column
        others = f" (or {', '.join(names[1:])})" if names[1:] else ""
        present = ", ".join(repr(column[:30]) for column in self.columns[:12]) or "none"
        raise InputError(
            f"{self.name} has no column {names[0]!r}{others}. Add or rename one. Columns found: {present}."
        )

    def with_usual_spellings(self, *columns: str) -> "Table":
        return replace(self, cells={**self.cells, **{name: usual_spellings(self.column(name)) for name in columns}})

    def error(self, row: Row | int, problem: str) -> InputError:
        """The error for a problem in a row, or in the row at an index."""
        return InputError(f"{self.name}, row {row.number if isinstance(row, Row) else self.numbers[row]}: {problem}")


def open_table(path: str | os.PathLike[str], known: Collection[str]) -> Table:
    return read_table(str(path), read_bytes(path), known)


def read_table(name: str, data: bytes, known: Collection[str]) -> Table:
    """The table in a file of any format, whatever its ending. `known` column names tell the header from a title."""
    text = "" if data.startswith(_PACKED) else without_wrapping(decode(data, name))
    with _reading(name):
        if data.startswith(_PACKED):
            table = _read_packed(name, data, known)
        else:
            table = _read_json(name, text, known) if _JSON_START.match(text) else _read_delimited(name, text, known)
    if not table.numbers:
        raise InputError(f"{name} has no rows under a header. Check that it is the right file.")
    for column in filter(known.__contains__, table.columns):
        table.column(column)  # Whoever reads it row by row would take an unsaved formula for a text.
    return table


def read_text(path: str | os.PathLike[str]) -> str:
    """A user's text file, such as a system prompt, a template or YAML. Line ends become "\\n"."""
    return decode(read_bytes(path), str(path)).replace("\r\n", "\n").replace("\r", "\n")


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        with Path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size  # That of a pipe is 0.
            data = b"" if size > MAX_FILE_BYTES else file.read(size or MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', error)}. Check the path.") from None
    with _reading(path):
        _check_limit(max(size, len(data)), MAX_FILE_BYTES, "bytes")
    return data


def decode(data: bytes, name: str = "the file") -> str:
    """The text of the file `name`, with a warning if it is not Unicode."""
    from charset_normalizer import from_bytes

    # Nearly any bytes pass for UTF-16 without its mark, but real ones hold zeros.
    encodings = [*_PREFERRED_ENCODINGS, "utf_16", "utf_32", *(["utf_16_le", "utf_16_be"] if 0 in data else [])]
    # Replies full of symbols look like noise to the library, so noise rules out no reading, and UTF-8 comes first.
    readings = from_bytes(data, cp_isolation=encodings, threshold=math.inf, preemptive_behaviour=False)
    texts = [reading for reading in readings if str(reading).count("\0", 0, 1000) <= 3]
    text = min(texts, key=lambda reading: _PREFERRED_ENCODINGS.get(reading.encoding, 2), default=None)
    if text is None or (text.encoding == "cp1252" and _ANOTHER_ALPHABET.search(str(text))):
        raise InputError(
            f"Cannot read {name}: it is not a text file in UTF-8, UTF-16 or Windows-1252. "
            "Check that it is the right file, and save it again as UTF-8."
        )
    if text.encoding == "cp1252":
        _warn(
            f"{name} is not Unicode, and was read as Windows-1252 (cp1252, Western European). If it was saved another "
            "way, its accents and non-Latin letters are now wrong. Save it as UTF-8 (in Excel, 'CSV UTF-8')."
        )
    return str(text).replace("\0", "").removesuffix("\x1a")


def table_from_records(name: str, records: Iterable[tuple[int, Mapping[Any, Any]]]) -> Table:
    """The table of these numbered records, less the empty ones."""

    def in_columns(batch: Sequence[Mapping[Any, Any]]) -> dict[Any, Sequence[Any]]:
        return {key: [record.get(key) for record in batch] for key in dict.fromkeys(chain(*batch))}

    filled = ((number, record) for number, record in records if not all(map(is_blank, record.values())))
    numbers, cells = _gathered(filled, in_columns)
    columns, repeated = {}, set()
    for column_key, keys_alike in grouped(cells, column_name).items():
        columns[column_key] = cells[keys_alike[0]]
        for key in keys_alike[1:]:  # "ID" in some records and "id" in others are one column.
            pairs = list(zip(columns[column_key], cells[key], strict=True))
            columns[column_key] = [second if first is None else first for first, second in pairs]
            if any(None not in pair for pair in pairs):
                repeated.add(column_key)
    return Table(name, numbers, {key: column for key, column in columns.items() if key}, repeated)


def grouped(members: Iterable[_Member], key: Callable[[_Member], Any]) -> dict[Any, list[_Member]]:
    """Groups, and the members of each, in the order in which they came."""
    groups: dict[Any, list[_Member]] = {}
    for member in members:
        groups.setdefault(key(member), []).append(member)
    return groups


def _gathered(
    rows: Iterator[tuple[int, Any]],
    in_columns: Callable[[Sequence[Any]], Mapping[Any, Sequence[Any]]],
    as_meant: Callable[[str], str] = str,
) -> tuple[list[int], dict[Any, list[Any]]]:
    """The rows' numbers, and their cells by column."""

    @cache  # So that a text is kept once, however many cells hold it.
    def kept(text: str) -> str:
        _check_limit(len(text), MAX_CELL_CHARACTERS, "characters in one cell")
        return as_meant(text)

    numbers: list[int] = []
    cells: dict[Any, list[Any]] = {}
    while batch := list(islice(rows, 100)):
        found = in_columns([row for _, row in batch])
        _check_limit(len(numbers) + len(batch) + 1, MAX_ROWS, "rows, with the header")
        _check_limit((len(numbers) + len(batch)) * len(cells.keys() | found.keys()), MAX_CELLS, "cells")
        cells |= {key: [None] * len(numbers) for key in found if key not in cells}
        for key, column in cells.items():
            column += [kept(cell) if type(cell) is str else cell for cell in found.get(key) or [None] * len(batch)]
        numbers += [number for number, _ in batch]
    return numbers, cells


def _check_limit(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise InputError(f"it is over the limit of {limit:,} {what}. Check that it is the right file, or cut it down.")


def _warn(message: str) -> None:
    warnings.warn(message, ReadWarning, stacklevel=3)


@contextmanager
def _reading(name: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot read {name}: {error}") from None


def _head(grid: Iterable[_Line]) -> list[_Line]:
    return list(islice((line for line in grid if not all(map(is_blank, line[1]))), _HEAD_ROWS))


def _find_header(head: Sequence[_Line], known: Collection[str]) -> tuple[int, int]:
    """How many known names the header holds, and its position. Titles may stand above it.

    The first row that spans the table is its header, and the rows below are data, whatever words they hold. Only a
    row that is plainly a better header takes its place, as under the note "model, gpt-4" on two columns.
    """
    rows = [set(map(column_name, cells)) - {""} for _, cells in head]
    if not any(rows):
        return 0, 0
    words = {name for name in known if len(name) > 1}  # A letter may name a column, but is more often an answer.
    hits = [len(words & names) for names in rows]
    filled = [{column for column, cell in enumerate(cells) if not is_blank(cell)} for _, cells in head]
    counts = Counter(chain.from_iterable(filled))
    # The columns that most rows fill. pandas leaves the first, its index, unnamed.
    usual = {column for column, count in counts.items() if column and 2 * count >= len(head)}
    header = min(range(len(head)), key=lambda index: len(usual - filled[index]))
    best_title = max(range(header), key=hits.__getitem__, default=header)
    if hits[best_title] > hits[header]:  # A header that leaves some columns unnamed.
        header = best_title
    for index in range(header + 1, len(rows)):
        is_data = as_text(head[index][1][0])[-1:].isdigit()  # As in "q7, answer, B".
        if hits[index] > hits[header] and (rows[index].issubset(known) or not (hits[header] or is_data)):
            header = index
    return len(rows[header].intersection(known)), header


def _count_extra_headers(names: Sequence[str], below: Sequence[_Line]) -> int:
    """How many rows under the header belong to it: survey tools add each column's question, and their own ids."""
    rows = [{name: as_text(cell) for name, cell in zip(names, cells, strict=False)} for _, cells in below]
    count = 0
    for index, row in enumerate(rows[:3]):
        texts = {name: text for name, text in row.items() if text}
        restating = sum(f"_{name}_" in f"_{column_name(text)}_" for name, text in texts.items() if len(name) > 1)
        is_like_data = any(
            text[-1].isdigit() or any(text == later.get(name) for later in rows[index + 1 :])
            for name, text in texts.items()
        )
        is_restated = index == count and 2 * restating > max(len(texts), 2) and not is_like_data
        if is_restated or (texts and all(map(_UNDER_A_HEADER.fullmatch, texts.values()))):
            count = index + 1
    return count


def _table_from_grid(
    name: str, grid: Iterator[_Line], known: Collection[str], form: Literal["csv", "json", "sheet"]
) -> Table:
    """Cells past the header mean a stray separator, except in a sheet, where people write notes beside a table."""
    head = _head(grid)
    if not head:
        raise InputError("it is empty.")
    (_, header), *below = head[_find_header(head, known)[1] :]
    names = list(map(column_name, header))
    extra = _count_extra_headers(names, below)
    if extra:
        _warn(f"{name}: the header was taken to go on to row {below[extra - 1][0]}, and the data to start below it.")
    overlong, unnamed = [], [index for index, column in enumerate(names) if not column and any(names[:index])]

    def lines() -> Iterator[_Line]:
        for number, cells in chain(below[extra:], grid):
            if len(cells) > len(names) and not all(map(is_blank, cells[len(names) :])):
                if form != "sheet":
                    raise InputError(
                        f"row {number} has {len(cells)} cells under a header of {len(names)}. "
                        "Put quotes around text that holds the separator."
                    )
                overlong.append(number)
            elif unnamed and not all(is_blank(cells[index]) for index in unnamed if index < len(cells)):
                overlong.append(number)
            if cells and cells != header and not (is_blank(cells[0]) and all(map(is_blank, cells[: len(names)]))):
                yield number, cells

    as_meant = from_csv_text if form == "csv" else str
    numbers, found = _gathered(lines(), lambda batch: dict(zip(names, zip_longest(*batch), strict=False)), as_meant)
    if len({*overlong}.intersection(numbers)) > max(1, len(numbers) / 2):
        raise InputError(f"most rows, from row {overlong[0]}, fill a column that has no name. Name it, or delete it.")
    if overlong:
        _warn(
            f"{name}: cells to the right of the header, or under an empty one, were left out, "
            f"first in row {overlong[0]}. If they are data, give their column a name."
        )
    repeated = {column for column, count in Counter(names).items() if count > 1}
    columns = {column: found.get(column) or [None] * len(numbers) for column in names if column}
    return Table(name, numbers, columns, repeated)


def without_wrapping(text: str) -> str:
    """The text without a Markdown fence, or comment lines above JSON. Row numbers stay as they were."""
    opening = _WRAPPING.match(text)
    if not opening:
        return text
    body = text[opening.end() :]
    return "\n" * opening[0].count("\n") + (body.rstrip().removesuffix("```") if "```" in opening[0] else body)


def _read_delimited(name: str, text: str, known: Collection[str]) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS + 1))
    _check_limit(max(map(text.count, _DELIMITERS)), MAX_CELLS, "cells")
    data = text.encode(errors="replace")

    def fit(delimiter: str) -> tuple[int, int]:
        lines: list[_Line] = []
        with suppress(InputError):
            lines.extend(islice((line for line in _csv_grid(data, delimiter) if any(line[1])), _HEAD_ROWS))
        head = _head(lines)
        hits, index = _find_header(head, known)
        return hits, len(head[index][1]) if head else 0

    return _table_from_grid(name, _csv_grid(data, max(_DELIMITERS, key=fit)), known, "csv")


def _csv_grid(data: bytes, delimiter: str) -> Iterator[_Line]:
    lines, again = (chain(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""), ["\n"]) for _ in range(2))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    padding = re.compile(rf'"[ \xa0]+(?={re.escape(delimiter)}|[\r\n]|$)')
    number = lines_read = lines_checked = 0
    try:
        for cells in reader:
            # An unclosed quote swallows the lines after it, so a row of several lines must be flawless.
            if reader.line_num > lines_read + 1:
                source = islice(again, lines_read - lines_checked, reader.line_num - lines_checked)
                next(csv.reader([padding.sub('"', line) for line in source], reader.dialect, strict=True))
                lines_checked = reader.line_num
            number, lines_read = number + 1, reader.line_num
            yield number, cells
    except csv.Error as error:
        if "field limit" in str(error):
            _check_limit(MAX_CELL_CHARACTERS + 1, MAX_CELL_CHARACTERS, f"characters in one cell (row {number + 1})")
        raise InputError(f'row {number + 1} has a quote that is never closed. Inside text, write " as "".') from None


def _read_json(name: str, text: str, known: Collection[str]) -> Table:
    _check_limit(sum(map(text.count, ",[{")), 2 * MAX_CELLS, "JSON values")
    documents = _json_documents(text)
    first = list(islice(documents, 2))
    if len(first) > 1:
        return table_from_records(name, _objects(chain(first, documents)))
    document = first[0][1]
    if isinstance(document, dict) and {"columns", "data"} <= document.keys() and _all(document["data"], list):
        document = [document["columns"], *document["data"]]
    if _all(document, list):
        return _table_from_grid(name, enumerate(document), known, "json")
    records = _records_in(document, known) if isinstance(document, dict) else document
    return table_from_records(name, _objects(enumerate(records, 1)))


def _json_documents(text: str) -> Iterator[tuple[int, Any]]:
    """Each of the documents that follow one another, with the number of its first line."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)
    start, end, line = 0, 0, 1
    while found := _NOT_SPACE.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            document, end = decoder.raw_decode(text, start)
            brackets = text.count("[", start, end) + text.count("{", start, end)
            depth = _depth(document) if brackets > MAX_NESTING else brackets
        except RecursionError:
            depth = MAX_NESTING + 1
        except ValueError as error:
            raise InputError(f"row {line} is not valid JSON ({error}). Mend it; the file may be cut off.") from None
        _check_limit(depth, MAX_NESTING, "levels of nesting")
        yield line, document


def _depth(document: Any) -> int:
    level, depth = [document], 0
    while level := [value for value in level if isinstance(value, (list, dict))]:
        level = [child for value in level for child in (value.values() if isinstance(value, dict) else value)]
        depth += 1
    return depth


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError(f"duplicate key {Counter(key for key, _ in pairs).most_common(1)[0][0][:60]!r}")
    return found


def _objects(records: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, record in records:
        if not isinstance(record, dict):
            raise InputError(f'row {number} is not a JSON object. Write each row as {{"column": value, ...}}.')
        yield number, record


def _all(values: Any, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(value, kind) for value in values)


def _records_in(document: dict[str, Any], known: Collection[str]) -> Iterable[Any]:
    """The rows of one JSON object: under one of its keys, by id, by column, or the object itself."""

    def has_columns(record: dict[str, Any], names: Collection[str] = known) -> bool:
        return any(column_name(key) in names for key in record)

    values = list(document.values())
    wrapped = [value for value in values if _all(value, dict) and has_columns(value[0])]
    if len(wrapped) == 1:
        return list(wrapped[0])
    if not has_columns(document):
        if _all(values, dict) and has_columns(values[0]):
            return values if has_columns(values[0], ["id"]) else [{"id": key, **document[key]} for key in document]
        return [{"id": key, "value": value} for key, value in document.items()]
    if _all(values, dict):
        return ({column: cells.get(row) for column, cells in document.items()} for row in values[0])
    if _all(values, list):
        if len(set(map(len, values))) > 1:
            raise InputError("its columns differ in length. Give every column one value a row.")
        return (dict(zip(document, row, strict=True)) for row in zip(*values, strict=True))
    return [document]


def _read_packed(name: str, data: bytes, known: Collection[str]) -> Table:
    if data.startswith(_OLD_EXCEL):
        raise InputError("it is an old or password-protected Excel file. Save it as plain xlsx or CSV.")
    if data.startswith(_GZIP):
        raise InputError("it is compressed. Unpack it first.")
    kind = "xlsx" if data.startswith(_XLSX) else "Parquet"
    try:
        return _read_xlsx(name, data, known) if kind == "xlsx" else table_from_records(name, _parquet_records(data))
    except (InputError, ReadWarning):
        raise
    except Exception as error:  # The libraries raise nearly any kind on a damaged file.
        raise InputError(f"it is not a whole {kind} file ({type(error).__name__}). Save it again.") from None


def _read_xlsx(name: str, data: bytes, known: Collection[str]) -> Table:
    parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
    _check_limit(sum(part.file_size for part in parts), MAX_UNPACKED_BYTES, "bytes when unpacked")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # It remarks on styles that we never read.
        by_hits = grouped(read_sheets(data), lambda sheet: _find_header(_head(sheet.grid(_HEAD_ROWS)), known)[0])
        sheet, *others = by_hits[max(by_hits)]
        if others and max(by_hits):
            raise InputError(f"sheets {sheet.title!r} and {others[0].title!r} both hold such a table. Keep one.")
        table = _table_from_grid(name, sheet.grid(), known, "sheet")
    for note, place in sheet.notes.items():
        if note in REFUSED:
            raise InputError(note.format(place))
        _warn(f"{name}: {note.format(place)}")
    return table


def _parquet_records(data: bytes) -> Iterator[tuple[int, dict[str, Any]]]:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(io.BytesIO(data))
    groups = [file.metadata.row_group(index) for index in range(file.metadata.num_row_groups)]
    _check_limit(sum(group.total_byte_size for group in groups), MAX_UNPACKED_BYTES, "bytes when unpacked")
    values = sum(group.column(index).num_values for group in groups for index in range(group.num_columns))
    _check_limit(values, MAX_CELLS, "cells")
    unpacked, number = 0, 1
    # Small batches, because one long value repeated costs almost nothing on disk.
    for batch in file.iter_batches(batch_size=32, use_threads=False):
        unpacked += batch.nbytes
        _check_limit(unpacked, MAX_UNPACKED_BYTES, "bytes when unpacked")
        yield from enumerate(batch.to_pylist(), number)
        number += len(batch)
