from argparse import ArgumentParser, Namespace

import mentat_hf
from mentat_hf.cli import flags, output

PURPOSE = "upload a private, gated dataset repository"


def configure(parser: ArgumentParser) -> None:
    flags.add_source(parser)
    parser.add_argument("repository", metavar="ORG/NAME")
    parser.add_argument("--with-labels", action="store_true", help="include answers; never with --public")
    parser.add_argument("--public", action="store_true", help="make it public, still gated, once the upload is whole")
    parser.add_argument(
        "--gated", choices=["manual", "auto"], default="manual", help="how access is granted (default: manual)"
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="build the export and list the steps, without contacting the Hub"
    )


def main(options: Namespace) -> int:
    steps = mentat_hf.publish(
        options.repository, **flags.pick(options, ("with_labels", "public", "gated", "dry_run", "source"))
    )
    output.warn_if_sample(options.source)
    print("Dry run: nothing was sent. The steps would be:" if options.dry_run else "Done:", *steps, sep="\n  ")
    return output.DONE
