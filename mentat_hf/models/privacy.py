"""Keeping secrets out of what is stored or shown: a server's address, and what a server or a callable says back."""

import base64
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from mentat_hf.errors import RunError
from mentat_hf.models.run_header import may_be_secret, secrets_in, with_private_path
from mentat_hf.models.settings import Condition

_LONGEST_MESSAGE = 300
_SHORTEST_SECRET = 4
_QUOTED_LETTERS = 16


@dataclass(frozen=True)
class Address:
    url: str = field(repr=False)
    """Without its query, to which the SDKs would append their routes."""
    query: dict[str, str] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

    @classmethod
    def of(cls, given: str, source: str) -> "Address":
        """No message quotes it."""
        given = given.strip()
        try:
            parts = urlsplit(given)
            fault = _fault(given, parts.scheme, parts.hostname, parts.port, parts.path + parts.fragment)
        except ValueError:
            fault = "has a host or a port that cannot be read"
        if fault:
            raise RunError(
                f"{source} {fault}. Write it as in http://localhost:8000/v1, with any / ? # or @ in a password "
                "percent-encoded."
            )
        query = dict(parse_qsl(parts.query))
        user, password = parts.username or "", parts.password or ""
        basic = base64.b64encode(unquote(f"{user}:{password}").encode()).decode() if user or password else ""
        escaped = [password or user, *filter(may_be_secret, parts.path.split("/"))]
        secrets = (basic, *escaped, *map(unquote, escaped), parts.query, *query.values())
        return cls(parts._replace(query="", fragment="").geturl(), query, secrets)


def public_url(url: str) -> str:
    parts = urlsplit(url)
    return with_private_path(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}")


def safe_message(message: str, condition: Condition, secrets: Iterable[str | None] = ()) -> str:
    """The start of the message. An error often quotes the request, in part and escaped."""
    known = [*secrets, *secrets_in(condition.request_options)]
    parts = {part for secret in known if secret for part in (secret, secret.removeprefix("Bearer "))}
    for part in sorted(parts, key=len, reverse=True):
        if len(part) >= _SHORTEST_SECRET:
            message = message.replace(part, "[hidden]")
    message = message[: 2 * _LONGEST_MESSAGE]
    if condition.system and (index := _first_quotation(message, condition.system)) is not None:
        message = f"{message[:index]}[system prompt]"
    return message[:_LONGEST_MESSAGE]


def _fault(url: str, scheme: str, host: str | None, port: int | None, after_host: str) -> str | None:
    if scheme not in ("http", "https"):
        return "must start with http:// or https://"
    if re.search(r"[\s\x00-\x1f\x7f]", url):
        return "holds a space or a control character"
    if not host or port == 0 or not re.fullmatch(r"[\w-]{1,63}(?:\.[\w-]{1,63})*\.?|[\da-f:.]+", host):
        return "has a host or a port that cannot be read"
    if re.search(r"(?<!/)@", after_host) or re.search(r"://[^/?@]*\?[^=]*@", url):
        return "has an @ after its host"
    return None


def _first_quotation(message: str, private: str) -> int | None:
    """Compared by letters and digits alone, so that quotation marks and escapes make no difference."""
    places = [found.start(1) for found in re.finditer(r"\\[nrt]|(\w)", message) if found[1]]
    said, hidden = "".join(message[index] for index in places), "".join(re.findall(r"\w", private))
    width = min(_QUOTED_LETTERS, len(hidden))
    starts = range(len(said) - width + 1) if width else ()
    return next((places[index] for index in starts if said[index : index + width] in hidden), None)
