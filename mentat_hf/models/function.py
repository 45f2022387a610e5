"""Any Python callable from a list of prompts to a list of replies."""

import inspect
import random
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext, redirect_stdout
from typing import Any

from mentat_hf.answers.predictions import responses_from
from mentat_hf.answers.responses import Response
from mentat_hf.errors import InputError, RunError
from mentat_hf.grouping import grouped
from mentat_hf.models.backend import Backend, Collector, Request
from mentat_hf.models.callables import import_callable
from mentat_hf.models.messages import Messages, as_text, split_system, with_system_in_question
from mentat_hf.models.privacy import safe_message
from mentat_hf.models.settings import Condition, ModelSpec
from mentat_hf.questions.items import CHOICE

_BATCH_SIZE = 8
_MOST_FAILED_BATCHES_IN_A_ROW = 10
_MOST_FAILED_FOLLOW_UPS = 3
_NEVER_PASSED = ("task", "template", "follow_up", "seed", "generate", "max_tokens")


class FunctionBackend(Backend):
    """A setting that was given goes to the callable's keyword of the same name, where it has one."""

    def __init__(self, spec: ModelSpec, condition: Condition) -> None:
        if callable(spec.model):
            function, name = spec.model, getattr(spec.model, "__name__", type(spec.model).__name__)
        else:
            imported = import_callable(spec.model)
            function, name, self.revision = imported.function, imported.name, imported.revision
        self.name, self._is_imported = spec.name or name, not callable(spec.model)
        self.condition, self.settings = condition, {"backend": "function"}
        self.check: Callable[[Request, Response], object] = lambda request, response: None
        """Raises for a reply that cannot be scored, which must not reach the run file."""
        self._function, self._batch_size = function, spec.batch_size or _BATCH_SIZE
        taken = _keywords_of(function)
        given = {name: value for name, value in condition.changed().items() if name not in _NEVER_PASSED}
        if untaken := [name for name in given if name != "system" and name not in taken]:
            raise InputError(
                f"{self.name} has no keyword {untaken[0]}, so that setting would be recorded but not used. "
                "Add the keyword to the callable, or leave the setting out."
            )
        self._keywords = {name: value for name, value in given.items() if name in taken}

    def sent(self, messages: Messages) -> str:
        return as_text(messages)

    def answer(self, requests: Sequence[Request], collector: Collector) -> None:
        errors: list[Exception] = []
        has_answered = False
        follow_ups_failed, has_followed_up = 0, False
        turns = grouped(requests, lambda request: request.is_follow_up).values()
        size = self._batch_size
        waiting = [turn[start : start + size] for turn in turns for start in range(0, len(turn), size)][::-1]
        while waiting and len(errors) < _MOST_FAILED_BATCHES_IN_A_ROW:
            batch = waiting.pop()
            try:
                replies = self._call(batch)
            except Exception as error:  # The user's own code: whatever it raises is a failed request.
                errors.append(error)
                for request in batch:
                    collector.fail(request, self._described(error))
                follow_ups_failed += batch[0].is_follow_up
                if follow_ups_failed == _MOST_FAILED_FOLLOW_UPS and not has_followed_up:
                    raise RunError(
                        f"{self.name} failed on every follow-up ({self._described(error)}). For that turn, each "
                        'prompt is a list of messages, such as {"role": "user", "content": "..."}.'
                    ) from error
                if len(errors) == 2:  # Rows that always fail lie together, and must not pass for a broken callable.
                    random.Random().shuffle(waiting)
                continue
            if not isinstance(replies, list) or len(replies) != len(batch):
                raise RunError(
                    f"{self.name} was given a list of {len(batch)} prompts and must return as many replies. "
                    "For a function of one prompt, pass lambda prompts: [function(prompt) for prompt in prompts]."
                )
            errors, has_answered = [], True
            has_followed_up |= batch[0].is_follow_up
            if follow_ups := self._save(batch, replies, collector):
                waiting.append(follow_ups)
        if errors and not has_answered:
            raise RunError(f"{self.name} failed on every call: {self._described(errors[0])}") from errors[0]

    def _save(self, batch: Sequence[Request], replies: Sequence[Any], collector: Collector) -> list[Request]:
        """Returns the follow-ups that are now due."""
        follow_ups = []
        for request, reply in zip(batch, replies, strict=True):
            response = self._read(reply, request)
            collector.save(request.reply(response, sent=self.sent(request.messages)))
            if follow_up := request.after(response):
                follow_ups.append(follow_up)
        return follow_ups

    def _prompt(self, request: Request) -> str | list[dict[str, str]]:
        takes_system = "system" in self._keywords
        messages = split_system(request.messages)[1] if takes_system else with_system_in_question(request.messages)
        return [message.to_dict() for message in messages] if request.is_follow_up else as_text(messages)

    def _call(self, batch: Sequence[Request]) -> Any:
        # What a wrapper prints must not land in the JSON that a command writes.
        with redirect_stdout(sys.stderr) if self._is_imported else nullcontext():
            replies = self._function(list(map(self._prompt, batch)), **self._keywords)
            is_several = isinstance(replies, Iterable) and not isinstance(replies, str | Mapping)
            return list(replies) if is_several else replies

    def _read(self, reply: Any, request: Request) -> Response:
        response, *more = responses_from(reply, self.condition.task, request.id)
        if more:
            raise InputError(f"The reply for {request.id} must be one text: each sample is asked for separately.")
        if self.condition.task == CHOICE:
            self.check(request, response)
        return response

    def _described(self, error: Exception) -> str:
        return f"{type(error).__name__}: {safe_message(str(error), self.condition)}"


def _keywords_of(function: Callable[..., Any]) -> Collection[str]:
    try:
        return list(inspect.signature(function).parameters)[1:]
    except (TypeError, ValueError):  # Some built-in callables have no signature.
        return ()
