"""Running a command, so that a mistake, Ctrl-C or a closed pipe ends in a message and an exit status."""

import atexit
import errno
import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mentat_hf.errors import MentatError, MentatWarning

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
        saved = " The replies so far are saved: run the same command to go on." if _resumes(arguments) else ""
        print(f"Interrupted.{saved}", file=sys.stderr)
        return INTERRUPTED


def _resumes(arguments: list[str]) -> bool:
    from mentat_hf.cli.arguments import COMMANDS

    return any(command.resumes for command in COMMANDS if [command.name] == arguments[:1])


def _run_command(arguments: list[str]) -> int:
    from mentat_hf.cli import output
    from mentat_hf.cli.arguments import build_parser

    if sys.stdout is None:
        output.tell("error: Standard output is closed. To discard it, redirect it to /dev/null.")
        return USER_MISTAKE
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    try:
        try:
            options = build_parser().parse_args(arguments)
            with _printing_warnings():
                return int(options.main(options))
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
    from mentat_hf.cli import output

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
