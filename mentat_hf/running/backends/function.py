"""Any Python callable from a list of prompts to a list of replies."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from mentat_hf.errors import RunError
from mentat_hf.records.responses import Response
from mentat_hf.running.backend import Collector, Request

_BATCH_SIZE = 8
_MOST_FAILED_BATCHES_IN_A_ROW = 3


class FunctionBackend:
    revision: str | None = None

    def __init__(
        self,
        function: Callable[[list[str]], Any],
        read: Callable[[Any, Request], Response],
        name: str | None,
        batch_size: int | None,
    ) -> None:
        self.name = name or getattr(function, "__name__", type(function).__name__)
        self.settings: dict[str, Any] = {"backend": "function"}
        self._function, self._read, self._batch_size = function, read, batch_size or _BATCH_SIZE

    def answer(self, requests: Sequence[Request], collector: Collector) -> None:
        errors: list[Exception] = []
        has_answered = False
        for start in range(0, len(requests), self._batch_size):
            batch = requests[start : start + self._batch_size]
            try:
                replies = self._function([request.prompt for request in batch])
                if isinstance(replies, Iterable) and not isinstance(replies, str | Mapping):
                    replies = list(replies)
            except Exception as error:  # The user's own code: whatever it raises is a failed request.
                errors.append(error)
                for request in batch:
                    collector.fail(request, f"{type(error).__name__}: {error}"[:200])
                if len(errors) >= _MOST_FAILED_BATCHES_IN_A_ROW:
                    break
                continue
            if not isinstance(replies, list) or len(replies) != len(batch):
                raise RunError(
                    f"{self.name} was given a list of {len(batch)} prompts and must return as many replies. "
                    "For a function of one prompt, pass lambda prompts: [function(prompt) for prompt in prompts]."
                )
            errors, has_answered = [], True
            for request, reply in zip(batch, replies, strict=True):
                collector.save(request.reply(self._read(reply, request)))
        if errors and not has_answered:
            raise RunError(f"{self.name} failed on every call: {errors[0]!r}") from errors[0]
