"""Keeping secrets out of what is stored or shown: options, a server's address, and what a model says back."""

import base64
import os
import re
import traceback
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from mentat_hf.digests import digest
from mentat_hf.errors import RunError

_SECRET_NAME = re.compile(r"(?:key|token|secret|password|authorization|auth|credentials?|cookie|signature)$", re.I)
_PLAIN_IN_A_PATH = re.compile(r"|api|v\d(?:beta\d?)?|openai|anthropic|chat|completions|messages")
HIDDEN = "[hidden]"
_LONGEST_MESSAGE, _SHORTEST_SECRET, _QUOTED_LETTERS = 4000, 4, 16
_VARIABLE = re.compile(r"'[A-Z]+(?:_[A-Z]+)+'")
_QUOTED_OR_LABELLED = re.compile(
    r"""(?<!\w)b?(['"]).*\1|(?:key|token|secret|password|bearer)\b\W+(?:is )?\S+""", re.I | re.S
)
_PLAIN_WORD = re.compile(rf"[(\[]?(?:[A-Z]?[a-z']{{1,15}}|[A-Z]{{1,5}}|\d{{1,3}}|{_VARIABLE.pattern})[)\].,:;!?]*")
_LIBRARY = re.compile(r"-packages|[/\\]lib[/\\]|^<frozen", re.I)


def fingerprint(private: Any) -> str | None:
    return f"#{digest(private)[:8]}" if private else None


def without_secrets(options: Any) -> Any:
    """The options with their keys and tokens hidden. Those change no reply, so a run can go on with new ones."""
    if isinstance(options, Mapping):
        return {name: HIDDEN if _is_secret(name, value) else without_secrets(value) for name, value in options.items()}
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


def safe_message(message: str, secrets: Iterable[str], private: Iterable[tuple[str, str]] = ()) -> str:
    """The start of an error's message, without the secrets, and without what it quotes of each (role, text)."""
    parts = {part.strip() for secret in secrets for part in (secret, secret.removeprefix("Bearer "))}
    for part in sorted(parts, key=len, reverse=True):
        if len(part) >= _SHORTEST_SECRET:
            message = message.replace(part, HIDDEN)
    message = message[:_LONGEST_MESSAGE]
    for role, text in private:
        message = _without_quotations(message, text, "[system prompt]" if role == "system" else "[prompt]")
    return message


def safe_error(error: BaseException, secrets: Iterable[str], private: Iterable[tuple[str, str]] = ()) -> str:
    """An error of the user's own code as "kind: words". Its secrets are unknown, so only plain words are shown."""
    ambient = [value for name, value in os.environ.items() if _is_secret(name, value)]
    said = safe_message(str(error), [*secrets, *ambient], private)
    if not isinstance(error, ImportError | NameError | AttributeError | SyntaxError):  # These name only code.
        said = _QUOTED_OR_LABELLED.sub(lambda found: found[0] if _VARIABLE.fullmatch(found[0]) else HIDDEN, said)
        said = " ".join(word if _PLAIN_WORD.fullmatch(word) else HIDDEN for word in said.split())
    frames = [frame for frame in traceback.extract_tb(error.__traceback__)[1:] if not _LIBRARY.search(frame.filename)]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {said}{place}"


def _without_quotations(message: str, private: str, marker: str) -> str:
    """Compared by letters and digits alone, so that quotation marks and escapes make no difference."""
    places = [found.start(1) for found in re.finditer(r"\\[nrt]|(\w)", message) if found[1]]
    said, hidden = "".join(message[index] for index in places), "".join(re.findall(r"\w", private))
    width = min(_QUOTED_LETTERS, len(hidden))
    starts = [
        index
        for index in range(len(said) - width + 1)
        if width > _SHORTEST_SECRET and said[index : index + width] in hidden
    ]
    return (
        f"{message[: places[starts[0]]]}{marker}{message[places[starts[-1] + width - 1] + 1 :]}" if starts else message
    )
