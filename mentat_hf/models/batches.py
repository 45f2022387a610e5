"""Request files for a batch API."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from mentat_hf.answers.batches import custom_id
from mentat_hf.disk import PathLike, write_whole
from mentat_hf.errors import InputError
from mentat_hf.models.backend import Request
from mentat_hf.models.bodies import (
    BESIDE_THE_BODY,
    RequestParameters,
    anthropic_parameters,
    body_options,
    openai_parameters,
)
from mentat_hf.models.run_files import header_line
from mentat_hf.models.run_header import Header
from mentat_hf.models.settings import Condition
from mentat_hf.outputs import Replaceable, require_safe_output

OPENAI, ANTHROPIC = "openai-batch", "anthropic-batch"
LIMITS = {OPENAI: (50_000, 200_000_000), ANTHROPIC: (100_000, 250_000_000)}
"""Requests and bytes in one batch. Anthropic's 256 MB are for the list as its client sends it."""


def request_lines(kind: str, model: str, requests: Sequence[Request], condition: Condition) -> Iterator[str]:
    parameters = _parameters(kind, condition)
    samples = max(request.sample for request in requests) + 1
    for request in requests:
        body = parameters.body(model, request)
        line = {"method": "POST", "url": "/v1/chat/completions", "body": body} if kind == OPENAI else {"params": body}
        yield json.dumps({"custom_id": custom_id(request.id, request.sample, samples), **line}) + "\n"


def in_batches(kind: str, lines: Iterator[str]) -> list[str]:
    most_lines, most_bytes = LIMITS[kind]
    batches: list[list[str]] = [[]]
    size = 0
    for line in lines:
        if len(batches[-1]) == most_lines or size + len(line) > most_bytes:
            batches.append([])
            size = 0
        batches[-1].append(line)
        size += len(line)
    return list(map("".join, batches))


def write_batches(out: PathLike, batches: Sequence[str], header: Header) -> tuple[list[Path], Path]:
    """The request files, and a file of the settings, named by their digest so that it never replaces another's."""
    path = Path(out)
    if path.suffix.lower() not in (".jsonl", ""):
        raise InputError("A batch file is JSON Lines. End its name in .jsonl.")
    files = [path.with_stem(f"{path.stem}-{index + 1}") for index in range(len(batches))] if batches[1:] else [path]
    refusal = "holds more than requests, and was left as it is. Choose another name."
    for file in files:
        require_safe_output(file, replaces=Replaceable(_holds_requests, refusal))
    for file, text in zip(files, batches, strict=True):
        write_whole(file, text)
    settings = path.with_name(f"{path.stem}.{header.stamp}.settings.json")
    write_whole(settings, header_line(header))
    return files, settings


def sets_temperature(kind: str, condition: Condition) -> bool:
    return "temperature" in _parameters(kind, condition).values


def _parameters(kind: str, condition: Condition) -> RequestParameters:
    """A batch cannot be adapted, so it leaves out the defaults that its model is known to reject."""
    if beside := [name for name in BESIDE_THE_BODY if name in (condition.request_options or {})]:
        raise InputError(f"A batch file has no place for {beside[0]}. Give that to the client that submits it.")
    parameters = (openai_parameters if kind == OPENAI else anthropic_parameters)(condition, is_vendor=True)
    if kind == OPENAI and condition.reasoning_effort in (None, "none"):
        return parameters
    asked_for = set(body_options(condition))
    if condition.temperature is not None:
        asked_for.add("temperature")
    return parameters.without(*{"temperature", "logprobs", "top_logprobs"} - asked_for)


def _holds_requests(file: Path) -> bool:
    with file.open("rb") as lines:
        first = lines.readline(1000)
    return first.startswith(b'{"custom_id"') and (b'"method": ' in first or b'"params": ' in first)
