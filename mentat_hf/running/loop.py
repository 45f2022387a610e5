"""Runs a back end over the requests that are still open, saving each reply as it comes."""

import sys
import threading
from collections import Counter
from collections.abc import Callable, Sequence

from tqdm.auto import tqdm

from mentat_hf.records.responses import RunEntry
from mentat_hf.running.backend import Backend, Request


class _Collector:
    def __init__(self, store: Callable[[RunEntry], None], bar: tqdm) -> None:
        self.failures: Counter[str] = Counter()
        self._store, self._bar, self._lock, self._is_open = store, bar, threading.Lock(), True

    def save(self, reply: RunEntry) -> None:
        with self._lock:
            if self._is_open:
                # If this write tears, another after it would bury the torn line in the middle of the file.
                self._is_open = False
                self._store(reply)
                self._is_open = True
                self._bar.update()

    def fail(self, request: Request, reason: str) -> None:
        with self._lock:
            self.failures[reason] += 1
            self._bar.set_postfix(failed=self.failures.total(), refresh=False)
            self._bar.update()

    def close(self) -> None:
        with self._lock:
            self._is_open = False


def answer_all(
    backend: Backend, requests: Sequence[Request], store: Callable[[RunEntry], None], *, done: int, progress: bool
) -> Counter[str]:
    """Returns the failures by reason. They are not stored, so the next run asks them again."""
    if not requests:
        return Counter()
    with reply_bar(len(requests), done=done, progress=progress) as bar:
        collector = _Collector(store, bar)
        try:
            backend.answer(requests, collector)
        finally:
            collector.close()
    return collector.failures


def reply_bar(waiting: int, *, done: int, progress: bool) -> tqdm:
    pace = 0.1 if sys.stderr.isatty() else 10  # A log keeps every redrawing.
    return tqdm(total=done + waiting, initial=done, unit="reply", mininterval=pace, disable=not progress)
