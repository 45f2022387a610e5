"""Keeping secrets out of what is stored or shown: options, a server's address, and what a model says back."""

import base64
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from mentat_hf.digests import digest
from mentat_hf.errors import RunError

_SECRET_NAME = re.compile(r"(?:key|token|secret|password|authorization|auth|credentials?|cookie|signature)$", re.I)
_PLAIN_IN_A_PATH = re.compile(r"|api|v\d(?:beta\d?)?|openai|anthropic|chat|completions|messages")
_HIDDEN = "[hidden]"
_LONGEST_MESSAGE, _SHORTEST_SECRET, _QUOTED_LETTERS = 300, 4, 16


def fingerprint(private: Any) -> str | None:
    return f"#{digest(private)[:8]}" if private else None


def without_secrets(options: Any) -> Any:
    """The options with their keys and tokens hidden. Those change no reply, so a run can go on with new ones."""
    if isinstance(options, Mapping):
        return {name: _HIDDEN if _is_secret(name, value) else without_secrets(value) for name, value in options.items()}
    return [without_secrets(value) for value in options] if isinstance(options, list) else options


def secrets_in(options: Any, name: str = "") -> list[str]:
    if isinstance(options, Mapping):
        return [secret for inner, value in options.items() for secret in secrets_in(value, inner)]
    if isinstance(options, list):
        return [secret for value in options for secret in secrets_in(value)]
    return [options] if _is_secret(name, options) else []


def _is_secret(name: str, value: Any) -> bool:
    return isinstance(value, str) and bool(_SECRET_NAME.search(name))


@dataclass(frozen=True)
class Address:
    url: str = field(repr=False)
    """Without its query, to which the SDKs would append their routes."""
    query: dict[str, str] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

    @classmethod
    def of(cls, given: str, source: str) -> "Address":
        """The address, checked. No message quotes it."""
        given = given.strip()
        if fault := _fault_of(given):
            raise RunError(
                f"{source} {fault}. Write it as in http://localhost:8000/v1, with any / ? # or @ in a password "
                "percent-encoded."
            )
        parts = urlsplit(given)
        query, user, password = dict(parse_qsl(parts.query)), parts.username or "", parts.password or ""
        basic = base64.b64encode(unquote(f"{user}:{password}").encode()).decode() if user or password else ""
        escaped = [password or user, *(part for part in parts.path.split("/") if not _PLAIN_IN_A_PATH.fullmatch(part))]
        secrets = (basic, *escaped, *map(unquote, escaped), parts.query, *query.values())
        return cls(parts._replace(query="", fragment="").geturl(), query, secrets)


def _fault_of(url: str) -> str | None:
    try:
        parts = urlsplit(url)
        host = "" if parts.port == 0 else parts.hostname or ""
    except ValueError:
        return "has a host or a port that cannot be read"
    if parts.scheme not in ("http", "https"):
        return "must start with http:// or https://"
    if re.search(r"[\s\x00-\x1f\x7f]", url):
        return "holds a space or a control character"
    if not re.fullmatch(r"[\w-]{1,63}(?:\.[\w-]{1,63})*\.?|[\da-f:.]+", host):
        return "has a host or a port that cannot be read"
    if re.search(r"(?<!/)@", parts.path + parts.fragment) or re.search(r"://[^/?@]*\?[^=]*@", url):
        return "has an @ after its host"
    return None


def public_url(url: str) -> str:
    """The address as it is stored. A part of its path may be a key, or may choose the model, so it becomes a digest."""
    parts = urlsplit(url)
    path = [part if _PLAIN_IN_A_PATH.fullmatch(part) else fingerprint(part) for part in parts.path.split("/")]
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{'/'.join(map(str, path))}".rstrip("/")


def safe_message(message: str, secrets: Iterable[str], system: str | None = None) -> str:
    """The start of an error's message. It often quotes the request, in part and escaped."""
    parts = {part for secret in secrets for part in (secret, secret.removeprefix("Bearer "))}
    for part in sorted(parts, key=len, reverse=True):
        if len(part) >= _SHORTEST_SECRET:
            message = message.replace(part, _HIDDEN)
    index = _first_quotation(message[: 2 * _LONGEST_MESSAGE], system or "")
    return (message if index is None else f"{message[:index]}[system prompt]")[:_LONGEST_MESSAGE]


def _first_quotation(message: str, private: str) -> int | None:
    """Compared by letters and digits alone, so that quotation marks and escapes make no difference."""
    places = [found.start(1) for found in re.finditer(r"\\[nrt]|(\w)", message) if found[1]]
    said, hidden = "".join(message[index] for index in places), "".join(re.findall(r"\w", private))
    width = min(_QUOTED_LETTERS, len(hidden))
    starts = range(len(said) - width + 1) if width else ()
    return next((places[index] for index in starts if said[index : index + width] in hidden), None)
