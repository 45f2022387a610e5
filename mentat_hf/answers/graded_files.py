"""The graded file: a header, a copy of the replies, then one line for each vote of a judge.

It stands alone, so that it can be scored and compared with neither the run file nor a judge at hand.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from hbt_pyro.tables import grouped, read_bytes
from mentat_hf.answers.runs import design_beside
from mentat_hf.answers.submissions import Submission
from mentat_hf.answers.verdicts import Criterion, Judged, JudgeIdentity, JudgeRequest, Vote
from mentat_hf.digests import digest
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.models import journal
from mentat_hf.models.replies import Response, whole_text
from mentat_hf.models.settings import AuditSettings, Provenance
from mentat_hf.questions.items import Item
from mentat_hf.questions.lookup import ItemFinder, items_of
from mentat_hf.schema import Format, StoredKind, header_kind, plain


@dataclass(frozen=True)
class _Header:
    judges: tuple[JudgeIdentity, ...]
    replies: int
    items_digest: str
    model: str
    identity: str
    task: str
    is_run: bool = False
    shots: int = 0
    limit: int = 0
    categories: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    provenance: Provenance = field(default_factory=Provenance)
    usage: Mapping[str, int] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    added_criteria: tuple[Criterion, ...] = ()
    audit: AuditSettings | None = None


@dataclass(frozen=True)
class _Reply:
    id: str
    sample: int
    response: Response | None
    cases: Mapping[str, str]


_HEADER = Format("graded file", 1, _Header, "Grade the replies again with another --out.")
_REPLY = Format("reply", _HEADER.version, _Reply, _HEADER.fix)
_VOTE = Format("verdict", _HEADER.version, Vote, "Delete that line, and grade again to replace it.")
_OF_THE_RUN = [member.name for member in fields(_Header) if member.name in Submission.__dataclass_fields__]


def read_graded_file(name: str, data: bytes, finder: ItemFinder, task: str | None) -> Submission:
    header, replies, votes = _lines(name, data)
    if not replies:
        raise InputError(
            f"{name} holds only a judge's verdicts on a plain table. Name that table, with the same --judge: "
            "no verdict is asked for twice."
        )
    if task not in (None, header.task):
        raise InputError(f"{name} holds replies to the {header.task} task. Leave the task out.")
    by_id = grouped(sorted(replies, key=lambda reply: reply.sample), lambda reply: reply.id)
    has_design = finder.config is None and design_beside(name).is_file()
    known = items_of(design_beside(name), finder.catalog()) if has_design else finder.with_ids(by_id, name)
    items = [item for item in known if item.id in by_id]
    if _items_digest(items) != header.items_digest:
        raise InputError(f"{name} was graded on other data. Give the source and config that it was graded with.")
    cases = {(reply.id, reply.sample): reply.cases for reply in replies}
    return Submission(
        items=items,
        responses={row_id: [reply.response for reply in samples] for row_id, samples in by_id.items()},
        judged=Judged(header.judges, cases, votes, header.added_criteria),
        audit_settings=header.audit,
        **{name: getattr(header, name) for name in _OF_THE_RUN},
    )


def graded_file(submission: Submission, judged: Judged) -> bytes:
    replies = [
        {
            "id": item.id,
            "sample": sample,
            "response": _stored(response),
            "cases": judged.cases.get((item.id, sample), {}),
        }
        for item in submission.items
        if not item.benchmark.is_table  # Its rows cannot be made again from their ids, which may name a patient.
        for sample, response in enumerate(submission.responses.get(item.id) or [None])
    ]
    as_saved = replace(submission, provenance=replace(submission.provenance, nothing_asked=False))
    header = _Header(
        judges=judged.judges,
        replies=len(replies),
        items_digest=_items_digest(submission.items),
        added_criteria=judged.added_criteria,
        audit=submission.audit_settings,
        **{name: getattr(as_saved, name) for name in _OF_THE_RUN},
    )
    first = {"kind": StoredKind.GRADES.value, "format": _HEADER.version, **plain(header)}
    return b"".join(map(as_line, (first, *replies, *judged.votes.values())))


def as_line(record: Any) -> bytes:
    return json.dumps(plain(record)).encode() + b"\n"


def saved_votes(path: PathLike | None, submission: Submission) -> dict[JudgeRequest, Vote]:
    """The votes in a file whose copy of the replies will be replaced. It must be of the same run, or lose nothing."""
    if path is None or not Path(path).exists() or not (Path(path).is_dir() or Path(path).stat().st_size):
        return {}
    data = read_bytes(path)
    if header_kind(data) is not StoredKind.GRADES:
        raise InputError(f"{path} exists and is not a graded file. It was left as it is: choose another --out.")
    header, replies, votes = _lines(str(path), data)
    # A file may have been renamed, or its cut-off replies asked for again.
    now = {(row_id, reply.text) for row_id, samples in submission.responses.items() for reply in samples if reply}
    saved = {(reply.id, reply.response.text) for reply in replies if reply.response and not reply.response.truncated}
    if (header.model, header.identity) != (submission.model, submission.identity) and not saved <= now:
        raise InputError(
            f"{path} holds the grades of another run ({header.model}). It was left as it is: choose another --out."
        )
    return votes


def _lines(name: str, data: bytes) -> tuple[_Header, list[_Reply], dict[JudgeRequest, Vote]]:
    lines = journal.read_lines(name, data.splitlines())
    header = _HEADER.read(_HEADER.load(next(lines).text, name), name)
    replies, votes = [], []
    for line in lines:
        stored = _VOTE.load(line.text, line.place)
        if isinstance(stored, dict) and "cases" in stored:
            replies.append(_REPLY.validate(stored, line.place))
        else:
            votes.append(_VOTE.validate(stored, line.place))
    if not header.judges:
        raise _HEADER.damaged(name, "it names no judge")
    if not len({(reply.id, reply.sample) for reply in replies}) == len(replies) == header.replies:
        raise _HEADER.damaged(name, f"it should hold {header.replies} replies, each once, and has {len(replies)}")
    return header, replies, {vote.request: vote for vote in votes}


def _stored(response: Response | None) -> dict[str, Any] | None:
    if response is None:
        return None
    return response.stored() | {"text": response.text and whole_text(response.text), "first": _stored(response.first)}


def _items_digest(items: Sequence[Item]) -> str:
    return digest({item.id: [item.question, item.options, item.explanation, item.rubric] for item in items})
