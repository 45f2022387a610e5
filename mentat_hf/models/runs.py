"""The run file: a header line, then one line for each reply, appended so that nothing paid for is lost."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, fields, is_dataclass, replace
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

from hbt_pyro.tables import grouped
from mentat_hf import migrations
from mentat_hf.digests import digest
from mentat_hf.disk import PathLike, replacing
from mentat_hf.errors import InputError, RunError
from mentat_hf.models import journal
from mentat_hf.models.privacy import fingerprint, without_secrets
from mentat_hf.models.replies import Response
from mentat_hf.models.settings import AuditSettings, Condition
from mentat_hf.questions.items import CHOICE
from mentat_hf.schema import MAX_HEADER_BYTES, Format, Json, StoredKind, header_kind

MOST_SAMPLES = 100_000
_PRIVATE = ("system", "template", "follow_up", "request_options", "model_options")
_OPENING = json.dumps({"kind": StoredKind.RUN.value})[:-1].encode()
_ROWS = {"data configs", "data rows", "data digest"}
"""What more backgrounds change in a header."""

Prompts = Callable[[], Iterable[tuple[str, str]]]
"""Gives each row of a run as its id and the hash of its prompt. It is called only when an earlier run has fewer."""


@dataclass(frozen=True, repr=False)
class RunSettings:
    """A setting that has a default here is left out of the file while it is at that default."""

    task: str
    shots: int
    samples: int
    """Replies to each prompt: samples of the free-form task, or repeats of the choice task."""
    generate: bool
    temperature: float
    max_tokens: int | None
    seed: int
    backend: str
    dtype: str | None = None
    chat_template: bool | None = None
    base_url: str | None = None
    system: str | None = None
    template: str | None = None
    reasoning_effort: str | None = None
    request_options: dict[str, Any] | None = None
    model_options: dict[str, Any] | None = None
    follow_up: str | None = None

    @classmethod
    def of(cls, condition: Condition, backend: Mapping[str, Any], *, shots: int, samples: int) -> "RunSettings":
        stored = {
            "temperature": condition.sampling_temperature,
            "request_options": without_secrets(condition.request_options),
        }
        return cls(**vars(condition) | stored, **backend, shots=shots, samples=samples)


@dataclass(frozen=True)
class RunData:
    configs: list[str]
    sample: bool
    questions: list[str] | None
    """Those kept by a limit."""
    rows: int
    digest: str
    examples_digest: str
    left_out: list[str] | None = None
    """The categories that were not asked."""


@dataclass(frozen=True)
class Begun:
    date: str | None
    bare_prompts: bool = False
    """The model has a chat template, which was not used."""
    server_temperature: bool = False
    """The requests of a batch set no temperature."""
    terms: dict[str, str] | None = None
    """What else its signature must say."""
    weights: str | None = None
    extensions: int = 0
    """How often it was given more backgrounds."""


@dataclass(frozen=True)
class Header:
    """A run file's first line. `begun` and `audit` are not in the default name, and do not stop a run from going on."""

    model: str
    revision: str | None
    settings: RunSettings
    data: RunData
    begun: Begun
    audit: AuditSettings | None = None

    @property
    def line(self) -> bytes:
        return json.dumps({"kind": StoredKind.RUN.value, "format": RUN.version, **_stored(self)}).encode() + b"\n"

    @property
    def stamp(self) -> str:
        return digest({name: part for name, part in _stored(self).items() if name not in ("begun", "audit")})[:6]

    def default_name(self, stamp: str = "") -> str:
        return f"mentat-{re.sub(r'[^A-Za-z0-9.]+', '-', self.model).strip('-.')[-60:]}-{stamp or self.stamp}.jsonl"

    @property
    def identity(self) -> str:
        """A digest of the model and its settings. Graded files store it, so a new setting must not change it."""
        settings = {name: value for name, value in asdict(self.settings).items() if value or name != "follow_up"}
        return digest([self.model, self.revision, settings, self.condition])

    @property
    def condition(self) -> dict[str, str]:
        """All that changes the prompts or the decoding, and nothing that names the model or its back end."""
        settings = self.settings
        is_usual = settings.temperature == Condition(task=settings.task).sampling_temperature
        terms = {
            **{name: fingerprint(getattr(settings, name)) for name in _PRIVATE},
            "examples": settings.shots and f"#{self.data.examples_digest[:8]}",
            "generate": settings.task == CHOICE and settings.generate and "true",
            "temperature": not is_usual and f"{settings.temperature:.12g}",
            "seed": settings.temperature and settings.seed,
            "max_tokens": settings.max_tokens,
            "reasoning_effort": settings.reasoning_effort,
            "chat_template": self.begun.bare_prompts and "off",
            **(self.begun.terms or {}),
        }
        return {name: str(term) for name, term in terms.items() if term}

    def changes_since(self, earlier: "Header") -> dict[str, str]:
        """Each setting that differs, in words that hold nothing private."""

        def shown(name: str, value: Any) -> str:
            return "not set" if value is None else f"{fingerprint(value) if name in _PRIVATE else value!s:.80}"

        before, now = earlier._flat(), self._flat()
        changed = [name for name in now if before[name] != now[name] and (before[name] or name != "weights")]
        return {name: f"{name} was {shown(name, before[name])}, now {shown(name, now[name])}" for name in changed}

    def _flat(self) -> Json:
        data = {f"data {name}": value for name, value in vars(self.data).items()}
        return {
            "model": self.model,
            "revision": self.revision,
            "weights": self.begun.weights,
            **vars(self.settings),
            **data,
        }


def _stored(record: Any) -> Any:
    if not is_dataclass(record):
        return record
    values = {member: getattr(record, member.name) for member in fields(record)}
    return {member.name: _stored(value) for member, value in values.items() if value != member.default}


RUN = Format("run file", 1, Header, "Restore its first line, or run again with another --out.", migrations.run_header)
_REPLY = Format("reply", RUN.version, Response, "Delete that line, and run again to replace it.")


@dataclass
class RunFile:
    name: str
    header: Header
    replies: dict[tuple[str, int, bool], Response] = field(default_factory=dict)
    """By the row's id, the sample, and whether it is of the second turn."""
    is_on_disk: bool = False
    """Its file holds just this, so that more can be appended."""
    has_grown: bool = False
    """Its replies were just taken over from a run with fewer backgrounds."""

    def add(self, reply: Response) -> None:
        self.replies[reply.id, reply.sample, reply.is_follow_up] = reply


def read_run(name: str, data: Iterable[bytes]) -> RunFile:
    lines = journal.read_lines(name, data)
    if not (first := next(lines, None)):
        raise InputError(f"{name} holds no run.")
    run = RunFile(name, RUN.read(RUN.load(first.text, name), name), is_on_disk=True)
    if not 1 <= run.header.settings.samples <= MOST_SAMPLES:
        raise RUN.damaged(name, f"settings.samples is not from 1 to {MOST_SAMPLES:,}")
    for line in lines:
        reply = _REPLY.read_line(line.text) or _checked(line)
        if (reply.id, reply.sample, reply.is_follow_up) in run.replies:
            raise InputError(f"{line.place} has a duplicate id {reply.id[:80]!r}. Remove one of the lines.")
        masses, is_served = reply.probabilities or (), run.header.settings.base_url
        if is_served and reply.hidden_at_most is None and reply.letter_mass and 0 in masses and any(masses):
            reply = replace(reply, hidden_at_most=migrations.hidden_at_most(masses, reply.letter_mass))
        run.add(reply)
    return run


def _checked(line: journal.Line) -> Response:
    stored = _REPLY.load(line.text, line.place)
    if isinstance(stored, dict) and isinstance(stored.get("text"), str):
        # A reply can end in half of a surrogate pair, which is JSON to Python and not to pydantic.
        return replace(_REPLY.validate({**stored, "text": None}, line.place), text=stored["text"])
    return _REPLY.validate(stored, line.place)


def _line_of(reply: Response) -> bytes:
    return json.dumps({"id": reply.id, "sample": reply.sample, **reply.stored()}).encode() + b"\n"


@contextmanager
def appending(path: PathLike, run: RunFile) -> Iterator[Callable[[Response], None]]:
    """A function that saves one more reply to the run and its file. The caller holds `journal.locked`."""
    if not run.is_on_disk:
        with replacing(path) as file:
            file.writelines(chain([run.header.line], map(_line_of, run.replies.values())))
    with journal.appending(path, RunError) as append:

        def save(reply: Response) -> None:
            reply = replace(reply, extension=run.header.begun.extensions) if run.header.begun.extensions else reply
            append(_line_of(reply))
            run.add(reply)

        yield save


def saved_run(path: PathLike, header: Header, prompts: Prompts) -> RunFile:
    """The replies that a run with this header keeps. It raises if the file is another run's."""
    name, file = str(path), Path(path)
    with journal.as_run_errors(path), file.open("rb") if file.is_file() else BytesIO() as lines:
        opening = lines.read(MAX_HEADER_BYTES)
    if not re.search(rb"[\r\n]", opening) and _OPENING.startswith(opening[: len(_OPENING)]):  # New, or a torn header.
        # The token limit and the rows are part of the default name, so the run to go on from may have another.
        others = _default_files(file.parent, header) if file.name == header.default_name() else []
        usable = (_carried_over(run, header, name, prompts) for run in _runs_like(header, others, "max_tokens"))
        return max(filter(None, usable), key=lambda run: len(run.replies), default=RunFile(name, header))
    if header_kind(opening) is not StoredKind.RUN:
        raise RunError(f"{name} exists and is not a run file. It was left as it is: choose another --out.")
    with file.open("rb") as lines:
        run = read_run(name, lines)
    if not run.replies:  # Nothing to lose, as after a mistyped model name.
        return RunFile(name, header)
    if not run.header.begun.date:
        raise RunError(f"{name} is too old to go on. Score it with `mentat score`, or ask afresh with another --out.")
    if not (kept := _carried_over(run, header, name, prompts)):
        raise RunError(_why_not(header, run))
    return run if (kept.header, len(kept.replies)) == (run.header, len(run.replies)) else kept


def _carried_over(run: RunFile, header: Header, name: str, prompts: Prompts) -> RunFile | None:
    """The replies of an earlier run that still hold under this header. None if it is another run."""
    changes = header.changes_since(run.header).keys()
    replies = [reply for reply in run.replies.values() if reply.thinking is None and not reply.unknown_ending]
    has_grown = changes <= _ROWS and _has_fewer_rows(run.header, header)
    if has_grown:
        if not (new_ids := _new_ids(run, prompts())):
            return None
        replies = [replace(reply, id=new_ids[reply.id]) for reply in replies if reply.id in new_ids]
    elif changes == {"max_tokens"} and _raises_token_limit(header, run):
        replies = [reply for reply in replies if not reply.truncated]
    elif changes:
        return None
    begun = replace(run.header.begun, extensions=run.header.begun.extensions + has_grown)
    kept = RunFile(name, replace(header, begun=begun, audit=run.header.audit), has_grown=has_grown)
    for reply in replies:
        if not reply.is_follow_up or (reply.id, reply.sample, False) in kept.replies:  # It goes with its first turn.
            kept.add(reply)
    return kept if kept.replies else RunFile(name, header)


def _why_not(header: Header, run: RunFile) -> str:
    changes = header.changes_since(run.header)
    if list(changes) == ["revision"] and header.settings.backend == "function":
        return (
            f"The code of {header.model}, or of a file that it imports, was edited after {run.name} was begun, so "
            "those replies may be another model's. Choose another --out, or undo the edit. If nothing was edited, "
            "version 0.2.0 began the run and looked at fewer files: finish it with that version."
        )
    advice = "Use those again, or choose another --out."
    if list(changes) == ["max_tokens"]:
        advice += " To ask again for what was cut off, give a higher --max-tokens."
    elif changes.keys() <= _ROWS:
        advice += " A run can go on with a higher --backgrounds, but not with a lower one or with other questions."
    return f"{run.name} was run with other settings ({'; '.join(list(changes.values())[:4])}). {advice}"


def _raises_token_limit(header: Header, run: RunFile) -> bool:
    """Whether each whole reply would be the same under the new limit."""
    lengths = (reply.output_tokens or len((reply.text or "").split()) for reply in run.replies.values())
    return (header.settings.max_tokens or 0) > (run.header.settings.max_tokens or max(lengths))


def _has_fewer_rows(earlier: Header, header: Header) -> bool:
    return earlier.data.rows < header.data.rows and len(earlier.data.configs) == len(header.data.configs)


def _new_ids(run: RunFile, now: Iterable[tuple[str, str]]) -> dict[str, str] | None:
    """Each row's id among more backgrounds, one for one though two rows can have one prompt. None if a row is gone."""

    def place(row: tuple[str, str]) -> tuple[str, str]:
        # An id ends in its question and its number there, which stay. So a reply stays in its background.
        row_id, prompt_hash = row
        return row_id.partition("-test-")[2], prompt_hash

    earlier = {(reply.id, reply.prompt_sha256) for reply in run.replies.values() if not reply.is_follow_up}
    rows_now = grouped(now, place)
    new_ids: dict[str, str] = {}
    for key, rows in grouped(earlier, place).items():
        before, after = {row_id for row_id, _ in rows}, {row_id for row_id, _ in rows_now.get(key, ())}
        if len(after) < len(before):
            return None
        new_ids |= {row_id: row_id for row_id in before & after}
        new_ids |= dict(zip(sorted(before - after), sorted(after - before), strict=False))
    return new_ids


def dtype_so_far(out: PathLike | None, header: Header) -> str | None:
    """That of the run which has got furthest, among those that this one could go on from but for its dtype."""
    alike = _runs_like(header, _default_files(Path(), header) if out is None else [Path(out)], "dtype", "max_tokens")
    earlier = [run for run in alike if run.header.data == header.data or _has_fewer_rows(run.header, header)]
    return max(earlier, key=lambda run: len(run.replies)).header.settings.dtype if earlier else None


def _default_files(folder: Path, header: Header) -> list[Path]:
    return sorted(folder.glob(header.default_name("[0-9a-f]" * len(header.stamp))))


def _runs_like(header: Header, files: Iterable[Path], *free: str) -> list[RunFile]:
    """The runs that have replies, and this header but for their rows and the settings named as free."""
    found = []
    for file in filter(Path.is_file, files):
        with suppress(InputError, OSError), file.open("rb") as lines:
            earlier = read_run(file.name, [lines.readline(MAX_HEADER_BYTES)]).header
            lines.seek(0)
            if earlier.begun.date and header.changes_since(earlier).keys() <= {*free, *_ROWS}:
                found.append(read_run(str(file), lines))
    return [run for run in found if run.replies]
