"""A journal: a header line, then one JSON line for each entry, appended so that nothing paid for is lost.

Run files and graded files are journals. One writer holds the lock, reads what is there, and goes on from its last
whole line.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, MentatError, RunError
from mentat_hf.schema import Format

_SECONDS_BETWEEN_SYNCS = 1.0


@dataclass
class Line:
    text: bytes
    number: int
    place: str
    """Its file and number, for a message."""
    end: int
    """The size of the file up to and with this line."""
    format: Format[Any]

    @cached_property
    def stored(self) -> Any:
        return self.format.load(self.text, self.place)


class Journal:
    """The open end of a journal."""

    def __init__(self, path: PathLike, descriptor: int, entries: str, error: type[MentatError]) -> None:
        self._path, self._descriptor, self._entries, self._error = path, descriptor, entries, error
        self._synced = time.monotonic()

    def append(self, line: bytes) -> None:
        try:
            while line:
                line = line[os.write(self._descriptor, line) :]
            if time.monotonic() - self._synced > _SECONDS_BETWEEN_SYNCS:
                os.fsync(self._descriptor)
                self._synced = time.monotonic()
        except OSError as error:
            raise self._error(
                f"Cannot write to {self._path}: {error.strerror}. The {self._entries} so far are saved; "
                "free some space and run the same command to go on."
            ) from None


def read_lines(name: str, data: bytes, header: Format[Any], entry: Format[Any]) -> Iterator[Line]:
    """The header, then each entry. A last line that a crash or a full disk has torn is left out."""
    end, is_header, last_end = 0, True, len(data.rstrip())
    for number, text in enumerate(data.splitlines(keepends=True), 1):
        end += len(text)
        if not text.strip():
            continue
        if is_header:
            yield Line(text, number, name, end, header)
        elif end < last_end or _is_whole(text, entry):
            yield Line(text, number, f"{name}, line {number},", end, entry)
        is_header = False


def _is_whole(text: bytes, entry: Format[Any]) -> bool:
    try:
        entry.load(text, "")
    except InputError:
        return False
    return True


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """One writer at a time."""
    file = Path(path).resolve()
    marker = file.with_name(f".{file.name}.lock")
    lock = FileLock(marker, timeout=0)
    with as_run_errors(path):
        file.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    try:
        yield
    finally:
        with suppress(OSError):  # While it is held, so that no other run can hold a file that is then removed.
            marker.unlink()
        lock.release()


@contextmanager
def resume(path: PathLike, whole_bytes: int, *, entries: str, error: type[MentatError]) -> Iterator[Journal]:
    """Keep the first `whole_bytes`, and append after them. A failed write raises `error`, naming the `entries`."""
    file = Path(path)
    with as_run_errors(path):
        descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0), 0o600)
    try:
        journal = Journal(path, descriptor, entries, error)
        data = file.read_bytes() if file.is_file() else b""
        if whole_bytes < len(data):
            os.ftruncate(descriptor, whole_bytes)
        if whole_bytes and not data[:whole_bytes].endswith(b"\n"):
            journal.append(b"\n")
        yield journal
    finally:
        os.close(descriptor)


@contextmanager
def as_run_errors(path: PathLike) -> Iterator[None]:
    try:
        yield
    except Timeout:
        raise RunError(f"Another run is writing to {path}. Wait for it, or choose another --out.") from None
    except OSError as error:
        raise RunError(f"Cannot open {path}: {error.strerror}. Choose another --out.") from None
