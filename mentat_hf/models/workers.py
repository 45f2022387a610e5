"""Many requests at a time, up to a bound, until they are done or the server is plainly down."""

import random
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mentat_hf.answers.responses import RunEntry
from mentat_hf.models.backend import Collector, Request

_FAILURES_BEFORE_SHUFFLING, _MOST_FAILURES_IN_A_ROW = 3, 20
_SECONDS_TO_FINISH = 10


@dataclass(frozen=True)
class Failure:
    reason: str
    may_be_outage: bool = True
    """Whether other requests might fare no better."""


class Workers:
    def __init__(
        self, attempt: Callable[[Request], RunEntry | Failure], requests: Sequence[Request], collector: Collector
    ) -> None:
        self._attempt, self._collector = attempt, collector
        self._waiting = list(reversed(requests))
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._fatal: list[BaseException] = []
        self._failures_in_a_row = 0

    def run(self, concurrency: int) -> None:
        workers = [threading.Event() for _ in range(min(concurrency, len(self._waiting)))]
        try:
            # Daemon threads, unlike a pool's, let an interrupted process end without waiting out a time-out.
            for finished in workers:
                threading.Thread(target=self._work, args=(finished,), daemon=True).start()
            for finished in workers:
                while not finished.wait(0.2):
                    pass
        except KeyboardInterrupt:
            self._stop.set()
            deadline = time.monotonic() + _SECONDS_TO_FINISH  # Requests under way are already paid for.
            for finished in workers:
                finished.wait(max(0.0, deadline - time.monotonic()))
            raise
        if self._fatal:
            raise self._fatal[0]

    def _work(self, finished: threading.Event) -> None:
        try:
            while request := self._next():
                outcome = self._attempt(request)
                if isinstance(outcome, RunEntry):
                    self._failures_in_a_row = 0
                    self._collector.save(outcome)
                    if follow_up := request.after(outcome.response):
                        with self._lock:  # Next, while the server still holds the first turn in its cache.
                            self._waiting.append(follow_up)
                else:
                    self._collector.fail(request, outcome.reason)
                    if outcome.may_be_outage:
                        self._count_failure()
        except BaseException as error:
            self._fatal.append(error)
            self._stop.set()
        finally:
            finished.set()

    def _next(self) -> Request | None:
        with self._lock:
            return self._waiting.pop() if self._waiting and not self._stop.is_set() else None

    def _count_failure(self) -> None:
        with self._lock:
            self._failures_in_a_row += 1
            # Rows that always fail lie together, as one question's variants do. An outage hits rows drawn at random.
            if self._failures_in_a_row == _FAILURES_BEFORE_SHUFFLING:
                random.Random().shuffle(self._waiting)
            if self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
                self._stop.set()
