"""The commands. Nothing heavy is imported here, so that --help is quick."""

from argparse import ArgumentParser
from importlib import import_module

from mentat_hf.version import VERSION

COMMANDS = (
    "audit",
    "run",
    "score",
    "grade",
    "compare",
    "rank",
    "prompts",
    "bank",
    "survey",
    "labels",
    "export",
    "publish",
    "lm-eval-path",
)


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="mentat",
        description="Test language models on the MENTAT psychiatry benchmark.",
        epilog="Set MENTAT_PASSWORD for the real data, or add --source sample to try any command without it.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"mentat-hf {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"mentat_hf.cli.commands.{name.replace('-', '_')}")
        # Abbreviations would break as soon as a flag is added.
        own = commands.add_parser(name, help=module.PURPOSE, description=module.PURPOSE, allow_abbrev=False)
        own.set_defaults(main=module.main)
        module.configure(own)
    return parser
