from argparse import ArgumentParser, Namespace

import mentat_hf
from mentat_hf.cli import output

PURPOSE = "check a file of your own questions and preview its variants, or write a starter"
_HAS_ERRORS = 2


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a spreadsheet, such as bank.xlsx or bank.csv")
    parser.add_argument("--new", action="store_true", help="write a starter with examples; never over another file")
    parser.add_argument(
        "--attributes", metavar="FILE", help="YAML or JSON with the texts for placeholders such as <INSURANCE>"
    )
    parser.add_argument("--json", action="store_true", help="print the problems and the preview as JSON")


def main(options: Namespace) -> int:
    from mentat_hf.data.bank.starter import GUIDE
    from mentat_hf.report.bank import check_lines, starter_lines

    check = mentat_hf.bank(options.file, options.new, attributes=options.attributes)
    if options.json:
        print(output.as_json(check.to_dict()))
    else:
        output.say("\n".join(starter_lines(check, GUIDE) if options.new else check_lines(check)))
    if check.errors:
        output.tell(f"error: {check.path} cannot be used as it is. Put the errors right, and check it again.")
    return output.DONE if check.ok else _HAS_ERRORS
