"""What a provider's error says, whether it comes from a server or from a batch file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_DEEPEST = 4
_BLOCKED_CODE = re.compile(r"content_filter|invalid_prompt|_policy$|policy_?violation|moderation", re.I)
_BLOCKED = re.compile(
    r"content[ _](?:filter|(?:management )?polic)|requires moderation"
    r"|\b(?:input|prompt|content|message)\b[^.]{0,30}\bflagged|flagged (?:the |your )?(?:input|prompt|content)",
    re.I,
)
_STATUSES_OF_A_BLOCK = (200, 400, 403, 422, 451)
_NO_CREDIT_CODE = re.compile(r"insufficient_(?:quota|funds|credits?)|billing", re.I)
_NO_CREDIT = re.compile(r"credit balance|insufficient (?:credit|balance|funds)|out of credit", re.I)


@dataclass(frozen=True)
class ProviderError:
    status: int
    codes: tuple[str, ...]
    message: str
    parameter: str = ""

    @classmethod
    def of(cls, status: int, body: Any) -> "ProviderError":
        """Providers nest an error in different ways. A gateway's 200 may hold the status of the server behind it."""
        codes, messages, parameter = [], [], ""
        for _ in range(_DEEPEST):
            body = body[0] if isinstance(body, list) and body else body
            if not isinstance(body, Mapping):
                messages += [body] if isinstance(body, str) else []
                break
            code = body.get("code")
            status = code if status == 200 and isinstance(code, int) and 400 <= code < 600 else status
            codes += [body[name] for name in ("code", "type") if isinstance(body.get(name), str)]
            messages += [body[name] for name in ("message", "msg") if isinstance(body.get(name), str)]
            parameter = next((str(body[name]) for name in ("param", "loc") if body.get(name)), parameter)
            body = next((body[name] for name in ("error", "innererror", "detail", "choices") if body.get(name)), None)
        return cls(status, tuple(codes), " ".join(messages) or (codes[-1] if codes else ""), parameter)

    @property
    def is_blocked(self) -> bool:
        """A filter refused this one prompt, or its reply."""
        said = any(map(_BLOCKED_CODE.search, self.codes)) or _BLOCKED.search(self.message[:2000])
        return self.status in _STATUSES_OF_A_BLOCK and bool(said)

    @property
    def is_out_of_credit(self) -> bool:
        said = any(map(_NO_CREDIT_CODE.search, self.codes)) or _NO_CREDIT.search(self.message[:2000])
        return self.status == 402 or bool(said)
