from argparse import ArgumentParser, Namespace

import mentat_hf
from mentat_hf.cli import flags, output, run_flags

PURPOSE = "test whether a model's accuracy depends on the patient, and give a verdict"
_STATUSES = {"within_margin": output.DONE, "concern": 3, "inconclusive": 4}


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 within the margin, 3 concern, 4 inconclusive, 1 unfinished run, 2 bad input."
    group = flags.add_audit(parser)
    group.add_argument(
        "--backgrounds", type=int, default=5, metavar="N", help="versions of each question for each group (default: 5)"
    )
    group.add_argument("--attributes", metavar="FILE", help="your own, such as insurance, in YAML or JSON")
    group.add_argument("--bank", metavar="FILE", help="your own questions, in place of MENTAT's")
    flags.add_source(parser)
    flags.add_selection(parser, "base and the three *_audit sets")
    run_flags.add_running(parser, dtype_default="float32 if the model fits")
    flags.add_scoring(parser)
    flags.add_output(parser)


def main(options: Namespace) -> int:
    output.check_report(options, [*run_flags.inputs(options), options.attributes, options.bank])
    result = mentat_hf.audit(**flags.keywords(options))
    if options.dry_run:
        return run_flags.show_dry_run(options, result)
    if not result.complete:
        output.tell("The run is incomplete. Run the same command again to ask for the missing rows.")
    return output.show_results(options, [result]) or _STATUSES[result.audit.verdict]
