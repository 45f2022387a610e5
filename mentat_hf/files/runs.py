"""The run file: a header line, then one line for each reply."""

import json
from dataclasses import dataclass, field, replace

from mentat_hf.errors import InputError
from mentat_hf.files.run_header import MOST_SAMPLES, Header
from mentat_hf.records.responses import Response, RunEntry
from mentat_hf.schema import RUN_KIND, Format, states_kind

DESIGN_ENDING = ".design"
"""Not `.jsonl`, which a pattern for run files would match."""
MAX_HEADER_BYTES = 30_000_000


@dataclass(frozen=True)
class _Line:
    """A RunEntry and its Response, flat. What is None, false or empty is not written."""

    id: str
    sample: int
    prompt_sha256: str
    text: str | None = None
    index: int | None = None
    probabilities: tuple[float, ...] | None = None
    letter_mass: float | None = None
    truncated: bool | None = None
    refused: bool | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    served_by: str | None = None
    adapted: tuple[str, ...] | None = None


RUN = Format("run file", 1, Header, "Restore its first line, or run again with another --out.")
_LINE = Format("reply", RUN.version, _Line, "Delete that line, and run again to replace it.")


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
    return states_kind(data[:MAX_HEADER_BYTES].lstrip().partition(b"\n")[0], RUN_KIND)


def read_header(name: str, line: bytes) -> Header:
    header = RUN.read(RUN.load(line, name), name)
    if not 1 <= header.settings.samples <= MOST_SAMPLES:
        raise RUN.damaged(name, f"settings.samples is not from 1 to {MOST_SAMPLES:,}")
    return header


def read_run(name: str, data: bytes) -> RunFile:
    run: RunFile | None = None
    end = 0
    for number, line in enumerate(data.splitlines(keepends=True), 1):
        end += len(line)
        if not line.strip():
            continue
        if run is None:
            run = RunFile(name, read_header(name, line))
        else:
            place = f"{name}, line {number},"
            try:
                stored = _LINE.load(line, place)
            except InputError:
                if end == len(data):
                    break
                raise
            reply = _entry(stored, place)
            if run.replies.setdefault((reply.id, reply.sample), reply) is not reply:
                raise InputError(f"{name}, line {number}: duplicate id {reply.id[:80]!r}. Remove one of the lines.")
        run.whole_bytes = end
    if run is None:
        raise InputError(f"{name} holds no run.")
    return run


def header_line(header: Header) -> bytes:
    return json.dumps({"kind": RUN_KIND, "format": RUN.version, **header.stored()}).encode() + b"\n"


def entry_line(reply: RunEntry) -> bytes:
    flat = {**vars(reply), **vars(reply.response)}
    values = ((name, flat[name]) for name in _Line.__dataclass_fields__)
    kept = {name: value for name, value in values if value is not None and value is not False and value != ()}
    return json.dumps(kept).encode() + b"\n"


def _entry(stored: object, place: str) -> RunEntry:
    if isinstance(stored, dict) and isinstance(text := stored.get("text"), str):
        # A reply can end in half of a surrogate pair, which is JSON to Python and not to pydantic.
        line = replace(_LINE.validate({**stored, "text": None}, place), text=text)
    else:
        line = _LINE.validate(stored, place)
    response = Response(
        line.text, line.index, line.probabilities, line.letter_mass, bool(line.truncated), bool(line.refused)
    )
    facts = line.input_tokens, line.output_tokens, line.served_by, line.adapted or ()
    return RunEntry(line.id, line.sample, line.prompt_sha256, response, *facts)
