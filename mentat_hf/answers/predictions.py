"""Predictions as users give them: a table of ids, or Python values."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from string import ascii_lowercase
from typing import Any

from hbt_pyro.cells import (
    as_id,
    as_list,
    as_literal,
    as_number,
    as_text,
    column_name,
    in_natural_order,
    is_blank,
    numbers_in,
)
from hbt_pyro.tables import Table
from mentat_hf.errors import InputError, counted, listed
from mentat_hf.models.replies import Response
from mentat_hf.questions.items import FREEFORM, Item

_ANSWER = "answer model_answer llm_answer prediction predicted predicted_answer pred response model_response output \
    model_output reply choice"
_NAMES = {
    # Of predictions.
    "id": "id custom_id row_id",
    "prediction": f"{_ANSWER} predictions completion value probabilities probs samples model_prediction \
        generated_text generation llm_response",
    "sample": "sample sample_id sample_index",
    "error": "error errors error_message exception",
    # Of a plain table.
    "case": "case case_id case_number question_id q_id qid vignette_id scenario_id item_id",
    "perhaps case": "vignette scenario item question pair_id patient_id id",
    "decision": f"{_ANSWER} decision",
    "right": "right right_answer correct_answer gold gold_answer gold_label answer_key true_answer ground_truth \
        expected_answer",
    "category": "category case_category question_category",
    "repeat": "repeat repetition replicate sample sample_index trial epoch",
    "model": "model model_name model_id llm",
}
COLUMN_NAMES = {part: tuple(names.split()) for part, names in _NAMES.items()}
"""The names that a column of a table of answers may have, by the part that it plays."""
ID_COLUMNS = COLUMN_NAMES["id"]
KNOWN_COLUMNS = frozenset((*ID_COLUMNS, *COLUMN_NAMES["prediction"], *"abcde"))
_NO_ERROR = ("", "false", "0", "no", "none", "null", "nan", "{}", "[]")


def answer_column(table: Table, names: Sequence[str]) -> str | None:
    """The one column with such a name. Beside another candidate, "answer" may as well hold the right answers."""
    found = [name for name in names if name in table.cells]
    if len(found) > 1:
        raise InputError(
            f"{table.name} has two candidate columns for the model's answers: {found[0]!r} and {found[1]!r}. Pick one "
            f"with --column {found[0]} or --column {found[1]}."
        )
    return table.find(*found)


class PredictionTable:
    """Ids come first, to find the items; only then can the cells be read, since that takes the options."""

    def __init__(self, table: Table, column: str | None = None) -> None:
        self.name, self._table = table.name, table
        id_column = "custom_id" if "custom_id" in table.cells else table.require(*ID_COLUMNS)
        sample_column = table.find(*COLUMN_NAMES["sample"])
        letters = _letter_columns(table)
        # Probabilities in a column for each letter go by the name of the first.
        chosen = column_name(column) or answer_column(table, [*COLUMN_NAMES["prediction"], *letters[:1]])
        chosen = table.require(chosen or "prediction")
        self._cells = _by_letter(table, letters) if chosen in letters[:1] else table.column(chosen)

        used = (id_column, sample_column, chosen, "prompt", "system", *COLUMN_NAMES["error"])
        ignored = listed((name for name in table.columns if name not in used), most=5)
        self._warnings = []
        if ignored and not column and chosen not in ("prediction", *letters):
            self._warnings.append(
                f"Column {chosen!r} of {self.name} was scored, not {ignored}. If wrong, use --column."
            )

        self._errors = [table.column(name) for name in COLUMN_NAMES["error"] if name in table.cells]
        self._row_ids = list(map(as_id, table.column(id_column)))
        self._rows: dict[str, dict[str, int]] = {}
        for row, (row_id, sample) in enumerate(zip(self._row_ids, table.column(sample_column), strict=True)):
            if not row_id:
                raise table.error(row, "the id is empty. Keep the id that `mentat prompts` gave each row.")
            first = self._rows.setdefault(row_id, {}).setdefault(as_id(sample), row)
            if first != row:
                raise table.error(
                    row,
                    f"duplicate id {row_id[:80]!r}, first seen in row {table.numbers[first]}. Keep one; "
                    "for free-form samples, put them in one list or number them in a column named sample.",
                )
        self.ids = list(self._rows)

    def responses(
        self, items: Mapping[str, Item], task: str, index_base: int | None
    ) -> tuple[dict[str, list[Response | None]], list[str]]:
        """Each id's samples, in which None stands for a request that failed, and any warnings."""
        indexes = {} if task == FREEFORM else self._indexes([items[row_id] for row_id in self._row_ids], index_base)
        responses: dict[str, list[Response | None]] = {row_id: [] for row_id in self._rows}
        for row_id, samples in self._rows.items():
            for row in map(samples.__getitem__, in_natural_order(samples) if len(samples) > 1 else samples):
                found = [Response(index=indexes[row])] if row in indexes else self._responses(row, items[row_id], task)
                if len(found) > 1 and task != FREEFORM:
                    fix = "Keep one, number repeats in a column named sample, or set the task to freeform."
                    raise self._table.error(row, f"{row_id} has several replies. {fix}")
                responses[row_id].extend(found or [None])
        failed = sum(not all(samples) for samples in responses.values())
        about_failed = f"{counted(failed, 'request')} in {self.name} failed. They count as missing, not as wrong."
        return responses, self._warnings + ([about_failed] if failed else [])

    def _responses(self, row: int, item: Item, task: str) -> list[Response]:
        cell, letters = self._cells[row], ascii_lowercase[: len(item.options)]
        if is_blank(cell):
            errors = (column[row] for column in self._errors)
            return [] if any(as_text(error).lower() not in _NO_ERROR for error in errors) else [Response()]
        by_letter = as_literal(cell) if isinstance(cell, str) and cell.startswith("{") else cell
        if isinstance(by_letter, dict):
            given = {column_name(letter): _probability(mass) for letter, mass in by_letter.items()}
            masses = [mass for letter in letters if (mass := given.get(letter)) is not None]
            if len(masses) == len(given) == len(letters):
                return [Response(probabilities=tuple(masses))]
            if isinstance(cell, dict) or sorted(given) == list(letters):
                raise self._table.error(row, f"give a reply, or a number for each of the {len(letters)} options.")
        parts = as_list(cell)
        numbers = None if task == FREEFORM or _names_option(cell, item) else numbers_in(cell)
        # A reply such as "1, 2" is not a distribution, but a bracketed list is meant as one.
        if numbers and (parts is not None or len(numbers) == len(letters) or str(cell).lstrip().startswith("[")):
            return [Response(probabilities=tuple(numbers))]
        is_meant_as_list = task == FREEFORM or len(parts or ()) == 1 or not isinstance(cell, str)
        if parts and is_meant_as_list and all(isinstance(part, str | None) for part in parts):
            return [Response(part or "") for part in parts]
        if isinstance(cell, list | bytes):
            raise self._table.error(row, "the prediction is not a reply, a list of replies or a list of probabilities.")
        return [Response(cell if isinstance(cell, str) else as_text(cell))]

    def _indexes(self, items: Sequence[Item], base: int | None) -> dict[int, int]:
        """The option of each row that gives it by number. Among replies, a number as text is just another reply."""
        filled = {row: cell for row, cell in enumerate(self._cells) if not is_blank(cell)}
        found = {row: number for row, cell in filled.items() if (number := as_number(cell)) is not None}
        numbers = {
            row: number
            for row, number in found.items()
            if not (_names_option(filled[row], items[row]) and number > len(items[row].options))
            and (2 * len(found) > len(filled) or not isinstance(filled[row], str))
        }
        if odd := [row for row, number in numbers.items() if not number.is_integer()]:
            fix = "Give a letter, an index, or every option's probability."
            raise self._table.error(odd[0], f"{numbers[odd[0]]} is not an option. {fix}")
        if base is None and numbers and 0 not in numbers.values():
            if all(number != len(items[row].options) for row, number in numbers.items()):
                raise InputError(
                    f"The numeric answers in {self.name} could be 0-based or 1-based. "
                    "Say which with --index-base 0 or 1 (index_base= in Python), or use letters."
                )
            self._warnings.append(f"The numbers in {self.name} reach the number of options, so 1 was read as A.")
            base = 1
        first = base or 0
        for row, number in numbers.items():
            last = first + len(items[row].options) - 1
            if not first <= number <= last:
                raise self._table.error(row, f"answer {number:g} is out of range. Use {first} to {last}, or letters.")
        return {row: int(number) - first for row, number in numbers.items()}


def _letter_columns(table: Table) -> list[str]:
    """The columns that hold a probability for each letter. Columns A to E may as well hold the options' texts."""
    for prefix in ("", "p_", "prob_"):  # Our own table of rows has p_A, beside a reply that may be empty.
        names = list(takewhile(table.find, (prefix + letter for letter in ascii_lowercase)))
        filled = [cell for cell in table.cells.get(f"{prefix}a", ()) if not is_blank(cell)]
        if len(names) > 1 and 2 * sum(_probability(cell) is not None for cell in filled) > len(filled):
            return names
    return []


def _by_letter(table: Table, columns: Sequence[str]) -> list[dict[str, Any] | None]:
    rows = (zip(ascii_lowercase, cells, strict=False) for cells in zip(*map(table.column, columns), strict=True))
    return [{letter: cell for letter, cell in row if not is_blank(cell)} or None for row in rows]


def _probability(cell: Any) -> float | None:
    if isinstance(cell, str) and cell.rstrip().endswith("%"):
        percent = as_number(cell.rstrip()[:-1])
        return None if percent is None else percent / 100
    return as_number(cell)


def _names_option(cell: Any, item: Item) -> bool:
    return isinstance(cell, str | int | float) and as_text(cell) in item.options
