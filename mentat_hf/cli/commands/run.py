from argparse import ArgumentParser, Namespace

import mentat_hf
from mentat_hf.cli import flags, output, run_flags

PURPOSE = "run a model, save its replies and score them; run it again to resume"


def configure(parser: ArgumentParser) -> None:
    flags.add_source(parser)
    flags.add_selection(parser, "base and the four paired sets; base alone for freeform")
    run_flags.add_running(parser)
    flags.add_scoring(parser)
    flags.add_audit(parser)
    flags.add_output(parser)


def main(options: Namespace) -> int:
    output.check_report(options, run_flags.inputs(options))
    result = mentat_hf.run(**flags.keywords(options))
    if options.dry_run:
        return run_flags.show_dry_run(options, result)
    if not result.complete:
        output.tell("The run is incomplete. Run the same command again to ask for the missing rows.")
    return output.show_results(options, [result])
