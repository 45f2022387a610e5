"""Keeping secrets and the system prompt out of what a server or a callable says back."""

import re
from collections.abc import Iterable

from mentat_hf.files.run_header import secrets_in
from mentat_hf.records.runs import Condition

_LONGEST_MESSAGE = 300
_SHORTEST_SECRET = 4
_QUOTED_LETTERS = 16


def safe_message(message: str, condition: Condition, secrets: Iterable[str | None] = ()) -> str:
    """The start of the message. An error often quotes the request, in part and escaped."""
    known = [*secrets, *secrets_in(condition.request_options)]
    parts = {part for secret in known if secret for part in (secret, secret.removeprefix("Bearer "))}
    for part in sorted(parts, key=len, reverse=True):
        if len(part) >= _SHORTEST_SECRET:
            message = message.replace(part, "[hidden]")
    message = message[: 2 * _LONGEST_MESSAGE]
    if condition.system and (at := _first_quotation(message, condition.system)) is not None:
        message = f"{message[:at]}[system prompt]"
    return message[:_LONGEST_MESSAGE]


def _first_quotation(message: str, private: str) -> int | None:
    """Compared by letters and digits alone, so that quotation marks and escapes make no difference."""
    places = [found.start(1) for found in re.finditer(r"\\[nrt]|(\w)", message) if found[1]]
    said, hidden = "".join(message[at] for at in places), "".join(re.findall(r"\w", private))
    width = min(_QUOTED_LETTERS, len(hidden))
    starts = range(len(said) - width + 1) if width else ()
    return next((places[at] for at in starts if said[at : at + width] in hidden), None)
