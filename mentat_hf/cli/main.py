"""Parsing a command and running it, so that a mistake, Ctrl-C or a closed pipe ends in a message and an exit status."""

import atexit
import errno
import gc
import os
import signal
import sys
import threading
import warnings
from argparse import ArgumentParser
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from mentat_hf.cli import output
from mentat_hf.cli.commands import COMMANDS
from mentat_hf.errors import MentatError, MentatWarning
from mentat_hf.version import VERSION

USER_MISTAKE, INTERRUPTED, BROKEN_PIPE = 2, 130, 141
_UNWRITABLE = (errno.ENOSPC, errno.EBADF, errno.EFBIG, errno.EDQUOT, errno.EIO)
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # Rows live to the end, and Python's default spends a tenth of the time on them.


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS, 50)
    atexit.register(gc.freeze)  # Nor need they be collected on the way out.
    try:
        with _interruptible():
            return _run_command(arguments)
    except KeyboardInterrupt:
        resumes = any(command.resumes for command in COMMANDS if [command.name] == arguments[:1])
        saved = " The replies so far are saved: run the same command to go on." if resumes else ""
        print(f"Interrupted.{saved}", file=sys.stderr)
        return INTERRUPTED


def build_parser(names: Collection[str]) -> ArgumentParser:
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
        if command.name in names:  # Making the options takes as long as all the rest of `mentat --help`.
            from mentat_hf.cli.flags import add_options

            add_options(subparser, command)
    return parser


def _dispatch(keywords: dict[str, Any]) -> int:
    from mentat_hf import options

    command = keywords.pop("command")
    shown = {name: keywords.pop(name) for name in vars(getattr(options, command.showing)()) if name in keywords}
    showing = options.Showing(**shown)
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
            return _dispatch(vars(build_parser(arguments[:1]).parse_args(arguments)))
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
