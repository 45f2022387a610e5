"""A run file's replies as something to score."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from mentat_hf.answers.responses import DROPPED_LOGPROBS, DROPPED_TEMPERATURE, Response, RunEntry, Submission
from mentat_hf.answers.server_warnings import (
    PromptSize,
    about_cut_prompts,
    about_entries,
    cut_prompts,
    hosts_of,
    served_by,
)
from mentat_hf.digests import digest, digest_of_list
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, counted
from mentat_hf.models.run_files import RunFile
from mentat_hf.models.run_header import Header
from mentat_hf.models.settings import VENDOR_URLS, Provenance
from mentat_hf.outputs import DESIGN_ENDING
from mentat_hf.questions.catalog import CONFIGS, MENTAT
from mentat_hf.questions.items import CHOICE, TASKS, Item
from mentat_hf.questions.lookup import ItemFinder, items_of

LEFT_TO_SERVER = "server"


def items_in_header(items: Sequence[Item], task: str) -> Sequence[Item]:
    """Those that a run's header counts and digests.

    Early free-form runs of a user's bank lack two categories. Leaving them out of the header lets such a run be
    opened and finished; the ids, which hold a stamp of the whole bank, still tie the run to them.
    """
    return [item for item in items if task == CHOICE or item.category not in MENTAT.choice_only] or items


def prompts_digest(items: Sequence[Item], task: str) -> str:
    ordered = sorted(items_in_header(items, task), key=lambda item: item.id)
    return digest_of_list((item.id, item.prompts[task]) for item in ordered)


def design_beside(run_file: PathLike) -> Path:
    """Where an audit keeps rows that are not built in."""
    return Path(f"{run_file}{DESIGN_ENDING}")


def items_of_run(run: RunFile, finder: ItemFinder, task: str | None) -> list[Item]:
    data, run_task = run.header.data, run.header.settings.task
    if run_task not in TASKS or not data.configs:
        raise InputError(f"{run.name} holds no answers to a benchmark's rows. Name the run file of the model to score.")
    if task not in (None, run_task):
        raise InputError(f"{run.name} is a run of the {run_task} task. Leave the task out.")
    if finder.config is None and not set(data.configs) <= set(CONFIGS) and design_beside(run.name).is_file():
        items = items_of(design_beside(run.name), finder.catalog())
    else:
        items = finder.of_configs([(config, "test") for config in data.configs], run.name, is_sample=data.sample)
    if not (items := [item for item in items if item.config in data.configs]):
        raise InputError(
            f"{run.name} was run on other data ({', '.join(data.configs)}) than the config that was given. "
            "Change the config, or leave it out."
        )
    questions = None if data.questions is None else set(data.questions)
    asked = [
        item
        for item in items
        if run_task in item.prompts
        and (questions is None or item.question_id in questions)
        and item.category not in (data.left_out or ())
    ]
    if prompts_digest(asked, run_task) != data.digest:
        origin = ", from the sample" if data.sample else ""
        raise InputError(
            f"{run.name} was run on other data ({', '.join(data.configs)}{origin}). "
            "Score it with the source and config that it was run with."
        )
    return asked


def require_known_ids(run: RunFile, items: Sequence[Item]) -> None:
    known, samples = {item.id for item in items}, range(run.header.settings.samples)
    if unknown_ids := [key for key in run.replies if key[0] not in known or key[1] not in samples]:
        row_id, sample = unknown_ids[0]
        raise InputError(
            f"{run.name} has replies that this run never asked for: {len(unknown_ids)}, the first with the id "
            f"{row_id[:80]!r} and sample {sample}. Delete those lines."
        )


def run_submission(run: RunFile, items: Sequence[Item]) -> Submission:
    require_known_ids(run, items)
    header, replies, cut = run.header, run.entries, _cut_prompts(run, items)
    samples = range(header.settings.samples)
    responses = {item.id: [_final_response(run, item.id, sample) for sample in samples] for item in items}
    return Submission(
        items,
        responses,
        header.settings.task,
        header.model,
        identity=_identity(header),
        is_run=True,
        shots=header.settings.shots,
        limit=len(header.data.questions or ()),
        categories=tuple(sorted({item.category for item in items})) if header.data.left_out else (),
        provenance=Provenance(
            header.revision,
            served_by(replies),
            header.begun.date if header.begun else None,
            _condition(run),
            hosts_of(replies),
            len(cut),
        ),
        left_out=tuple(header.data.left_out or ()),
        audit_settings=header.audit,
        usage=usage_in(replies),
        warnings=[*about_cut_prompts(cut), *_warnings(run)],
    )


def _final_response(run: RunFile, row_id: str, sample: int) -> Response | None:
    """None until every turn is answered. A model that said nothing gets no follow-up, and that silence is final."""
    if not (first := run.replies.get((row_id, sample))):
        return None
    if run.header.settings.follow_up is None:
        return first.response
    final = first if first.response.is_silent else run.follow_ups.get((row_id, sample))
    return replace(final.response, first=first.response) if final else None


def usage_in(replies: Collection[RunEntry]) -> dict[str, int]:
    """A count that no reply gives is left out."""
    counts = {
        "input_tokens": [reply.input_tokens for reply in replies if reply.input_tokens is not None],
        "output_tokens": [reply.output_tokens for reply in replies if reply.output_tokens is not None],
    }
    return {name: sum(tokens) for name, tokens in counts.items() if tokens}


def _cut_prompts(run: RunFile, items: Sequence[Item]) -> list[PromptSize]:
    """Worked examples and a template's own words are not counted, so that no prompt is taken for longer than it was."""
    settings, by_id = run.header.settings, {item.id: item for item in items}

    def size_of(reply: RunEntry) -> PromptSize:
        item = by_id[reply.id]
        prompt = item.question if settings.template else item.prompts[settings.task]
        return PromptSize.of(item.question_id, f"{settings.system or ''} {prompt}", reply)

    turns = ((reply for reply in turn.values() if reply.input_tokens) for turn in (run.replies, run.follow_ups))
    return [size for turn in turns for size in cut_prompts(map(size_of, turn))]


def _condition(run: RunFile) -> dict[str, str]:
    """The header says what was asked for. Where the server chose instead, the signature says that."""
    begun = run.header.begun
    is_dropped = any(DROPPED_TEMPERATURE in reply.adapted for reply in run.replies.values())
    is_servers = is_dropped or bool(begun and begun.server_temperature)
    return run.header.condition | {"temperature": LEFT_TO_SERVER} if is_servers else run.header.condition


def _about_logprobs(run: RunFile) -> Iterator[str]:
    settings = run.header.settings
    replies = [reply for reply in run.replies.values() if reply.response.text and not reply.response.refused]
    were_asked = (
        settings.backend == "openai" and not settings.generate and "logprobs" not in (settings.request_options or ())
    )
    if (
        were_asked
        and replies
        and not any(reply.response.probabilities or DROPPED_LOGPROBS in reply.adapted for reply in replies)
    ):
        yield (
            "Logprobs were asked for, and no reply has them: the server sends none that can be used, or no reply "
            "opens with its letter. The choices were read from the text, so there is no cross-entropy, Brier score "
            "or ECE."
        )


def _warnings(run: RunFile) -> Iterator[str]:
    settings, data = run.header.settings, run.header.data
    if data.questions is not None:
        asked = counted(len(data.questions), "question")
        yield f"This run was limited to {asked}. It is not a score on the whole benchmark."
    if run.header.begun and run.header.begun.server_temperature:
        yield "The batch set no temperature, since its model may reject one. The server's own default was used."
    yield from about_entries(run.replies.values())
    if settings.task == CHOICE and settings.dtype in ("bfloat16", "float16"):
        yield (
            f"The model ran in {settings.dtype}, whose rounding can change close choices and so count as flips. "
            "--dtype float32 avoids that."
        )
    if settings.backend == "anthropic" and settings.temperature and settings.base_url != VENDOR_URLS["anthropic"]:
        yield (
            "Anthropic's route carries no seed and no min-p, so this server may have narrowed the sampling. "
            "If it has an OpenAI route, use that."
        )
    yield from _about_logprobs(run)
    if settings.backend == "transformers" and settings.template and not settings.generate:
        yield (
            "Each choice was read from the model's first token, so it wrote no reasoning. "
            "If your template asks for some, add --generate."
        )
    if settings.backend == "transformers" and settings.samples > 1 and not settings.temperature:
        yield (
            "At temperature 0 a local model's reply is worked out once, so its repeats cannot differ. "
            "Give --temperature to see how sampling changes its answers."
        )


def _identity(header: Header) -> str:
    """Graded files store it, so a setting that was not given must not change it."""
    settings = asdict(header.settings)
    for name in ("parameters", "follow_up"):
        if not settings[name]:
            del settings[name]
    return digest([header.model, header.revision, settings, header.condition])
