"""Asking without a run: files of prompts, and the request and result files of OpenAI's and Anthropic's batch APIs."""

import json
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hbt_pyro.cells import as_number, as_text
from hbt_pyro.tables import Table
from mentat_hf.digests import digest
from mentat_hf.disk import write_whole
from mentat_hf.errors import InputError, MentatWarning, counted
from mentat_hf.keywords import flag_of
from mentat_hf.models.bodies import BESIDE_THE_BODY, RequestParameters, body_options
from mentat_hf.models.completions import ProviderError, read_completion
from mentat_hf.models.plans import Plan, plan_of
from mentat_hf.models.replies import BLOCKED, Response
from mentat_hf.models.runs import MOST_SAMPLES, RunFile
from mentat_hf.models.settings import Condition
from mentat_hf.options import Decoding, PromptsOptions
from mentat_hf.outputs import Replaceable, as_jsonl, prompt_records, require_safe_output, write_prompts

LIMITS = {"openai": (50_000, 200_000_000), "anthropic": (100_000, 250_000_000)}
"""Requests and bytes in one batch. Anthropic's 256 MB are for the list as its client sends it."""
_LONGEST_ID, _KEPT_OF_ID = 64, 32
_NUMBERED = re.compile(r"(.+)__([1-9]\d{0,5})of([1-9]\d{0,5})", re.DOTALL)


def export_prompts(options: PromptsOptions) -> list[str]:
    """What to tell the user, once the prompts or requests are written to `out`, or else to standard output."""
    if options.follow_up is not None:
        raise InputError(
            "A follow-up depends on the model's first reply, so a batch file or a file of prompts cannot hold it. "
            "Use `mentat run` or `mentat audit`, or leave out --follow-up."
        )
    if options.format and not options.model:
        raise InputError("Each request names its model. Add --model NAME.")
    for name in [] if options.format else options.changed():
        if name in ("model", *vars(Decoding())) and name != "generate":
            raise InputError(f"{flag_of(name)} goes into the requests of a batch file. Add --format.")
    require_safe_output(options.out, *options.others("out"))
    plan = plan_of(options)
    for notice in plan.items[0].benchmark.notices:
        warnings.warn(notice, MentatWarning, stacklevel=2)
    return list(_write_requests(options, plan) if options.format else _write_prompts(options, plan))


def _write_prompts(options: PromptsOptions, plan: Plan) -> Iterator[str]:
    rows = [(item.id, prompt) for item, prompt in zip(plan.items, plan.prompts, strict=True)]
    system, samples = plan.condition.system, plan.samples if options.samples or options.repeats else 1
    if options.out:
        write_prompts(options.out, rows, system, samples)
        yield f"Wrote {counted(len(rows) * samples, 'prompt')} to {options.out}."
    else:
        sys.stdout.write(as_jsonl(prompt_records(rows, system, samples)))
    if system or plan.condition.template:
        yield "A file of predictions does not record a system prompt or a template. State it with the score."


def _write_requests(options: PromptsOptions, plan: Plan) -> Iterator[str]:
    vendor = str(options.format).removesuffix("-batch")
    model, parameters = str(options.model).removeprefix(f"{vendor}:"), _parameters(vendor, plan.condition)
    lines = []
    for request in plan.requests:
        body = parameters.body(model, request)
        rest = (
            {"method": "POST", "url": "/v1/chat/completions", "body": body} if vendor == "openai" else {"params": body}
        )
        lines.append(json.dumps({"custom_id": custom_id(request.id, request.sample, plan.samples), **rest}) + "\n")
    batches, sets_temperature = _within_limits(lines, *LIMITS[vendor]), "temperature" in parameters.sent
    if options.out:
        path = Path(options.out)
        files = _write_files(path, batches)
        header = plan.header(
            f"{vendor}:{model}", None, {"backend": options.format}, server_temperature=not sets_temperature
        )
        settings = path.with_name(f"{path.stem}.{header.stamp}.settings.json")  # So it never replaces another's.
        write_whole(settings, header.line)
        yield f"Wrote {counted(len(lines), 'request')} to {', '.join(map(str, files))}."
        yield f"Score the results with their settings: mentat score {settings} RESULTS..."
    elif len(batches) > 1:
        raise InputError(f"These requests are over the limit of one batch. Give --out, to write {len(batches)} files.")
    else:
        sys.stdout.writelines(lines)
    if vendor == "openai" and options.temperature is None and sets_temperature:
        yield "A reasoning model rejects the temperature and logprobs in these. For one, add --reasoning-effort."


def _parameters(vendor: str, condition: Condition) -> RequestParameters:
    """A batch cannot be adapted, so it leaves out the defaults that its model is known to reject."""
    for name in (condition.request_options or {}).keys() & BESIDE_THE_BODY:
        raise InputError(f"A batch file has no place for {name}. Give that to the client that submits it.")
    parameters = RequestParameters.of(vendor, condition, is_vendor=True)
    if vendor == "openai" and condition.reasoning_effort in (None, "none"):
        return parameters
    rejected = {"temperature", "logprobs", "top_logprobs"} - {*body_options(condition), *condition.changed()}
    return parameters.changed(**dict.fromkeys(rejected))


def _within_limits(lines: Iterable[str], most_lines: int, most_bytes: int) -> list[list[str]]:
    batches: list[list[str]] = [[]]
    size = 0
    for line in lines:
        if len(batches[-1]) == most_lines or size + len(line) > most_bytes:
            batches.append([])
            size = 0
        batches[-1].append(line)
        size += len(line)
    return batches


def _write_files(path: Path, batches: Sequence[Sequence[str]]) -> list[Path]:
    if path.suffix.lower() not in (".jsonl", ""):
        raise InputError("A batch file is JSON Lines. End its name in .jsonl.")
    files = [path.with_stem(f"{path.stem}-{index + 1}") for index in range(len(batches))] if batches[1:] else [path]
    refusal = "holds more than requests, and was left as it is. Choose another name."
    for file in files:
        require_safe_output(file, replaces=Replaceable(_holds_requests, refusal))
    for file, lines in zip(files, batches, strict=True):
        write_whole(file, "".join(lines))
    return files


def _holds_requests(file: Path) -> bool:
    with file.open("rb") as lines:
        return bool(re.match(rb'\{"custom_id": "[^"]*", "(?:method|params)": ', lines.readline(1000)))


def custom_id(row_id: str, sample: int, samples: int) -> str:
    """A request's id, within the vendors' rules. It is the row's id itself where that will do."""
    number = f"__{sample + 1}of{samples}" if samples > 1 else ""
    fits = re.fullmatch(r"[a-zA-Z0-9_-]+", row_id) and len(row_id + number) <= _LONGEST_ID
    return (row_id if fits and not _NUMBERED.fullmatch(row_id) else shortened(row_id)) + number


def shortened(row_id: str) -> str:
    """A short form of the id. Its start stays, since that names the config."""
    return f"{re.sub(r'[^a-zA-Z0-9_-]', '_', row_id[:_KEPT_OF_ID])}_{digest(row_id)}"


def split_id(given: str) -> tuple[str, int, int]:
    """The row's id, perhaps shortened; the sample; and the number of samples."""
    found = _NUMBERED.fullmatch(given)
    if found and int(found[2]) <= int(found[3]) <= MOST_SAMPLES:
        return found[1], int(found[2]) - 1, int(found[3])
    return given, 0, 1


@dataclass(eq=False)
class Batch:
    """What has been read of one batch, which lies in several files: its settings, its results and its errors."""

    names: list[str]
    """Of its files of results, and then of errors."""
    settings: RunFile | None = None
    replies: dict[str, list[Response]] = field(default_factory=dict)
    """By custom id, one for each choice in the reply."""
    failures: dict[str, str] = field(default_factory=dict)
    """By custom id, the kind of failure. A provider's own words may quote the prompt."""
    writers: set[str] = field(default_factory=set)
    """Who wrote the results: "anthropic", "openai", or "other" in OpenAI's format, as `vllm run-batch` does."""

    @property
    def name(self) -> str:
        return " and ".join(self.names)

    @property
    def first_file(self) -> str:
        return self.settings.name if self.settings and not self.names else self.names[0]

    @property
    def is_errors(self) -> bool:
        """Whether it holds nothing that a model wrote, as a file of errors does."""
        return all(reply.refused for replies in self.replies.values() for reply in replies)

    def add(self, given: str, replies: list[Response], source: str) -> None:
        if given in self.replies:
            raise InputError(f"{source} has a duplicate id {given[:80]!r}. Keep one reply to each request of a batch.")
        self.replies[given] = replies


def is_batch(table: Table) -> bool:
    """Whether the table holds a batch's requests, results or errors."""
    cells = {
        name: table.cells.get(name, ()) for name in ("body", "params", "result", "response", "prediction", "error")
    }
    if "custom_id" not in table.cells or any(
        isinstance(cell, str) for cell in (*cells["response"], *cells["prediction"])
    ):
        return False
    return any(cells["error"]) or any(isinstance(cell, dict) for column in cells.values() for cell in column)


def read_batch(name: str, records: Iterable[Mapping[str, Any]]) -> Batch:
    batch = Batch([name])
    for number, record in enumerate(records, 1):
        record = record if isinstance(record, Mapping) else {}
        if isinstance(record.get("body") or record.get("params"), dict):
            raise InputError(
                f"{name} holds a batch's requests. Name its results, and the .settings.json that was written with it."
            )
        given, outcome = as_text(record.get("custom_id")), _outcome(record)
        if not given:
            raise InputError(f"{name}, record {number}: the id is empty. Keep the id that `mentat prompts` gave it.")
        if isinstance(outcome, str):
            batch.failures[given] = outcome
        else:
            batch.add(given, outcome, name)
        if isinstance(record.get("result"), dict):
            batch.writers.add("anthropic")
        else:
            batch.writers.add("openai" if as_text(record.get("id") or "batch_req").startswith("batch_req") else "other")
    return batch


def _outcome(record: Mapping[str, Any]) -> list[Response] | str:
    """The replies, or the kind of failure."""
    result, response = record.get("result"), record.get("response")
    if isinstance(result, dict):
        if result.get("type") == "succeeded":
            return read_completion(result.get("message"))
        error = ProviderError.of(400, result.get("error"))
        kind = result["type"] if result.get("type") in ("canceled", "expired", "errored") else "of an unknown type"
    else:
        response = response if isinstance(response, dict) else {}
        status, body = int(as_number(response.get("status_code") or 200) or 500), response.get("body")
        if status == 200 and not record.get("error") and not (isinstance(body, dict) and body.get("error")):
            return read_completion(body)
        error = ProviderError.of(status, [record.get("error"), body])
        kind = "expired" if "batch_expired" in error.text else "errored" if status == 200 else f"status {status}"
    return [BLOCKED] if error.is_blocked else kind


def gather_batches(parts: Sequence[Batch], *, join: bool = False, folder: Path | None = None) -> list[Batch]:
    """Whole batches. Results belong to the settings that were named before them, or else to the first settings."""
    settings = [part for part in parts if part.settings]
    if folder and len(settings) > 1:
        raise InputError(
            f"{folder} holds the settings of {len(settings)} batches, and results do not show which they answer. "
            "Keep each batch in a folder of its own, or name each settings file and then its results."
        )
    batches = settings[:1]
    for part in [part for part in parts if part not in batches]:
        last = batches[-1] if batches and not part.settings else None
        if last and (join or last.settings or last.is_errors or part.is_errors):
            last.names = part.names + last.names if last.is_errors else last.names + part.names
            last.failures |= part.failures
            last.writers |= part.writers
            for given, replies in part.replies.items():
                last.add(given, replies, last.name)
        else:
            batches.append(part)
    for batch in batches:
        if not batch.names:
            several = " Of several settings, keep the one that was written with the requests." if settings[1:] else ""
            raise InputError(f"{batch.first_file} holds a batch's settings. Name its results after it.{several}")
    return batches
