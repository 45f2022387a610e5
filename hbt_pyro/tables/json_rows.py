"""JSON and JSON Lines, in the shapes that scripts and pandas write."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from hbt_pyro.errors import InputError
from hbt_pyro.tables.table import (
    MAX_CELLS,
    MAX_NESTING,
    MAX_ROWS,
    Table,
    check_limit,
    check_rows,
    column_name,
    table_from_grid,
    table_from_records,
)

_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*[\[{\]"\d])')
_SPACE = re.compile(r"[\s\ufeff]*")


def looks_like_json(text: str) -> bool:
    return bool(_START.match(text))


def read_json(name: str, text: str, known: Collection[str]) -> Table:
    check_limit(sum(map(text.count, ",[{")), 2 * MAX_CELLS, "JSON values")
    _refuse_too_many_rows(text)
    documents = list(_documents(text))
    if len(documents) == 1:
        document = documents[0][1]
        if isinstance(document, dict) and {"columns", "data"} <= document.keys() and _all(document["data"], list):
            document = [document["columns"], *document["data"]]
        if _all(document, list):
            return table_from_grid(name, enumerate(document), known)
        documents = list(enumerate(_records(document, known), 1))
    for number, record in documents:
        if not isinstance(record, dict):
            raise InputError(f'row {number} is not a JSON object. Write each row as {{"column": value, ...}}.')
    return table_from_records(name, documents)


def _refuse_too_many_rows(text: str) -> None:
    """Counts JSON Lines, and the entries of a document's lists and objects, without keeping any object."""
    check_rows(text.count("\n{") + text.startswith("{"))
    if text.count(",") + 1 < MAX_ROWS:
        return

    def count(pairs: list[tuple[str, Any]]) -> None:
        check_rows(len(pairs))
        for _, value in pairs:
            if isinstance(value, list):
                check_rows(len(value))

    try:
        document, _ = json.JSONDecoder(object_pairs_hook=count, strict=False).raw_decode(text, _skip_space(text, 0))
    except InputError:
        raise
    except (ValueError, RecursionError):  # Reading the rows will name the place.
        return
    if isinstance(document, list):
        check_rows(len(document))


def _documents(text: str) -> Iterator[tuple[int, Any]]:
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)
    position, line = 0, 1
    while (start := _skip_space(text, position)) < len(text):
        line += text.count("\n", position, start)
        try:
            document, position = decoder.raw_decode(text, start)
        except RecursionError:
            document = None
            check_limit(MAX_NESTING + 1, MAX_NESTING, "levels of nesting")
        except json.JSONDecodeError as error:
            raise InputError(
                f"row {line} is not valid JSON ({error.msg}, line {error.lineno}, column {error.colno}). "
                "Mend it; the file may be cut off."
            ) from None
        except ValueError as error:
            raise InputError(f"row {line}: {error}") from None
        _check_nesting(document)
        yield line, document
        line += text.count("\n", start, position)


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"duplicate key {key[:60]!r}. Keep one.")
        found[key] = value
    return found


def _check_nesting(document: Any) -> None:
    level, depth, containers = [document], 0, (list, dict)
    while level := [value for value in level if isinstance(value, containers)]:
        depth += 1
        check_limit(depth, MAX_NESTING, "levels of nesting")
        level = [child for value in level for child in (value.values() if isinstance(value, dict) else value)]


def _all(values: Any, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(value, kind) for value in values)


def _records(document: Any, known: Collection[str]) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    wrapped = [value for value in values if _all(value, dict) and any(column_name(key) in known for key in value[0])]
    if len(wrapped) == 1:
        return list(wrapped[0])
    if not any(column_name(key) in known for key in document):  # Keyed by id.
        if _all(values, dict) and any(column_name(key) in known for key in values[0]):
            has_id = any(column_name(key) == "id" for key in values[0])
            return values if has_id else [{"id": key, **value} for key, value in document.items()]
        return [{"id": key, "value": value} for key, value in document.items()]
    if _all(values, dict):  # Columns, each keyed by row.
        return [{column: cells.get(row) for column, cells in document.items()} for row in values[0]]
    if _all(values, list):
        if len(set(map(len, values))) > 1:
            raise InputError("its columns differ in length. Give every column one value a row.")
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    return [document]
