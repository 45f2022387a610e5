from argparse import ArgumentParser, Namespace

from mentat_hf.cli import flags, output

PURPOSE = "score predictions, run files, harness logs or the authors' result pickles"


def configure(parser: ArgumentParser) -> None:
    flags.add_source(parser)
    parser.add_argument("files", nargs="+", metavar="FILE")
    parser.add_argument("--join", action="store_true", help="the files are parts of one model's answers")
    flags.add_reading(parser)
    flags.add_scoring(parser)
    flags.add_audit(parser)
    flags.add_output(parser)


def main(options: Namespace) -> int:
    from mentat_hf.api.opening import open_files
    from mentat_hf.api.options import read_options
    from mentat_hf.api.scorer import make_scorer
    from mentat_hf.api.scores import named_config, picked, results_of
    from mentat_hf.scoring.comparison import disambiguate

    output.check_report(options, options.files)
    given = flags.keywords(options)
    reading, scorer = read_options(given), make_scorer(given)
    results = results_of(
        picked(open_files(options.files, reading, scorer.password, join=options.join), reading), scorer
    )
    if len(results) > 1:
        results = disambiguate(results, options.files if len(options.files) == len(results) else ())
    return output.show_results(options, results, named_config(reading))
