"""The graded file: a header, a copy of the replies, then one line for each vote of a judge.

It stands alone, so that it can be scored and compared with neither the run file nor a judge at hand.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mentat_hf.answers.responses import Response, Submission, whole_text
from mentat_hf.answers.run_submissions import design_beside
from mentat_hf.answers.verdicts import Criterion, Judged, JudgeIdentity, JudgeRequest, Verdict
from mentat_hf.digests import digest
from mentat_hf.disk import PathLike, write_whole
from mentat_hf.errors import InputError
from mentat_hf.grouping import grouped
from mentat_hf.models import journal
from mentat_hf.models.audit_settings import AuditSettings
from mentat_hf.models.settings import Provenance
from mentat_hf.questions.items import Item
from mentat_hf.questions.lookup import ItemFinder, items_of
from mentat_hf.schema import Format, StoredKind, header_kind, plain
from mentat_hf.tables import read_bytes


@dataclass(frozen=True)
class Header:
    judges: tuple[JudgeIdentity, ...]
    """The jury that the file opens with. Votes of earlier judges stay in it, unused."""
    model: str
    identity: str
    task: str
    replies: int
    items_digest: str
    is_run: bool = False
    shots: int = 0
    limit: int = 0
    categories: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    provenance: Provenance = field(default_factory=Provenance)
    usage: Mapping[str, int] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    added_criteria: tuple[Criterion, ...] = ()
    audit: AuditSettings | None = None


@dataclass(frozen=True)
class SavedReply:
    id: str
    sample: int
    response: Response | None
    cases: Mapping[str, str]


@dataclass(frozen=True)
class Vote:
    judge: str
    case: str
    order: int
    verdict: Verdict | None
    said: str = ""
    """The judge's own words, for people to read."""

    @property
    def request(self) -> JudgeRequest:
        return JudgeRequest(self.judge, self.case, self.order)


@dataclass(frozen=True)
class GradesFile:
    name: str
    header: Header
    replies: Sequence[SavedReply]
    votes: Sequence[Vote]


GRADES = Format("graded file", 1, Header, "Grade the replies again with another --out.")
_REPLY = Format("reply", GRADES.version, SavedReply, GRADES.fix)
_VOTE = Format("verdict", GRADES.version, Vote, "Delete that line, and grade again to replace it.")


def graded_path(answers: PathLike) -> Path:
    return Path(answers).with_name(f"{Path(answers).stem}-graded.jsonl")


def read_grades_file(name: str, data: bytes) -> GradesFile:
    lines = journal.read_lines(name, data, GRADES, _VOTE)
    header = GRADES.read(next(lines).stored, name)
    replies, votes = [], []
    for line in lines:
        if isinstance(line.stored, dict) and "cases" in line.stored:
            replies.append(_REPLY.validate(line.stored, line.place))
        else:
            votes.append(_VOTE.validate(line.stored, line.place))
    if not header.judges:
        raise GRADES.damaged(name, "it names no judge")
    if not len({(reply.id, reply.sample) for reply in replies}) == len(replies) == header.replies:
        raise GRADES.damaged(name, f"it should hold {header.replies} replies, each once, and has {len(replies)}")
    return GradesFile(name, header, replies, votes)


def grades_file_of(name: str, submission: Submission, judged: Judged, votes: Sequence[Vote]) -> GradesFile:
    replies = [
        SavedReply(item.id, sample, _storable(response), judged.cases.get((item.id, sample), {}))
        for item in submission.items
        for sample, response in enumerate(submission.responses.get(item.id) or [None])
    ]
    header = Header(
        judged.judges,
        replies=len(replies),
        items_digest=_items_digest(submission.items),
        model=submission.model,
        identity=submission.identity,
        task=submission.task,
        is_run=submission.is_run,
        shots=submission.shots,
        limit=submission.limit,
        categories=submission.categories,
        left_out=submission.left_out,
        provenance=replace(submission.provenance, nothing_asked=False),
        usage=submission.usage,
        warnings=tuple(submission.warnings),
        added_criteria=judged.added_criteria,
        audit=submission.audit_settings,
    )
    return GradesFile(name, header, replies, votes)


def as_bytes(file: GradesFile) -> bytes:
    header = {"kind": StoredKind.GRADES.value, "format": GRADES.version, **plain(file.header)}
    return b"".join(map(as_line, (header, *file.replies, *file.votes)))


def as_line(record: Any) -> bytes:
    return json.dumps(plain(record)).encode() + b"\n"


def graded_submission(file: GradesFile, finder: ItemFinder, task: str | None) -> Submission:
    header = file.header
    if task not in (None, header.task):
        raise InputError(f"{file.name} holds replies to the {header.task} task. Leave the task out.")
    by_id = grouped(sorted(file.replies, key=lambda reply: reply.sample), lambda reply: reply.id)
    has_design = finder.config is None and design_beside(file.name).is_file()
    known = items_of(design_beside(file.name), finder.catalog()) if has_design else finder.with_ids(by_id, file.name)
    items = [item for item in known if item.id in by_id]
    if _items_digest(items) != header.items_digest:
        raise InputError(f"{file.name} was graded on other data. Give the source and config that it was graded with.")
    return Submission(
        items,
        {row_id: [reply.response for reply in replies] for row_id, replies in by_id.items()},
        model=header.model,
        identity=header.identity,
        task=header.task,
        is_run=header.is_run,
        shots=header.shots,
        limit=header.limit,
        categories=header.categories,
        left_out=header.left_out,
        provenance=header.provenance,
        usage=header.usage,
        warnings=header.warnings,
        audit_settings=header.audit,
        judged=Judged(
            header.judges,
            {(reply.id, reply.sample): reply.cases for reply in file.replies},
            {vote.request: vote.verdict for vote in file.votes},
            {vote.request: vote.said for vote in file.votes},
            header.added_criteria,
        ),
    )


def saved_votes(path: PathLike | None, submission: Submission) -> list[Vote]:
    """The file's copy of the replies will be replaced, so it must be of the same run, or lose nothing."""
    if path is None or not Path(path).exists():
        return []
    data = read_bytes(path) if Path(path).is_dir() or Path(path).stat().st_size else b""
    if not data:
        return []
    if header_kind(data) is not StoredKind.GRADES:
        raise InputError(f"{path} exists and is not a graded file. It was left as it is: choose another --out.")
    file = read_grades_file(str(path), data)
    is_same_run = (file.header.model, file.header.identity) == (submission.model, submission.identity)
    if not is_same_run and not _holds_all(submission, file):
        raise InputError(
            f"{path} holds the grades of another run ({file.header.model}). It was left as it is: choose another --out."
        )
    return list(file.votes)


@contextmanager
def open_grades(
    path: PathLike | None, submission: Submission, judged: Judged, known: Sequence[Vote]
) -> Iterator[tuple[list[Vote], Callable[[Vote], None]]]:
    """The votes so far, with those `known` from elsewhere, and a function that saves one more."""
    if path is None:
        votes = list(known)
        yield votes, votes.append
        return
    with journal.locked(path):
        votes = list({vote.request: vote for vote in (*known, *saved_votes(path, submission))}.values())
        whole = as_bytes(grades_file_of(str(path), submission, judged, votes))
        write_whole(path, whole)
        with journal.resume(path, len(whole), entries="verdicts", error=InputError) as file:

            def save(vote: Vote) -> None:
                file.append(as_line(vote))
                votes.append(vote)

            yield votes, save


def _storable(response: Response | None) -> Response | None:
    return response and replace(
        response, text=response.text and whole_text(response.text), first=_storable(response.first)
    )


def _items_digest(items: Sequence[Item]) -> str:
    shown = {item.id: [item.question, item.options, item.explanation, item.rubric] for item in items}
    return digest(shown)


def _holds_all(submission: Submission, file: GradesFile) -> bool:
    """As after a file was renamed, or its cut-off replies were asked for again."""
    now = {
        (row_id, response.text) for row_id, samples in submission.responses.items() for response in samples if response
    }
    saved = ((reply.id, reply.response) for reply in file.replies if reply.response)
    return all((row_id, response.text) in now for row_id, response in saved if not response.truncated)
