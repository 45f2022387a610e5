"""The run file: a header line, then one line for each reply, appended so that nothing paid for is lost."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from mentat_hf.answers.responses import Response, RunEntry
from mentat_hf.disk import PathLike, write_whole
from mentat_hf.errors import InputError, RunError
from mentat_hf.grouping import grouped
from mentat_hf.models import journal
from mentat_hf.models.run_header import MOST_SAMPLES, Header
from mentat_hf.schema import MAX_HEADER_BYTES, Format, StoredKind, header_kind

_OPENING = json.dumps({"kind": StoredKind.RUN.value})[:-1].encode()
_ROWS = ("data configs", "data rows", "data digest")
"""What more backgrounds change in a header."""

Prompts = Callable[[], Iterable[tuple[str, str]]]
"""Gives each row of a run as its id and the hash of its prompt. It is called only when an earlier run has fewer."""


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
    host: str | None = None
    reply_id: str | None = None
    cached: bool | None = None
    unknown_ending: str | None = None
    thinking: str | None = None
    is_follow_up: bool | None = None


RUN = Format("run file", 1, Header, "Restore its first line, or run again with another --out.")
_LINE = Format("reply", RUN.version, _Line, "Delete that line, and run again to replace it.")


@dataclass
class RunFile:
    name: str
    header: Header
    replies: dict[tuple[str, int], RunEntry] = field(default_factory=dict)
    whole_bytes: int = 0
    """Where the last whole line ends. What follows was torn by a crash or a full disk."""
    has_grown: bool = False
    """Its replies were just taken over from a run with fewer backgrounds."""
    follow_ups: dict[tuple[str, int], RunEntry] = field(default_factory=dict)
    """The replies of the second turn. `replies` are those of the first."""

    @classmethod
    def keeping(cls, name: str, header: Header, entries: Iterable[RunEntry]) -> "RunFile":
        """A file to be written anew. A follow-up is kept only with the reply that it follows."""
        run = cls(name, header)
        for entry in entries:
            if not entry.is_follow_up or (entry.id, entry.sample) in run.replies:
                run.add(entry)
        return run

    @property
    def entries(self) -> list[RunEntry]:
        return [*self.replies.values(), *self.follow_ups.values()]

    def turn_of(self, reply: RunEntry) -> dict[tuple[str, int], RunEntry]:
        return self.follow_ups if reply.is_follow_up else self.replies

    def add(self, reply: RunEntry) -> None:
        self.turn_of(reply)[reply.id, reply.sample] = reply


def read_header(name: str, stored: object) -> Header:
    header = RUN.read(stored, name)
    if not 1 <= header.settings.samples <= MOST_SAMPLES:
        raise RUN.damaged(name, f"settings.samples is not from 1 to {MOST_SAMPLES:,}")
    return header


def read_run(name: str, data: bytes) -> RunFile:
    lines = journal.read_lines(name, data, RUN, _LINE)
    if not (first := next(lines, None)):
        raise InputError(f"{name} holds no run.")
    run = RunFile(name, read_header(name, first.stored), whole_bytes=first.end)
    for line in lines:
        reply = _entry(_LINE.read_line(line.text) or _checked(line.stored, line.place))
        if (reply.id, reply.sample) in run.turn_of(reply):
            raise InputError(f"{name}, line {line.number}: duplicate id {reply.id[:80]!r}. Remove one of the lines.")
        run.add(reply)
        run.whole_bytes = line.end
    return run


def header_line(header: Header) -> bytes:
    return json.dumps({"kind": StoredKind.RUN.value, "format": RUN.version, **header.stored()}).encode() + b"\n"


def entry_line(reply: RunEntry) -> bytes:
    flat = {**asdict(reply.response), **vars(reply)}
    values = ((name, flat[name]) for name in _Line.__dataclass_fields__)
    kept = {name: value for name, value in values if value is not None and value is not False and value != ()}
    return json.dumps(kept).encode() + b"\n"


@dataclass(frozen=True)
class RunWriter:
    run: RunFile
    file: journal.Journal

    def append(self, reply: RunEntry) -> None:
        self.file.append(entry_line(reply))
        self.run.add(reply)


@contextmanager
def open_run(path: PathLike, header: Header, prompts: Prompts, check: Callable[[RunFile], None]) -> Iterator[RunWriter]:
    """One writer at a time. `check` sees the replies that would be kept, and may refuse before anything is written."""
    with journal.locked(path):
        run = saved_run(path, header, prompts)
        check(run)
        if header.audit not in (None, run.header.audit):
            run.header, run.whole_bytes = replace(run.header, audit=header.audit), 0
        if run.replies and not run.whole_bytes:
            whole = header_line(run.header) + b"".join(map(entry_line, run.entries))
            write_whole(path, whole)
            run.whole_bytes = len(whole)
        with journal.resume(path, run.whole_bytes, entries="replies", error=RunError) as file:
            if not run.whole_bytes:
                file.append(header_line(run.header))
            yield RunWriter(run, file)


def saved_run(path: PathLike, header: Header, prompts: Prompts) -> RunFile:
    """The replies that a run with this header keeps. `whole_bytes` is 0 if the file must be written anew."""
    name, file = str(path), Path(path)
    with journal.as_run_errors(path):
        data = file.read_bytes() if file.is_file() else b""
    if b"\n" not in data and _OPENING.startswith(data[: len(_OPENING)]):  # New, or torn within its header.
        if file.name != header.default_name:
            return RunFile(name, header)
        return _from_a_lower_limit(file, header) or _from_fewer_rows(file, header, prompts) or RunFile(name, header)
    if header_kind(data) is not StoredKind.RUN:
        raise RunError(f"{name} exists and is not a run file. It was left as it is: choose another --out.")
    run = read_run(name, data)
    if not run.replies:  # Nothing to lose, as after a mistyped model name.
        return RunFile(name, header)
    if _only_raises_token_limit(header, run):
        return _without_truncated(run, header, name)
    if grown := _grown(run, header, name, prompts):
        return grown
    if changes := header.changes_since(run.header):
        if list(changes) == ["revision"] and header.settings.backend == "function":
            raise RunError(
                f"The code of {header.model} was edited after {name} was begun, so those replies may be another "
                "model's. Choose another --out, or undo the edit."
            )
        listed = "; ".join(list(changes.values())[:4])
        message = f"{name} was run with other settings ({listed}). Use those again, or choose another --out."
        if list(changes) == ["max_tokens"]:
            message += " To ask again for what was cut off, give a higher --max-tokens."
        elif changes.keys() <= set(_ROWS):
            message += " A run can go on with a higher --backgrounds, but not with a lower one or with other questions."
        raise RunError(message)
    # A reply's line that was deleted by hand takes its follow-up with it.
    kept = RunFile.keeping(name, run.header, (reply for reply in run.entries if reply.thinking is None))
    return run if len(kept.entries) == len(run.entries) else kept


def default_path(header: Header) -> str:
    """The default name, unless the same run has another: version 0.1 named it after the base URL's whole path."""
    if Path(header.default_name).exists() or not header.settings.base_url:
        return header.default_name
    return next((run.name for run in runs_like(header, _default_names(Path(), header))), header.default_name)


def dtype_so_far(out: PathLike | None, header: Header) -> str | None:
    """That of the run which has got furthest, among those that differ from this one in nothing else."""
    files = _default_names(Path(), header) if out is None else [Path(out)]
    alike = runs_like(header, files, "dtype", "max_tokens", *_ROWS)
    earlier = [run for run in alike if run.header.data == header.data or _has_fewer_rows(run.header, header)]
    furthest = max(earlier, key=lambda run: len(run.replies), default=None)
    return furthest.header.settings.dtype if furthest else None


def runs_like(header: Header, files: Iterable[Path], *free: str) -> list[RunFile]:
    """The runs that have replies, and this header but for the settings named as free."""
    found = []
    for file in filter(Path.is_file, files):
        with suppress(InputError, OSError), file.open("rb") as lines:
            earlier = read_header(file.name, RUN.load(lines.readline(MAX_HEADER_BYTES), file.name))
            if header.changes_since(earlier).keys() <= set(free):
                found.append(read_run(str(file), file.read_bytes()))
    return [run for run in found if run.replies]


def _default_names(folder: Path, header: Header) -> list[Path]:
    return sorted(folder.glob(f"{header.name_prefix}{'[0-9a-f]' * len(header.stamp)}.jsonl"))


def _checked(stored: object, place: str) -> _Line:
    if isinstance(stored, dict) and isinstance(text := stored.get("text"), str):
        # A reply can end in half of a surrogate pair, which is JSON to Python and not to pydantic.
        return replace(_LINE.validate({**stored, "text": None}, place), text=text)
    return _LINE.validate(stored, place)


def _entry(line: _Line) -> RunEntry:
    response = Response(
        line.text, line.index, line.probabilities, line.letter_mass, bool(line.truncated), bool(line.refused)
    )
    return RunEntry(
        line.id,
        line.sample,
        line.prompt_sha256,
        response,
        input_tokens=line.input_tokens,
        output_tokens=line.output_tokens,
        served_by=line.served_by,
        adapted=line.adapted or (),
        host=line.host,
        reply_id=line.reply_id,
        cached=bool(line.cached),
        unknown_ending=line.unknown_ending,
        thinking=line.thinking,
        is_follow_up=bool(line.is_follow_up),
    )


def _only_raises_token_limit(header: Header, run: RunFile) -> bool:
    """Whether only the token limit differs, and each whole reply would be the same under the new one."""
    before, now = run.header.settings.max_tokens, header.settings.max_tokens
    if list(header.changes_since(run.header)) != ["max_tokens"] or now is None:
        return False
    lengths = (reply.output_tokens or len((reply.response.text or "").split()) for reply in run.entries)
    return now > (before or max(lengths, default=0))


def _without_truncated(run: RunFile, header: Header, name: str) -> RunFile:
    whole = RunFile.keeping(name, header, (reply for reply in run.entries if not reply.response.truncated))
    return (
        replace(whole, header=replace(header, begun=run.header.begun, audit=run.header.audit))
        if whole.replies
        else whole
    )


def _from_a_lower_limit(file: Path, header: Header) -> RunFile | None:
    """The limit is part of the default name, so the run to resume has another name. It stays as it is."""
    earlier = runs_like(header, _default_names(file.parent, header), "max_tokens")
    usable = [_without_truncated(run, header, str(file)) for run in earlier if _only_raises_token_limit(header, run)]
    return max(usable, key=lambda run: len(run.replies), default=None)


def _has_fewer_rows(earlier: Header, header: Header) -> bool:
    return earlier.data.rows < header.data.rows and len(earlier.data.configs) == len(header.data.configs)


def _grown(run: RunFile, header: Header, name: str, prompts: Prompts) -> RunFile | None:
    """The run with its replies under their ids among more backgrounds. None unless every reply finds its row."""
    if not (header.changes_since(run.header).keys() <= set(_ROWS) and _has_fewer_rows(run.header, header)):
        return None
    new_ids = _new_ids(dict.fromkeys((reply.id, reply.prompt_sha256) for reply in run.replies.values()), prompts())
    if new_ids is None:
        return None
    kept = (reply for reply in run.entries if reply.id in new_ids and reply.thinking is None)
    renamed = (replace(reply, id=new_ids[reply.id]) for reply in kept)
    header = replace(header, begun=run.header.begun, audit=run.header.audit)
    return replace(RunFile.keeping(name, header, renamed), has_grown=True)


def _new_ids(earlier: Iterable[tuple[str, str]], now: Iterable[tuple[str, str]]) -> dict[str, str] | None:
    """One row for one row, although two rows can have the same prompt."""

    def place(row: tuple[str, str]) -> tuple[str, str]:
        # An id ends in its question and its number there, which stay. So a reply stays in its background.
        row_id, prompt_hash = row
        return row_id.partition("-test-")[2], prompt_hash

    rows_now = grouped(now, place)
    new_ids: dict[str, str] = {}
    for key, rows in grouped(earlier, place).items():
        before, after = [row_id for row_id, _ in rows], [row_id for row_id, _ in rows_now.get(key, ())]
        if len(after) < len(before):
            return None
        unchanged = set(before) & set(after)
        new_ids.update((row_id, row_id) for row_id in unchanged)
        new_ids.update(zip(sorted(set(before) - unchanged), sorted(set(after) - unchanged), strict=False))
    return new_ids


def _from_fewer_rows(file: Path, header: Header, prompts: Prompts) -> RunFile | None:
    """The rows are part of the default name too."""
    earlier = runs_like(header, _default_names(file.parent, header), *_ROWS)
    earlier.sort(key=lambda run: -len(run.replies))
    return next(filter(None, (_grown(run, header, str(file), prompts) for run in earlier)), None)
