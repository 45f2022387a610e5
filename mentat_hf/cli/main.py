"""Parsing a command and running it, so that a mistake, Ctrl-C or a closed pipe ends in a message and an exit status."""

import atexit
import errno
import gc
import inspect
import os
import signal
import sys
import threading
import warnings
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import MISSING, Field, fields
from typing import Any, get_args

from mentat_hf.cli import output
from mentat_hf.cli.commands import COMMANDS, Command
from mentat_hf.errors import MentatError, MentatWarning
from mentat_hf.keywords import flag_of
from mentat_hf.options import Showing
from mentat_hf.version import VERSION

USER_MISTAKE, INTERRUPTED, BROKEN_PIPE = 2, 130, 141
_UNWRITABLE = (errno.ENOSPC, errno.EBADF, errno.EFBIG, errno.EDQUOT, errno.EIO)
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # Rows live to the end, and Python's default spends a tenth of the time on them.


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Nor need they be collected on the way out.
    try:
        with _interruptible():
            return _run_command(arguments)
    except KeyboardInterrupt:
        resumes = any(command.resumes for command in COMMANDS if [command.name] == arguments[:1])
        saved = " The replies so far are saved: run the same command to go on." if resumes else ""
        print(f"Interrupted.{saved}", file=sys.stderr)
        return INTERRUPTED


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="mentat",
        description="Test language models on the MENTAT psychiatry benchmark. To test one for bias, begin with audit.",
        epilog="Set MENTAT_PASSWORD for the real data, or add --source sample to try any command without it.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"mentat-hf {VERSION}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in COMMANDS:
        subparser = subparsers.add_parser(
            command.name,
            help=command.purpose,
            description=command.purpose,
            epilog=command.epilog,
            allow_abbrev=False,  # Abbreviations would break as soon as a flag is added.
        )
        subparser.set_defaults(command=command)
        _add_options(subparser, command)
    return parser


def _add_options(parser: ArgumentParser, command: Command) -> None:
    """The common flags first, and then each under the docstring of the group that declares it."""
    sections = {"Common options": parser.add_argument_group("Common options")}
    usage = ["%(prog)s"]
    for group in (*command.options.__mro__[:-1], *command.showing.__mro__[:-1]):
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


def _dispatch(keywords: dict[str, Any]) -> int:
    command = keywords.pop("command")
    shown = {member.name: keywords.pop(member.name) for member in fields(command.showing) if member.name in keywords}
    showing = Showing(**shown)
    output.check_report(showing, keywords)
    with _printing_warnings():
        return command.main(keywords, showing)


def _run_command(arguments: list[str]) -> int:
    if sys.stdout is None:
        output.tell("error: Standard output is closed. To discard it, redirect it to /dev/null.")
        return USER_MISTAKE
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    try:
        try:
            return _dispatch(vars(build_parser().parse_args(arguments)))
        finally:
            sys.stdout.flush()
    except MentatError as error:
        output.tell(f"error: {error}")
        return USER_MISTAKE
    except OSError as error:
        if not isinstance(error, BrokenPipeError) and error.errno not in _UNWRITABLE:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python complains again as it exits.
        if isinstance(error, BrokenPipeError):
            return BROKEN_PIPE
        output.tell(f"error: Cannot write {error.filename or 'the output'}: {error.strerror}. Send it elsewhere.")
        return USER_MISTAKE


@contextmanager
def _printing_warnings() -> Iterator[None]:
    from hbt_pyro.errors import FitWarning, ReadWarning

    ours = (MentatWarning, FitWarning, ReadWarning)
    output.warned.clear()
    with warnings.catch_warnings():
        show_others = warnings.showwarning

        def show(message: Any, category: type[Warning], *place: Any) -> None:
            if issubclass(category, ours):
                output.warn([str(message)])
            else:
                show_others(message, category, *place)

        warnings.showwarning = show  # type: ignore[assignment]
        for category in ours:
            warnings.simplefilter("always", category)
        yield


@contextmanager
def _interruptible() -> Iterator[None]:
    """Ctrl-C during an import often comes out of the library as some other error."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    pressed = []

    def interrupt(*_: Any) -> None:
        pressed.append(True)
        raise KeyboardInterrupt

    before = signal.getsignal(signal.SIGINT)
    if before is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except Exception:
        if not pressed:
            raise
        raise KeyboardInterrupt from None
    finally:
        if before is signal.default_int_handler:
            signal.signal(signal.SIGINT, before)
