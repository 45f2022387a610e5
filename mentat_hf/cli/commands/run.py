from argparse import ArgumentParser, Namespace

import mentat_hf
from mentat_hf.cli import flags, output

PURPOSE = "run a model, save its replies and score them; run it again to resume"


def configure(parser: ArgumentParser) -> None:
    flags.add_source(parser)
    parser.add_argument("model", metavar="MODEL", help="a Hub name or folder, openai:NAME or anthropic:NAME")
    flags.add_selection(parser, "base and the four paired sets; base alone for freeform")
    parser.add_argument("--out", metavar="FILE", help="the run file (default: a name made from the model and settings)")
    parser.add_argument("--samples", type=int, metavar="N", help="free-form samples for each row (default: 10)")
    parser.add_argument(
        "--generate", action="store_true", help="read the choice from generated text, as reasoning models need"
    )
    parser.add_argument("--max-tokens", type=int, metavar="N", help="the longest reply")
    local = parser.add_argument_group("local models")
    local.add_argument("--revision", help="a branch, tag or commit")
    local.add_argument("--device", help="cpu, cuda, cuda:1 or mps (default: the best at hand)")
    local.add_argument("--dtype", help="auto, float32, bfloat16 or float16 (default: float32 on a CPU, else auto)")
    local.add_argument("--batch-size", type=int, metavar="N", help="default: by the prompts' length")
    local.add_argument("--no-chat-template", dest="chat_template", action="store_false", help="send the bare prompt")
    remote = parser.add_argument_group("API models")
    remote.add_argument("--base-url", metavar="URL", help="the server's address, such as http://localhost:8000/v1")
    remote.add_argument("--concurrency", type=int, metavar="N", help="requests at a time (default: 8)")
    remote.add_argument("--retries", type=int, metavar="N", help="for each request (default: 4)")
    remote.add_argument("--timeout", type=float, metavar="SECONDS", help="for each attempt (default: 300)")
    flags.add_scoring(parser)
    flags.add_output(parser)


def main(options: Namespace) -> int:
    output.check_report(options, [options.out])
    result = mentat_hf.run(**flags.keywords(options))
    if not result.complete:
        output.tell("The run is incomplete. Run the same command again to ask for the missing rows.")
    return output.show_results(options, [result])
