"""Running a model and scoring it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, overload

from mentat_hf.api.jobs import make_job, scored
from mentat_hf.data.care_levels import LevelsGiven
from mentat_hf.data.lookup import Config
from mentat_hf.disk import PathLike
from mentat_hf.files.rows import require_rows_name
from mentat_hf.records.items import CHOICE
from mentat_hf.records.results import Result
from mentat_hf.records.runs import DryRun
from mentat_hf.running.estimate import Price, require_dry_run
from mentat_hf.scoring.audit.options import Pools
from mentat_hf.scoring.settings import make_settings
from mentat_hf.stats.intervals import DEFAULT_RESAMPLES

Model = PathLike | Callable[..., Any]


@overload
def run(model: Model, *, dry_run: Literal[True], **keywords: Any) -> DryRun: ...
@overload
def run(model: Model, *, dry_run: Literal[False] = False, **keywords: Any) -> Result: ...
def run(
    model: Model,
    *,
    config: Config | None = None,
    task: str = CHOICE,
    limit: int | None = None,
    category: str | Sequence[str] | None = None,
    shots: int = 0,
    samples: int | None = None,
    repeats: int | None = None,
    out: PathLike | None = None,
    name: str | None = None,
    system: str | None = None,
    system_file: PathLike | None = None,
    template: PathLike | None = None,
    generate: bool = False,
    temperature: float | None = None,
    max_tokens: int | None = None,
    reasoning_effort: str | None = None,
    request_options: Mapping[str, Any] | str | None = None,
    base_url: str | None = None,
    concurrency: int | None = None,
    retries: int | None = None,
    timeout: float | None = None,
    revision: str | None = None,
    device: str | None = None,
    dtype: str | None = None,
    chat_template: bool = True,
    batch_size: int | None = None,
    model_options: Mapping[str, Any] | str | None = None,
    dry_run: bool = False,
    price: Price | None = None,
    progress: bool = True,
    labels: PathLike = "published",
    source: PathLike | None = None,
    password: str | None = None,
    bootstrap: int = DEFAULT_RESAMPLES,
    seed: int = 0,
    rows: PathLike | None = None,
    margin: float | None = None,
    pool: Pools | None = None,
    levels: LevelsGiven | None = None,
    **text_options: Any,
) -> Result | DryRun:
    """Run a model, save each reply to `out`, and score them. The same call goes on with an unfinished file.

    `model` is a Hub name or folder, "openai:NAME", "anthropic:NAME", or a callable from a list of prompts to a list
    of predictions, which `name` names. Without `out`, a named model's replies go to a file in the working folder, and
    a callable's are not saved. Without `config`, the choice task runs `base` and the paired sets, and free-form runs
    `base`. `dry_run=True` sends nothing and returns a `DryRun`. docs/running.md describes the rest. Check
    `Result.complete` before quoting a figure.
    """
    keywords = {key: value for key, value in locals().items() if key not in _USED_HERE}
    require_dry_run(price, dry_run)
    require_rows_name(rows, config, out, system_file, template, labels, source, levels)
    job, scoring = make_job(model, **keywords)
    settings = make_settings(**scoring, **text_options)
    return job.estimate(price) if dry_run else scored(job, settings, rows)


_USED_HERE = ("model", "dry_run", "price", "rows", "text_options")
