"""A run file's replies as something to score."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from mentat_hf.data.items import FREEFORM_CATEGORIES_LEFT_OUT
from mentat_hf.data.lookup import ItemFinder
from mentat_hf.disk import digest
from mentat_hf.errors import InputError
from mentat_hf.files.runs import RunFile
from mentat_hf.records.items import CHOICE, Item
from mentat_hf.records.responses import Submission
from mentat_hf.records.runs import Provenance


def items_in_header(items: Sequence[Item], task: str) -> Sequence[Item]:
    """Those that a run's header counts and digests.

    Early free-form runs of a user's bank lack two categories. Leaving them out of the header lets such a run be
    opened and finished; the ids, which hold a stamp of the whole bank, still tie the run to them.
    """
    return [item for item in items if task == CHOICE or item.category not in FREEFORM_CATEGORIES_LEFT_OUT] or items


def prompts_digest(items: Sequence[Item], task: str) -> str:
    return digest(sorted((item.id, item.prompts[task]) for item in items_in_header(items, task)))


def items_of_run(run: RunFile, finder: ItemFinder, task: str | None) -> list[Item]:
    data, own_task = run.header.data, run.header.settings["task"]
    if task not in (None, own_task):
        raise InputError(f"{run.name} is a run of the {own_task} task. Leave the task out.")
    items = finder.of_configs([(config, "test") for config in data["configs"]], run.name, is_sample=data["sample"])
    questions = None if data["questions"] is None else set(data["questions"])
    asked = [
        item for item in items if own_task in item.prompts and (questions is None or item.question_id in questions)
    ]
    if prompts_digest(asked, own_task) != data["digest"]:
        raise InputError(
            f"{run.name} was run on other data "
            f"({', '.join(map(str, data['configs']))}{', from the sample' * data['sample']}). "
            "Score it with the source and config that it was run with."
        )
    return asked


def _condition(settings: dict[str, Any]) -> dict[str, str]:
    given = {
        "generate": settings["task"] == CHOICE and settings.get("generate"),
        "max_tokens": settings.get("max_tokens"),
    }
    return {name: str(value).lower() for name, value in given.items() if value}


def run_submission(run: RunFile, items: Sequence[Item]) -> Submission:
    settings, replies = run.header.settings, run.replies.values()
    samples = range(settings["samples"])
    responses = {
        item.id: [entry.response if (entry := run.replies.get((item.id, sample))) else None for sample in samples]
        for item in items
    }
    changes = Counter(change for reply in replies for change in reply.adapted)
    warnings = [
        f"The server rejected a parameter, so {count} requests were adapted: {change}."
        for change, count in sorted(changes.items())
    ]
    if len(servers := sorted({reply.served_by for reply in replies if reply.served_by})) > 1:
        warnings.append(f"The replies came from several model versions: {', '.join(servers)}.")
    if settings["task"] == CHOICE and settings.get("dtype") in ("bfloat16", "float16"):
        warnings.append(
            f"The model ran in {settings['dtype']}, whose rounding can change close choices and so count as flips. "
            "--dtype float32 avoids that."
        )
    questions = run.header.data["questions"]
    if questions is not None:
        warnings.insert(
            0, f"This run was limited to {len(questions)} questions. It is not a score on the whole benchmark."
        )
    counts = {name: [getattr(reply, name) for reply in replies] for name in ("input_tokens", "output_tokens")}
    return Submission(
        items,
        responses,
        settings["task"],
        run.header.model,
        identity=digest([run.header.model, run.header.revision, settings]),
        is_run=True,
        shots=settings["shots"],
        limit=len(questions or ()),
        provenance=Provenance(run.header.revision, tuple(servers), condition=_condition(settings)),
        usage={
            name: sum(filter(None, values))
            for name, values in counts.items()
            if any(value is not None for value in values)
        },
        warnings=warnings,
    )
