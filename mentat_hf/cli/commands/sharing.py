"""Handing the benchmark to other tools: `export`, `publish` and `lm-eval-path`."""

from argparse import ArgumentParser, Namespace

import mentat_hf
from mentat_hf.cli import flags, output
from mentat_hf.cli.commands import Command


def _add_export_flags(parser: ArgumentParser) -> None:
    flags.add_source(parser)
    parser.add_argument("folder", metavar="DIR")
    parser.add_argument(
        "--with-labels", action="store_true", help="include answers: for a local folder or a private repository"
    )


def _export(options: Namespace) -> int:
    folder = mentat_hf.export(options.folder, with_labels=options.with_labels, source=options.source)
    output.warn_if_sample(options.source)
    output.say(
        f"Exported to {folder}, " + ("with labels: keep it private." if options.with_labels else "without labels.")
    )
    return output.DONE


def _add_publish_flags(parser: ArgumentParser) -> None:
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


def _publish(options: Namespace) -> int:
    steps = mentat_hf.publish(**flags.keywords(options))
    output.warn_if_sample(options.source)
    print("Dry run: nothing was sent. The steps would be:" if options.dry_run else "Done:", *steps, sep="\n  ")
    return output.DONE


def _add_lm_eval_path_flags(parser: ArgumentParser) -> None:
    """It takes no flags."""


def _lm_eval_path(options: Namespace) -> int:
    print(mentat_hf.lm_eval_path())
    return output.DONE


EXPORT = Command("export", "write a dataset repository for the Hugging Face Hub", _add_export_flags, _export)
PUBLISH = Command("publish", "upload a private, gated dataset repository", _add_publish_flags, _publish)
LM_EVAL_PATH = Command(
    "lm-eval-path", "print the folder to pass to lm-eval as --include_path", _add_lm_eval_path_flags, _lm_eval_path
)
