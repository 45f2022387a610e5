"""What every back end is given, and the queue through which it is asked."""

import hashlib
import random
import sys
import threading
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from statistics import fmean
from typing import Any, Literal, NamedTuple

from mentat_hf.errors import RunError, counted
from mentat_hf.models.replies import BLOCKED, Response
from mentat_hf.models.settings import Condition, DryRun, Price
from mentat_hf.questions.items import FREEFORM

SYSTEM, USER, ASSISTANT = "system", "user", "assistant"
SECONDS_BEFORE_RETRIES = (2, 10, 30, 45)
"""Where a busy server names no wait. Together they outlast a limit for each minute."""
_CHARACTERS_IN_A_TOKEN, _TOKENS_AROUND_MESSAGES = 4, 8
_FAILURES_BEFORE_SHUFFLING, _MOST_FAILURES_IN_A_ROW, _REASONS_SHOWN = 3, 20, 3
# The tokens that a reply is assumed to take while none is saved.
_A_LETTER, _A_SENTENCE, _AN_EXPLANATION, _WITH_THINKING = 10, 50, 300, 1000


class Message(NamedTuple):
    role: str
    content: str


Messages = tuple[Message, ...]
"""The system prompt if there is one, then the user and the assistant in turn. The last is the user's."""


def first_turn(prompt: str, system: str | None = None) -> Messages:
    question = Message(USER, prompt)
    return (question,) if system is None else (Message(SYSTEM, system), question)


def with_system_in_question(messages: Messages) -> Messages:
    """The messages for a model that has no place for a system prompt."""
    return (Message(USER, as_text(messages[:2])), *messages[2:]) if messages[0].role == SYSTEM else messages


def without_trailing_space(messages: Messages) -> Messages:
    """The messages trimmed, since a trailing space is a token after which models hardly ever put a letter."""
    return tuple(Message(role, content.rstrip() if role == USER else content) for role, content in messages)


def as_text(messages: Messages) -> str:
    """The messages as one string. Run files keep hashes of this, so its form must stay."""
    return "\n\n".join(message.content for message in messages)


def prompt_hash(sent: str) -> str:
    return hashlib.sha256(sent.encode(errors="replace")).hexdigest()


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
        """The second turn, if there is one and the model said something."""
        if self.follow_up is None or response.is_silent:
            return None
        return replace(self, messages=self.messages + self.follow_up(response), follow_up=None, is_follow_up=True)

    def seed(self, run_seed: int, bits: int = 31) -> int:
        """A seed for this request alone, so that samples and turns differ. Every server takes 31 bits."""
        hashed = prompt_hash(f"{run_seed} {self.id} {self.sample}{' again' if self.is_follow_up else ''}")
        return int(hashed, 16) >> (256 - bits)


class Failure(NamedTuple):
    reason: str
    """As "kind" or "kind: details". Only the kind reaches the result."""
    nature: Literal["passing", "lasting", "blocked", "of the row"] = "lasting"
    """Whether it may pass with time; will not; is a filter's; or says nothing of any other row."""


class Queue:
    """The requests that wait, and what became of the others. Any thread may use it."""

    def __init__(
        self, backend: "Backend", requests: Sequence[Request], store: Callable[[Response], None], bar: Any, done: int
    ) -> None:
        self.failures: list[tuple[Request, Failure]] = []
        self.answered_turns = {False} if done else set()
        """False for the first turn and True for the second, once the model has been seen to answer it."""
        self.most_failures = _MOST_FAILURES_IN_A_ROW
        self.is_stopped = False
        """Nothing more is handed out. Replies to what is under way are still saved."""
        self._backend, self._waiting, self._store, self._bar = backend, deque(requests), store, bar
        self._lock, self._can_save, self._in_a_row = threading.Lock(), True, {False: 0, True: 0}

    def take(self, most: int = 1) -> list[Request]:
        """The next requests, all of one turn. There are none once the work is over."""
        taken: list[Request] = []
        with self._lock:
            while self._waiting and len(taken) < most and not self.is_stopped:
                if taken and self._waiting[0].is_follow_up != taken[0].is_follow_up:
                    break
                taken.append(self._waiting.popleft())
        return taken

    def save(self, request: Request, response: Response, sent: str | None = None) -> None:
        """Stores the reply. Its follow-up comes next, while the model still holds the first turn in its cache."""
        reply = replace(
            response,
            id=request.id,
            sample=request.sample,
            prompt_sha256=prompt_hash(sent or self._backend.sent(request.messages)),
            date=date.today().isoformat(),
            is_follow_up=request.is_follow_up,
        )
        follow_up = request.after(response)
        with self._lock:
            if self._can_save:
                # If this write tears, another after it would bury the torn line in the middle of the file.
                self._can_save = False
                self._store(reply)
                self._can_save, self._in_a_row[request.is_follow_up] = True, 0
                self.answered_turns.add(request.is_follow_up)
                self._bar.update()
                if follow_up:
                    self._waiting.appendleft(follow_up)

    def fail(self, request: Request, failure: Failure) -> None:
        """Counts a failure. Until a prompt is answered, what looks like a filter may be a fault of every request."""
        if failure.nature == "blocked" and self.answered_turns:
            self.save(request, BLOCKED)
            return
        with self._lock:
            self.failures.append((request, failure))
            self._bar.set_postfix(failed=len(self.failures), refresh=False)
            self._bar.update()
            self._in_a_row[request.is_follow_up] += failure.nature != "of the row"
            # Rows that always fail lie together, as one question's variants do. An outage hits rows drawn at random.
            if failure.nature != "of the row" and self._in_a_row[request.is_follow_up] == _FAILURES_BEFORE_SHUFFLING:
                self._waiting = deque(random.Random().sample(list(self._waiting), len(self._waiting)))
            self.is_stopped |= self._in_a_row[request.is_follow_up] >= self.most_failures

    def close(self) -> None:
        with self._lock:
            self._can_save = False


class Backend(ABC):
    """One way to reach a model. Making one needs no key and loads no weights."""

    name: str
    condition: Condition
    settings: Mapping[str, Any]
    """The fields of `RunSettings` that only the back end knows."""
    revision: str | None = None
    begun: Mapping[str, Any] = {}
    """Those of `Begun`."""

    @abstractmethod
    def sent(self, messages: Messages) -> str:
        """All the text that the model gets for these messages. A run file keeps its hash."""

    @abstractmethod
    def answer(self, queue: Queue) -> None: ...

    @property
    def token_limit(self) -> int:
        """The longest reply; 0 if there is none, or it is unknown."""
        return self.condition.max_tokens or 0

    def count_tokens(self, messages: Messages) -> int:
        return len(self.sent(messages)) // _CHARACTERS_IN_A_TOKEN + _TOKENS_AROUND_MESSAGES

    def trials_before(self, conversations: Collection[Messages]) -> list[Messages]:
        """What it sends of its own before these, which is paid for too."""
        return []

    def require_ready(self) -> None:  # noqa: B027
        """Raises if it could not send, before any file is made."""


def answer_all(
    backend: Backend, requests: Sequence[Request], store: Callable[[Response], None], *, done: int, progress: bool
) -> list[str]:
    """A warning for each kind of failure, once the replies are stored. Failures are not, so they are asked again."""
    if not requests:
        return []
    turns = len(requests) + sum(request.follow_up is not None for request in requests)
    with reply_bar(turns, done=done, progress=progress) as bar:
        queue = Queue(backend, requests, store, bar, done)
        try:
            backend.answer(queue)
            failures = queue.failures
            if queue.answered_turns or not queue.is_stopped:
                for request in [request for request, failure in failures if failure.nature == "blocked"]:
                    queue.save(request, BLOCKED)
                failures = [(request, failure) for request, failure in failures if failure.nature != "blocked"]
        finally:
            queue.close()
    is_hopeless = not done and all(failure.nature != "passing" for _, failure in failures)
    for request, (reason, _) in failures:
        if is_hopeless and request.is_follow_up not in queue.answered_turns:
            what = "follow-up, which is a list of messages" if request.is_follow_up else "request"
            raise RunError(f"{backend.name} failed on every {what}: {reason}")
    for reason, count in Counter(failure.reason for _, failure in failures).most_common(_REASONS_SHOWN):
        if ": " in reason:  # A model's own words stay out of the result, which is shared.
            print(f"{count} failed with {reason!r}", file=sys.stderr)
    kinds = Counter(failure.reason.partition(": ")[0] for _, failure in failures)
    return [f"{counted(count, 'request')} failed: {kind}." for kind, count in kinds.most_common()]


def say_wait(name: str, seconds: float) -> None:
    from tqdm import tqdm

    tqdm.write(f"{name} is busy, so we wait {seconds:g} seconds and try again.", file=sys.stderr)


def reply_bar(waiting: int, *, done: int, progress: bool) -> Any:
    from tqdm.auto import tqdm  # Not at the top: with asyncio, it slows the commands that ask nothing.

    pace = 0.1 if sys.stderr.isatty() else 10  # A log keeps every redrawing.
    return tqdm(total=done + waiting, initial=done, unit="reply", mininterval=pace, disable=not progress)


def estimate(
    backend: Backend, requests: Sequence[Request], price: Price | None, saved: int, examples: Collection[Response] = ()
) -> DryRun:
    """What these requests would take. `examples` are the model's replies so far, which show how much it writes."""
    follow_ups = list(filter(None, (request.after(Response("A")) for request in requests)))
    conversations = Counter(request.messages for request in (*requests, *follow_ups))
    conversations.update(backend.trials_before(conversations))
    lengths = [reply.output_tokens for reply in examples if reply.output_tokens is not None]
    likely_length = min(fmean(lengths) if lengths else _assumed_length(backend.condition), backend.token_limit)
    input_tokens = sum(backend.count_tokens(messages) * count for messages, count in conversations.items())
    input_tokens += round(len(follow_ups) * likely_length)  # The first reply is sent back.
    most, likely = conversations.total() * backend.token_limit, round(conversations.total() * likely_length)

    def cost_with(output_tokens: int) -> float | None:
        return (input_tokens * price[0] + output_tokens * price[1]) / 1e6 if price else None

    return DryRun(
        requests=conversations.total(),
        input_tokens=input_tokens,
        max_output_tokens=most,
        cost=cost_with(most),
        input_cost=cost_with(0),
        saved_replies=saved,
        likely_output_tokens=likely,
        likely_cost=cost_with(likely),
        output_is_measured=bool(lengths),
    )


def _assumed_length(condition: Condition) -> int:
    if condition.reasoning_effort not in (None, "none"):
        return _WITH_THINKING
    if condition.template is None and condition.task == FREEFORM:
        return _A_SENTENCE
    return _AN_EXPLANATION if condition.generate or condition.template else _A_LETTER
