"""A batch's results as something to score."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mentat_hf.data.lookup import ItemFinder
from mentat_hf.errors import InputError
from mentat_hf.files.batch_ids import shortened, split_id
from mentat_hf.files.batch_results import Batch
from mentat_hf.files.run_submissions import about_entries, items_of_run, run_submission, served_by, usage_in
from mentat_hf.files.runs import RunFile
from mentat_hf.records.items import CHOICE, Item
from mentat_hf.records.responses import Submission
from mentat_hf.records.runs import Provenance

_UNKNOWN = (
    "A batch's results do not say how the model was asked, so its system prompt, template and decoding are unknown. "
    "To record them, also name the .settings.json that `mentat prompts` wrote with the requests."
)


def batch_submission(batch: Batch, finder: ItemFinder, task: str | None, unsaid: str = CHOICE) -> Submission:
    if not batch.answered:
        raise InputError(f"There are no predictions to score. {batch.warnings[0]} Read the errors in it.")
    if batch.settings is None:
        return _without_settings(batch, finder, task or unsaid)
    _require_own_settings(batch, batch.settings)
    items = items_of_run(batch.settings, finder, task)
    entries = batch.entries(items, batch.settings.header.settings.task)
    run = replace(batch.settings, name=batch.name, replies={(entry.id, entry.sample): entry for entry in entries})
    submission = run_submission(run, items)
    return replace(submission, warnings=[*_about_model(batch, batch.settings), *batch.warnings, *submission.warnings])


def _require_own_settings(batch: Batch, settings: RunFile) -> None:
    """Another batch's settings would put its model and condition on these replies."""
    asked = settings.header.settings
    if other := batch.vendors - {asked.backend.removesuffix("-batch")}:
        difference = f"it is for {asked.backend}, and these are results of {min(other)}-batch"
    elif counts := {split_id(given)[2] for given in batch.outcomes} - {asked.samples}:
        difference = f"its number of replies to each prompt is {asked.samples}, and theirs is {min(counts)}"
    else:
        return
    raise InputError(
        f"{settings.name} is not the settings file of {batch.name}: {difference}. "
        "Name the one that was written with their requests."
    )


def _about_model(batch: Batch, settings: RunFile) -> list[str]:
    """Only a warning, since an alias or a deployment is served under another name."""
    model = settings.header.model.partition(":")[2]
    others = sorted(version for version in batch.versions if model.lower() not in version.lower())
    named = f"The settings name {model}, and the replies came from {', '.join(others)}."
    return [f"{named} Check that the settings file is this batch's."] * bool(others)


def _without_settings(batch: Batch, finder: ItemFinder, task: str) -> Submission:
    parts = list(map(split_id, batch.outcomes))
    items = [item for item in _items([row_id for row_id, _, _ in parts], batch.name, finder) if task in item.prompts]
    entries = {(entry.id, entry.sample): entry for entry in batch.entries(items, task)}
    samples = range(max(*(count for _, _, count in parts), *(sample + 1 for _, sample in entries)))
    responses = {
        row_id: [entry.response if (entry := entries.get((row_id, sample))) else None for sample in samples]
        for row_id in {row_id for row_id, _ in entries}
    }
    has_replies = [name for name in batch.names if "error" not in Path(name).name.lower()] or batch.names
    return Submission(
        items,
        responses,
        task,
        Path(has_replies[0]).stem,
        provenance=Provenance(served_by=served_by(entries.values()), condition={"condition": "unknown"}),
        usage=usage_in(entries.values()),
        warnings=[
            *batch.warnings,
            *[f"{batch.name} were read as one batch."] * (len(batch.names) > 1),
            _UNKNOWN,
            *about_entries(entries.values()),
        ],
    )


def _items(ids: Sequence[str], name: str, finder: ItemFinder) -> list[Item]:
    if any(re.search(r"_[0-9a-f]{16}$", row_id) for row_id in ids):
        whole = {shortened(item.id): item.id for item in finder.of_configs_in(ids, name)}
        ids = [whole.get(row_id, row_id) for row_id in ids]
    return finder.with_ids(ids, name)
