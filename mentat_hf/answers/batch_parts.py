"""Which files are one batch: its settings, its results and its errors."""

from collections.abc import Sequence

from mentat_hf.answers.batches import Batch, other_models, settings_mismatch
from mentat_hf.errors import InputError

_FOLDER_ADVICE = "Keep each batch in a folder of its own, or name each settings file and then its results."


def gather_batches(parts: Sequence[Batch], *, join: bool) -> list[Batch]:
    """Of files that were named: results belong to the settings before them, or else to the first settings."""
    settings = [part for part in parts if part.settings]
    batches = settings[:1]
    for part in parts:
        if part.settings:
            if part is not settings[0]:
                batches.append(part)
        elif batches and (join or _continues(part, batches[-1])):
            batches[-1] = batches[-1].joined_with(part)
        else:
            batches.append(part)
    for batch in batches:
        if not batch.names:
            message = f"{batch.first_file} holds a batch's settings. Name the batch's results after it."
            if len(settings) > 1:
                message += (
                    " If several settings were named for one batch, keep the one written with the submitted requests."
                )
            raise InputError(message)
    return batches


def gather_batches_in_folder(parts: Sequence[Batch]) -> list[Batch]:
    """A folder's order means nothing, so among several settings, each file of results must fit exactly one."""
    batches = [part for part in parts if part.settings]
    if not batches:
        return gather_batches(parts, join=False)
    for results in (part for part in parts if not part.settings):
        fitting = [index for index, batch in enumerate(batches) if len(batches) == 1 or _fits(results, batch)]
        if len(fitting) != 1:
            raise InputError(
                f"{results.name} lies beside the settings of {len(batches)} batches, and does not show which of them "
                f"it answers. {_FOLDER_ADVICE}"
            )
        batches[fitting[0]] = batches[fitting[0]].joined_with(results)
    for batch in batches:
        if not batch.names:
            raise InputError(
                f"{batch.first_file} holds a batch's settings, and its results are not beside it. "
                "Put them in the same folder, or move the settings away until they are back."
            )
    return batches


def _continues(results: Batch, batch: Batch) -> bool:
    if batch.settings:
        return True
    is_one_model = not (results.versions and batch.versions) or results.versions == batch.versions
    return is_one_model and not results.answered & batch.answered


def _fits(results: Batch, batch: Batch) -> bool:
    settings = batch.settings
    return settings is not None and not settings_mismatch(results, settings) and not other_models(results, settings)
