"""Inspect tasks, found through the package's entry point: `inspect eval mentat_hf/mentat -T config=gender_paired`."""

from string import ascii_uppercase

from inspect_ai import Task, task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import GenerateConfig
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import TaskState, generate

from mentat_hf.answers.logs import inspect_response
from mentat_hf.errors import InputError
from mentat_hf.hub.harness_rows import row_metrics
from mentat_hf.questions.banks import warn_if_sample
from mentat_hf.questions.catalog import AUDIT_CONFIGS, SHARED_CONFIGS, Catalog, set_with_config

_SCORED_COLUMNS = ("id", "q_id", "category", "options", "labels", "labels_corrected", "levels", "severity")


@scorer(metrics={"*": [mean(), stderr(cluster="q_id")]})
def mentat_choice() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        response = inspect_response(state.output, str(state.model))
        scores = row_metrics(state.metadata, response) if response else {}
        return Score(value=scores) if scores else Score.unscored()

    return score


@task
def mentat(config: str = "base", source: str | None = None) -> Task:
    """One MENTAT config, or the decisions. Replies are read as text."""
    if config not in SHARED_CONFIGS:
        raise InputError(f"Unknown config {config!r}. Choose one of {', '.join(SHARED_CONFIGS)}.")
    return _task([config], source)


@task
def mentat_full_audit(source: str | None = None) -> Task:
    """What `mentat audit` asks: `base` and the three audit sets. Give the log to `mentat audit --answers`."""
    return _task(["base", *AUDIT_CONFIGS], source)


def _task(configs: list[str], source: str | None) -> Task:
    catalog = Catalog(source)
    samples = [
        Sample(
            id=row["id"],
            input=row["prompt_mcq"].rstrip(),
            target=ascii_uppercase[row["labels"].index(max(row["labels"]))] if row["labels"] else "",
            metadata={column: row[column] for column in _SCORED_COLUMNS if column in row},
        )
        for config in configs
        for row in catalog.rows(config)
    ]
    warn_if_sample(catalog, config=configs[0])
    found = set_with_config(configs[0])
    name = found.title if found.is_open else "model-written sample, not MENTAT" if catalog.is_sample else "mentat"
    return Task(
        dataset=MemoryDataset(samples, name),
        solver=generate(),
        scorer=mentat_choice(),
        config=GenerateConfig(temperature=0),
        version=1,
    )
