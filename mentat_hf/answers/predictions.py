"""Predictions as users give them: a table of ids, or Python values."""

from collections.abc import Mapping
from itertools import takewhile
from string import ascii_lowercase
from typing import Any, NamedTuple

from mentat_hf.answers.responses import Response
from mentat_hf.errors import InputError, counted
from mentat_hf.questions.items import FREEFORM, Item
from mentat_hf.tables import (
    MAX_CELL_CHARACTERS,
    Row,
    Table,
    as_id,
    as_list,
    as_literal,
    as_number,
    as_text,
    column_name,
    is_blank,
    numbers_in,
)

ID_COLUMNS = ("id", "custom_id", "row_id")
_PREDICTION = (
    *("prediction", "predictions", "pred", "answer", "response", "output", "reply", "completion", "choice", "value"),
    *("model_answer", "model_response", "model_output", "probabilities", "probs", "samples"),
    *("predicted", "predicted_answer", "model_prediction", "generated_text", "generation"),
    *("llm_answer", "llm_response"),
)
_LETTER_COLUMNS = ("{}", "p_{}", "prob_{}")
_SAMPLE_NUMBER = ("sample", "sample_id", "sample_index")
_ERROR = ("error", "errors", "error_message", "exception")
_ASKED = ("prompt", "system")
_NO_ERROR = ("false", "0", "no", "none", "null", "nan", "{}", "[]")
KNOWN_COLUMNS = frozenset((*ID_COLUMNS, *_PREDICTION, *"abcde"))


class _ByLetter(NamedTuple):
    """Probabilities that stood in one column for each letter."""

    cells: list[Any]


class PredictionTable:
    """Ids come first, to find the items; only then can the cells be read, since that takes the options."""

    def __init__(self, table: Table, column: str | None = None) -> None:
        self.name, self._table = table.name, table
        id_column = "custom_id" if "custom_id" in table.columns else table.require(*ID_COLUMNS)
        sample_column = table.find(*_SAMPLE_NUMBER)
        self._cells: dict[str, dict[str, tuple[Row, Any]]] = {}
        cells, named = _prediction_cells(table, column)
        ignored = [name for name in table.columns if name not in (id_column, sample_column, named, *_ASKED, *_ERROR)]
        # A column called "answer" may as well hold the right answers.
        is_a_guess = ignored and not column and named not in (None, "prediction")
        self._warnings: list[str] = []
        if is_a_guess:
            self._warnings.append(
                f"Column {named!r} of {table.name} was scored, not {', '.join(ignored[:5])}. "
                "If that is wrong, use --column."
            )
        for row, cell in zip(table.rows, cells, strict=True):
            if not (row_id := as_id(row.cells.get(id_column))):
                raise table.error(row, "the id is empty. Keep the id that `mentat prompts` gave each row.")
            samples, sample = self._cells.setdefault(row_id, {}), as_id(row.cells.get(sample_column or ""))
            if sample in samples:
                raise table.error(
                    row,
                    f"duplicate id {row_id[:80]!r}, first seen in row {samples[sample][0].number}. Keep one; "
                    "for free-form samples, put them in one list or number them in a column named sample.",
                )
            samples[sample] = row, cell
        self.ids = list(self._cells)

    def responses(
        self, items: Mapping[str, Item], task: str, index_base: int | None
    ) -> tuple[dict[str, list[Response | None]], list[str]]:
        """Each id's samples. None stands for a request that failed."""
        indexes = {} if task == FREEFORM else self._indexes(items)
        base, warnings = self._index_base(indexes, items, index_base)
        responses: dict[str, list[Response | None]] = {row_id: [] for row_id in self._cells}
        for row_id, samples in self._cells.items():
            for sample in sorted(samples, key=lambda number: (len(number), number)):
                row, cell = samples[sample]
                found = self._responses(row, cell, items[row_id], task, indexes.get((row_id, sample)), base)
                if len(found) > 1 and task != FREEFORM:
                    raise self._table.error(
                        row,
                        f"{row_id} has several replies. Keep one, number repeats in a column named sample, "
                        "or set the task to freeform.",
                    )
                responses[row_id].extend(found or [None])
        failed = sum(not all(samples) for samples in responses.values())
        if failed:
            warnings.append(f"{counted(failed, 'request')} in {self.name} failed. They count as missing, not as wrong.")
        return responses, self._warnings + warnings

    def _responses(self, row: Row, cell: Any, item: Item, task: str, index: int | None, base: int) -> list[Response]:
        count = len(item.options)
        if is_blank(cell) or (isinstance(cell, _ByLetter) and all(map(is_blank, cell.cells))):
            return [] if _has_error(row) else [Response()]
        if index is not None:
            if not 0 <= index - base < count:
                raise self._table.error(
                    row, f"answer {index} is out of range. Use {base} to {count - 1 + base}, or letters."
                )
            return [Response(index=index - base)]
        by_letter = as_literal(cell) if isinstance(cell, str) and cell.startswith("{") else cell
        if isinstance(by_letter, dict) and set(map(column_name, by_letter)) == set(ascii_lowercase[:count]):
            cell = _ByLetter([by_letter[letter] for letter in sorted(by_letter, key=column_name)])
        if isinstance(cell, _ByLetter):
            return [Response(probabilities=self._letter_masses(row, cell.cells, count))]
        listed = as_list(cell)
        if task != FREEFORM and not _names_option(cell, item) and (masses := numbers_in(cell)):
            # A reply such as "1, 2" is not a distribution, but a bracketed list is meant as one.
            if listed is not None or len(masses) == count or str(cell).lstrip().startswith("["):
                return [Response(probabilities=tuple(masses))]
        elif (
            listed
            and all(isinstance(part, str | None) for part in listed)
            and (task == FREEFORM or len(listed) == 1 or not isinstance(cell, str))
        ):
            return [Response(part or "") for part in listed]
        if isinstance(cell, list | dict | bytes):
            raise self._table.error(row, "the prediction is not a reply, a list of replies or a list of probabilities.")
        return [Response(cell if isinstance(cell, str) else as_text(cell))]

    def _letter_masses(self, row: Row, cells: list[Any], count: int) -> tuple[float, ...]:
        masses = [mass for cell in cells[:count] if (mass := _probability(cell)) is not None]
        if len(masses) != count or not all(map(is_blank, cells[count:])):
            raise self._table.error(row, f"give a number for each of the {count} options, or leave them all empty.")
        return tuple(masses)

    def _indexes(self, items: Mapping[str, Item]) -> dict[tuple[str, str], int]:
        """Numbers that stand for an option, by id and sample. Among replies, a number as text is just another reply."""
        cells = {
            (row_id, sample): entry for row_id, samples in self._cells.items() for sample, entry in samples.items()
        }
        filled = {key: entry for key, entry in cells.items() if not is_blank(entry[1])}
        numbers = {
            key: number
            for key, (_, cell) in filled.items()
            if isinstance(cell, str | int | float) and (number := as_number(cell)) is not None
        }
        indexes = {}
        for key, number in numbers.items():
            (row, cell), item = cells[key], items[key[0]]
            is_option_text = _names_option(cell, item) and number > len(item.options)
            if not is_option_text and (not isinstance(cell, str) or 2 * len(numbers) > len(filled)):
                if not number.is_integer():
                    raise self._table.error(
                        row, f"{number} is not an option. Give a letter, an index, or every option's probability."
                    )
                indexes[key] = int(number)
        return indexes

    def _index_base(
        self, indexes: Mapping[tuple[str, str], int], items: Mapping[str, Item], given: int | None
    ) -> tuple[int, list[str]]:
        if given is not None or not indexes or 0 in indexes.values():
            return given or 0, []
        if any(index == len(items[row_id].options) for (row_id, _), index in indexes.items()):
            return 1, [
                f"The numeric answers in {self.name} reach the number of options and never 0, so 1 was read as A."
            ]
        raise InputError(
            f"The numeric answers in {self.name} could be 0-based or 1-based. "
            "Say which with --index-base 0 or 1 (index_base= in Python), or use letters."
        )


def responses_from(prediction: Any, task: str, row: str) -> list[Response]:
    """One response, or one for each sample of a free-form answer."""
    if isinstance(prediction, Response):
        return [prediction]
    value = prediction.tolist() if hasattr(prediction, "tolist") else prediction
    if value is None:
        return [Response()]
    parts = list(value) if isinstance(value, list | tuple) else [value]
    if any(isinstance(part, str) and len(part) > MAX_CELL_CHARACTERS for part in parts):
        raise InputError(f"Prediction for {row}: a reply is over the limit of {MAX_CELL_CHARACTERS:,} characters.")
    if isinstance(value, str):
        return [Response(value)]
    if task == FREEFORM:
        if all(isinstance(part, str | None) for part in parts):
            return [Response(part or "") for part in parts] or [Response()]
        raise InputError(f"Prediction for {row}: a free-form prediction must be text or a list of texts.")
    numbers = [part.tolist() if hasattr(part, "tolist") else part for part in parts]
    if all(isinstance(number, int | float) and not isinstance(number, bool) for number in numbers):
        if isinstance(value, list | tuple):
            return [Response(probabilities=tuple(map(float, numbers)))]
        if isinstance(value, int) or value.is_integer():
            return [Response(index=int(value))]
    shown = "NaN" if value != value else repr(value)[:60]
    raise InputError(
        f"Prediction for {row} is {shown}. Give a letter, a reply, a 0-based index, a list of probabilities, or None. "
        "For samples of a free-form answer, set the task to freeform."
    )


def _prediction_cells(table: Table, column: str | None) -> tuple[list[Any], str | None]:
    """Each row's prediction, and the one column that held them, if one did."""
    letters = _letter_columns(table)
    if named := _prediction_column(table, column, letters):
        return [row.cells.get(named) for row in table.rows], named
    return [_ByLetter([row.cells.get(letter) for letter in letters]) for row in table.rows], None


def _prediction_column(table: Table, column: str | None, letters: list[str]) -> str | None:
    """None if the predictions are the probabilities in the columns `letters`."""
    if column:
        return None if letters and column_name(column) == letters[0] else table.require(column_name(column))
    candidates = [name for name in _PREDICTION if name in table.columns]
    if len(candidates) > 1:
        raise InputError(
            f"{table.name} has two candidate columns: {candidates[0]!r} and {candidates[1]!r}. "
            f"Pick one with --column {candidates[0]} or --column {candidates[1]}."
        )
    if not letters:
        return table.require(*_PREDICTION)
    if named := table.find(*_PREDICTION):
        raise InputError(
            f"{table.name} has two candidate columns: {named!r}, and the probabilities from {letters[0]!r} on. "
            f"Pick one with --column {named} or --column {letters[0]}."
        )
    return None


def _letter_columns(table: Table) -> list[str]:
    for pattern in _LETTER_COLUMNS:
        names = list(takewhile(table.find, map(pattern.format, ascii_lowercase)))
        # Columns A to E may as well hold the options' texts.
        if len(names) > 1 and _holds_mostly_numbers(table, names[0]):
            return names
    return []


def _holds_mostly_numbers(table: Table, column: str) -> bool:
    cells = [row.cells.get(column) for row in table.rows]
    return 2 * sum(_probability(cell) is not None for cell in cells) > sum(not is_blank(cell) for cell in cells)


def _has_error(row: Row) -> bool:
    cells = (row.cells.get(name) for name in _ERROR)
    return any(not is_blank(cell) and as_text(cell).lower() not in _NO_ERROR for cell in cells)


def _probability(cell: Any) -> float | None:
    if isinstance(cell, str) and cell.rstrip().endswith("%"):
        percent = as_number(cell.rstrip()[:-1])
        return None if percent is None else percent / 100
    return as_number(cell)


def _names_option(cell: Any, item: Item) -> bool:
    return isinstance(cell, str | int | float) and as_text(cell) in item.options
