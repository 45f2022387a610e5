"""Running a model and scoring it."""

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

from mentat_hf.answers.exports import require_rows_name, write_rows
from mentat_hf.answers.reading import read_as_choice
from mentat_hf.answers.responses import Submission
from mentat_hf.answers.run_submissions import require_known_ids, run_submission
from mentat_hf.answers.server_warnings import served_by
from mentat_hf.disk import PathLike
from mentat_hf.errors import MentatWarning, counted
from mentat_hf.keywords import takes
from mentat_hf.models.audit_settings import AuditSettings
from mentat_hf.models.backend import Backend
from mentat_hf.models.choosing import backend_for
from mentat_hf.models.function import FunctionBackend
from mentat_hf.models.loop import Price, answer_into, estimate, header_of, prompts_of, still_open
from mentat_hf.models.plans import Plan, plan_of
from mentat_hf.models.run_files import RunFile, default_path, dtype_so_far, saved_run
from mentat_hf.models.run_header import Header
from mentat_hf.models.settings import FLOAT32_IF_IT_FITS, DryRun, ModelSpec
from mentat_hf.options import Asking, Model, PlanOptions, RunOptions
from mentat_hf.results import Result
from mentat_hf.scoring.result_warnings import about_coverage
from mentat_hf.scoring.scorer import Scorer, make_scorer


@takes(RunOptions)
def run(options: RunOptions) -> Result | DryRun:
    """Run a model, save each reply to `out`, and score them. The same call goes on with an unfinished file.

    `model` is a Hub name or folder, "openai:NAME", "anthropic:NAME", "python:MODULE:NAME", or a callable from a list of
    prompts to a list of predictions, which `name` names. Without `out`, a named model's replies go to a file in the
    working folder, and a callable's are not saved. Without `config`, the choice task runs `base` and the paired sets,
    and free-form runs `base`. `dry_run=True` sends nothing and returns a `DryRun`. docs/running.md describes the rest.
    Check `Result.complete` before quoting a figure.
    """
    require_rows_name(options.rows, *options.others("rows"))
    job, scorer = make_job(options.model, options, options), make_scorer(options)
    return job.estimate(options.price) if options.dry_run else scored(job, scorer, options.rows)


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

    @property
    def header(self) -> Header:
        header = header_of(self.backend, self.plan.data, shots=self.plan.shots, samples=self.plan.samples)
        return replace(header, audit=self.audit_settings)

    @property
    def path(self) -> PathLike | None:
        """The run file. A callable has one only if it was given."""
        return default_path(self.header) if self.out is None and not callable(self.spec.model) else self.out

    def saved(self) -> RunFile:
        if self.path is None:
            return RunFile("", self.header)
        return saved_run(self.path, self.header, prompts_of(self.backend, self.plan.requests))

    def estimate(self, price: Price | None = None) -> DryRun:
        saved = self.saved()
        waiting = still_open(saved, self.backend, self.plan.requests)
        return estimate(self.backend, waiting, price, len(saved.entries), saved.entries)

    def run(self) -> tuple[Submission, PathLike | None]:
        run, was_asked, failures = answer_into(
            self.path, self.header, self.backend, self.plan.requests, progress=self.progress, on_opening=self._announce
        )
        submission = run_submission(run, self.plan.items)
        provenance = replace(submission.provenance, nothing_asked=not was_asked)
        return replace(submission, provenance=provenance, warnings=[*failures, *submission.warnings]), self.path

    def _announce(self, run: RunFile, is_complete: bool) -> None:
        require_known_ids(run, self.plan.items)
        if self.on_opening:
            self.on_opening(run)
        if self.audit_settings and run.header.audit and (changed := self.audit_settings.unlike(run.header.audit)):
            replaced = f"{run.name} was last audited with another {changed}. It now keeps this audit's settings."
            warnings.warn(replaced, MentatWarning, stacklevel=2)
        saved = len(run.entries)
        if saved and callable(self.spec.model) and self.spec.name is None:
            reused = f"Reusing {counted(saved, 'reply')} from {run.name}. If this is another model, give it a name=."
            warnings.warn(reused, MentatWarning, stacklevel=2)
        if is_complete:
            warnings.warn(_nothing_asked(run), MentatWarning, stacklevel=2)
        elif self.progress and run.name:
            print(f"Replies are saved to {run.name} ({saved} there already).", file=sys.stderr)


def make_job(model: Model, planned: PlanOptions, asking: Asking) -> Job:
    spec, plan = asking.part(ModelSpec, model=model if callable(model) else str(model)), plan_of(planned)
    backend = backend_for(spec, plan.condition)
    if isinstance(backend, FunctionBackend):
        items = {item.id: item for item in plan.items}
        backend.check = lambda request, response: read_as_choice(items[request.id], response)
    return _in_dtype_so_far(Job(spec, plan, backend, asking.out, asking.progress))


def _in_dtype_so_far(job: Job) -> Job:
    """What fits depends on the memory that is free today, so a run that has begun keeps its own dtype."""
    if job.spec.dtype != FLOAT32_IF_IT_FITS or not job.spec.takes("dtype"):
        return job
    earlier = dtype_so_far(job.out, job.header)
    if earlier in (None, job.header.settings.dtype):
        return job
    spec = replace(job.spec, dtype=earlier)
    return replace(job, spec=spec, backend=backend_for(spec, job.plan.condition))


def scored(job: Job, scorer: Scorer, rows: PathLike | None = None) -> Result:
    """Runs the job. What would stop the scoring is refused first."""
    scorer.labelled(job.plan.items)
    result = scorer.score(job.run()[0])
    if rows:
        write_rows(rows, [result])
    for warning in about_coverage(result.rows, result.missing_rows):
        warnings.warn(warning, MentatWarning, stacklevel=4)
    return result


def _nothing_asked(run: RunFile) -> str:
    begun, versions = run.header.begun, ", ".join(served_by(run.entries))
    facts = [f"begun on {begun.date}" if begun else "which did not record its date"]
    if versions:
        facts.append(f"served by {versions}")
    if run.header.revision:
        facts.append(f"at revision {run.header.revision}")
    return (
        f"Nothing was asked: {run.name} already holds every reply, from a run {', '.join(facts)}. "
        "This is that run's score. To test the model afresh, give a new --out."
    )
