"""The flags of the commands that ask a model. Each is the keyword of the same name."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from mentat_hf.cli import output
from mentat_hf.errors import counted

if TYPE_CHECKING:
    from mentat_hf.models.settings import DryRun

_DTYPE_DEFAULT = "float32 on a CPU, else auto"


def add_running(parser: ArgumentParser, dtype_default: str = _DTYPE_DEFAULT) -> None:
    parser.add_argument(
        "model", metavar="MODEL", help="a Hub name or folder, openai:NAME, anthropic:NAME or python:FILE.py:NAME"
    )
    parser.add_argument("--out", metavar="FILE", help="the run file (default: a name made from the model and settings)")
    parser.add_argument("--dry-run", action="store_true", help="send nothing; count the requests and tokens")
    parser.add_argument("--price", metavar="IN,OUT", help="of a million tokens, for the cost of a dry run")
    add_prompting(parser)
    add_decoding(parser)
    add_local(parser, dtype_default)
    add_remote(parser)


def add_prompting(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("what is asked")
    group.add_argument("--category", action="append", metavar="C", help="only this category; may be repeated")
    group.add_argument("--repeats", type=int, metavar="N", help="ask each prompt N times, and count changed answers")
    group.add_argument("--samples", type=int, metavar="N", help="free-form samples for each row (default: 10)")
    group.add_argument("--system", metavar="TEXT", help="a system prompt; results hold only its digest")
    group.add_argument("--system-file", metavar="FILE", help="a system prompt, from a file")
    group.add_argument("--template", metavar="FILE", help="your own prompt, holding {question} and {options}")
    group.add_argument(
        "--follow-up", metavar="TEXT", help="what the user says next, in a second turn; {other} is a wrong option"
    )
    group.add_argument(
        "--generate", action="store_true", help="read the choice from generated text, as reasoning models need"
    )


def add_decoding(
    parser: ArgumentParser, *, model_options: bool = True, temperature: str = "0, or 1 for free-form answers"
) -> None:
    group = parser.add_argument_group("decoding")
    group.add_argument("--temperature", type=float, metavar="T", help=f"default: {temperature}")
    group.add_argument("--max-tokens", type=int, metavar="N", help="the longest reply, thinking included")
    group.add_argument("--reasoning-effort", metavar="LEVEL", help="such as low, medium or high")
    group.add_argument("--request-options", metavar="JSON", help="added to each API request")
    if model_options:
        group.add_argument("--model-options", metavar="JSON", help="passed to a local model's from_pretrained")


def add_local(parser: ArgumentParser, dtype_default: str = _DTYPE_DEFAULT) -> None:
    group = parser.add_argument_group("local models")
    group.add_argument("--revision", help="a branch, tag or commit")
    group.add_argument("--device", help="cpu, cuda, cuda:1 or mps (default: the best at hand)")
    group.add_argument("--dtype", help=f"auto, float32, bfloat16 or float16 (default: {dtype_default})")
    group.add_argument("--batch-size", type=int, metavar="N", help="default: by the prompts' length")
    group.add_argument("--no-chat-template", dest="chat_template", action="store_false", help="send the bare prompt")


def add_remote(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("API models")
    group.add_argument("--base-url", metavar="URL", help="the server's address, such as http://localhost:8000/v1")
    group.add_argument("--concurrency", type=int, metavar="N", help="requests at a time (default: 8)")
    group.add_argument("--retries", type=int, metavar="N", help="for each request (default: 4)")
    group.add_argument("--timeout", type=float, metavar="SECONDS", help="for each reply (default: 1200)")


def inputs(options: Namespace) -> list[str | None]:
    """Files that no output may overwrite."""
    return [options.out, options.system_file, options.template]


def show_dry_run(options: Namespace, estimate: "DryRun") -> int:
    if options.json:
        print(output.as_json(estimate.to_dict()))
        return output.DONE
    saved = f", beside {counted(estimate.saved_replies, 'reply')} already saved" if estimate.saved_replies else ""
    requests = f"{counted(estimate.requests, 'request')}{saved}"
    if estimate.likely_cost is None:
        output.say(f"Nothing was sent. The run would make {requests}.")
    else:
        cost = f"{_money(estimate.likely_cost)} in the currency of your prices"
        output.say(f"Nothing was sent. The run would likely cost {cost}, for {requests}.")
    output.say(f"They take about {estimate.input_tokens:,} input tokens{_about_output(estimate)}.")
    if estimate.cost is None:
        output.say("For the cost, add --price IN,OUT with the prices of a million tokens.")
    elif estimate.max_output_tokens:
        output.say(
            f"If every reply ran to its limit, the whole would cost {_money(estimate.cost)}; --max-tokens lowers that."
        )
    return output.DONE


def _about_output(estimate: "DryRun") -> str:
    if not estimate.max_output_tokens:
        return ", and no output is counted"
    each = counted(round(estimate.likely_output_tokens / estimate.requests), "output token")
    if estimate.output_is_measured:
        return f", and {each} for each reply, which is the mean of the saved ones"
    return f". Each reply is assumed to take {each}; a model that thinks first can write thousands"


def _money(amount: float) -> str:
    return f"{amount:,.4f}" if 0 < amount < 0.01 else f"{amount:,.2f}"
