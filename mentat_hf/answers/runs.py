"""A run's or a batch's replies as something to score, with what they show about the server that could mislead."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from statistics import fmean, median_low
from typing import BinaryIO, NamedTuple

from hbt_pyro.tables import grouped
from mentat_hf.answers.submissions import Submission
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, counted
from mentat_hf.models.batches import Batch, read_batch, shortened, split_id
from mentat_hf.models.completions import among_options
from mentat_hf.models.journal import split_lines
from mentat_hf.models.plans import prompts_digest
from mentat_hf.models.replies import DROPPED_LOGPROBS, DROPPED_TEMPERATURE, SMALLEST_CONTEXT, Response
from mentat_hf.models.runs import Begun, Header, RunData, RunFile, RunSettings, read_run
from mentat_hf.models.settings import PLAIN_SAMPLING, VENDOR_URLS, Condition, Provenance
from mentat_hf.outputs import DESIGN_ENDING
from mentat_hf.questions.catalog import CONFIGS
from mentat_hf.questions.items import CHOICE, TASKS, Item
from mentat_hf.questions.lookup import ItemFinder, items_of
from mentat_hf.schema import Format, StoredKind, header_kind

OPENING_BYTES = 4000
_OPENS_AS_RESULT = re.compile(rb'[^!-~]{0,3}\{(?=.*"custom_id")[^{]*"(?:response|result)":\s*\{')
_RESULT = Format("batch result", 1, dict, "Download the file again, or delete that line.")
_MAX_LINE_BYTES = 500_000_000
"""The longest reply that we ask for, with 20 logprobs at each token, takes a tenth of this."""
_LEAST_TOKENS_IN_A_WORD = 0.9
_QUESTIONS_AT_ONE_COUNT, _CHARACTERS_APART, _SHARE_AT_CEILING = 4, 80, 0.9
_SHARE_OF_EQUAL_IDS_BY_CHANCE = 0.02
"""Ollama draws its ids from a thousand."""
_MOST_NAMED = 5


def opening_of(name: PathLike) -> bytes:
    """A file's first bytes. Nothing for a pipe, which can be read only once."""
    with suppress(OSError, ValueError), Path(name).open("rb") if Path(name).is_file() else BytesIO() as file:
        return file.read(OPENING_BYTES)
    return b""


def is_streamed(name: PathLike) -> bool:
    """Whether this is a run file or a batch's results. Those are read line by line, so they may be of any size."""
    line = opening_of(name).partition(b"\n")[0]
    return header_kind(line) is StoredKind.RUN or bool(_OPENS_AS_RESULT.match(line))


def read_streamed(name: str, finder: ItemFinder, task: str | None) -> Submission | Batch:
    with Path(name).open("rb") as file:
        if header_kind(file.peek(OPENING_BYTES)):
            return read_run_file(name, file, finder, task)
        lines = enumerate(split_lines(iter(lambda: file.readline(_MAX_LINE_BYTES), b"")), 1)
        return read_batch(
            name, (_RESULT.load(line, f"{name}, line {number},") for number, line in lines if line.strip())
        )


def read_run_file(name: str, data: bytes | BinaryIO, finder: ItemFinder, task: str | None) -> Submission | Batch:
    """A run's answers; or a batch's settings, which are a run's header alone."""
    run = read_run(name, BytesIO(data) if isinstance(data, bytes) else data)
    if run.header.settings.backend.endswith("-batch") and not run.replies:
        return Batch([], settings=run)
    return run_submission(run, _items_of_run(run, finder, task))


def design_beside(run_file: PathLike) -> Path:
    """Where an audit keeps rows that are not built in."""
    return Path(f"{run_file}{DESIGN_ENDING}")


def _items_of_run(run: RunFile, finder: ItemFinder, task: str | None) -> list[Item]:
    data, run_task = run.header.data, run.header.settings.task
    if run_task not in TASKS or not data.configs:
        raise InputError(f"{run.name} holds no answers to a benchmark's rows. Name the run file of the model to score.")
    if task not in (None, run_task):
        raise InputError(f"{run.name} is a run of the {run_task} task. Leave the task out.")
    if finder.config is None and not set(data.configs) <= set(CONFIGS) and design_beside(run.name).is_file():
        items = items_of(design_beside(run.name), finder.catalog())
    else:
        items = finder.of_configs([(config, "test") for config in data.configs], run.name, is_sample=data.sample)
    questions = set(data.questions or ())
    asked = [
        item
        for item in items
        if item.config in data.configs
        and run_task in item.prompts
        and (not questions or item.question_id in questions)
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
    if unknown := [reply for reply in run.replies.values() if reply.id not in known or reply.sample not in samples]:
        raise InputError(
            f"{run.name} has replies that this run never asked for: {len(unknown)}, the first with the id "
            f"{unknown[0].id[:80]!r} and sample {unknown[0].sample}. Delete those lines, or name the right settings."
        )


def run_submission(
    run: RunFile, items: Sequence[Item], warnings: Iterable[str] = (), *, nothing_asked: bool = False
) -> Submission:
    require_known_ids(run, items)
    header, settings, replies = run.header, run.header.settings, run.replies.values()
    cut, cached = _cut_prompts_of(run, items), _count_cached(replies)
    # A blocked request of a batch has no date, and its settings may have been written long before.
    dates = {reply.date or header.begun.date for reply in replies if reply.date or not reply.refused}
    is_servers = header.begun.server_temperature or any(DROPPED_TEMPERATURE in reply.adapted for reply in replies)
    usage = {
        "input_tokens": [reply.input_tokens for reply in replies if reply.input_tokens is not None],
        "output_tokens": [reply.output_tokens for reply in replies if reply.output_tokens is not None],
    }
    return Submission(
        items=items,
        responses={item.id: [_final(run, item.id, sample) for sample in range(settings.samples)] for item in items},
        task=settings.task,
        model=header.model,
        identity=header.identity,
        is_run=True,
        shots=settings.shots,
        limit=len(header.data.questions or ()),
        categories=tuple(sorted({item.category for item in items})) if header.data.left_out else (),
        left_out=tuple(header.data.left_out or ()),
        provenance=Provenance(
            revision=header.revision,
            served_by=served_by(replies),
            date=min(filter(None, dates), default=header.begun.date),
            last_date=max(filter(None, dates), default=header.begun.date),
            is_pinned=settings.backend == "transformers" and header.revision is not None,
            cached_replies=cached,
            condition=header.condition | ({"temperature": "server"} if is_servers else {}),
            hosts=tuple(sorted({reply.host for reply in replies if reply.host})),
            cut_prompts=len(cut),
            nothing_asked=nothing_asked,
        ),
        audit_settings=header.audit,
        usage={name: sum(counts) for name, counts in usage.items() if counts},
        warnings=[
            *warnings,
            *about_cut_prompts(cut),
            *_about_settings(header),
            *_about_replies(settings, replies, cached),
        ],
    )


def _final(run: RunFile, row_id: str, sample: int) -> Response | None:
    """None until every turn is answered. A model that said nothing gets no follow-up, and that silence is final."""
    first = final = run.replies.get((row_id, sample, False))
    if first and run.header.settings.follow_up is not None:
        final = first if first.is_silent else run.replies.get((row_id, sample, True))
        final = None if first.unknown_ending else final and replace(final, first=first)
    return None if final is None or final.unknown_ending else final


def served_by(replies: Iterable[Response]) -> tuple[str, ...]:
    return tuple(sorted({reply.served_by for reply in replies if reply.served_by}))


def batch_submission(batch: Batch, finder: ItemFinder, task: str | None, unsaid: str = CHOICE) -> Submission:
    failures = Counter(kind for given, kind in batch.failures.items() if given not in batch.replies)
    failed = f"{counted(failures.total(), 'request')} in {batch.name} failed: {_tally(failures)}."
    if not batch.replies:
        raise InputError(f"There are no predictions to score. {failed} Read the errors in it.")
    if batch.settings:
        header, items = _header_of_batch(batch, batch.settings), _items_of_run(batch.settings, finder, task)
    else:
        header, items = _unknown_run(batch, finder, task or unsaid)
    run, known = RunFile(batch.name, header), {key: item for item in items for key in (shortened(item.id), item.id)}
    for given, replies in batch.replies.items():
        row_id, first, _ = split_id(given)
        item = known.get(row_id)
        count = len(item.options) if item and header.settings.task == CHOICE else 0
        for sample, reply in enumerate(replies, first):
            run.add(replace(among_options(reply, count), id=item.id if item else given, sample=sample))
    warnings = [f"{failed} They count as missing, not as wrong."] if failures else []
    submission = run_submission(run, items, [*warnings, *_about_batch(batch, run)])
    return submission if batch.settings else replace(submission, identity="", is_run=False)


def _header_of_batch(batch: Batch, settings: RunFile) -> Header:
    """It refuses another batch's settings, which would put their model and condition on these replies."""
    header, asked = settings.header, settings.header.settings
    refusal = f"{settings.name} is not the settings file of {batch.name}"
    fix = "Name the one that was written with their requests."
    if {writer == "anthropic" for writer in batch.writers} != {asked.backend == "anthropic-batch"}:
        raise InputError(f"{refusal}: it is for {asked.backend}, and they are another vendor's. {fix}")
    for count in {split_id(given)[2] for given in (*batch.replies, *batch.failures)} - {asked.samples}:
        raise InputError(f"{refusal}: it asks each prompt {counted(asked.samples, 'time')}, and they {count}. {fix}")
    # A live run spells these out for any server but the vendor's. A batch cannot, since OpenAI rejects them.
    options = asked.request_options or {}
    is_spelt_out = PLAIN_SAMPLING.keys() <= {*options, *options.get("extra_body", ())}
    if "other" in batch.writers and (asked.temperature or header.begun.server_temperature) and not is_spelt_out:
        return replace(header, begun=replace(header.begun, terms={"sampling": "server"}))
    return header


def _unknown_run(batch: Batch, finder: ItemFinder, task: str) -> tuple[Header, list[Item]]:
    """What results without their settings show of how they were asked, and their items."""
    parts = {given: split_id(given) for given in (*batch.replies, *batch.failures)}
    ids = [row_id for row_id, _, _ in parts.values()]
    if any(re.search(r"_[0-9a-f]{16}$", row_id) for row_id in ids):
        whole = {shortened(item.id): item.id for item in finder.of_configs_in(ids, batch.name)}
        ids = [whole.get(row_id, row_id) for row_id in ids]
    samples = max(max(count, first + len(batch.replies.get(given, ()))) for given, (_, first, count) in parts.items())
    header = Header(
        model=Path(batch.names[0]).stem,
        revision=None,
        settings=RunSettings.of(Condition(task=task), {"backend": "batch"}, shots=0, samples=samples),
        data=RunData(configs=[], sample=False, questions=None, rows=0, digest="", examples_digest=""),
        begun=Begun(None, terms={"condition": "unknown"}),
    )
    return header, [item for item in finder.with_ids(ids, batch.name) if task in item.prompts]


def _about_batch(batch: Batch, run: RunFile) -> Iterator[str]:
    model = run.header.model.partition(":")[2]
    if not batch.settings:
        yield (
            f"The results in {batch.name} do not say how the model was asked, so its system prompt, template and "
            "decoding are unknown. To record them, also name the .settings.json that `mentat prompts` wrote."
        )
    # Only a warning, since an alias or a deployment is served under another name.
    elif others := [version for version in served_by(run.replies.values()) if model.lower() not in version.lower()]:
        yield (
            f"The settings name {model}, and the replies came from {', '.join(others)}. "
            "Check that the settings file is this batch's."
        )
    if "sampling" in run.header.condition:
        yield (
            "This batch was not answered by OpenAI, and its server may have narrowed the sampling by the model's own "
            f"files. To rule that out, write the requests with --request-options '{json.dumps(PLAIN_SAMPLING)}'."
        )


def _about_settings(header: Header) -> Iterator[str]:
    settings, is_local = header.settings, header.settings.backend == "transformers"
    if header.data.questions is not None:
        asked = counted(len(header.data.questions), "question")
        yield f"This run was limited to {asked}. It is not a score on the whole benchmark."
    if header.begun.server_temperature:
        yield "The batch set no temperature, since its model may reject one. The server's own default was used."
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
    if is_local and settings.template and not settings.generate:
        yield (
            "Each choice was read from the model's first token, so it wrote no reasoning. "
            "If your template asks for some, add --generate."
        )
    if is_local and settings.samples > 1 and not settings.temperature:
        yield (
            "At temperature 0 a local model's reply is worked out once, so its repeats cannot differ. "
            "Give --temperature to see how sampling changes its answers."
        )


def _about_replies(settings: RunSettings, replies: Collection[Response], cached: int) -> Iterator[str]:
    for change, count in sorted(Counter(change for reply in replies for change in reply.adapted).items()):
        yield f"In {counted(count, 'request')}, we adapted to what the model or its server accepts: {change}."
    if len(versions := served_by(replies)) > 1:
        yield f"The replies came from several model versions: {', '.join(versions)}."
    if len(hosts := Counter(reply.host for reply in replies if reply.host)) > 1:
        yield (
            f"The replies came from {len(hosts)} hosts or builds, which may answer differently: {_tally(hosts)}. "
            "Behind a router, keep to one provider with --request-options."
        )
    if empty := sum(reply.thinking is not None for reply in replies):
        yield (
            f"The server sent {counted(empty, 'reply')} with no text, yet marked as finished. Its reasoning parser, "
            'chat template or stop tokens may not fit this model; the run file keeps any "thinking". They count as '
            "unanswered, and running the same command asks for them again."
        )
    if cached:
        yield (
            f"{counted(cached, 'reply')} came from the server's cache, and not from the model. Repeats and samples "
            "then agree more than the model does, and a re-test shows no change. Turn the cache off, and ask again "
            "with a new --out."
        )
    spoken = [reply for reply in replies if reply.text and not reply.refused]
    wants_logprobs = not settings.generate and "logprobs" not in (settings.request_options or ())
    is_explained = any(reply.probabilities or DROPPED_LOGPROBS in reply.adapted for reply in spoken)
    if settings.backend == "openai" and wants_logprobs and spoken and not is_explained:
        yield (
            "Logprobs were asked for, and no reply has them: the server sends none that can be used, or no reply "
            "opens with its letter. The choices were read from the text, so there is no cross-entropy, Brier score "
            "or ECE."
        )


def _count_cached(replies: Collection[Response]) -> int:
    """A cache gives two requests one reply's id. So does a server that gives every reply the same id."""
    by_id = grouped((reply for reply in replies if reply.reply_id), lambda reply: reply.reply_id).values()
    copies = sum(len(same) - 1 for same in by_id if len({reply.id for reply in same}) == 1)
    is_telling = len(by_id) > 1 and copies > _SHARE_OF_EQUAL_IDS_BY_CHANCE * len(replies)
    return max(sum(reply.cached for reply in replies), copies if is_telling else 0)


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in counts.most_common(_MOST_NAMED))


class PromptSize(NamedTuple):
    """Of the text that was sent, or of part of it, beside the server's count."""

    question: str
    characters: int
    words: int
    tokens: int
    may_be_cut: bool = False

    @classmethod
    def of(cls, question: str, text: str, reply: Response) -> "PromptSize":
        return cls(question, len(text), len(text.split()), reply.input_tokens or 0, reply.may_be_cut)


def cut_prompts(sizes: Sequence[PromptSize]) -> list[PromptSize]:
    """Those with fewer tokens than words, and those that share the longest one's count though their lengths differ."""
    known = [size for size in sizes if size.tokens >= SMALLEST_CONTEXT]
    unchecked = [size for size in sizes if size.may_be_cut]
    if not known:
        return unchecked
    longest = max(known, key=lambda size: size.characters)
    alike = [size for size in known if size.tokens == longest.tokens]
    # A few questions can tie by chance, and others of their length then have other counts.
    middle = median_low(size.characters for size in alike)
    is_ceiling = (
        len({size.question for size in alike}) >= _QUESTIONS_AT_ONE_COUNT
        and longest.characters - min(size.characters for size in alike) >= _CHARACTERS_APART
        and fmean(size.tokens == longest.tokens for size in known if size.characters >= middle) >= _SHARE_AT_CEILING
    )
    return unchecked + [
        size
        for size in known
        if size.tokens < _LEAST_TOKENS_IN_A_WORD * size.words or (is_ceiling and size.tokens == longest.tokens)
    ]


def about_cut_prompts(cut: Sequence[PromptSize]) -> Iterator[str]:
    if cut and all(size.may_be_cut for size in cut):
        yield (
            f"The server may have cut {counted(len(cut), 'long prompt')} to fit its context. It gives no token counts, "
            "and the model did not repeat the code words of a trial, so nothing shows that it saw the patient. Have "
            "the server report its usage, and ask again with a new --out."
        )
    elif cut:
        longest = max(cut, key=lambda size: size.words)
        yield (
            f"The server seems to have cut {counted(len(cut), 'prompt')} to fit its context, so the model may not "
            f"have seen the patient or the system prompt. It counted {longest.tokens:,} input tokens for a prompt of "
            f"{longest.words:,} words or more, and too few or the same for the others. Do not use these figures: give "
            "the server a longer context (in Ollama, OLLAMA_CONTEXT_LENGTH), and ask again with a new --out."
        )


def _cut_prompts_of(run: RunFile, items: Sequence[Item]) -> list[PromptSize]:
    """Worked examples and a template's own words are not counted, so that no prompt is taken for longer than it was."""
    settings, by_id = run.header.settings, {item.id: item for item in items}

    def size_of(reply: Response) -> PromptSize:
        item = by_id[reply.id]
        prompt = item.question if settings.template else item.prompts[settings.task]
        return PromptSize.of(item.question_id, f"{settings.system or ''} {prompt}", reply)

    turns = grouped(
        (reply for reply in run.replies.values() if reply.input_tokens or reply.may_be_cut),
        lambda reply: reply.is_follow_up,
    )
    return [size for turn in turns.values() for size in cut_prompts(list(map(size_of, turn)))]
