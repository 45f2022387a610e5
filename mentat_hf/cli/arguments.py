"""Every command and flag. Nothing heavy is imported here, so that --help is quick."""

from argparse import ArgumentParser, Namespace

from mentat_hf.version import VERSION

_CONFIGS = (
    "base, gender, nat, age, gender_paired, nat_paired, age_paired, order_paired, ethicsmh, "
    "or a file from variants().save(); may be repeated"
)


def parse(arguments: list[str] | None) -> Namespace:
    return build_parser().parse_args(arguments)


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="mentat",
        description="Test language models on the MENTAT psychiatry benchmark.",
        epilog="Set MENTAT_PASSWORD for the real data, or add --source sample to try any command without it.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"mentat-hf {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> ArgumentParser:
        # Abbreviations would break as soon as a flag is added.
        own = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        own.add_argument(
            "--source",
            help="a copy of the authors' repository, hf://datasets/ORG/NAME, sample, or EthicsMH's file "
            "(default: MENTAT_SOURCE, else the pinned download)",
        )
        return own

    prompts = command("prompts", "write ids and prompts, for running your own inference")
    _selection(prompts, "base")
    prompts.add_argument(
        "--out", metavar="FILE", help=".jsonl, .json, .csv, .tsv or .parquet (default: JSONL on standard output)"
    )

    score = command("score", "score predictions, run files, harness logs or the authors' result pickles")
    score.add_argument("files", nargs="+", metavar="FILE")
    score.add_argument("--join", action="store_true", help="the files are parts of one model's answers")
    _reading(score)
    _scoring(score)

    run = command("run", "run a model, save its replies and score them; run it again to resume")
    run.add_argument("model", metavar="MODEL", help="a Hub name or folder, openai:NAME or anthropic:NAME")
    _selection(run, "base and the four paired sets; base alone for freeform")
    _running(run)
    _scoring(run)

    compare = command("compare", "paired differences between two models")
    compare.add_argument("a", metavar="A", help="anything that score takes, or a result saved with --json")
    compare.add_argument("b", metavar="B")
    _reading(compare)
    _scoring(compare)

    _fitting(command("labels", "fit soft labels to clinicians' ratings"))

    export = command("export", "write a dataset repository for the Hugging Face Hub")
    export.add_argument("folder", metavar="DIR")
    export.add_argument(
        "--with-labels", action="store_true", help="include answers: for a local folder or a private repository"
    )

    publish = command("publish", "upload a private, gated dataset repository")
    publish.add_argument("repository", metavar="ORG/NAME")
    publish.add_argument("--with-labels", action="store_true", help="include answers; never with --public")
    publish.add_argument("--public", action="store_true", help="make it public, still gated, once the upload is whole")
    publish.add_argument(
        "--gated", choices=["manual", "auto"], default="manual", help="how access is granted (default: manual)"
    )
    publish.add_argument(
        "--dry-run", action="store_true", help="build the export and list the steps, without contacting the Hub"
    )

    purpose = "print the folder to pass to lm-eval as --include_path"
    commands.add_parser("lm-eval-path", help=purpose, description=purpose)
    return parser


def _selection(parser: ArgumentParser, default_config: str) -> None:
    parser.add_argument("--config", action="append", metavar="C", help=f"{_CONFIGS} (default: {default_config})")
    parser.add_argument("--task", choices=["choice", "freeform"], default="choice", help="default: choice")
    parser.add_argument("--limit", type=int, metavar="N", help="only N whole questions, spread over the categories")
    parser.add_argument("--shots", type=int, default=0, metavar="N", help="worked examples from the train split")
    parser.add_argument(
        "--seed", type=int, default=0, help="for the choice of questions and examples, sampling and intervals"
    )


def _reading(parser: ArgumentParser) -> None:
    parser.add_argument("--config", action="append", metavar="C", help=f"{_CONFIGS} (default: read from the ids)")
    parser.add_argument("--task", choices=["choice", "freeform"], help="default: a run file's own, else choice")
    parser.add_argument("--column", metavar="NAME", help="the prediction column, where several could be")
    parser.add_argument(
        "--index-base", type=int, choices=[0, 1], help="the number that stands for A in numeric answers"
    )
    parser.add_argument("--seed", type=int, default=0, help="for the intervals")


def _scoring(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("scoring")
    group.add_argument(
        "--labels", default="published", help="published (default), corrected, or a file from `mentat labels`"
    )
    group.add_argument(
        "--bootstrap", type=int, default=10_000, metavar="N", help="resamples for intervals; 0 skips them"
    )
    group.add_argument("--metrics", type=_names, metavar="LIST", help="text metrics (default: bertscore,rouge_l,bleu)")
    group.add_argument("--model-type", metavar="NAME", help="the BERTScore encoder (default: roberta-large)")
    group.add_argument("--num-layers", type=int, metavar="N", help="the encoder layer to use (default: bert-score's)")
    group.add_argument("--rescale-with-baseline", action="store_true", help="as in bert-score")
    group.add_argument("--json", action="store_true", help="print JSON in place of tables")
    group.add_argument("--html", metavar="FILE", help="also write a report that is safe to share")
    group.add_argument(
        "--details", action="store_true", help="add each flipped pair to the report, which makes it private"
    )


def _running(parser: ArgumentParser) -> None:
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


def _fitting(parser: ArgumentParser) -> None:
    methods = ["bayes", "variational", "paper", "bt", "published"]
    parser.add_argument(
        "--method", choices=methods, default="bayes", help="default: bayes; variational is quick but approximate"
    )
    parser.add_argument(
        "--ratings", metavar="PATH", help="jsPsych exports, or a table of question, rater, option, rating"
    )
    parser.add_argument("--wrong-options", metavar="LIST", help="options to zero: mentat, none, or a JSON file")
    parser.add_argument(
        "--bootstrap", type=int, default=100, metavar="N", help="refits for paper, bt and published; 0 skips intervals"
    )
    parser.add_argument("--chains", type=int, metavar="N", help="default: 4")
    parser.add_argument("--warmup", type=int, metavar="N", help="for each chain (default: 300)")
    parser.add_argument("--draws", type=int, metavar="N", help="for each chain (default: 600)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", metavar="FILE", help="write the labels file; it holds answers, so keep it private")
    parser.add_argument("--json", action="store_true", help="print the labels file in place of a summary")


def _names(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",") if name.strip()]
