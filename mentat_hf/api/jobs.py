"""A run that is ready to go: a model's back end, its prompts, and the file for its replies."""

import sys
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

from mentat_hf.api.prompting import Plan, Selection, make_condition, make_plan
from mentat_hf.data.catalog import DEFAULT_RUN, Catalog
from mentat_hf.disk import PathLike
from mentat_hf.errors import MentatWarning
from mentat_hf.files.rows import write_rows
from mentat_hf.files.run_header import Header
from mentat_hf.files.run_submissions import require_known_ids, run_submission, served_by
from mentat_hf.files.run_writer import default_path, dtype_so_far, saved_run
from mentat_hf.files.runs import RunFile
from mentat_hf.records.items import BASE, CHOICE
from mentat_hf.records.responses import Submission
from mentat_hf.records.results import Result
from mentat_hf.records.runs import FLOAT32_IF_IT_FITS, Condition, DryRun, ModelSpec, json_object
from mentat_hf.running.asking import answer_into, header_of, still_open
from mentat_hf.running.backend import Backend
from mentat_hf.running.backends.function import FunctionBackend
from mentat_hf.running.estimate import Price, estimate
from mentat_hf.running.models import backend_for
from mentat_hf.scoring.cautions import about_coverage
from mentat_hf.scoring.readings import read_as_choice
from mentat_hf.scoring.results import score_submission
from mentat_hf.scoring.settings import Settings


@dataclass(frozen=True)
class Job:
    spec: ModelSpec
    plan: Plan
    backend: Backend
    out: PathLike | None = None
    progress: bool = True

    @property
    def header(self) -> Header:
        return header_of(self.backend, self.plan.data, shots=self.plan.shots, samples=self.plan.samples)

    @property
    def path(self) -> PathLike | None:
        """The run file. A callable has one only if it was given."""
        return default_path(self.header) if self.out is None and not callable(self.spec.model) else self.out

    def estimate(self, price: Price | None = None) -> DryRun:
        saved = RunFile("", self.header) if self.path is None else saved_run(self.path, self.header)
        return estimate(self.backend, still_open(saved, self.backend, self.plan.requests), price, len(saved.replies))

    def run(self) -> tuple[Submission, PathLike | None]:
        run, failures = answer_into(
            self.path, self.header, self.backend, self.plan.requests, progress=self.progress, on_opening=self._announce
        )
        submission = run_submission(run, self.plan.items)
        return replace(submission, warnings=[*failures, *submission.warnings]), self.path

    def _announce(self, run: RunFile) -> None:
        require_known_ids(run, self.plan.items)
        saved = len(run.replies)
        if saved and callable(self.spec.model) and self.spec.name is None:
            reused = f"{saved} replies in {run.name} are reused. If this is another model, give it a name=."
            warnings.warn(reused, MentatWarning, stacklevel=2)
        if saved == len(self.plan.items) * self.plan.samples:
            warnings.warn(_nothing_asked(run), MentatWarning, stacklevel=2)
        elif self.progress and run.name:
            print(f"Replies are saved to {run.name} ({saved} there already).", file=sys.stderr)


def make_job(model: PathLike | Callable[..., Any], **keywords: Any) -> tuple[Job, dict[str, Any]]:
    """From the keywords of `mentat_hf.run`. Those that are about scoring come back, for `make_settings`."""

    def taken(names: Iterable[str]) -> dict[str, Any]:
        return {name: keywords.pop(name) for name in names if name in keywords}

    shared = {name: keywords[name] for name in ("seed", "password") if name in keywords}
    keywords["model_options"] = json_object("model_options", keywords.get("model_options"))
    spec = ModelSpec(model if callable(model) else str(model), **taken(_names(ModelSpec)))
    condition = make_condition(**taken([*_names(Condition), "system_file"]))
    if keywords.get("config") is None:
        keywords["config"] = DEFAULT_RUN if condition.task == CHOICE else BASE
    catalog = Catalog(keywords.pop("source", None), shared.get("password"))
    plan = make_plan(Selection(**taken(_names(Selection))), condition, catalog)
    backend = backend_for(spec, plan.condition)
    if isinstance(backend, FunctionBackend):
        items = {item.id: item for item in plan.items}
        backend.check = lambda request, response: read_as_choice(items[request.id], response)
    return _in_dtype_so_far(Job(spec, plan, backend, **taken(("out", "progress")))), keywords | shared


def _in_dtype_so_far(job: Job) -> Job:
    """What fits depends on the memory that is free today, so a run that has begun keeps its own dtype."""
    if job.spec.dtype != FLOAT32_IF_IT_FITS or not job.spec.takes("dtype"):
        return job
    earlier = dtype_so_far(job.out, job.header)
    if earlier in (None, job.header.settings.dtype):
        return job
    spec = replace(job.spec, dtype=earlier)
    return replace(job, spec=spec, backend=backend_for(spec, job.plan.condition))


def scored(job: Job, settings: Settings, rows: PathLike | None = None) -> Result:
    """Runs the job. What would stop the scoring is refused first."""
    settings.labelled(job.plan.items)
    result = score_submission(job.run()[0], settings)
    if rows:
        write_rows(rows, [result])
    for caution in about_coverage(result.rows, result.missing_rows):
        warnings.warn(caution, MentatWarning, stacklevel=3)
    return result


def _names(record: Any) -> list[str]:
    return [member.name for member in fields(record)]


def _nothing_asked(run: RunFile) -> str:
    begun, versions = run.header.begun, ", ".join(served_by(run.replies.values()))
    facts = [
        f"begun on {begun.date}" if begun else "which did not record its date",
        *[f"served by {versions}"] * bool(versions),
        *[f"at revision {run.header.revision}"] * bool(run.header.revision),
    ]
    return (
        f"Nothing was asked: {run.name} already holds all {len(run.replies)} replies, from a run {', '.join(facts)}. "
        "This is that run's score. To test the model afresh, give a new --out."
    )
