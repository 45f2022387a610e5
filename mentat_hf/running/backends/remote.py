"""What the API back ends share: bounded concurrency, and the handling of errors. The SDKs do the retries."""

import re
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from mentat_hf.errors import RunError
from mentat_hf.records.responses import RunEntry
from mentat_hf.running.backend import Collector, Request

_MOST_FAILURES_IN_A_ROW = 20
_SECONDS_TO_FINISH = 10
_ABOUT_LENGTH = re.compile(r"context (?:length|window|size)|too (?:large|long)", re.IGNORECASE)


@dataclass(frozen=True)
class Connection:
    base_url: str | None = None
    concurrency: int = 8
    retries: int = 4
    timeout: float = 300.0


class RemoteBackend(ABC):
    revision: str | None = None

    def __init__(self, vendor: str, model: str, connection: Connection, parameters: dict[str, Any]) -> None:
        if not model:
            raise RunError(f"Name the model, as in {vendor}:NAME.")
        if connection.base_url and urlsplit(connection.base_url).scheme not in ("http", "https"):
            raise RunError("The base URL must start with http:// or https://.")
        try:
            self.sdk = import_module(vendor)
        except ImportError:
            raise RunError(
                f"{vendor}: models need the `api` extra of mentat-hf: pip install '.[api]' in its folder."
            ) from None
        self.name, self.model, self._concurrency = f"{vendor}:{model}", model, connection.concurrency
        self.client = self.connect(
            base_url=connection.base_url, max_retries=connection.retries, timeout=connection.timeout
        )
        # A URL can carry credentials before the host or in its query.
        address = urlsplit(str(self.client.base_url))
        public_url = f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path.rstrip('/')}"
        self.settings: dict[str, Any] = {"backend": vendor, "base_url": public_url}
        self._parameters, self._lock = parameters, threading.Lock()
        self._adapted: tuple[str, ...] = ()

    @abstractmethod
    def connect(self, **options: Any) -> Any: ...

    @abstractmethod
    def send(self, request: Request, parameters: dict[str, Any], adapted: tuple[str, ...]) -> RunEntry | None:
        """None when the server answers without a finished reply."""

    def adapt(self, parameters: dict[str, Any], complaint: str) -> tuple[dict[str, Any], str] | None:
        """New parameters for a server that rejects one, and a note of the change."""
        if "temperature" in parameters and "temperature" in complaint:
            return without(parameters, "temperature"), "dropped temperature"
        return None

    def answer(self, requests: Sequence[Request], collector: Collector) -> None:
        waiting = deque(requests)
        stop = threading.Event()
        fatal: list[BaseException] = []
        failures_in_a_row = 0

        def work(finished: threading.Event) -> None:
            nonlocal failures_in_a_row
            try:
                while not stop.is_set():
                    with self._lock:
                        if not waiting:
                            return
                        request = waiting.popleft()
                    outcome = self._attempt(request)
                    if isinstance(outcome, RunEntry):
                        failures_in_a_row = 0
                        collector.save(outcome)
                        continue
                    reason, is_outage = outcome
                    collector.fail(request, reason)
                    failures_in_a_row += is_outage
                    if failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
                        stop.set()
            except BaseException as error:
                fatal.append(error)
                stop.set()
            finally:
                finished.set()

        workers = [threading.Event() for _ in range(min(self._concurrency, len(requests)))]
        try:
            # Daemon threads, unlike a pool's, let an interrupted process end without waiting out a time-out.
            for finished in workers:
                threading.Thread(target=work, args=(finished,), daemon=True).start()
            for finished in workers:
                while not finished.wait(0.2):
                    pass
        except KeyboardInterrupt:
            stop.set()
            deadline = time.monotonic() + _SECONDS_TO_FINISH  # Requests under way are already paid for.
            for finished in workers:
                finished.wait(max(0.0, deadline - time.monotonic()))
            raise
        if fatal:
            raise fatal[0]

    def _attempt(self, request: Request) -> RunEntry | tuple[str, bool]:
        """A reply; or why there is none, and whether other requests would fare no better."""
        while True:
            with self._lock:
                parameters, adapted = self._parameters, self._adapted
            try:
                return self.send(request, parameters, adapted) or ("the server's answer held no reply", True)
            except self.sdk.APIStatusError as error:
                status, complaint = error.status_code, self._without_key(str(error.message))
                if status in (400, 403, 422) and self._adapt_once(parameters, complaint):
                    continue
                if status in (401, 403, 404):
                    fix = (
                        "the model's name and the base URL" if status == 404 else f"{self.sdk.__name__.upper()}_API_KEY"
                    )
                    raise RunError(
                        f"The server refused {self.name} with status {status}. Check {fix}. It said: {complaint[:300]}"
                    ) from None
                return f"status {status}: {complaint[:200]}", status == 429 or status >= 500
            except self.sdk.APITimeoutError:
                return "timed out", True
            except self.sdk.APIConnectionError:
                return f"no connection: {self.settings['base_url']}", True
            except ValueError:
                return "the server's answer was not JSON", True

    def _adapt_once(self, sent: dict[str, Any], complaint: str) -> bool:
        """Each adaptation removes or lowers a parameter, so there are only so many."""
        change = None if _ABOUT_LENGTH.search(complaint) else self.adapt(sent, complaint.lower())
        with self._lock:
            if change and self._parameters is sent:
                self._parameters, self._adapted = change[0], (*self._adapted, change[1])
        return change is not None

    def _without_key(self, message: str) -> str:
        key = self.client.api_key
        return message.replace(key, "[key]") if key and len(key) > 7 else message


def without(parameters: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if name not in names}


def token_count(body: Any, name: str) -> int | None:
    usage = body.get("usage")
    count = usage.get(name) if isinstance(usage, dict) else None
    return count if isinstance(count, int) else None
