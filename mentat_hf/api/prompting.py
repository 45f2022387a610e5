"""The rows and prompts of a run, which `mentat prompts` also writes out."""

from dataclasses import dataclass

from mentat_hf.data.catalog import Catalog
from mentat_hf.data.lookup import Config, items_of
from mentat_hf.errors import InputError, require_whole_number
from mentat_hf.records.items import Item, require_task
from mentat_hf.running.prompts import spread_questions, worked_examples


@dataclass(frozen=True)
class Plan:
    items: list[Item]
    prompts: list[str]
    examples: str
    questions: list[str] | None
    """Those kept by a limit; None when all are asked."""


def make_plan(config: Config, catalog: Catalog, *, task: str, limit: int | None, shots: int, seed: int) -> Plan:
    require_task(task)
    require_whole_number("shots", shots, 0)
    items = [item for item in items_of(config, catalog) if task in item.prompts]
    if not items:
        raise InputError(f"This config has no {task} prompts. Leave the task out.")
    questions = None
    if limit is not None:
        require_whole_number("limit", limit, 1)
        kept = set(spread_questions(items, limit, seed))
        if any(item.question_id not in kept for item in items):
            items, questions = [item for item in items if item.question_id in kept], sorted(kept)
    examples = ""
    if shots:
        train = (
            items_of("base", catalog, "train")
            if items[0].explanation is None and items[0].benchmark.kind != "own"
            else []
        )
        if train and train[0].benchmark.data != items[0].benchmark.data:
            raise InputError("The rows and the few-shot examples come from different sources. Pass the rows' source.")
        # Corrected labels, so that no example teaches an answer that came from scrambled ratings.
        examples = worked_examples(train, shots, task, "corrected", seed)
    return Plan(items, [examples + item.prompts[task] for item in items], examples, questions)
