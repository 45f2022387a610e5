"""Asking a model elsewhere: `prompts`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from typing import TYPE_CHECKING

from mentat_hf.cli import flags, output, run_flags
from mentat_hf.cli.commands import Command
from mentat_hf.errors import InputError, counted

if TYPE_CHECKING:
    from mentat_hf.models.plans import Plan


def _add_prompts_flags(parser: ArgumentParser) -> None:
    flags.add_source(parser)
    flags.add_selection(parser, "base")
    parser.add_argument(
        "--out", metavar="FILE", help=".jsonl, .json, .csv, .tsv or .parquet (default: JSONL on standard output)"
    )
    parser.add_argument(
        "--format", choices=["openai-batch", "anthropic-batch"], help="write a request file; vLLM reads OpenAI's"
    )
    parser.add_argument("--model", metavar="NAME", help="the model that the requests name")
    run_flags.add_prompting(parser)
    run_flags.add_decoding(parser, model_options=False)


def _prompts(options: Namespace) -> int:
    from mentat_hf.models.plans import plan_of
    from mentat_hf.outputs import require_safe_output

    if options.follow_up is not None:
        raise InputError(
            "A follow-up depends on the model's first reply, so a batch file or a file of prompts cannot hold it. "
            "Use `mentat run` or `mentat audit`, or leave out --follow-up."
        )
    if options.format and not options.model:
        raise InputError("Each request names its model. Add --model NAME.")
    if not options.format:
        _refuse_request_flags(flags.keywords(options))
    require_safe_output(options.out, options.config, options.source, options.system_file, options.template)
    options.config = options.config or "base"
    plan = plan_of(flags.keywords(options))
    output.warn(plan.items[0].benchmark.notices)
    if options.format:
        _write_requests(options, plan)
    else:
        _write_prompts(options, plan)
    return output.DONE


def _refuse_request_flags(given: Mapping[str, object]) -> None:
    from mentat_hf.options import DecodingKeywords

    for name in ("model", *sorted(DecodingKeywords.__optional_keys__ - {"generate"})):
        if given[name] is not None:
            raise InputError(f"--{name.replace('_', '-')} goes into the requests of a batch file. Add --format.")


def _write_prompts(options: Namespace, plan: "Plan") -> None:
    from mentat_hf.answers.exports import as_jsonl, prompt_records, write_prompts

    rows = [(item.id, prompt) for item, prompt in zip(plan.items, plan.prompts, strict=True)]
    system = plan.condition.system
    samples = plan.samples if options.samples or options.repeats else 1
    if options.out:
        write_prompts(options.out, rows, system, samples)
        output.tell(f"Wrote {counted(len(rows) * samples, 'prompt')} to {options.out}.")
    else:
        sys.stdout.write(as_jsonl(prompt_records(rows, system, samples)))
    if plan.condition.system or plan.condition.template:
        output.warn(["A file of predictions does not record a system prompt or a template. State it with the score."])


def _write_requests(options: Namespace, plan: "Plan") -> None:
    from datetime import date

    from mentat_hf.models import batches
    from mentat_hf.models.run_header import Begun, Header, RunSettings

    kind, vendor = options.format, options.format.removesuffix("-batch")
    model = options.model.removeprefix(f"{vendor}:")
    texts = batches.in_batches(kind, batches.request_lines(kind, model, plan.requests, plan.condition))
    if options.out:
        settings = RunSettings.of(plan.condition, {"backend": kind}, shots=plan.shots, samples=plan.samples)
        begun = Begun(date.today().isoformat(), server_temperature=not batches.sets_temperature(kind, plan.condition))
        files, saved = batches.write_batches(
            options.out, texts, Header(f"{vendor}:{model}", None, settings, plan.data, begun)
        )
        output.tell(f"Wrote {counted(len(plan.items) * plan.samples, 'request')} to {', '.join(map(str, files))}.")
        output.tell(f"Score the results with their settings: mentat score {saved} RESULTS...")
    elif len(texts) > 1:
        raise InputError(f"These requests are over the limit of one batch. Give --out, to write {len(texts)} files.")
    else:
        sys.stdout.write(texts[0])
    if kind == batches.OPENAI and options.temperature is None and batches.sets_temperature(kind, plan.condition):
        output.tell("A reasoning model rejects the temperature and logprobs in these. For one, add --reasoning-effort.")


PROMPTS = Command(
    "prompts",
    "write ids and prompts for your own inference, or the requests for a batch API",
    _add_prompts_flags,
    _prompts,
    common_flags="--out --config --task --format --model --source",
)
