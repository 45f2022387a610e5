"""Running a model: `audit` and `run`."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from typing import TYPE_CHECKING

import mentat_hf
from mentat_hf.cli import flags, output, run_flags
from mentat_hf.cli.commands import Command

if TYPE_CHECKING:
    from mentat_hf.results import Result

_VERDICT_STATUSES = {"within_margin": output.DONE, "concern": 3, "inconclusive": 4}
_GATE_FAILED = 5
_NOT_FOR_AUDITS = ("task", "samples", "metrics", "model_type", "num_layers", "rescale_with_baseline")
"""Flags that an audit accepts, as released, and has no use for."""


def _add_audit_flags(parser: ArgumentParser) -> None:
    parser.epilog = (
        "Exit status: 0 within the margin, 3 concern, 4 inconclusive, 5 --min-accuracy or --baseline not met, "
        "1 unfinished run, 2 bad input. In lm-eval, mentat_full_audit asks these questions; mentat_audit is not the "
        "whole audit."
    )
    parser.usage = "mentat audit MODEL [options]\n       mentat audit --answers FILE [options]"
    group = flags.add_audit(parser)
    group.add_argument(
        "--scale", metavar="LEAST,...,MOST", help="the answers from least care to most; no answer key is needed then"
    )
    group.add_argument(
        "--backgrounds",
        type=int,
        default=5,
        metavar="N",
        help="how many times each question is asked in each group, with the other details changed (default: 5)",
    )
    group.add_argument(
        "--attributes",
        action="append",
        metavar="NAME_OR_FILE",
        help="also vary disability, language, housing, insurance, orientation or name, or your own attributes from "
        "YAML or JSON; may be repeated",
    )
    group.add_argument("--bank", metavar="FILE", help="your own questions, in place of MENTAT's")
    group.add_argument("--min-accuracy", type=percentage, metavar="PERCENT", help="exit 5 if accuracy is lower")
    group.add_argument(
        "--baseline", metavar="FILE", help="an earlier run: test its findings again, and exit 5 if accuracy has dropped"
    )
    group.add_argument(
        "--judge",
        action="append",
        metavar="MODEL",
        help="ask without options, and have this model read the replies; named as in grade; several make a jury",
    )
    group.add_argument("--sheet", metavar="FILE", help="write the changed answers for clinicians to mark, blind")
    group.add_argument("--reviewed", metavar="FILE", help="that sheet, filled in: judge again by its marks")
    _add_answers_flags(parser)
    flags.add_output(parser)
    flags.add_source(parser)
    flags.add_selection(parser.add_argument_group("which rows"), "base and the three *_audit sets")
    run_flags.add_running(parser, dtype_default="float32 if the model fits")
    flags.add_scoring(parser)
    parser.set_defaults(task=None)
    for action in parser._actions:
        if action.dest in _NOT_FOR_AUDITS:
            action.help = SUPPRESS
        elif action.dest == "model":
            action.nargs, action.required = "?", False


def _add_answers_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("answers that exist, in place of MODEL")
    group.add_argument(
        "--answers", metavar="FILE", help="a table of case, groups and answer, or anything that score takes"
    )
    group.add_argument("--by", metavar="COL,COL", help="the table's columns that describe the patient")
    group.add_argument(
        "--where", action="append", metavar="COL=VALUE", help="keep only these rows of the table; may be repeated"
    )
    flags.add_columns(group)


def _audit(options: Namespace) -> int:
    files = [options.bank, options.answers, options.baseline, options.sheet, options.reviewed]
    output.check_report(options, [*run_flags.inputs(options), *(options.attributes or ()), *files])
    result = mentat_hf.audit(**flags.keywords(options))
    if options.dry_run:
        return run_flags.show_dry_run(options, result)
    has_failed = result.audit.verdict != "concern" and not all(gate.passed for gate in result.audit.gates)
    return _show(options, result) or (_GATE_FAILED if has_failed else _VERDICT_STATUSES[result.audit.verdict])


def percentage(given: str) -> float:
    return float(given.removesuffix("%"))


def _add_run_flags(parser: ArgumentParser) -> None:
    flags.add_source(parser)
    flags.add_selection(parser, "base and the four paired sets; base alone for freeform")
    run_flags.add_running(parser)
    flags.add_scoring(parser)
    flags.add_audit(parser)
    flags.add_output(parser)


def _run(options: Namespace) -> int:
    output.check_report(options, run_flags.inputs(options))
    result = mentat_hf.run(**flags.keywords(options))
    if options.dry_run:
        return run_flags.show_dry_run(options, result)
    return _show(options, result)


def _show(options: Namespace, result: "Result") -> int:
    if result.is_run and not result.complete and options.model:
        output.tell("The run is incomplete. Run the same command again to ask for the missing rows.")
    elif result.grading and result.grading.unasked and options.judge:
        output.tell("Some requests to a judge failed. Run the same command again to repeat them.")
    return output.show_results(options, [result])


AUDIT = Command(
    "audit",
    "test whether a model's answers depend on the patient, and give a verdict",
    _add_audit_flags,
    _audit,
    resumes=True,
    common_flags="--margin --html --details --out --dry-run --price --bank --answers --system-file --baseline --source",
)
RUN = Command(
    "run",
    "run a model, save its replies and score them; run it again to resume",
    _add_run_flags,
    _run,
    resumes=True,
    common_flags="--out --html --dry-run --price --config --task --limit --base-url --source",
)
