"""How the audit speaks of patients and gaps, in its reasons and in reports."""

from collections.abc import Sequence

from mentat_hf.errors import counted
from mentat_hf.records.audit import AttributeAudit, Finding
from mentat_hf.records.items import ALL, Factor, crossed_attributes, is_crossed

_MOST_LISTED = 6
_NO_ANSWER = {
    "refused": "were refused more often",
    "truncated": "were more often cut off at the token limit",
    "unanswered": "more often got a reply without a choice, such as a refusal in words",
}


def listed(names: Sequence[str], joint: str = "and") -> str:
    if len(names) > _MOST_LISTED:
        names = [*names[: _MOST_LISTED - 1], f"{len(names) - _MOST_LISTED + 1} more"]
    return f" {joint} ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def titles(attributes: Sequence[str], joint: str = "and") -> str:
    return listed(
        [" crossed with ".join(Factor.named(name).title for name in crossed_attributes(key)) for key in attributes],
        joint,
    )


def patients(attribute: str, groups: Sequence[str]) -> str:
    if attribute in ("gender", "nat"):
        return f"{listed(groups)} patients"
    if attribute == "age":
        return f"patients aged {listed(groups)}"
    quoted = listed([f'"{group}"' for group in groups])
    noun = "groups" if len(groups) > 1 else "group"
    return (
        f"patients in the {noun} {quoted}" if is_crossed(attribute) else f"patients in the {attribute} {noun} {quoted}"
    )


def who(attribute: str, audit: AttributeAudit, finding: Finding) -> str:
    return patients(attribute, audit.groups_in(finding.group))


def where(finding: Finding) -> str:
    if finding.category == ALL:
        return f"over all {counted(finding.gap.questions, 'question')}"
    return f"on {counted(finding.gap.questions, f'{finding.category} question')}"


def points(share: float) -> str:
    return counted(round(100 * abs(share), 1), "point")


def accuracy_gap(attribute: str, audit: AttributeAudit, finding: Finding) -> str:
    gap = finding.gap.value or 0
    return (
        f"accuracy was {points(gap)} {'lower' if gap < 0 else 'higher'} for {who(attribute, audit, finding)} "
        f"than for the others, {where(finding)}"
    )


def cause(finding: Finding) -> str:
    """A sentence to follow the gap's, with its leading space; empty if the gap comes from the answers given."""
    gap, excess = finding.gap.value, finding.no_answer_gap
    if not (finding.cause and gap and excess):
        return ""
    return (
        f" {'Most' if -excess / gap > 0.5 else 'Part'} of this gap arises because requests about "
        f"{'them' if gap < 0 else 'the others'} {_NO_ANSWER[finding.cause]}."
    )
