"""A command's flags, from the declarations of its options."""

import inspect
from argparse import SUPPRESS, ArgumentParser
from dataclasses import MISSING, Field, fields
from typing import Any, get_args

from mentat_hf import options
from mentat_hf.cli.commands import Command
from mentat_hf.keywords import flag_of


def add_options(parser: ArgumentParser, command: Command) -> None:
    """The common flags first, and then each under the docstring of the group that declares it."""
    sections = {"Common options": parser.add_argument_group("Common options")}
    usage = ["%(prog)s"]
    for group in (
        group for name in (command.options, command.showing) for group in getattr(options, name).__mro__[:-1]
    ):
        for member in fields(group):
            declared = member.metadata["option"]
            if declared.help is None or member.name not in inspect.get_annotations(group):
                continue
            if member.kw_only or declared.as_flag:
                title = "Common options" if member.name in command.common.split() else str(group.__doc__)
                if title not in sections:
                    sections[title] = parser.add_argument_group(title)
                flag, settings = _flag(member)
                sections[title].add_argument(flag, dest=member.name, default=SUPPRESS, **settings)
            else:
                count = "+" if declared.repeated else None if member.default is MISSING else "?"
                parser.add_argument(member.name, metavar=declared.value, help=declared.help, nargs=count)
                usage.append({"+": "{}...", "?": "[{}]", None: "{}"}[count].format(declared.value))
    parser.usage = " ".join([*usage, "[options]"])


def _flag(member: Field[Any]) -> tuple[str, dict[str, Any]]:
    """Its name and its settings for argparse. Its value stays text, which the option's own check converts."""
    declared = member.metadata["option"]
    if member.default is True:
        return flag_of(f"no_{member.name}"), {"action": "store_false", "help": declared.help}
    if member.default is False:
        return flag_of(member.name), {"action": "store_true", "help": declared.help}
    choices = [choice for choice in get_args(member.type) if isinstance(choice, str)]
    default = f" (default: {member.default})" if member.default else ""
    return flag_of(member.name), {
        "action": "append" if declared.repeated else "store",
        "metavar": "|".join(choices) or declared.value,
        "help": declared.help + default + ("; may be repeated" if declared.repeated else ""),
    }
