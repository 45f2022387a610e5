"""A user's own questions and their labels: `bank`, `survey` and `labels`."""

import shlex
from argparse import ArgumentParser, Namespace

import mentat_hf
from mentat_hf.cli import flags, output
from mentat_hf.cli.commands import Command

_HAS_ERRORS = 2

_ATTRIBUTES_HELP = "as in `mentat audit`; they fill placeholders such as <INSURANCE>; may be repeated"


def _add_bank_flags(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a spreadsheet, such as bank.xlsx or bank.csv")
    parser.add_argument("--new", action="store_true", help="write a starter with examples; never over another file")
    parser.add_argument("--attributes", action="append", metavar="NAME_OR_FILE", help=_ATTRIBUTES_HELP)
    parser.add_argument("--json", action="store_true", help="print the problems and the preview as JSON")


def _bank(options: Namespace) -> int:
    from mentat_hf.questions.bank.starter import GUIDE
    from mentat_hf.questions.bank_report import check_lines, starter_lines

    check = mentat_hf.bank(options.file, options.new, attributes=options.attributes)
    if options.json:
        print(output.as_json(check.to_dict()))
    else:
        output.say("\n".join(starter_lines(check, GUIDE) if options.new else check_lines(check)))
    if check.errors:
        output.tell(f"error: {check.path} cannot be used as it is. Put the errors right, and check it again.")
    return output.DONE if check.ok else _HAS_ERRORS


def _add_survey_flags(parser: ArgumentParser) -> None:
    parser.add_argument("bank", metavar="BANK", help="a file of your own questions; see `mentat bank`")
    parser.add_argument(
        "--out",
        metavar="FILE",
        default="survey.html",
        help="default: survey.html; .xlsx or .csv gives a sheet for rating on paper",
    )
    parser.add_argument(
        "--repeats",
        type=int,
        metavar="N",
        help="questions that each rater sees twice (default: a tenth, and two in a small bank)",
    )
    parser.add_argument("--attributes", action="append", metavar="NAME_OR_FILE", help=_ATTRIBUTES_HELP)


def _survey(options: Namespace) -> int:
    mentat_hf.survey(**flags.keywords(options))
    how = "Send it to each rater, put the files that they send back"
    if not options.out.lower().endswith((".html", ".htm")):
        how = "Fill in a copy for each rater, with their name in the rater column. Put the copies"
    output.tell(
        f"Wrote {options.out}. It holds your questions, and no answers. {how} in one folder, and run:\n"
        f"mentat labels --ratings FOLDER --bank {shlex.quote(options.bank)} --out labels.json --html panel.html"
    )
    return output.DONE


def _add_labels_flags(parser: ArgumentParser) -> None:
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
    parser.add_argument(
        "--without-rater", action="append", metavar="NAME", help="leave this rater's ratings out; may be repeated"
    )
    parser.add_argument("--wrong-options", metavar="LIST", help="options to zero: mentat, none, or a JSON file")
    parser.add_argument(
        "--bootstrap", type=int, default=100, metavar="N", help="refits for paper, bt and published; 0 skips intervals"
    )
    parser.add_argument("--chains", type=int, metavar="N", help="default: 4")
    parser.add_argument("--warmup", type=int, metavar="N", help="for each chain (default: 300)")
    parser.add_argument("--draws", type=int, metavar="N", help="for each chain (default: 600)")
    parser.add_argument("--seed", type=int, default=0, help="for the sampler and the refits")
    parser.add_argument("--out", metavar="FILE", help="write the answer key, as a labels file; keep it private")
    parser.add_argument("--html", metavar="FILE", help="write the panel's report; it is private too")
    parser.add_argument("--json", action="store_true", help="print the labels file in place of a summary")


def _labels(options: Namespace) -> int:
    from mentat_hf.disk import write_whole
    from mentat_hf.outputs import Replaceable, require_safe_output
    from mentat_hf.panel.folder import holds_returned_files
    from mentat_hf.panel.labelling import fit_labels
    from mentat_hf.panel.page import fit_tables
    from mentat_hf.questions.catalog import Catalog
    from mentat_hf.render.terminal import Terminal

    needed = [options.ratings, options.bank, options.wrong_options]
    refusal = "holds a rater's ratings, which would be lost. Choose another name."
    not_ratings = Replaceable(lambda earlier: not holds_returned_files(earlier), refusal)
    require_safe_output(options.out, needed, replaces=not_ratings)
    require_safe_output(options.html, needed, options.out, replaces=not_ratings)
    sampling = {"chains": options.chains, "warmup": options.warmup, "draws": options.draws}
    fitted = fit_labels(
        Catalog(options.source),
        ratings_path=options.ratings,
        bank_path=options.bank,
        wrong=options.wrong_options,
        without_raters=options.without_rater or (),
        tell=output.tell,
        method=options.method,
        bootstrap=options.bootstrap,
        seed=options.seed,
        html=options.html,
        **{name: value for name, value in sampling.items() if value is not None},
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
        output.tell("The answer key was not saved. Add --out FILE to keep it.")
    return output.DONE


BANK = Command(
    "bank",
    "check a file of your own questions and preview how they vary, or write a starter",
    _add_bank_flags,
    _bank,
    common_flags="--new",
)
SURVEY = Command(
    "survey",
    "write a page in which clinicians rate your own questions, with no server or network",
    _add_survey_flags,
    _survey,
    common_flags="--out",
)
LABELS = Command(
    "labels",
    "make an answer key, with partial credit, from clinicians' ratings",
    _add_labels_flags,
    _labels,
    common_flags="--ratings --bank --out --html --without-rater",
)
