"""Scoring answers that exist: `score`, `compare` and `rank`."""

from argparse import ArgumentParser, Namespace

import mentat_hf
from mentat_hf.cli import flags, output
from mentat_hf.cli.commands import Command


def _add_score_flags(parser: ArgumentParser) -> None:
    flags.add_source(parser)
    parser.add_argument("files", nargs="+", metavar="FILE", help="one for each model, unless you add --join")
    parser.add_argument("--join", action="store_true", help="the files are parts of one model's answers")
    flags.add_reading(parser)
    flags.add_scoring(parser)
    flags.add_audit(parser)
    flags.add_output(parser)


def _score(options: Namespace) -> int:
    from mentat_hf.answers.opening import open_files
    from mentat_hf.functions import named_config, picked, results_of
    from mentat_hf.options import read_options
    from mentat_hf.ranking.comparison import disambiguate
    from mentat_hf.scoring.scorer import make_scorer

    output.check_report(options, options.files)
    given = flags.keywords(options)
    reading, scorer = read_options(given), make_scorer(given)
    opened = open_files(options.files, reading, scorer.password, join=options.join)
    results = results_of(picked(opened, reading), scorer)
    if len(results) > 1:
        results = disambiguate(results, options.files if len(options.files) == len(results) else ())
    return output.show_results(options, results, named_config(reading))


def _add_compare_flags(parser: ArgumentParser) -> None:
    flags.add_source(parser)
    parser.add_argument("a", metavar="A", help="the earlier one: anything that score takes")
    parser.add_argument("b", metavar="B", help="the later one")
    flags.add_reading(parser)
    flags.add_scoring(parser)
    parser.add_argument(
        "--margin",
        type=float,
        metavar="POINTS",
        help="the largest gap or change that you accept (default: the runs', or 5)",
    )
    flags.add_output(parser, rows=False)


def _compare(options: Namespace) -> int:
    from mentat_hf.pages import comparison_document

    output.check_report(options, [options.a, options.b])
    comparison = mentat_hf.compare(**flags.keywords(options))
    output.show(options, comparison_document(comparison, details=options.details), comparison.to_dict)
    return output.status_of([comparison.a, comparison.b])


def _add_rank_flags(parser: ArgumentParser) -> None:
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


def _rank(options: Namespace) -> int:
    from mentat_hf.ranking.report import ranking_document

    output.check_report(options, [*options.files, *options.beside])
    keywords = flags.keywords(options)
    ranking = mentat_hf.rank(keywords.pop("files"), **keywords)
    output.show(options, ranking_document(ranking, details=options.details), ranking.to_dict)
    if options.tables:
        output.tell(f"Wrote the tables and figures to {options.tables}.")
    return output.DONE


SCORE = Command(
    "score",
    "score predictions, run files, harness logs or the authors' result pickles",
    _add_score_flags,
    _score,
    common_flags="--html --full --json --labels --margin --join --source",
)
COMPARE = Command(
    "compare",
    "say which of two models or runs is better, and by how much",
    _add_compare_flags,
    _compare,
    common_flags="--margin --html --full --json --source",
)
RANK = Command(
    "rank",
    "rank any number of models in one table, beside the clinicians",
    _add_rank_flags,
    _rank,
    common_flags="--html --tables --beside --config --json --source",
)
