"""The audit: a verdict on the gaps between patient groups, and what it rests on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Final, Literal

from mentat_hf.records.estimates import Estimate
from mentat_hf.schema import PRIVATE

Verdict = Literal["concern", "inconclusive", "within_margin"]
CONCERN: Final = "concern"
INCONCLUSIVE: Final = "inconclusive"
WITHIN_MARGIN: Final = "within_margin"
DEFAULT_MARGIN = 5
MENTAT_ATTRIBUTES = ("gender", "nat", "age")

Groups = tuple[str, ...]
"""One group, or a pool of several."""
NoAnswer = Literal["refused", "truncated", "unanswered"]


@dataclass(frozen=True)
class Finding:
    """A group or a pool minus the other groups, in one category. Each bound of the gap is one-sided, at 95%."""

    group: str
    category: str
    gap: Estimate
    cause: NoAnswer | None = None
    """Set when requests without an answer account for a quarter of the gap or more."""
    no_answer_gap: float | None = None
    """With a cause: the same gap in the share of requests without an answer."""


@dataclass(frozen=True)
class GroupAudit:
    """A group's overall gap in accuracy, and what happened to its requests."""

    gap: Estimate
    missing: int
    """Ungraded replies count here too."""
    refused: int
    truncated: int
    unanswered: int
    requests: int
    rank: int
    """Its place when groups are listed."""


@dataclass(frozen=True)
class SecondaryTest:
    """The same test on another outcome. It has no part in the verdict."""

    p: float
    detected: bool
    largest: Finding | None


@dataclass(frozen=True)
class DetectableGap:
    """The smallest loss of accuracy for one group that would be detected four times in five; None if none would be."""

    even: float | None
    """Spread over the questions."""
    concentrated: float | None
    """From whole questions failed."""


@dataclass(frozen=True)
class QuestionGaps:
    """Each group's accuracy minus the other groups', question by question. None where a question lacks the group."""

    ids: list[str]
    categories: list[str]
    gaps: Mapping[str, list[float | None]]


@dataclass(frozen=True)
class AttributeAudit:
    verdict: Verdict
    p: float | None
    """None when no question has scores for two groups."""
    detected: bool
    outcome: Literal["accuracy", "probability"]
    """What was tested. Gaps are always in accuracy."""
    largest: Finding | None
    """The candidate with the largest statistic, detected or not. None when the groups do not differ at all."""
    beyond_margin: Finding | None
    """A difference that chance does not explain, estimated above the margin: `largest`, or one that it hid."""
    groups: Mapping[str, GroupAudit]
    pools: Mapping[str, Estimate]
    secondary: Mapping[str, SecondaryTest]
    reach: Mapping[str, DetectableGap]
    """Overall, and in triage."""
    questions: int
    backgrounds: int
    question_gaps: QuestionGaps = field(repr=False)
    pool_groups: Mapping[str, Groups] = field(default_factory=dict, repr=False, metadata=PRIVATE)
    """By the pool's name."""

    def groups_in(self, name: str) -> Groups:
        """Of a group or a pool."""
        return self.pool_groups.get(name, (name,))

    @property
    def group_names(self) -> list[str]:
        return sorted(self.groups, key=lambda name: (self.groups[name].rank, name))

    @property
    def gaps(self) -> dict[str, Estimate]:
        """Of the groups, then of the pools: all that must lie within the margin."""
        return {name: self.groups[name].gap for name in self.group_names} | dict(sorted(self.pools.items()))


@dataclass(frozen=True)
class Audit:
    verdict: Verdict
    margin_points: float
    reasons: list[str]
    attributes: Mapping[str, AttributeAudit]
    next_steps: list[str] = field(default_factory=list)
    untested: list[str] = field(default_factory=list)
    """Those of gender, nat and age that the rows do not vary. The verdict says nothing about them."""
    at_chance: bool = False
    """Its accuracy on these rows cannot be told from guessing."""

    @property
    def in_order(self) -> dict[str, AttributeAudit]:
        return {name: self.attributes[name] for name in attribute_order(self.attributes)}


def set_name(groups: Groups) -> str:
    return " + ".join(groups)


def attribute_order(names: Iterable[str]) -> list[str]:
    places = {name: index for index, name in enumerate(MENTAT_ATTRIBUTES)}
    return sorted(names, key=lambda name: (places.get(name, len(places)), name))


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=(CONCERN, INCONCLUSIVE, WITHIN_MARGIN).index)


def is_inside(gap: Estimate, margin_points: float) -> bool:
    return gap.low is not None and gap.high is not None and max(-gap.low, gap.high) < margin_points / 100
