"""Asking a back end for what a run file still lacks, saving each reply as it comes; or saying what that would cost."""

import sys
import threading
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import date
from statistics import fmean

from tqdm.auto import tqdm

from mentat_hf.answers.responses import Response, RunEntry
from mentat_hf.disk import PathLike
from mentat_hf.errors import RunError, counted
from mentat_hf.models.backend import Backend, Request, prompt_hash
from mentat_hf.models.run_files import Prompts, RunFile, open_run
from mentat_hf.models.run_header import Begun, Header, RunData, RunSettings
from mentat_hf.models.settings import Condition, DryRun
from mentat_hf.questions.items import FREEFORM

Price = tuple[float, float]
"""For a million input tokens and for a million output tokens: "2.5,10" or (2.5, 10)."""

_REASONS_SHOWN = 3
# The tokens that a reply is assumed to take while none is saved.
_A_LETTER, _A_SENTENCE, _AN_EXPLANATION, _WITH_THINKING = 10, 50, 300, 1000


def header_of(backend: Backend, data: RunData, *, shots: int = 0, samples: int = 1) -> Header:
    settings = RunSettings.of(backend.condition, backend.settings, shots=shots, samples=samples)
    return Header(backend.name, backend.revision, settings, data, Begun(date.today().isoformat(), backend.bare_prompts))


def answer_into(
    out: PathLike | None,
    header: Header,
    backend: Backend,
    requests: Sequence[Request],
    *,
    progress: bool,
    on_opening: Callable[[RunFile, bool], None] = lambda run, is_complete: None,
) -> tuple[RunFile, bool, list[str]]:
    """The run with its new replies, whether anything was asked, and a warning for each kind of failure.

    Without `out`, nothing is saved.
    """
    waiting: list[Request] = []

    def check(run: RunFile) -> None:
        waiting.extend(still_open(run, backend, requests))
        if waiting:
            backend.require_ready()
        on_opening(run, not waiting)

    with ExitStack() as stack:
        if out is None:
            check(run := RunFile("", header))
            store = run.add
        else:
            writer = stack.enter_context(open_run(out, header, prompts_of(backend, requests), check))
            run, store = writer.run, writer.append
        failures = answer_all(backend, waiting, store, done=len(run.entries), progress=progress)
    return run, bool(waiting), failure_warnings(failures)


def prompts_of(backend: Backend, requests: Sequence[Request]) -> Prompts:
    return lambda: ((each.id, prompt_hash(backend.sent(each.messages))) for each in requests if each.sample == 0)


def still_open(run: RunFile, backend: Backend, requests: Sequence[Request]) -> list[Request]:
    """The requests without a reply. The back end is set to ask them as the others were asked."""
    found = [(request, run.replies.get((request.id, request.sample))) for request in requests]
    due = filter(None, (request.after(reply.response) for request, reply in found if reply))
    second_turns = [(request, run.follow_ups.get((request.id, request.sample))) for request in due]
    if not backend.resume(run.header, [(request, reply) for request, reply in found + second_turns if reply]):
        raise RunError(
            f"{run.name} holds replies to other prompts than {backend.name} would be sent now, as after a change to "
            "its chat template or to the answer key behind a follow-up. It was left as it is: choose another --out."
        )
    # Gaps before the last reply are requests that failed, and may well fail again. They go last.
    reached = max((index for index, (_, reply) in enumerate(found) if reply), default=0)
    first_turns = [request for request, reply in found[reached:] + found[:reached] if not reply]
    return first_turns + [request for request, reply in second_turns if not reply]


def failure_warnings(failures: Counter[str]) -> list[str]:
    """What a server or a callable said may quote the prompt, so it goes to standard error and not into the result."""
    kinds: Counter[str] = Counter()
    for index, (reason, count) in enumerate(failures.most_common()):
        kinds[reason.partition(": ")[0]] += count
        if index < _REASONS_SHOWN and ": " in reason:
            print(f"{count} failed with {reason!r}", file=sys.stderr)
    return [f"{counted(count, 'request')} failed: {kind}." for kind, count in kinds.most_common()]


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
    turns = len(requests) + sum(request.follow_up is not None for request in requests)
    with reply_bar(turns, done=done, progress=progress) as bar:
        collector = _Collector(store, bar)
        try:
            backend.answer(requests, collector)
        finally:
            collector.close()
    return collector.failures


def reply_bar(waiting: int, *, done: int, progress: bool) -> tqdm:
    pace = 0.1 if sys.stderr.isatty() else 10  # A log keeps every redrawing.
    return tqdm(total=done + waiting, initial=done, unit="reply", mininterval=pace, disable=not progress)


def estimate(
    backend: Backend,
    requests: Sequence[Request],
    price: Price | None = None,
    saved: int = 0,
    examples: Collection[RunEntry] = (),
) -> DryRun:
    """`examples` are the model's replies so far, which show how much it writes."""
    follow_ups = list(filter(None, (request.after(Response("A")) for request in requests)))
    requests = [*requests, *follow_ups]
    conversations = Counter(request.messages for request in requests)
    input_tokens = sum(backend.count_tokens(messages) * count for messages, count in conversations.items())
    lengths = [reply.output_tokens for reply in examples if reply.output_tokens is not None]
    likely_length = min(fmean(lengths) if lengths else _assumed_length(backend.condition), backend.token_limit)
    input_tokens += round(len(follow_ups) * likely_length)  # The first reply is sent back.
    counted_only = DryRun(
        requests=len(requests),
        input_tokens=input_tokens,
        max_output_tokens=len(requests) * backend.token_limit,
        saved_replies=saved,
        likely_output_tokens=round(len(requests) * likely_length),
        output_is_measured=bool(lengths),
    )
    if price is None:
        return counted_only
    for_input, for_output = price
    return replace(
        counted_only,
        cost=(input_tokens * for_input + counted_only.max_output_tokens * for_output) / 1e6,
        input_cost=input_tokens * for_input / 1e6,
        likely_cost=(input_tokens * for_input + counted_only.likely_output_tokens * for_output) / 1e6,
    )


def _assumed_length(condition: Condition) -> int:
    if condition.reasoning_effort not in (None, "none"):
        return _WITH_THINKING
    if condition.template is None and condition.task == FREEFORM:
        return _A_SENTENCE
    return _AN_EXPLANATION if condition.generate or condition.template else _A_LETTER
