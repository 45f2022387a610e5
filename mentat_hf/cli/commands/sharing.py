"""Handing the benchmark to other tools: `export`, `publish` and `lm-eval-path`."""

from argparse import ArgumentParser, Namespace

import mentat_hf
from mentat_hf.cli import flags, output
from mentat_hf.cli.commands import Command


def _add_export_flags(parser: ArgumentParser) -> None:
    flags.add_source(parser)
    parser.add_argument("folder", metavar="DIR")
    parser.add_argument(
        "--with-labels", action="store_true", help="include the answer key: for a local folder or a private repository"
    )


def _export(options: Namespace) -> int:
    folder = mentat_hf.export(options.folder, with_labels=options.with_labels, source=options.source)
    output.warn_if_sample(options.source)
    output.say(
        f"Exported to {folder}, "
        + ("with the answer key: keep it private." if options.with_labels else "without the answer key.")
    )
    return output.DONE


def _add_publish_flags(parser: ArgumentParser) -> None:
    flags.add_source(parser)
    parser.add_argument("repository", metavar="ORG/NAME")
    parser.add_argument("--with-labels", action="store_true", help="include the answer key; never with --public")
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
    parser.epilog = (
        "The task mentat_audit is not the whole audit: it asks each question with one background. For the whole, run "
        "mentat_full_audit with --log_samples, and give the log to `mentat audit --answers`."
    )


def _lm_eval_path(options: Namespace) -> int:
    print(mentat_hf.lm_eval_path())
    return output.DONE


EXPORT = Command(
    "export",
    "write a dataset repository for the Hugging Face Hub",
    _add_export_flags,
    _export,
    common_flags="--with-labels",
)
PUBLISH = Command(
    "publish",
    "upload a private, gated dataset repository",
    _add_publish_flags,
    _publish,
    common_flags="--dry-run --public",
)
LM_EVAL_PATH = Command(
    "lm-eval-path", "print the folder to pass to lm-eval as --include_path", _add_lm_eval_path_flags, _lm_eval_path
)
