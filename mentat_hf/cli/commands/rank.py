from argparse import ArgumentParser, Namespace

import mentat_hf
from mentat_hf.cli import flags, output

PURPOSE = "rank any number of models in one table, beside the clinicians"


def configure(parser: ArgumentParser) -> None:
    flags.add_source(parser)
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="runs, results, harness logs, graded runs, or folders of them"
    )
    parser.add_argument(
        "--beside", action="append", default=[], metavar="FILE", help="show it, on its own data, without ranking it"
    )
    parser.add_argument(
        "--tables", metavar="DIR", help="write each table as CSV, Markdown and LaTeX, and each figure as PDF and SVG"
    )
    flags.add_reading(parser)
    flags.add_scoring(parser)
    flags.add_audit(parser)
    flags.add_output(parser, rows=False, details="the listed questions' text")


def main(options: Namespace) -> int:
    from mentat_hf.report.ranking import ranking_document

    output.check_report(options, [*options.files, *options.beside])
    keywords = flags.pick(options, ("beside", "tables", *flags.READING, *flags.SCORING, *flags.AUDIT))
    ranking = mentat_hf.rank(options.files, **keywords)
    output.show(options, ranking_document(ranking, details=options.details), ranking.to_dict)
    if options.tables:
        output.tell(f"Wrote the tables and figures to {options.tables}.")
    return output.DONE
