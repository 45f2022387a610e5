"""A server's base URL, which may carry secrets before its host, in its path or in its query."""

import base64
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from mentat_hf.errors import RunError
from mentat_hf.files.run_header import may_be_secret, with_private_path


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
