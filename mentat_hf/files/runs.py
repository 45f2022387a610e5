"""The run file: a header line, then one line for each reply, only ever appended to."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, RunError
from mentat_hf.records.responses import Response, RunEntry
from mentat_hf.schema import Format

RUN = Format("run file", 1, dict, "Run again with another --out.")
_KIND = "mentat-run"
_OPENING = json.dumps({"kind": _KIND})[:-1].encode()
_SECONDS_BETWEEN_SYNCS = 1.0
_FIELD_TYPES: dict[str, Any] = {
    "id": str,
    "sample": int,
    "prompt_sha256": str,
    "text": str,
    "index": int,
    "probabilities": list,
    "letter_mass": int | float,
    "truncated": bool,
    "refused": bool,
    "input_tokens": int,
    "output_tokens": int,
    "served_by": str,
    "adapted": list,
}


@dataclass(frozen=True)
class Header:
    """Everything that must stay the same for a run to go on."""

    model: str
    revision: str | None
    settings: dict[str, Any]
    data: dict[str, Any]


@dataclass
class RunFile:
    name: str
    header: Header
    replies: dict[tuple[str, int], RunEntry] = field(default_factory=dict)
    whole_bytes: int = 0
    """Where the last whole line ends. What follows was torn by a crash or a full disk."""

    def add(self, reply: RunEntry) -> None:
        self.replies[reply.id, reply.sample] = reply


def is_run_file(data: bytes) -> bool:
    return bool(re.search(rb'"kind":\s*"%b"' % _KIND.encode(), data.split(b"\n", 1)[0][:100_000]))


def read_run(name: str, data: bytes) -> RunFile:
    run: RunFile | None = None
    end = 0
    for number, line in enumerate(data.splitlines(keepends=True), 1):
        end += len(line)
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            if run and end == len(data):
                break
            record = None
        try:
            if run is None:
                RUN.require_version(record, name)
                run = RunFile(name, _header(record))
            else:
                reply = _reply(record)
                if run.replies.setdefault((reply.id, reply.sample), reply) is not reply:
                    raise InputError(f"{name}, line {number}: duplicate id {reply.id!r}. Remove one of the lines.")
        except (AttributeError, KeyError, TypeError):
            raise InputError(
                f"{name}, line {number}, is damaged. Delete that line, and run again to replace its reply."
            ) from None
        run.whole_bytes = end
    if run is None:
        raise InputError(f"{name} holds no run.")
    return run


def _header(record: dict[str, Any]) -> Header:
    header = Header(record["model"], record["revision"], record["settings"], record["data"])
    expected: list[tuple[Any, Any]] = [
        (header.model, str),
        *((header.settings[key], kind) for key, kind in {"task": str, "samples": int, "shots": int}.items()),
        *(
            (header.data[key], kind)
            for key, kind in {"configs": list, "digest": str, "sample": bool, "questions": list | None}.items()
        ),
    ]
    if not all(isinstance(value, kind) for value, kind in expected):
        raise TypeError
    return header


def _reply(record: dict[str, Any]) -> RunEntry:
    known = {key: value for key, value in record.items() if key in _FIELD_TYPES and value is not None}
    masses = known.pop("probabilities", None)
    if not all(isinstance(value, _FIELD_TYPES[key]) for key, value in known.items()):
        raise TypeError
    response = Response(
        probabilities=None if masses is None else tuple(mass * 1.0 for mass in masses),
        **{key: known.pop(key) for key in ("text", "index", "letter_mass", "truncated", "refused") if key in known},
    )
    return RunEntry(response=response, **{**known, "adapted": tuple(map(str, known.get("adapted", ())))})


def _record(reply: RunEntry) -> dict[str, Any]:
    flat = {**asdict(reply), **asdict(reply.response)}
    return {
        key: flat[key] for key in _FIELD_TYPES if flat[key] is not None and flat[key] is not False and flat[key] != ()
    }


class RunWriter:
    def __init__(self, run: RunFile, descriptor: int) -> None:
        self.run, self._descriptor, self._synced = run, descriptor, time.monotonic()

    def append(self, reply: RunEntry) -> None:
        self.write(json.dumps(_record(reply)).encode() + b"\n")
        self.run.add(reply)

    def write(self, data: bytes) -> None:
        try:
            while data:
                data = data[os.write(self._descriptor, data) :]
            if time.monotonic() - self._synced > _SECONDS_BETWEEN_SYNCS:
                os.fsync(self._descriptor)
                self._synced = time.monotonic()
        except OSError as error:
            raise RunError(
                f"Cannot write to {self.run.name}: {error.strerror}. The replies so far are saved; "
                "free some space and run the same command to go on."
            ) from None


@contextmanager
def open_run(path: PathLike, header: Header) -> Iterator[RunWriter]:
    """Start a run file, or go on with one that has the same header. One writer at a time."""
    file = Path(path).resolve()
    lock = FileLock(file.with_name(f".{file.name}.lock"), timeout=0)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
        data = file.read_bytes() if file.is_file() else b""
        run = _resumed(str(path), data, header)
        descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0), 0o600)
    except Timeout:
        raise RunError(f"Another run is writing to {path}. Wait for it, or choose another --out.") from None
    except BaseException as error:
        lock.release()
        if isinstance(error, OSError):
            raise RunError(f"Cannot open {path}: {error.strerror}. Choose another --out.") from None
        raise
    try:
        writer = RunWriter(run, descriptor)
        if run.whole_bytes < len(data):
            os.ftruncate(descriptor, run.whole_bytes)
        if not run.whole_bytes:
            writer.write(json.dumps({"kind": _KIND, "format": RUN.version, **asdict(header)}).encode() + b"\n")
        elif not data[: run.whole_bytes].endswith(b"\n"):
            writer.write(b"\n")
        yield writer
    finally:
        os.close(descriptor)
        lock.release()


def _resumed(name: str, data: bytes, header: Header) -> RunFile:
    if b"\n" not in data and _OPENING.startswith(data[: len(_OPENING)]):  # New, or torn within its header.
        return RunFile(name, header)
    if not is_run_file(data):
        raise RunError(f"{name} exists and is not a run file. It was left as it is: choose another --out.")
    run = read_run(name, data)
    if not run.replies:  # Nothing to lose, as after a mistyped model name.
        return RunFile(name, header)
    before, now = _flat(run.header), _flat(header)
    if changed := [key for key in {**before, **now} if before.get(key) != now.get(key)]:
        listed = "; ".join(
            f"{key} was {str(before.get(key))[:80]}, now {str(now.get(key))[:80]}" for key in changed[:4]
        )
        raise RunError(f"{name} was run with other settings ({listed}). Use those again, or choose another --out.")
    return run


def _flat(header: Header) -> dict[str, Any]:
    return {
        "model": header.model,
        "revision": header.revision,
        **header.settings,
        **{f"data {key}": value for key, value in header.data.items()},
    }
