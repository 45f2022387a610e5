"""A prediction as Python users give it."""

from typing import Any

from mentat_hf.errors import InputError
from mentat_hf.records.items import FREEFORM
from mentat_hf.records.responses import Response
from mentat_hf.tables import MAX_CELL_CHARACTERS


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
