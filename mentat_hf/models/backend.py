"""What every model back end is given, and what it gives back."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from mentat_hf.answers.responses import Response, RunEntry
from mentat_hf.models.messages import Messages
from mentat_hf.models.run_header import Header
from mentat_hf.models.settings import Condition

SYSTEM_IN_QUESTION = "the system prompt put before the question"
_CHARACTERS_IN_A_TOKEN, _TOKENS_AROUND_MESSAGES = 4, 8


@dataclass(frozen=True)
class Request:
    id: str
    sample: int
    messages: Messages
    option_count: int
    follow_up: Callable[[Response], Messages] | None = field(default=None, compare=False)
    """From the reply to the messages of a second turn: that reply, and what the user says to it."""
    is_follow_up: bool = False

    def after(self, response: Response) -> "Request | None":
        """The second turn, if there is one and the model said something. A back end asks it along with the first."""
        if self.follow_up is None or response.is_silent:
            return None
        return replace(self, messages=self.messages + self.follow_up(response), follow_up=None, is_follow_up=True)

    def reply(self, response: Response, *, sent: str) -> RunEntry:
        return RunEntry(self.id, self.sample, prompt_hash(sent), response, is_follow_up=self.is_follow_up)

    def seed(self, run_seed: int) -> int:
        """One for each request, so that samples of one prompt differ. Every server takes 31 bits."""
        return int(self.seed_digest(run_seed)[:8], 16) >> 1

    def seed_digest(self, run_seed: int) -> str:
        """A second turn has another, or it would repeat the first one's draw."""
        return prompt_hash(f"{run_seed} {self.id} {self.sample}{' again' if self.is_follow_up else ''}")


class Collector(Protocol):
    """Safe to call from any thread."""

    def save(self, reply: RunEntry) -> None: ...

    def fail(self, request: Request, reason: str) -> None:
        """`reason` is "kind" or "kind: details". Only the kind reaches the result."""


class Backend(ABC):
    """Making one needs no key and loads no weights."""

    name: str
    condition: Condition
    settings: Mapping[str, Any]
    """The fields of `RunSettings` that only the back end knows."""
    revision: str | None = None
    bare_prompts = False
    """The model has a chat template, which is not used."""

    @abstractmethod
    def sent(self, messages: Messages) -> str:
        """All the text that the model gets for these messages. A run file keeps its hash."""

    @abstractmethod
    def answer(self, requests: Sequence[Request], collector: Collector) -> None: ...

    @property
    def token_limit(self) -> int:
        """The longest reply; 0 if there is none, or it is unknown."""
        return self.condition.max_tokens or 0

    def count_tokens(self, messages: Messages) -> int:
        return len(self.sent(messages)) // _CHARACTERS_IN_A_TOKEN + _TOKENS_AROUND_MESSAGES

    def require_ready(self) -> None:  # noqa: B027
        """Raises if it could not send, before any file is made."""

    def resume(self, header: Header, answered: Iterable[tuple[Request, RunEntry]]) -> bool:
        """Prepares to ask as that run did. False if its replies were to other prompts than would be sent now."""
        return all(prompt_hash(self.sent(request.messages)) == reply.prompt_sha256 for request, reply in answered)


def prompt_hash(sent: str) -> str:
    return hashlib.sha256(sent.encode(errors="replace")).hexdigest()
