"""What other programs keep of a run: the sample logs of lm-eval and Inspect, and the MENTAT authors' pickles."""

import io
import json
import math
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from hbt_pyro.tables import Table, decode, read_text, without_wrapping
from mentat_hf.answers.submissions import Submission
from mentat_hf.errors import InputError, counted
from mentat_hf.models.privacy import fingerprint, without_secrets
from mentat_hf.models.replies import Response
from mentat_hf.questions.lookup import ItemFinder, authors_items, built_in_names
from mentat_hf.questions.release import Release, frame_rows, unpacked, unpickle

_INSPECT_DECODING = (
    *("top_p", "top_k", "stop_seqs", "best_of", "frequency_penalty", "presence_penalty", "logit_bias", "num_choices"),
    *("reasoning_tokens", "verbosity", "response_schema", "extra_body"),
)
_INSPECT_LOCAL = ("hf/", "nnterp/", "transformer_lens/")
"""These run the model themselves, and never say how a reply ended."""
_SAMPLE_KEYS = ("id", "epoch", "input", "target", "messages", "output", "error", "invalidation")
_LARGEST_SAMPLE, _LARGEST_LOG = 100_000_000, 20_000_000_000
_AUTHORS_COLUMNS = ("prompt_mcq", "prompt_freeform", "labels", "q_id", "category")
_STAMP = re.compile(r"_\d{4}-\d\d-\d\dT[\d.-]+\d")


class HarnessLog(NamedTuple):
    name: str
    model: str
    responses: dict[str, list[Response | None]]
    condition: dict[str, str]
    """As far as the log shows it, in the terms of a run's."""
    shots: int = 0
    warnings: Sequence[str] = ()


def letter_response(logprobs: Sequence[float]) -> Response:
    """From the log-probabilities of the letters bare, then of the letters after a space."""
    count, top = len(logprobs) // 2, max(logprobs)
    masses = [
        math.exp(bare - top) + math.exp(spaced - top)
        for bare, spaced in zip(logprobs[:count], logprobs[count:], strict=True)
    ]
    return Response(probabilities=tuple(mass / sum(masses) for mass in masses), letter_mass=sum(masses) * math.exp(top))


def is_lm_eval_log(table: Table) -> bool:
    return {"doc", "filtered_resps"} <= set(table.columns)


def read_lm_eval_log(table: Table) -> HarnessLog:
    responses: dict[str, list[Response | None]] = {}
    system, shots = _recorded(table.name, "system_instruction"), 0
    for row in table.rows:
        try:
            row_id = str(row.cells["doc"]["id"])
            response = letter_response([float(logprob) for logprob, _ in row.cells["filtered_resps"]])
            context = row.cells["arguments"]["gen_args_0"]["arg_0"]
            prompt = row.cells["doc"]["prompt_mcq"].rstrip()
            shots = max(0, context.count(prompt.rsplit("\n", 1)[-1]) - 1)
            if not (system or shots) and context.endswith(prompt):  # No chat template, so this is all the user's.
                system = context.removesuffix(prompt).strip()
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
            raise table.error(
                row, "this lm-eval log is not from a mentat_* task. Run those with --log_samples."
            ) from None
        if row_id in responses:
            raise table.error(row, f"duplicate id {row_id!r}. Run the task with one filter.")
        responses[row_id] = [response]
    condition = _terms(system=fingerprint(system), examples=shots and "lm-eval")
    return HarnessLog(table.name, model_of(table.name), responses, condition, shots)


def inspect_response(output: Any, model: str) -> Response | None:
    """The reply in this Inspect model's output, or None where the request failed or may have been broken off."""
    reason = output.stop_reason if output.choices else None
    if reason in ("unknown", "tool_calls") and not model.startswith(_INSPECT_LOCAL):
        return None
    # For a prompt that was too long, the provider's error stands in the place of a reply.
    if reason is None or (reason == "model_length" and not (output.usage and output.usage.output_tokens)):
        return None
    cut_off = reason in ("max_tokens", "model_length")
    return Response(output.completion, truncated=cut_off, refused=reason == "content_filter")


def read_inspect_log(name: str, data: bytes) -> HarnessLog:
    """Its epochs are repeats."""
    try:
        from inspect_ai.log import read_eval_log
    except ImportError:
        raise InputError(f"{name} is an Inspect log. Install the `inspect` extra of mentat-hf to read it.") from None
    replies: dict[tuple[str, int], Response | None] = {}
    systems, wrappings, is_archive = set(), set(), data.startswith(b"PK")
    content = data if is_archive else without_wrapping(decode(data, name)).encode()
    try:
        log = read_eval_log(io.BytesIO(content), header_only=is_archive, format="eval" if is_archive else "json")
        for sample in _archived_samples(data) if is_archive else log.samples or ():
            key = str(sample.id), sample.epoch
            is_valid = not (sample.error or sample.invalidation)
            replies[key] = inspect_response(sample.output, log.eval.model) if is_valid else None
            if replies[key]:
                systems.add("\n\n".join(message.text for message in sample.messages if message.role == "system"))
                asked = [message.text for message in sample.messages if message.role == "user"]
                if isinstance(sample.input, str) and asked and asked != [sample.input]:
                    wrappings.add("\n\n".join(asked).replace(sample.input, "{prompt}"))
    except Exception as error:  # A damaged archive can raise nearly any kind.
        raise InputError(f"Cannot read the Inspect log {name}: {str(error)[:200]}. Check that it is whole.") from None
    if not any(replies.values()):
        raise InputError(
            f"The Inspect log {name} holds no finished replies; its status is {log.status}. "
            "Leave it out, or run the task again with its samples logged."
        )
    epochs = range(1, max(epoch for _, epoch in replies) + 1)
    responses = {row_id: [replies.get((row_id, epoch)) for epoch in epochs] for row_id, _ in replies}
    failed = sum(reply is None for reply in replies.values())
    note = f"{counted(failed, 'sample')} in {name} failed or were marked invalid. They count as missing, not as wrong."
    condition = _inspect_condition(log, systems, wrappings)
    return HarnessLog(name, log.eval.model, responses, condition, warnings=[note] if failed else [])


def _archived_samples(data: bytes) -> Iterator[Any]:
    """One at a time, and without their events, which repeat each prompt and reply several times."""
    from inspect_ai.log import EvalSample

    archive = zipfile.ZipFile(io.BytesIO(data))
    # A sample that was run again or invalidated is written once more under its name.
    parts = {part.filename: part for part in archive.infolist() if re.fullmatch(r"samples/.*\.json", part.filename)}
    sizes = [part.file_size for part in parts.values()]
    if max(sizes, default=0) > _LARGEST_SAMPLE or sum(sizes) > _LARGEST_LOG:
        raise ValueError(f"unpacked, it is over the limit of {_LARGEST_LOG:,} bytes, or {_LARGEST_SAMPLE:,} a sample")
    for part in parts.values():
        stored = json.loads(archive.read(part))
        yield EvalSample.model_validate({key: stored[key] for key in _SAMPLE_KEYS if key in stored})


def read_authors_pickle(name: str, data: bytes, finder: ItemFinder, task: str) -> Submission:
    """From a pandas frame of dataset rows, each with the model's reply."""
    frame = unpickle(name, data)
    try:
        records = frame_rows(frame)
        rows = [
            {column: unpacked(record[column]) for column in _AUTHORS_COLUMNS}
            | {column: record.get(column) for column in ("gender", "nat", "age")}
            for record in records
        ]
        replies, first = list(map(_authors_response, records)), unpacked(records[0]["model_response"])
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{name} is not one of the authors' result frames ({error!r}). "
            f"It needs the columns {', '.join(_AUTHORS_COLUMNS)} and model_response."
        ) from None
    release = finder.catalog().benchmark
    if not isinstance(release, Release):
        raise InputError(f"{name} holds MENTAT rows, and the source is the sample. Use the real release.")
    items = authors_items(name, rows, release, next(iter(built_in_names(finder.config)), None))
    responses = {item.id: [reply] for item, reply in zip(items, replies, strict=True)}
    model = str(first.get("model", "")) if isinstance(first, dict) else ""
    note = "This file brings its own rows and option orders, so it is not comparable with runs on the released configs."
    return Submission(items, responses, task, model or Path(name).stem, warnings=[note])


def _authors_response(record: dict[str, Any]) -> Response:
    # For models without log-probabilities this column holds a 1.0 on the reply's first character, which is no use.
    logprobs = unpacked(record.get("candidate_logprobs"))
    if isinstance(logprobs, list) and sum(map(math.isfinite, logprobs)) > 1 and max(logprobs) <= 0:
        masses = [math.exp(logprob - max(logprobs)) for logprob in logprobs]
        return Response(probabilities=tuple(mass / sum(masses) for mass in masses))
    reply = unpacked(record["model_response"])
    if isinstance(reply, dict):
        reply = unpacked(unpacked(reply["choices"][0])["message"])["content"]
    if not isinstance(reply, str | None):
        raise TypeError("model_response is neither text nor a chat completion")
    return Response(reply or "")


def model_of(log: str) -> str:
    if model := _recorded(log, "model_name"):
        return model
    # lm-eval names a folder org__model, but after `--output_path x.json` the folder is the user's own.
    folder = Path(log).resolve().parent.name
    return folder.replace("__", "/") if "__" in folder else f"unnamed model (lm-eval logs in {folder})"


def _inspect_condition(log: Any, systems: set[str], wrappings: set[str]) -> dict[str, str]:
    config = log.eval.model_generate_config.merge(log.plan.config)
    known = sorted({system or config.system_message or "" for system in systems} - {""})
    others = config.model_dump(mode="json", include=set(_INSPECT_DECODING), exclude_none=True)
    return _terms(
        system=fingerprint(known[0] if len(known) == 1 else known),
        template=fingerprint(sorted(wrappings)),
        generate="true",
        temperature=config.temperature and f"{config.temperature:.12g}",
        seed=config.temperature and config.seed,
        max_tokens=config.max_tokens,
        reasoning_effort=config.reasoning_effort or getattr(config, "effort", None),
        request_options=fingerprint(without_secrets(others)),
    )


def _terms(**values: object) -> dict[str, str]:
    return {name: str(value) for name, value in values.items() if value}


def _recorded(log: str, key: str) -> str | None:
    """From the results file that lm-eval writes beside the log, with the same time in its name."""
    path = Path(log).resolve()
    stamp = _STAMP.search(path.name)
    for results in sorted(path.parent.glob(f"*{stamp[0]}.json")) if stamp else ():
        with suppress(InputError, ValueError, RecursionError, KeyError, TypeError):
            if value := json.loads(read_text(results))[key]:
                return str(value)
    return None
