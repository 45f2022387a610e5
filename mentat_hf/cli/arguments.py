"""The parser of all commands. Nothing heavy is imported here, so that --help is quick."""

from argparse import Action, ArgumentParser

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
        description="Test language models on the MENTAT psychiatry benchmark. To test one for bias, begin with audit.",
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
        _show_first(subparser, command.common_flags.split())
        operands = [_operand(action) for action in subparser._actions if not action.option_strings]
        subparser.usage = subparser.usage or " ".join(["%(prog)s", *operands, "[options]"])
    return parser


def _show_first(parser: ArgumentParser, flags: list[str]) -> None:
    """Each flag is added to the group of its topic, and argparse has no public way to move one."""
    actions = [parser._option_string_actions[flag] for flag in flags]
    for group in parser._action_groups:
        group._group_actions[:] = [action for action in group._group_actions if action not in actions]
    parser.add_argument_group("common options")._group_actions.extend(actions)
    parser._action_groups.insert(1, parser._action_groups.pop())
    parser._optionals.title = "other options" if flags else "options"


def _operand(action: Action) -> str:
    return {"+": "{}...", "?": "[{}]"}.get(str(action.nargs), "{}").format(action.metavar)
