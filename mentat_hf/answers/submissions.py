"""All that one model gave, and the joining of the files that hold its parts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from hbt_pyro.tables import grouped
from mentat_hf.answers.verdicts import Judged
from mentat_hf.errors import InputError
from mentat_hf.models.replies import Response
from mentat_hf.models.settings import AuditSettings, Provenance
from mentat_hf.options import DEFAULT_MARGIN
from mentat_hf.questions.catalog import one_family
from mentat_hf.questions.items import CHOICE, Item


@dataclass(frozen=True)
class Submission:
    """One model's responses, the items that it was to answer, and what is known of how it was asked."""

    items: Sequence[Item]
    responses: Mapping[str, Sequence[Response | None]]
    """By item id, one for each sample or repeat. An absent id, or a None, is a request that got no reply."""
    task: str = CHOICE
    model: str = ""
    identity: str = ""
    """Equal for files that record the same model and settings; empty when a file records none."""
    is_run: bool = False
    shots: int = 0
    limit: int = 0
    """The number of questions, when only some were asked."""
    categories: tuple[str, ...] = ()
    """Those asked, when only some were."""
    left_out: tuple[str, ...] = ()
    """The other categories, by which joined parts are known to be whole."""
    provenance: Provenance = field(default_factory=Provenance)
    usage: Mapping[str, int] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    audit_settings: AuditSettings | None = None
    """Those of its latest audit, where its file kept them."""
    judged: Judged | None = None
    """The verdicts, if it was graded."""
    origin: str = ""
    """The name of its file; empty if it came from Python."""
    unused_keys: Sequence[str] = ()
    """A table's columns that look like an answer key."""


def only_configs(submission: Submission, names: Sequence[str]) -> Submission:
    """Its answers to these configs, where it holds others too."""
    items = [item for item in submission.items if item.config in names]
    if len(items) in (0, len(submission.items)):
        return submission
    left_out = sorted({item.config for item in submission.items} - set(names))
    return replace(submission, items=items, warnings=[*submission.warnings, f"Not scored: {', '.join(left_out)}."])


def by_model(parts: Sequence[Submission]) -> list[Submission]:
    """Each model's answers. A harness writes a file for each config, and a graded file repeats its run's replies."""
    graded = [(part.model, _texts(part)) for part in parts if part.judged]
    parts = [part for part in parts if part.judged or not graded or (part.model, _texts(part)) not in graded]
    models = []
    for alike in grouped(parts, lambda part: (part.identity, _judge(part))).values():
        # Two runs of one config may be a re-test, and nothing says which of the other files goes with which.
        models += [joined(alike)] if alike[1:] and _are_parts(alike) else alike
    origins = [part.origin for part in parts]
    return sorted(models, key=lambda model: origins.index(model.origin))


def joined(parts: Sequence[Submission]) -> Submission:
    if len(parts) == 1:
        return parts[0]
    items = list({item.id: item for part in parts for item in part.items}.values())
    runs = [part for part in parts if part.is_run] or parts  # Only a run knows how the model was asked.
    if len({(part.task, part.shots) for part in parts}) > 1 or not one_family(items):
        raise _unjoinable("differ in their task, shots or benchmark")
    if len(set(map(_judge, parts))) > 1:
        raise _unjoinable("were not graded by the same judges")
    if any(part.provenance.condition != runs[0].provenance.condition for part in runs):
        raise _unjoinable("were run under different conditions")
    # A request that failed in one file may have been asked again in another.
    answered = [(row_id, samples) for part in parts for row_id, samples in part.responses.items() if all(samples)]
    if twice := [row_id for row_id, count in Counter(row_id for row_id, _ in answered).items() if count > 1]:
        raise InputError(
            f"Duplicate id {twice[0]!r}: it is in two of the files. Only parts of one model's answers can be joined."
        )

    warnings = [warning for part in parts for warning in part.warnings]
    audited = [part.audit_settings for part in parts if part.audit_settings]
    strictest = min(audited, key=lambda settings: settings.margin or DEFAULT_MARGIN, default=None)
    if any(settings != strictest for settings in audited):
        warnings.append("These files were audited with different settings. Those with the tightest margin are kept.")
    left_out = {(item.config, category) for part in parts for category in part.left_out for item in part.items}
    left_out -= {(item.config, item.category) for item in items}
    dates = [day for part in parts for day in (part.provenance.date, part.provenance.last_date) if day]
    return replace(
        parts[0],
        items=items,
        responses=dict(answered),
        is_run=any(part.is_run for part in parts),
        limit=max(part.limit for part in parts),
        categories=tuple(sorted({name for part in parts for name in part.categories} if left_out else ())),
        left_out=tuple(sorted({category for _, category in left_out})),
        provenance=replace(
            runs[0].provenance,
            served_by=tuple(sorted({version for part in parts for version in part.provenance.served_by})),
            hosts=tuple(sorted({host for part in parts for host in part.provenance.hosts})),
            cut_prompts=sum(part.provenance.cut_prompts for part in parts),
            cached_replies=sum(part.provenance.cached_replies for part in parts),
            date=min(dates, default=None),
            last_date=max(dates, default=None),
        ),
        usage={name: sum(other.usage.get(name, 0) for other in parts) for part in parts for name in part.usage},
        warnings=[*dict.fromkeys(warnings), f"{len(parts)} files were joined as one model's answers."],
        audit_settings=strictest,
        judged=_joined_verdicts([part.judged for part in parts if part.judged]),
    )


def _are_parts(alike: Sequence[Submission]) -> bool:
    """Whether files of one identity answer different configs or categories of one benchmark."""
    asked = [pair for part in alike for pair in {(item.config, item.category) for item in part.items}]
    is_one_benchmark = one_family(item for part in alike for item in part.items)
    return bool(alike[0].identity) and is_one_benchmark and len(asked) == len(set(asked))


def _unjoinable(why: str) -> InputError:
    return InputError(f"These files {why}, so they cannot be joined. Score them apart.")


def _judge(submission: Submission) -> str:
    return submission.judged.signature if submission.judged else ""


def _texts(submission: Submission) -> dict[str, list[str | None]]:
    return {row_id: [reply.text for reply in samples if reply] for row_id, samples in submission.responses.items()}


def _joined_verdicts(parts: Sequence[Judged]) -> Judged | None:
    cases = {reply: case_ids for part in parts for reply, case_ids in part.cases.items() if case_ids}
    votes = {request: vote for part in parts for request, vote in part.votes.items()}
    return replace(parts[0], cases=cases, votes=votes) if parts else None
