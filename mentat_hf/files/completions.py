"""An OpenAI-style chat completion as a Response, whether it comes from a server or from a batch file."""

import math
import re
from collections.abc import Mapping
from string import ascii_uppercase
from typing import Any

from mentat_hf.records.responses import Response

_AROUND_LETTER = " \t\n*()[].:\"'`ĠĊ▁"


def read_completion(body: Any, option_count: int) -> list[Response]:
    """One for each choice. There is none without a finished reply: that is a failed request, not a wrong answer."""
    try:
        if any(choice.get("finish_reason") in ("error", "abort") for choice in body["choices"]):
            return []
        return [_response(choice, ascii_uppercase[:option_count]) for choice in body["choices"]]
    except (KeyError, IndexError, TypeError, AttributeError):
        return []


def _response(choice: Mapping[str, Any], letters: str) -> Response:
    message, masses = choice.get("message") or {"content": choice["text"]}, _letter_masses(choice, letters)
    return Response(
        _text(message.get("content")),
        probabilities=tuple(mass / sum(masses) for mass in masses) if any(masses) else None,
        letter_mass=sum(masses) if any(masses) else None,
        truncated=choice.get("finish_reason") == "length",
        refused=bool(message.get("refusal")) or choice.get("finish_reason") == "content_filter",
    )


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    if not isinstance(content, str | None):
        raise TypeError(type(content))
    return content or ""


def _letter_masses(choice: Mapping[str, Any], letters: str) -> list[float]:
    """Each letter's probability, over all its spellings, where the reply opens with a letter."""
    masses = dict.fromkeys(letters, 0.0)
    for position in (choice.get("logprobs") or {}).get("content") or ():
        token = position["token"].strip(_AROUND_LETTER)
        if token in masses:
            # Different tokens can print alike, so the alternatives are summed as listed.
            for other in position.get("top_logprobs") or ():
                if (letter := other["token"].strip(_AROUND_LETTER)) in masses and other["logprob"] <= 1e-3:
                    masses[letter] += math.exp(other["logprob"])
        if re.search(r"\w", token):
            break
    return list(masses.values())
