"""A job: asking a model for what its run file still lacks, or saying what that would cost."""

import re
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property

from hbt_pyro.cells import as_number
from mentat_hf.answers.reading import read_as_choice
from mentat_hf.answers.runs import require_known_ids, run_submission, served_by
from mentat_hf.answers.submissions import Submission
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, MentatWarning, RunError, counted, listed
from mentat_hf.models import journal
from mentat_hf.models.backend import Backend, Request, answer_all, estimate, prompt_hash
from mentat_hf.models.callables import CallableBackend, Check
from mentat_hf.models.plans import Plan, plan_of
from mentat_hf.models.remote import RemoteBackend
from mentat_hf.models.replies import Response
from mentat_hf.models.runs import Header, RunFile, appending, dtype_so_far, saved_run
from mentat_hf.models.settings import AuditSettings, Condition, DryRun, ModelSpec, Price
from mentat_hf.options import Asking, Model, PlanOptions
from mentat_hf.questions.items import CHOICE


@dataclass(frozen=True)
class Job:
    spec: ModelSpec
    plan: Plan
    backend: Backend
    out: PathLike | None = None
    progress: bool = True
    on_opening: Callable[[RunFile], None] | None = None
    """Called once the run file is known to be this run's, before anything is asked."""
    audit_settings: AuditSettings | None = None
    """For the run file to keep, in place of any earlier ones."""

    @cached_property
    def header(self) -> Header:
        backend = self.backend
        return self.plan.header(backend.name, backend.revision, backend.settings, **backend.begun)

    @property
    def path(self) -> PathLike | None:
        """The run file. A callable has one only if it was given."""
        return self.header.default_name() if self.out is None and not callable(self.spec.model) else self.out

    def saved(self) -> RunFile:
        if self.path is None:
            return RunFile("", self.header)
        firsts = [request for request in self.plan.requests if request.sample == 0]
        run = saved_run(self.path, self.header, lambda: [(request.id, self._hash(request)) for request in firsts])
        require_known_ids(run, self.plan.items)
        if run.replies and not self.spec.name and self.backend.name.startswith("<lambda>"):
            raise InputError(
                f"A lambda has no name of its own, so the replies in {run.name} may be another's. Give a new "
                f"out=, or if it is the same model, pass name={self.backend.name!r} to go on."
            )
        return run

    def still_open(self, run: RunFile) -> list[Request]:
        """The requests that have no reply in this run."""
        found = [(request, run.replies.get((request.id, request.sample, False))) for request in self.plan.requests]
        due = filter(None, (request.after(reply) for request, reply in found if reply))
        second_turns = [(request, run.replies.get((request.id, request.sample, True))) for request in due]
        if any(reply and reply.prompt_sha256 != self._hash(request) for request, reply in found + second_turns):
            raise RunError(
                f"{run.name} holds replies to other prompts than {self.backend.name} would be sent now, as after a "
                "change to its chat template or to the answer key behind a follow-up. It was left as it is: choose "
                "another --out."
            )
        # Gaps before the last reply are requests that failed, and may well fail again. They go last.
        reached = max((index for index, (_, reply) in enumerate(found) if reply), default=0)
        return [request for request, reply in found[reached:] + found[:reached] + second_turns if not reply]

    def is_finished(self) -> bool:
        return not self.still_open(self.saved())

    def estimate(self, price: Price | None = None) -> DryRun:
        run = self.saved()
        return estimate(self.backend, self.still_open(run), price, len(run.replies), run.replies.values())

    def run(self) -> tuple[Submission, PathLike | None]:
        """All the model's answers, and the file that keeps them."""
        path = self.path
        with journal.locked(path) if path else nullcontext():
            run = self.saved()
            waiting = self.still_open(run)
            if waiting:
                self.backend.require_ready()
            self._announce(run, is_complete=not waiting)
            if self.audit_settings not in (None, run.header.audit):
                run.header, run.is_on_disk = replace(run.header, audit=self.audit_settings), False
            with appending(path, run) if path else nullcontext(run.add) as save:
                failures = answer_all(self.backend, waiting, save, done=len(run.replies), progress=self.progress)
        return run_submission(run, self.plan.items, failures, nothing_asked=not waiting), path

    def _hash(self, request: Request) -> str:
        return prompt_hash(self.backend.sent(request.messages))

    def _announce(self, run: RunFile, *, is_complete: bool) -> None:
        if self.on_opening:
            self.on_opening(run)
        now, before = self.audit_settings, run.header.audit
        if now and before and now != before:
            changed = listed(name.partition("_")[0] for name, value in vars(now).items() if value != vars(before)[name])
            _warn(f"{run.name} was last audited with another {changed} setting. It now keeps this audit's.")
        if run.replies and self.spec.is_callable and self.spec.name is None:
            reused = f"Reusing {counted(len(run.replies), 'reply')} from {run.name}."
            _warn(f"{reused} If the model behind {self.backend.name} has changed since, give a new --out.")
        if is_complete:
            versions = ", ".join(served_by(run.replies.values()))
            _warn(
                f"Nothing was asked: {run.name} already holds every reply, from a run begun on {run.header.begun.date}"
                f"{versions and ', served by '}{versions}. To test the model afresh, give a new --out."
            )
        elif self.progress and run.name:
            print(f"Replies are saved to {run.name} ({len(run.replies)} there already).", file=sys.stderr)


def _warn(message: str) -> None:
    warnings.warn(message, MentatWarning, stacklevel=2)


def make_job(model: Model, planned: PlanOptions, asking: Asking) -> Job:
    spec, plan = asking.only(ModelSpec, model=model if callable(model) else str(model)), plan_of(planned)
    items = {item.id: item for item in plan.items}

    def check(request: Request, reply: Response) -> None:
        if reply.index is not None and _are_numbered(items[request.id].options):
            raise InputError(
                f"The callable returned the number {reply.index} for {request.id}, whose options are themselves "
                "numbers, so it could mean an option or a position. Return the option as text, or return its letter."
            )
        if plan.condition.task == CHOICE:
            read_as_choice(items[request.id], reply)

    job = Job(spec, plan, backend_for(spec, plan.condition, check), asking.out, asking.progress)
    if spec.dtype is None and spec.takes("dtype"):
        # What fits depends on the memory that is free today, so a run that has begun keeps its own dtype.
        earlier = dtype_so_far(job.out, job.header)
        if earlier not in (None, job.header.settings.dtype):
            return make_job(model, planned, replace(asking, dtype=earlier))
    return job


def _are_numbered(options: Sequence[str]) -> bool:
    """Whether a position could be taken for an option, as with "2", or with "Level 1" to "Level 5"."""
    positions, numbers = range(len(options) + 1), [re.findall(r"\d+", option)[:1] for option in options]
    is_scale = sorted(int(found[0]) for found in numbers if found) in (list(positions[1:]), list(positions[:-1]))
    return is_scale or any(as_number(option) in positions for option in options)


def backend_for(spec: ModelSpec, condition: Condition, check: Check | None = None) -> Backend:
    if spec.is_callable:
        return CallableBackend(spec, condition, check)
    if spec.vendor:
        return RemoteBackend(spec, condition)
    import transformers  # Not at the top: with torch, it takes seconds.

    if not transformers.is_torch_available():  # It takes a torch that is too old for it as none at all.
        raise RunError(
            f"Your torch is too old for transformers {transformers.__version__}. Run: pip install --upgrade torch"
        )
    from mentat_hf.models.local import LocalBackend

    return LocalBackend(spec, condition)
