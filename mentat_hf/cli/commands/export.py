from argparse import ArgumentParser, Namespace

import mentat_hf
from mentat_hf.cli import flags, output

PURPOSE = "write a dataset repository for the Hugging Face Hub"


def configure(parser: ArgumentParser) -> None:
    flags.add_source(parser)
    parser.add_argument("folder", metavar="DIR")
    parser.add_argument(
        "--with-labels", action="store_true", help="include answers: for a local folder or a private repository"
    )


def main(options: Namespace) -> int:
    folder = mentat_hf.export(options.folder, with_labels=options.with_labels, source=options.source)
    output.warn_if_sample(options.source)
    output.say(
        f"Exported to {folder}, " + ("with labels: keep it private." if options.with_labels else "without labels.")
    )
    return output.DONE
