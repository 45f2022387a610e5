"""What every model back end is given, and what it gives back."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from mentat_hf.records.responses import Response, RunEntry


@dataclass(frozen=True)
class Request:
    id: str
    sample: int
    prompt: str
    option_count: int

    def reply(self, response: Response, *, sent: str | None = None, **facts: Any) -> RunEntry:
        prompt = self.prompt if sent is None else sent
        return RunEntry(
            self.id, self.sample, hashlib.sha256(prompt.encode(errors="replace")).hexdigest(), response, **facts
        )


@dataclass(frozen=True)
class Decoding:
    generate: bool
    """Ask for text, where otherwise the letters' probabilities are wanted."""
    temperature: float
    max_tokens: int | None
    seed: int


class Collector(Protocol):
    """Safe to call from any thread."""

    def save(self, reply: RunEntry) -> None: ...

    def fail(self, request: Request, reason: str) -> None:
        """`reason` is "kind" or "kind: details". Only the kind reaches the result."""


class Backend(Protocol):
    name: str
    revision: str | None
    settings: dict[str, Any]
    """What else changes the replies, and so must not change within a run."""

    def answer(self, requests: Sequence[Request], collector: Collector) -> None: ...
