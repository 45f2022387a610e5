import getpass
import os
import sys

from mentat_hf.errors import PasswordError
from mentat_hf.questions.sources import aescrypt

_HINT = "The authors' hint is \"the lead author's last name, no capitals\" (arXiv 2502.16051)."
_typed: list[str] = []  # Asked once a process, and kept only if it worked.


class Password:
    """The release's password: given, from the environment, or asked for when first needed. It never prints."""

    def __init__(self, given: str | None = None) -> None:
        if given is not None and not isinstance(given, str):
            raise PasswordError("password must be text.")
        self._known = given or os.environ.get("MENTAT_PASSWORD") or next(iter(_typed), None)

    def without_asking(self) -> "Password":
        """For what is not worth a prompt."""
        if known := self._known or next(iter(_typed), None):
            return Password(known)
        raise PasswordError("No password is set.")

    def decrypt(self, data: bytes, name: str) -> bytes:
        attempt = self._known or _ask()
        try:
            plain = aescrypt.decrypt(data, attempt, name)
        except PasswordError as error:
            raise PasswordError(f"{error} Check MENTAT_PASSWORD or password=. {_HINT}") from None
        if not self._known:
            self._known = attempt
            _typed.append(attempt)
        return plain

    def encrypt(self, plain: bytes) -> bytes:
        """Only for use after `decrypt`, which proves the password."""
        assert self._known
        return aescrypt.encrypt(plain, self._known)


def _ask() -> str:
    if sys.stdin and sys.stdin.isatty():
        try:
            if typed := getpass.getpass(f"{_HINT}\nMENTAT password: "):
                return typed
        except EOFError:
            pass
    raise PasswordError(
        f"The MENTAT release is encrypted, and no password is set. Set MENTAT_PASSWORD or pass password=. {_HINT} "
        "To try the tools without it, use the source 'sample'."
    )
