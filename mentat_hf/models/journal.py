"""A journal: a header line, then one JSON line for each entry, appended so that nothing paid for is lost.

Run files and graded files are journals. One writer holds the lock, and goes on from the last whole line.
"""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from mentat_hf.disk import PathLike
from mentat_hf.errors import MentatError, RunError

_SECONDS_BETWEEN_SYNCS = 1.0


class Line(NamedTuple):
    text: bytes
    place: str
    """Its file and number, for a message."""
    end: int
    """The size of the file up to and with this line."""


def split_lines(lines: Iterable[bytes]) -> Iterator[bytes]:
    """A binary file's lines, with their ends. By itself it does not part them at a lone carriage return."""
    return (part for line in lines for part in line.splitlines(keepends=True))


def read_lines(name: str, lines: Iterable[bytes]) -> Iterator[Line]:
    """The header, then each entry. A last entry that a crash or a full disk has torn is left out."""
    last, end = None, 0
    for number, text in enumerate(split_lines(lines), 1):
        end += len(text)
        if text.strip():
            yield from [last] if last else []
            last = Line(text, f"{name}, line {number}," if last else name, end)
    if last:
        with suppress(ValueError, RecursionError):
            if last.place != name:
                json.loads(last.text)
            yield last


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """One writer at a time."""
    from filelock import FileLock, Timeout  # Not at the top: it slows the commands that only read.

    file = Path(path).resolve()
    marker = file.with_name(f".{file.name}.lock")
    lock = FileLock(marker, timeout=0)
    with as_run_errors(path):
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise RunError(f"Another run is writing to {path}. Wait for it, or choose another --out.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # While it is held, so that no other run can hold a file that is then removed.
            marker.unlink()
        lock.release()


@contextmanager
def appending(path: PathLike, error: type[MentatError]) -> Iterator[Callable[[bytes], None]]:
    """A function that adds a line after the last whole one. A failed write raises `error`."""
    synced = time.monotonic()

    def append(line: bytes) -> None:
        nonlocal synced
        try:
            while line:
                line = line[file.write(line) :]
            if time.monotonic() - synced > _SECONDS_BETWEEN_SYNCS:
                os.fsync(file.fileno())
                synced = time.monotonic()
        except OSError as cause:
            raise error(
                f"Cannot write to {path}: {cause.strerror}. The replies so far are saved; "
                "free some space and run the same command to go on."
            ) from None

    with as_run_errors(path):
        file = Path(path).open("ab", buffering=0)  # noqa: SIM115
    with file:
        if Path(path).is_file():
            with Path(path).open("rb") as lines:
                last = max(read_lines(str(path), lines), key=lambda line: line.end)
            file.truncate(last.end)
            append(b"" if last.text.endswith(b"\n") else b"\n")
        yield append


@contextmanager
def as_run_errors(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(f"Cannot open {path}: {error.strerror}. Choose another --out.") from None
