"""The MENTAT authors' result pickles: a pandas frame of dataset rows with each model's reply."""

import math
from typing import Any

from mentat_hf.answers.responses import Response
from mentat_hf.errors import InputError
from mentat_hf.questions.unpickling import frame_rows, plain, unpickle

_ROW_COLUMNS = ("prompt_mcq", "prompt_freeform", "labels", "q_id", "category")


def read_result_pickle(name: str, data: bytes) -> tuple[list[dict[str, Any]], list[Response], str]:
    """Its dataset rows, their responses, and the model's name where the replies give one."""
    frame = unpickle(name, data)
    try:
        records = frame_rows(frame)
        rows = [
            {column: plain(record[column]) for column in _ROW_COLUMNS}
            | {column: record.get(column) for column in ("gender", "nat", "age")}
            for record in records
        ]
        first = plain(records[0]["model_response"])
        return (
            rows,
            [_response(record) for record in records],
            str(first.get("model", "")) if isinstance(first, dict) else "",
        )
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{name} is not one of the authors' result frames ({error!r}). "
            f"It needs the columns {', '.join(_ROW_COLUMNS)} and model_response."
        ) from None


def _response(record: dict[str, Any]) -> Response:
    # For models without log-probabilities this column holds a 1.0 on the reply's first character, which is no use.
    logprobs = plain(record.get("candidate_logprobs"))
    if isinstance(logprobs, list) and sum(map(math.isfinite, logprobs)) > 1 and max(logprobs) <= 0:
        masses = [math.exp(logprob - max(logprobs)) for logprob in logprobs]
        return Response(probabilities=tuple(mass / sum(masses) for mass in masses))
    reply = plain(record["model_response"])
    if isinstance(reply, dict):
        reply = plain(plain(reply["choices"][0])["message"])["content"]
    if not isinstance(reply, str | None):
        raise TypeError("model_response is neither text nor a chat completion")
    return Response(reply or "")
