"""Joins the files that are parts of one model's answers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from mentat_hf.answers.responses import Submission
from mentat_hf.answers.verdicts import Judged
from mentat_hf.auditing.record import DEFAULT_MARGIN
from mentat_hf.errors import InputError
from mentat_hf.grouping import grouped
from mentat_hf.questions.catalog import one_family


def can_join(submissions: Sequence[Submission]) -> bool:
    """Whether these files say that they are one model's answers to different configs or categories."""
    configs = [pair for part in submissions for pair in {(item.config, item.category) for item in part.items}]
    kinds = {(part.identity, _judge(part)) for part in submissions}
    if not one_family(item for part in submissions for item in part.items):
        return False
    return all(part.identity for part in submissions) and len(kinds) == 1 and len(configs) == len(set(configs))


def parts_by_model(submissions: Sequence[Submission]) -> list[list[int]]:
    """The indexes of the files that belong together, as a harness writes one for each config."""
    models: list[list[int]] = []
    for indexes in grouped(range(len(submissions)), lambda index: submissions[index].identity).values():
        # Two runs of one config may be a re-test, and nothing says which of the other files goes with which.
        if can_join([submissions[index] for index in indexes]):
            models.append(indexes)
        else:
            models += [[index] for index in indexes]
    return models


def joined(submissions: Sequence[Submission]) -> Submission:
    if len(submissions) == 1:
        return submissions[0]
    _require_joinable(submissions)
    items = {item.id: item for part in submissions for item in part.items}
    runs = _runs_among(submissions)
    # A request that failed in one file may have been asked again in another.
    answered = [entry for part in submissions for entry in part.responses.items() if all(entry[1])]
    if len(dict(answered)) < len(answered):
        ((row_id, _),) = Counter(row_id for row_id, _ in answered).most_common(1)
        raise InputError(
            f"Duplicate id {row_id!r}: it is in two of the files. Only parts of one model's answers can be joined."
        )
    warnings = [warning for part in submissions for warning in part.warnings]
    asked = {(item.config, item.category) for item in items.values()}
    left_out = {(item.config, category) for part in submissions for category in part.left_out for item in part.items}
    left_out -= asked
    served_by = tuple(sorted({version for part in submissions for version in part.provenance.served_by}))
    hosts = tuple(sorted({host for part in submissions for host in part.provenance.hosts}))
    cut_prompts = sum(part.provenance.cut_prompts for part in submissions)
    audited = [part.audit_settings for part in submissions if part.audit_settings]
    strictest = min(audited, key=lambda settings: settings.margin or DEFAULT_MARGIN, default=None)
    if any(settings != strictest for settings in audited):
        warnings.append("These files were audited with different settings. Those with the tightest margin are kept.")
    return replace(
        submissions[0],
        audit_settings=strictest,
        items=list(items.values()),
        responses=dict(answered),
        is_run=any(part.is_run for part in submissions),
        limit=max(part.limit for part in submissions),
        categories=tuple(sorted({name for part in submissions for name in part.categories} if left_out else ())),
        left_out=tuple(sorted({category for _, category in left_out})),
        provenance=replace(runs[0].provenance, served_by=served_by, hosts=hosts, cut_prompts=cut_prompts),
        usage={
            name: sum(other.usage.get(name, 0) for other in submissions) for part in submissions for name in part.usage
        },
        warnings=[*dict.fromkeys(warnings), f"{len(submissions)} files were joined as one model's answers."],
        judged=_joined_verdicts(submissions),
    )


def _require_joinable(submissions: Sequence[Submission]) -> None:
    if len({(part.task, part.shots) for part in submissions}) > 1 or not one_family(
        item for part in submissions for item in part.items
    ):
        raise InputError(
            "These files differ in their task, shots or benchmark, so they cannot be joined. Score them apart."
        )
    if len(set(map(_judge, submissions))) > 1:
        raise InputError("These files were not graded by the same judges, so they cannot be joined. Score them apart.")
    runs = _runs_among(submissions)
    if any(part.provenance.condition != runs[0].provenance.condition for part in runs):
        raise InputError("These files were run under different conditions, so they cannot be joined. Score them apart.")


def _runs_among(submissions: Sequence[Submission]) -> Sequence[Submission]:
    """Those that know how the model was asked, or all if none does."""
    return [part for part in submissions if part.is_run] or submissions


def _judge(submission: Submission) -> str:
    return submission.judged.signature if submission.judged else ""


def _joined_verdicts(submissions: Sequence[Submission]) -> Judged | None:
    parts = [part.judged for part in submissions if part.judged]
    cases = {reply: case_ids for part in parts for reply, case_ids in part.cases.items() if case_ids}
    votes = {request: verdict for part in parts for request, verdict in part.votes.items()}
    reasons = {request: reason for part in parts for request, reason in part.reasons.items()}
    return replace(parts[0], cases=cases, votes=votes, reasons=reasons) if parts else None
