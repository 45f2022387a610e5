"""The output and error files of a batch API, OpenAI's or Anthropic's, as something to score."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mentat_hf.answers.responses import Response, RunEntry, Submission
from mentat_hf.answers.run_submissions import LEFT_TO_SERVER, items_of_run, run_submission, usage_in
from mentat_hf.answers.server_warnings import about_entries, hosts_of, served_by
from mentat_hf.digests import digest
from mentat_hf.errors import InputError, counted
from mentat_hf.models.completions import ProviderError, read_completion, version_of, with_server_facts
from mentat_hf.models.run_files import RunFile
from mentat_hf.models.run_header import MOST_SAMPLES
from mentat_hf.models.settings import PLAIN_SAMPLING, Provenance
from mentat_hf.questions.items import CHOICE, Item
from mentat_hf.questions.lookup import ItemFinder
from mentat_hf.tables import Table, as_number, as_text

_LONGEST_ID = 64
_KEPT_OF_ID = 32
_ALLOWED = re.compile(r"[a-zA-Z0-9_-]+")
_NUMBERED = re.compile(r"(.+)__([1-9]\d{0,5})of([1-9]\d{0,5})", re.DOTALL)
_CONDITION_UNKNOWN = (
    "A batch's results do not say how the model was asked, so its system prompt, template and decoding are unknown. "
    "To record them, also name the .settings.json that `mentat prompts` wrote with the requests."
)
_SERVERS_SAMPLING = (
    "This batch was not answered by OpenAI, and its server may have narrowed the sampling by the model's own files, "
    "as it cannot in a live run. To rule that out, write the requests with "
    f"--request-options '{json.dumps(PLAIN_SAMPLING)}'."
)


def custom_id(row_id: str, sample: int, samples: int) -> str:
    """The row's id itself, where that will do."""
    number = f"__{sample + 1}of{samples}" if samples > 1 else ""
    fits = _ALLOWED.fullmatch(row_id) and len(row_id + number) <= _LONGEST_ID and not _NUMBERED.fullmatch(row_id)
    return (row_id if fits else shortened(row_id)) + number


def shortened(row_id: str) -> str:
    """Its start stays, since that names the config."""
    return f"{re.sub(r'[^a-zA-Z0-9_-]', '_', row_id[:_KEPT_OF_ID])}_{digest(row_id)}"


def split_id(given: str) -> tuple[str, int, int]:
    """The row's id, perhaps shortened; the sample; and the number of samples."""
    found = _NUMBERED.fullmatch(given)
    if found and int(found[2]) <= int(found[3]) <= MOST_SAMPLES:
        return found[1], int(found[2]) - 1, int(found[3])
    return given, 0, 1


@dataclass(frozen=True)
class BatchReply:
    body: Any
    """The reply; None if the request failed."""
    is_blocked: bool = False
    failure: str = "no reply"
    """Its kind. A provider's own words may quote the prompt."""
    is_vendors: bool = True
    """False where another program, such as `vllm run-batch`, answered in the vendor's format."""

    @property
    def is_answered(self) -> bool:
        return bool(self.responses(0))

    def responses(self, option_count: int) -> list[Response]:
        return [Response("", refused=True)] if self.is_blocked else read_completion(self.body, option_count)


@dataclass(frozen=True)
class Batch:
    names: tuple[str, ...]
    replies: Mapping[str, BatchReply]
    """By custom id."""
    settings: RunFile | None = None
    """What `mentat prompts` wrote beside the requests."""
    vendors: frozenset[str] = frozenset()
    """Whose formats the results are in."""

    @property
    def name(self) -> str:
        return " and ".join(self.names)

    @property
    def first_file(self) -> str:
        """Of its results, or its settings while it has none."""
        return self.settings.name if self.settings and not self.names else self.names[0]

    @property
    def answered(self) -> set[str]:
        return {given for given, reply in self.replies.items() if reply.is_answered}

    @property
    def versions(self) -> set[str]:
        return {version for reply in self.replies.values() if (version := version_of(reply.body))}

    def joined_with(self, other: "Batch") -> "Batch":
        """A request that failed in one file may have been asked again in the other."""
        answered = self.answered
        if twice := sorted(answered & other.answered):
            raise InputError(
                f"Duplicate id {twice[0][:80]!r}: {self.name} and {other.name} both answer it. "
                "Only parts of one batch can be joined."
            )
        new = {given: reply for given, reply in other.replies.items() if given not in answered}
        return Batch(self.names + other.names, {**self.replies, **new}, self.settings, self.vendors | other.vendors)

    def entries(self, items: Sequence[Item], task: str) -> Iterator[RunEntry]:
        known = {shortened(item.id): item for item in items} | {item.id: item for item in items}
        for given, reply in self.replies.items():
            row_id, sample, _ = split_id(given)
            if not (item := known.get(row_id)):
                raise InputError(
                    f"{self.name}: no row that was asked has the id {given[:80]!r}. "
                    "Name the settings file, source and config of this batch."
                )
            for index, response in enumerate(reply.responses(len(item.options) if task == CHOICE else 0)):
                yield with_server_facts(RunEntry(item.id, sample + index, "", response), reply.body, index)

    @property
    def warnings(self) -> list[str]:
        kinds = Counter(reply.failure for reply in self.replies.values() if not reply.is_answered)
        if not kinds:
            return []
        listed = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common(5))
        failed = f"{counted(kinds.total(), 'request')} in {self.name} failed ({listed})."
        return [f"{failed} They count as missing, not as wrong."]


def is_batch_settings(run: RunFile) -> bool:
    return run.header.settings.backend.endswith("-batch") and not run.replies


def is_batch_requests(table: Table) -> bool:
    cells = (row.cells.get(name) for row in table.rows[:1] for name in ("body", "params"))
    return "custom_id" in table.columns and any(isinstance(cell, dict) for cell in cells)


def is_batch_results(table: Table) -> bool:
    if "custom_id" not in table.columns:
        return False
    rows = [row.cells for row in table.rows]
    if any(isinstance(cells.get(name), str) for cells in rows for name in ("response", "prediction")):
        return False
    return any(isinstance(cells.get("response") or cells.get("result"), dict) or cells.get("error") for cells in rows)


def read_batch(table: Table) -> Batch:
    if is_batch_requests(table):
        raise InputError(
            f"{table.name} holds a batch's requests. Name its results, and the .settings.json that was written with it."
        )
    replies: dict[str, BatchReply] = {}
    for row in table.rows:
        given, reply = as_text(row.cells.get("custom_id")), _batch_reply(row.cells)
        if not given:
            raise table.error(row, "the id is empty. Keep the id that `mentat prompts` gave each row.")
        if given not in replies or not replies[given].is_answered:
            replies[given] = reply
        elif reply.is_answered:
            raise table.error(row, f"duplicate id {given[:80]!r}. Keep one of its replies.")
    vendors = frozenset("anthropic" if isinstance(row.cells.get("result"), dict) else "openai" for row in table.rows)
    return Batch((table.name,), replies, vendors=vendors)


def _batch_reply(cells: Mapping[str, Any]) -> BatchReply:
    result, response = cells.get("result"), cells.get("response")
    if isinstance(result, dict):
        kind = result.get("type")
        if kind == "succeeded":
            return BatchReply(result.get("message"))
        failure = kind if kind in ("canceled", "expired", "errored") else "of an unknown type"
        return BatchReply(None, ProviderError.of(400, result.get("error")).is_blocked, failure)
    response = response if isinstance(response, dict) else {}
    status, body = int(as_number(response.get("status_code") or 200) or 500), response.get("body")
    if status == 200 and not cells.get("error") and read_completion(body, 0):
        return BatchReply(body, is_vendors=as_text(cells.get("id") or "batch_req").startswith("batch_req"))
    error = ProviderError.of(status, cells.get("error") or body)
    if "batch_expired" in error.codes:
        return BatchReply(None, error.is_blocked, "expired")
    return BatchReply(None, error.is_blocked, "errored" if status == 200 else f"with status {status}")


def batch_submission(batch: Batch, finder: ItemFinder, task: str | None, unsaid: str = CHOICE) -> Submission:
    if not batch.answered:
        raise InputError(f"There are no predictions to score. {batch.warnings[0]} Read the errors in it.")
    if batch.settings is None:
        return _without_settings(batch, finder, task or unsaid)
    if mismatch := settings_mismatch(batch, batch.settings):
        raise InputError(
            f"{batch.settings.name} is not the settings file of {batch.name}: {mismatch}. "
            "Name the one that was written with their requests."
        )
    items = items_of_run(batch.settings, finder, task)
    entries = batch.entries(items, batch.settings.header.settings.task)
    run = replace(batch.settings, name=batch.name, replies={(entry.id, entry.sample): entry for entry in entries})
    submission = run_submission(run, items)
    if _leaves_sampling_to_server(batch, batch.settings):
        condition = {**submission.provenance.condition, "sampling": LEFT_TO_SERVER}
        provenance = replace(submission.provenance, condition=condition)
        submission = replace(submission, provenance=provenance, warnings=[_SERVERS_SAMPLING, *submission.warnings])
    return replace(submission, warnings=[*_about_model(batch, batch.settings), *batch.warnings, *submission.warnings])


def _leaves_sampling_to_server(batch: Batch, settings: RunFile) -> bool:
    """A live run spells these out for any server but the vendor's. A batch cannot, since OpenAI rejects them."""
    asked, begun = settings.header.settings, settings.header.begun
    options = asked.request_options or {}
    is_spelt_out = PLAIN_SAMPLING.keys() <= {*options, *options.get("extra_body", ())}
    samples = asked.temperature > 0 or bool(begun and begun.server_temperature)
    return samples and not is_spelt_out and not all(reply.is_vendors for reply in batch.replies.values())


def settings_mismatch(batch: Batch, settings: RunFile) -> str | None:
    """What shows that these are another batch's settings, which would put its model and condition on the replies."""
    asked = settings.header.settings
    if other := batch.vendors - {asked.backend.removesuffix("-batch")}:
        return f"it is for {asked.backend}, and these are results of {min(other)}-batch"
    if counts := {split_id(given)[2] for given in batch.replies} - {asked.samples}:
        return f"its number of replies to each prompt is {asked.samples}, and theirs is {min(counts)}"
    return None


def other_models(batch: Batch, settings: RunFile) -> list[str]:
    """The versions that replied, and do not bear the name in the settings."""
    return sorted(version for version in batch.versions if _model_name(settings).lower() not in version.lower())


def _model_name(settings: RunFile) -> str:
    return settings.header.model.partition(":")[2]


def _about_model(batch: Batch, settings: RunFile) -> list[str]:
    """Only a warning, since an alias or a deployment is served under another name."""
    if not (others := other_models(batch, settings)):
        return []
    return [
        f"The settings name {_model_name(settings)}, and the replies came from {', '.join(others)}. "
        "Check that the settings file is this batch's."
    ]


def _without_settings(batch: Batch, finder: ItemFinder, task: str) -> Submission:
    parts = list(map(split_id, batch.replies))
    items = [item for item in _items([row_id for row_id, _, _ in parts], batch.name, finder) if task in item.prompts]
    entries = {(entry.id, entry.sample): entry for entry in batch.entries(items, task)}
    samples = range(max(*(count for _, _, count in parts), *(sample + 1 for _, sample in entries)))
    responses = {
        row_id: [entry.response if (entry := entries.get((row_id, sample))) else None for sample in samples]
        for row_id in {row_id for row_id, _ in entries}
    }
    joining = [f"{batch.name} were read as one batch."] if len(batch.names) > 1 else []
    has_replies = [name for name in batch.names if "error" not in Path(name).name.lower()] or batch.names
    return Submission(
        items,
        responses,
        task,
        Path(has_replies[0]).stem,
        provenance=Provenance(
            served_by=served_by(entries.values()), condition={"condition": "unknown"}, hosts=hosts_of(entries.values())
        ),
        usage=usage_in(entries.values()),
        warnings=[
            *batch.warnings,
            *joining,
            _CONDITION_UNKNOWN,
            *about_entries(entries.values()),
        ],
    )


def _items(ids: Sequence[str], name: str, finder: ItemFinder) -> list[Item]:
    if any(re.search(r"_[0-9a-f]{16}$", row_id) for row_id in ids):
        whole = {shortened(item.id): item.id for item in finder.of_configs_in(ids, name)}
        ids = [whole.get(row_id, row_id) for row_id in ids]
    return finder.with_ids(ids, name)
