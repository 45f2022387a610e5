"""Asking a back end for what a run file still lacks."""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import date

from mentat_hf.disk import PathLike
from mentat_hf.errors import RunError, counted
from mentat_hf.files.run_header import Begun, Header, RunData, RunSettings
from mentat_hf.files.run_writer import open_run
from mentat_hf.files.runs import RunFile
from mentat_hf.running.backend import Backend, Request
from mentat_hf.running.loop import answer_all

_REASONS_SHOWN = 3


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
    on_opening: Callable[[RunFile], None] = lambda run: None,
) -> tuple[RunFile, list[str]]:
    """The run with its new replies, and a warning for each kind of failure. Without `out`, nothing is saved."""

    waiting: list[Request] = []

    def check(run: RunFile) -> None:
        waiting.extend(still_open(run, backend, requests))
        if waiting:
            backend.require_ready()
        on_opening(run)

    with ExitStack() as stack:
        if out is None:
            check(run := RunFile("", header))
            store = run.add
        else:
            writer = stack.enter_context(open_run(out, header, check))
            run, store = writer.run, writer.append
        failures = answer_all(backend, waiting, store, done=len(requests) - len(waiting), progress=progress)
    return run, failure_warnings(failures)


def still_open(run: RunFile, backend: Backend, requests: Sequence[Request]) -> list[Request]:
    """The requests without a reply. The back end is set to ask them as the others were asked."""
    found = [(request, run.replies.get((request.id, request.sample))) for request in requests]
    if not backend.go_on_from(run.header, [(request, reply) for request, reply in found if reply]):
        raise RunError(
            f"{run.name} holds replies to other prompts than {backend.name} would be sent now, as after a change to "
            "its chat template. It was left as it is: choose another --out."
        )
    # Gaps before the last reply are requests that failed, and may well fail again. They go last.
    reached = max((at for at, (_, reply) in enumerate(found) if reply), default=0)
    return [request for request, reply in found[reached:] + found[:reached] if not reply]


def failure_warnings(failures: Counter[str]) -> list[str]:
    """What a server or a callable said may quote the prompt, so it goes to standard error and not into the result."""
    kinds: Counter[str] = Counter()
    for at, (reason, count) in enumerate(failures.most_common()):
        kinds[reason.partition(": ")[0]] += count
        if at < _REASONS_SHOWN and ": " in reason:
            print(f"{count} failed with {reason!r}", file=sys.stderr)
    return [f"{counted(count, 'request')} failed: {kind}." for kind, count in kinds.most_common()]
