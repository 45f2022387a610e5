import shlex
from argparse import ArgumentParser, Namespace

from mentat_hf.cli import flags, output

PURPOSE = "fit soft labels to clinicians' ratings"


def configure(parser: ArgumentParser) -> None:
    flags.add_source(parser)
    methods = ["bayes", "variational", "paper", "bt", "published"]
    parser.add_argument(
        "--method", choices=methods, default="bayes", help="default: bayes; variational is quick but approximate"
    )
    parser.add_argument(
        "--ratings",
        metavar="PATH",
        help="a folder of files from `mentat survey`, jsPsych exports, or a table of question, rater, option, rating",
    )
    parser.add_argument("--bank", metavar="FILE", help="the bank of your own that was rated")
    parser.add_argument("--wrong-options", metavar="LIST", help="options to zero: mentat, none, or a JSON file")
    parser.add_argument(
        "--bootstrap", type=int, default=100, metavar="N", help="refits for paper, bt and published; 0 skips intervals"
    )
    parser.add_argument("--chains", type=int, metavar="N", help="default: 4")
    parser.add_argument("--warmup", type=int, metavar="N", help="for each chain (default: 300)")
    parser.add_argument("--draws", type=int, metavar="N", help="for each chain (default: 600)")
    parser.add_argument("--seed", type=int, default=0, help="for the sampler and the refits")
    parser.add_argument("--out", metavar="FILE", help="write the labels file; it holds answers, so keep it private")
    parser.add_argument("--html", metavar="FILE", help="write the panel's report; it is private too")
    parser.add_argument("--json", action="store_true", help="print the labels file in place of a summary")


def main(options: Namespace) -> int:
    from mentat_hf.api.labelling import fit_labels
    from mentat_hf.data.catalog import Catalog
    from mentat_hf.disk import write_whole
    from mentat_hf.files.ratings.folder import holds_returned_files
    from mentat_hf.outputs import Replaceable, require_safe_output
    from mentat_hf.report.panel.page import fit_tables
    from mentat_hf.report.terminal import Terminal

    needed = [options.ratings, options.bank, options.wrong_options]
    refusal = "holds a rater's ratings, which would be lost. Choose another name."
    not_ratings = Replaceable(lambda earlier: not holds_returned_files(earlier), refusal)
    require_safe_output(options.out, needed, replaces=not_ratings)
    require_safe_output(options.html, needed, options.out, replaces=not_ratings)
    settings = {
        name: value
        for name, value in flags.pick(
            options, ("method", "bootstrap", "chains", "warmup", "draws", "seed", "html")
        ).items()
        if value is not None
    }
    fitted = fit_labels(
        Catalog(options.source),
        ratings_path=options.ratings,
        bank_path=options.bank,
        wrong=options.wrong_options,
        tell=output.tell,
        **settings,
    )
    text = output.as_json(fitted.to_dict())
    output.warn(fitted.warnings)
    if options.json:
        print(text)
    else:
        for table in fit_tables(fitted.to_dict()):
            Terminal().grid(table)
    if options.html:
        output.tell(f"Wrote {options.html}. It holds questions, answers and raters' names: keep it private.")
    if options.out:
        write_whole(options.out, text + "\n")
        command = f"audit MODEL --bank {shlex.quote(options.bank)}" if options.bank else "score FILE"
        output.tell(f"Wrote {options.out}. Score with it: mentat {command} --labels {shlex.quote(options.out)}")
    elif not options.json:
        output.tell("The labels were not saved. Add --out FILE to keep them.")
    return output.DONE
