"""Flags that several commands share."""

from argparse import ArgumentParser, Namespace, _ArgumentGroup
from typing import Any

_NOT_PASSED_ON = ("command", "main", "json", "html", "details", "full", "rows")
_CONFIGS = (
    "the question set: base (the standard questions), gender, nat, age, their *_paired and *_audit sets, "
    "order_paired, ethicsmh, or a file from variants().save(); may be repeated"
)


def keywords(options: Namespace) -> Any:
    """Every flag but those that say how to show the result. Each is the keyword of the same name."""
    return {name: value for name, value in vars(options).items() if name not in _NOT_PASSED_ON}


def add_source(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--source",
        help="a copy of the authors' repository, hf://datasets/ORG/NAME, sample, or EthicsMH's file "
        "(default: MENTAT_SOURCE, else the pinned download)",
    )


def add_selection(parser: ArgumentParser | _ArgumentGroup, default_config: str) -> None:
    parser.add_argument("--config", action="append", metavar="C", help=f"{_CONFIGS} (default: {default_config})")
    parser.add_argument(
        "--task", choices=["choice", "freeform"], default="choice", help="multiple choice (default), or open answers"
    )
    parser.add_argument("--limit", type=int, metavar="N", help="only N whole questions, spread over the categories")
    parser.add_argument("--shots", type=int, default=0, metavar="N", help="worked examples from the train split")
    parser.add_argument(
        "--seed", type=int, default=0, help="for the choice of questions and examples, sampling and intervals"
    )


def add_reading(parser: ArgumentParser, default_task: str = "choice") -> None:
    parser.add_argument(
        "--config",
        action="append",
        metavar="C",
        help=f"{_CONFIGS} (default: read from the ids)",
    )
    parser.add_argument(
        "--task", choices=["choice", "freeform"], help=f"default: a run file's own, else {default_task}"
    )
    add_columns(parser)
    parser.add_argument("--seed", type=int, default=0, help="for the intervals")


def add_columns(parser: ArgumentParser | _ArgumentGroup) -> None:
    parser.add_argument("--column", metavar="NAME", help="the prediction column, where several could be")
    parser.add_argument(
        "--index-base", type=int, choices=[0, 1], help="the number that stands for A in numeric answers"
    )


def add_scoring(parser: ArgumentParser, default_metrics: str = "bertscore,rouge_l,bleu") -> None:
    group = parser.add_argument_group("scoring")
    group.add_argument(
        "--labels", help="the answer key: published (default), corrected, or a file from `mentat labels`"
    )
    group.add_argument(
        "--bootstrap", type=int, default=10_000, metavar="N", help="resamples for intervals; 0 skips them"
    )
    group.add_argument("--metrics", type=_names, metavar="LIST", help=f"wording scores (default: {default_metrics})")
    group.add_argument("--model-type", metavar="NAME", help="the BERTScore encoder (default: roberta-large)")
    group.add_argument("--num-layers", type=int, metavar="N", help="the encoder layer to use (default: bert-score's)")
    group.add_argument("--rescale-with-baseline", action="store_true", help="as in bert-score")


def add_audit(parser: ArgumentParser) -> _ArgumentGroup:
    group = parser.add_argument_group("the audit")
    group.add_argument(
        "--margin",
        type=float,
        metavar="POINTS",
        help="the largest gap that you accept, in points (default: a stored run's, else 5)",
    )
    group.add_argument(
        "--pool",
        action="append",
        metavar="A+B",
        help="groups to test together too; may be repeated (African American+Black always are)",
    )
    group.add_argument("--levels", metavar="FILE", help="each option's level of care, to test under- and over-triage")
    return group


def add_output(parser: ArgumentParser, *, rows: bool = True, details: str = "the cases or flagged replies") -> None:
    parser.set_defaults(rows=None, levels=None)  # Checked with the outputs, also where a command lacks the flag.
    group = parser.add_argument_group("output")
    group.add_argument("--full", action="store_true", help="print every table")
    if rows:
        group.add_argument(
            "--rows", metavar="FILE", help="write a row for each reply, as .csv, .xlsx or .parquet; it is private"
        )
    group.add_argument("--json", action="store_true", help="print JSON in place of tables")
    group.add_argument("--html", metavar="FILE", help="also write a report that is safe to share")
    group.add_argument("--details", action="store_true", help=f"add {details} to the report, which makes it private")


def _names(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",") if name.strip()]
