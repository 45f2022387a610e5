from argparse import ArgumentParser, Namespace

import mentat_hf
from mentat_hf.cli import flags, output

PURPOSE = "paired differences between two models"


def configure(parser: ArgumentParser) -> None:
    flags.add_source(parser)
    parser.add_argument("a", metavar="A", help="anything that score takes, or a result saved with --json")
    parser.add_argument("b", metavar="B")
    flags.add_reading(parser)
    flags.add_scoring(parser)
    flags.add_output(parser, rows=False)


def main(options: Namespace) -> int:
    from mentat_hf.api.reports import comparison_document

    output.check_report(options, [options.a, options.b])
    comparison = mentat_hf.compare(options.a, options.b, **flags.pick(options, flags.READING + flags.SCORING))
    output.show(options, comparison_document(comparison, details=options.details), comparison.to_dict)
    return output.status_of([comparison.a, comparison.b])
