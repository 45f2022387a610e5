"""Which key goes to which server. Within one call, a key goes to one server only."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol
from urllib.parse import urlsplit

from hbt_pyro.tables import grouped
from mentat_hf.errors import InputError, RunError

WITH_KEY = "NAME@URL,key-env=VARIABLE"
_KEY_SUFFIX = re.compile(r",\s*([\w-]*(?:key|token)[\w-]*)\s*=(.*)", re.I | re.S)
_WITH_ADDRESS = re.compile(r"(.+?)@(https?://.+)", re.S)
_SURELY_A_NAME = re.compile(r"[A-Z][A-Z0-9]{0,19}(?:_[A-Z0-9]{1,19})+")
_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class ServedModel:
    """As a user writes it: VENDOR:NAME, then perhaps @URL, then perhaps ,key-env=VARIABLE."""

    name: str
    url: str = field(default="", repr=False)
    key_variable: str = field(default="", repr=False)

    @classmethod
    def of(cls, given: str) -> "ServedModel":
        """No message quotes it, since a key may have been pasted in."""
        variable = ""
        if suffix := _KEY_SUFFIX.search(given):
            given, variable = given[: suffix.start()].rstrip(), suffix[2].strip()
            if suffix[1].replace("_", "-") != "key-env" or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", variable):
                raise InputError(
                    "A key is never written in a model's name. Put it in an environment variable, and end the name "
                    f"with that variable's name, without a $, as in {given.partition(':')[0]}:{WITH_KEY}."
                )
        found = _WITH_ADDRESS.fullmatch(given)
        return cls(found[1], found[2], variable) if found else cls(given, "", variable)

    @property
    def key(self) -> str:
        return os.environ.get(self.key_variable, "").strip() if self.key_variable else ""

    def require_key(self) -> None:
        variable = shown_variable(self.key_variable)
        if not self.key:
            raise RunError(
                f"{self.name} takes its key from {variable}, which is not set. Export that variable. "
                "Give its name there, never the key itself."
            )
        if not re.fullmatch(r"[ -~]+", self.key):
            raise RunError(f"{variable} holds a character that no key has. Copy the key again.")


class KeyUser(Protocol):
    vendor: str
    served: ServedModel
    server: str
    """As `server_of` gives it."""
    is_at_default_address: bool
    has_secret_options: bool

    def withhold_default_key(self) -> None: ...


def default_key_variable(vendor: str) -> str:
    return f"{vendor.upper()}_API_KEY"


def shown_variable(variable: str) -> str:
    """Some keys look like names."""
    return variable if variable in os.environ or _SURELY_A_NAME.fullmatch(variable) else "the variable after key-env="


def server_of(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.hostname}:{parts.port or _PORTS.get(parts.scheme)}"


def assign_keys(users: Sequence[KeyUser]) -> None:
    """With one server, the vendor's default key goes to it, wherever it is. With several, that would be a guess."""
    if len({user.server for user in users}) < 2:
        return
    if len({user.server for user in users if user.has_secret_options}) > 1:
        raise InputError(
            "The request options hold a key or a token, which would go to several servers. "
            f"Give each server its own key instead, as in openai:{WITH_KEY}."
        )
    routes = {(user.served.key_variable, user.server) for user in users if user.served.key_variable}
    without_key = [user for user in users if not user.served.key_variable]
    for vendor, candidates in grouped(without_key, lambda user: user.vendor).items():
        if usual := _usual_server(candidates):
            routes.add((default_key_variable(vendor), usual))
        for user in candidates:
            if user.server != usual:
                user.withhold_default_key()
    for variable, ((_, first), *others) in grouped(sorted(routes), lambda route: route[0]).items():
        if others:
            raise InputError(
                f"The key in {shown_variable(variable)} would go to both {first} and {others[0][1]}. "
                "A key goes to one server only: give each server a variable of its own."
            )


def _usual_server(candidates: Sequence[KeyUser]) -> str | None:
    """The vendor's, or the one in its BASE_URL variable; failing those, the one given as `base_url`."""
    if default := [user.server for user in candidates if user.is_at_default_address]:
        return default[0]
    given = {user.server for user in candidates if not user.served.url}
    return given.pop() if len(given) == 1 else None
