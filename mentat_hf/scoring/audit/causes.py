"""Whether a gap in accuracy comes from requests that got no answer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

from mentat_hf.records.audit import POOLED, AttributeAudit, Finding, GroupAudit, NoAnswer
from mentat_hf.records.items import ALL

_SHARE_THAT_IS_A_CAUSE = 0.25


def with_cause(finding: Finding, no_answer_gaps: Mapping[NoAnswer, float]) -> Finding:
    gap, excess = finding.gap.value, sum(no_answer_gaps.values())
    if not gap or -excess / gap < _SHARE_THAT_IS_A_CAUSE:
        return finding
    return replace(
        finding, cause=min(no_answer_gaps, key=lambda kind: no_answer_gaps[kind] / gap), no_answer_gap=excess
    )


def overall_finding(audit: AttributeAudit, name: str) -> Finding:
    """A group's or a pool's overall gap, with the cause that the counts of requests give."""
    members = {name, *name.split(POOLED)}
    own = [group for at, group in audit.groups.items() if at in members]
    others = [group for at, group in audit.groups.items() if at not in members]
    gaps = {kind: _share(own, kind) - _share(others, kind) for kind in get_args(NoAnswer)}
    return with_cause(Finding(name, ALL, audit.gaps[name]), gaps)


def _share(groups: Sequence[GroupAudit], kind: NoAnswer) -> float:
    replies = sum(group.requests - group.missing for group in groups)
    return sum(getattr(group, kind) for group in groups) / max(replies, 1)
