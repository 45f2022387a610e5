"""Running a model and scoring it."""

import re
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace
from typing import Any

from mentat_hf.api.prompting import Plan, make_plan
from mentat_hf.data.catalog import DEFAULT_RUN, Catalog
from mentat_hf.data.lookup import Config
from mentat_hf.disk import PathLike, digest
from mentat_hf.errors import InputError, MentatWarning, require_whole_number
from mentat_hf.files.rows import require_rows_name, write_rows
from mentat_hf.files.run_submissions import items_in_header, prompts_digest, run_submission
from mentat_hf.files.runs import Header, RunFile, open_run
from mentat_hf.files.values import responses_from
from mentat_hf.records.items import CHOICE, FREEFORM
from mentat_hf.records.responses import Response, RunEntry
from mentat_hf.records.results import Result
from mentat_hf.running.backend import Backend, Decoding, Request
from mentat_hf.running.backends.function import FunctionBackend
from mentat_hf.running.backends.remote import Connection
from mentat_hf.running.loop import answer_all
from mentat_hf.scoring.readings import read_as_choice
from mentat_hf.scoring.results import score_submission
from mentat_hf.scoring.settings import make_settings
from mentat_hf.stats.intervals import DEFAULT_RESAMPLES

_PAPER_SAMPLES = 10
_REASONS_SHOWN = 3


def run(
    model: PathLike | Callable[[list[str]], Any],
    *,
    config: Config | None = None,
    task: str = CHOICE,
    limit: int | None = None,
    shots: int = 0,
    samples: int | None = None,
    out: PathLike | None = None,
    name: str | None = None,
    generate: bool = False,
    max_tokens: int | None = None,
    base_url: str | None = None,
    concurrency: int | None = None,
    retries: int | None = None,
    timeout: float | None = None,
    revision: str | None = None,
    device: str | None = None,
    dtype: str | None = None,
    chat_template: bool = True,
    batch_size: int | None = None,
    progress: bool = True,
    labels: PathLike = "published",
    source: PathLike | None = None,
    password: str | None = None,
    bootstrap: int = DEFAULT_RESAMPLES,
    seed: int = 0,
    rows: PathLike | None = None,
    **text_options: Any,
) -> Result:
    """Run a model, save each reply to `out`, and score them. The same call goes on with an unfinished file.

    `model` is a Hub name or folder, "openai:NAME", "anthropic:NAME", or a callable from a list of prompts to a list
    of predictions, which `name` names. Without `out`, a named model's replies go to a file in the working folder, and
    a callable's are not saved. Without `config`, the choice task runs the whole audit and free-form runs `base`.
    docs/running.md describes the rest. Check `Result.complete` before quoting a figure.
    """
    counts = {
        "samples": samples,
        "max_tokens": max_tokens,
        "concurrency": concurrency,
        "batch_size": batch_size,
        "retries": retries,
    }
    for option, value in counts.items():
        if value is not None:
            require_whole_number(option, value, int(option != "retries"))
    if samples not in (None, 1) and task != FREEFORM:
        raise InputError("Only the freeform task takes several samples.")
    if timeout is not None and not timeout > 0:
        raise InputError("timeout must be a positive number of seconds.")
    if rows:
        require_rows_name(rows)
    settings = make_settings(labels, bootstrap, seed, password, **text_options)
    default_config = DEFAULT_RUN if task == CHOICE else "base"
    plan = make_plan(
        default_config if config is None else config,
        Catalog(source, password),
        task=task,
        limit=limit,
        shots=shots,
        seed=seed,
    )
    settings.labelled(plan.items)

    wants_text = generate or task == FREEFORM or any(item.explanation is not None for item in plan.items)
    decoding = Decoding(wants_text, 1.0 if task == FREEFORM else 0.0, max_tokens, seed)
    remote = _given(base_url=base_url, concurrency=concurrency, retries=retries, timeout=timeout)
    local = _given(
        revision=revision,
        device=device,
        dtype=dtype,
        batch_size=batch_size,
        chat_template=None if chat_template else False,
    )
    if callable(model):
        _refuse(remote | _given(**{**local, "batch_size": None}), "a callable")
        backend: Backend = FunctionBackend(model, _prediction_reader(plan, task), name, batch_size)
    else:
        _refuse(_given(name=name), "a named model")
        backend = _named_backend(str(model), decoding, remote, local)

    samples = samples or (_PAPER_SAMPLES if task == FREEFORM else 1)
    header = _header(backend, plan, {"task": task, "shots": shots, "samples": samples, **asdict(decoding)})
    if out is None and not callable(model):
        slug = re.sub(r"[^A-Za-z0-9.]+", "-", backend.name).strip("-.")[-60:]
        out = f"mentat-{slug}-{digest(asdict(header))[:6]}.jsonl"
    with ExitStack() as stack:
        stored, store = _storage(stack, out, header)
        if progress and out is not None:
            print(f"Replies are saved to {out} ({len(stored.replies)} there already).", file=sys.stderr)
        if stored.replies and callable(model) and name is None:
            reused = f"{len(stored.replies)} replies in {out} are reused. If this is another model, give it a name=."
            warnings.warn(reused, MentatWarning, stacklevel=2)
        requests = [
            Request(item.id, sample, prompt, len(item.options))
            for item, prompt in zip(plan.items, plan.prompts, strict=True)
            for sample in range(samples)
            if (item.id, sample) not in stored.replies
        ]
        failures = answer_all(backend, requests, store, done=len(stored.replies), progress=progress)

    submission = run_submission(stored, plan.items)
    failed = _report_failures(failures)
    result = score_submission(replace(submission, warnings=[*failed, *submission.warnings]), settings)
    if rows:
        write_rows(rows, [result])
    if not result.complete:
        warnings.warn(result.warnings[0], MentatWarning, stacklevel=2)
    return result


def _report_failures(failures: Counter[str]) -> list[str]:
    """What a server or a callable said may quote the prompt, so it goes to standard error and not into the result."""
    kinds: Counter[str] = Counter()
    for at, (reason, count) in enumerate(failures.most_common()):
        kinds[reason.partition(": ")[0]] += count
        if at < _REASONS_SHOWN and ": " in reason:
            print(f"{count} failed with {reason!r}", file=sys.stderr)
    return [f"{count} requests failed: {kind}." for kind, count in kinds.most_common()]


def _named_backend(model: str, decoding: Decoding, remote: dict[str, Any], local: dict[str, Any]) -> Backend:
    vendor, colon, name = model.partition(":")
    if colon and vendor in ("openai", "anthropic"):
        from mentat_hf.running.backends.anthropic import AnthropicBackend
        from mentat_hf.running.backends.openai import OpenAIBackend

        _refuse(local, f"{vendor}: models")
        kind = OpenAIBackend if vendor == "openai" else AnthropicBackend
        return kind(name, decoding, Connection(**remote))
    _refuse(remote, "a local model. For a server, name the model openai:NAME")
    from mentat_hf.running.backends.local import LocalBackend

    return LocalBackend(model, decoding, **local)


def _prediction_reader(plan: Plan, task: str) -> Callable[[Any, Request], Response]:
    items = {item.id: item for item in plan.items}

    def read(prediction: Any, request: Request) -> Response:
        response, *more = responses_from(prediction, task, request.id)
        if task == CHOICE:
            read_as_choice(items[request.id], response)  # What cannot be scored must not reach the run file.
        elif more:
            raise InputError(f"The reply for {request.id} must be one text: each sample is asked for separately.")
        return response

    return read


def _header(backend: Backend, plan: Plan, settings: dict[str, Any]) -> Header:
    data = {
        "configs": sorted({item.config for item in plan.items}),
        "sample": plan.items[0].benchmark.is_sample,
        "questions": plan.questions,
        "rows": len(items_in_header(plan.items, settings["task"])),
        "digest": prompts_digest(plan.items, settings["task"]),
        "examples_digest": digest(plan.examples),
    }
    return Header(backend.name, backend.revision, {**settings, **backend.settings}, data)


def _storage(stack: ExitStack, out: PathLike | None, header: Header) -> tuple[RunFile, Callable[[RunEntry], None]]:
    if out is None:
        unsaved = RunFile("", header)
        return unsaved, unsaved.add
    writer = stack.enter_context(open_run(out, header))
    return writer.run, writer.append


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _refuse(options: dict[str, Any], model_kind: str) -> None:
    if options:
        raise InputError(f"{' and '.join(options)} cannot be used with {model_kind}.")
