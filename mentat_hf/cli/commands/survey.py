import shlex
from argparse import ArgumentParser, Namespace

import mentat_hf
from mentat_hf.cli import flags, output

PURPOSE = "write a page in which clinicians rate your own questions, with no server or network"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("bank", metavar="BANK", help="a file of your own questions; see `mentat bank`")
    parser.add_argument("--out", metavar="FILE", default="survey.html", help="default: survey.html")
    parser.add_argument(
        "--repeats",
        type=int,
        metavar="N",
        help="questions that each rater sees twice (default: a tenth, and two in a small bank)",
    )
    parser.add_argument(
        "--attributes", metavar="FILE", help="YAML or JSON with the texts for placeholders such as <INSURANCE>"
    )


def main(options: Namespace) -> int:
    mentat_hf.survey(**flags.keywords(options))
    output.tell(
        f"Wrote {options.out}. It holds your questions, and no answers. Send it to each rater, put the files that "
        f"they send back in one folder, and run:\n"
        f"mentat labels --ratings FOLDER --bank {shlex.quote(options.bank)} --out labels.json --html panel.html"
    )
    return output.DONE
