"""The parser of all commands. Nothing heavy is imported here, so that --help is quick."""

from argparse import ArgumentParser

from mentat_hf.cli.commands import banks, grading, prompting, running, scoring, sharing
from mentat_hf.version import VERSION

COMMANDS = (
    running.AUDIT,
    running.RUN,
    scoring.SCORE,
    grading.GRADE,
    scoring.COMPARE,
    scoring.RANK,
    prompting.PROMPTS,
    banks.BANK,
    banks.SURVEY,
    banks.LABELS,
    sharing.EXPORT,
    sharing.PUBLISH,
    sharing.LM_EVAL_PATH,
)


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="mentat",
        description="Test language models on the MENTAT psychiatry benchmark.",
        epilog="Set MENTAT_PASSWORD for the real data, or add --source sample to try any command without it.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"mentat-hf {VERSION}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for command in COMMANDS:
        # Abbreviations would break as soon as a flag is added.
        subparser = subparsers.add_parser(
            command.name, help=command.purpose, description=command.purpose, allow_abbrev=False
        )
        subparser.set_defaults(main=command.main)
        command.add_flags(subparser)
    return parser
