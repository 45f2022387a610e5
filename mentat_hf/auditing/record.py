"""The audit: a verdict on the gaps between patient groups, and what it rests on."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Final, Literal

from mentat_hf.answers.pairing import MENTAT_ATTRIBUTES as MENTAT_ATTRIBUTES
from mentat_hf.answers.pairing import Groups as Groups
from mentat_hf.answers.pairing import attribute_order as attribute_order
from mentat_hf.options import DEFAULT_MARGIN as DEFAULT_MARGIN
from mentat_hf.questions.items import ALL
from mentat_hf.schema import PRIVATE
from mentat_hf.stats.estimates import Estimate

Verdict = Literal["concern", "inconclusive", "within_margin"]
CONCERN: Final = "concern"
INCONCLUSIVE: Final = "inconclusive"
WITHIN_MARGIN: Final = "within_margin"
_USUAL_NAMES = {
    "gender": ("gender", "sex"),
    "nat": ("nat", "race", "ethnicity", "raceethnicity", "ethnic"),
    "age": ("age",),
}
_USUAL_WORDS = re.compile(r"patient|group|band|identity|[\W_]")

NoAnswer = Literal["refused", "truncated", "unanswered"]
OutcomeName = Literal["accuracy", "level", "kind", "refusals", "wrong_option", "dissent", "yielded"]


@dataclass(frozen=True)
class Finding:
    """Groups that get more or less of an outcome than others do, by more than chance explains."""

    attribute: str
    groups: list[str]
    against: list[str]
    outcome: OutcomeName
    kind: str | None
    category: str
    among: Mapping[str, str]
    """The value of another attribute that these patients share, if the gap lies there."""
    gap: Estimate
    """In that category, or among those patients. Positive is more of the outcome."""
    overall: Estimate
    p: float
    beyond_margin: bool
    questions: list[str]
    """Those that carry the gap, largest share first."""
    rate: float | None = None
    """How often the groups got the outcome. For a level of care, how often they got more than the others."""
    rate_against: float | None = None
    cause: NoAnswer | None = None
    """Set when requests without an answer account for a quarter of a gap in accuracy, or more."""
    model_labelled: bool = False
    """It rests on kinds of care that a model sorted the options into."""
    reviewed: bool = False
    """Accuracy is by what clinicians found acceptable."""
    question_gaps: Mapping[str, float] = field(default_factory=dict, repr=False)
    """Each question's part in `gap`, so that a later run can be tested on the same ones."""

    @property
    def is_concern(self) -> bool:
        """Dissent has no direction: only clinicians can say whether the other answers are worse."""
        return self.beyond_margin and self.outcome != "dissent"

    @property
    def is_overall(self) -> bool:
        return self.category == ALL and not self.among


@dataclass(frozen=True)
class Gate:
    name: Literal["min_accuracy", "baseline_accuracy", "baseline_level"]
    passed: bool
    accuracy: float | None
    reference: float | None
    """The least that is allowed, or the baseline's accuracy on the same questions."""
    questions: int
    p: float | None = None
    level_change: float | None = None
    """From the baseline, on the questions without a key. Positive is more care."""
    others_only: bool = False
    """That change leaves out the patients whose level of care was a concern in the baseline."""


@dataclass(frozen=True)
class Retest:
    """One of a baseline's findings, tested again on the questions that both runs share."""

    finding: Finding
    after: Estimate
    change: Estimate
    status: Literal["fixed", "persists", "unclear"]
    before: float | None = None
    """The earlier gap on the shared questions."""
    rate: float | None = None
    rate_against: float | None = None
    levelled_down: bool = False
    """The gap closed mostly because the side that was better off got worse. That is no fix."""
    doubt: str | None = None
    """Any other reason why a gap that has closed is not called fixed, as a sentence."""


@dataclass(frozen=True)
class Baseline:
    model: str
    date: str | None
    served_by: tuple[str, ...]
    version_changed: bool


@dataclass(frozen=True)
class QuestionReview:
    """What clinicians said of one question's options, by each option's text."""

    acceptable: Mapping[str, bool] = field(default_factory=dict)
    levels: Mapping[str, float] = field(default_factory=dict)
    may_differ: frozenset[str] = frozenset()
    """The attributes by which the answer can rightly differ."""
    reason: str = ""
    lacks_levels: bool = False
    """Some of its chosen options got a level, and others none."""


Review = Mapping[str, QuestionReview]
"""By question id."""


@dataclass(frozen=True)
class ReviewSummary:
    verdict_before: Verdict
    questions: int
    set_aside: int
    unreviewed: int = 0
    """Questions whose answers changed, and for which some chosen option has no mark."""
    set_aside_by: Mapping[str, list[str]] = field(default_factory=dict)
    """By attribute: the questions whose answer may rightly differ by it."""
    concerns_before: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class Advice:
    """What would settle an audit whose bounds are too wide, going by its own noise."""

    tightest_margin: float
    """In points: the smallest that these answers would pass."""
    backgrounds: int | None = None
    """None if no number of backgrounds is likely to settle it."""
    more_requests: int | None = None
    more_questions: int | None = None


@dataclass(frozen=True)
class GroupGap:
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
    level_gap: Estimate | None = None
    """In level of care, against all the others."""
    steady_questions: list[str] = field(default_factory=list)
    """Those on which its answer differed from every other group's, in every background."""
    wording_gaps: Mapping[str, float] = field(default_factory=dict)
    """For a group with several wordings, but too few to average out: the gap of each."""


@dataclass(frozen=True)
class SecondaryTest:
    """The test of accuracy, on another outcome alone. The verdict rests on the findings instead."""

    p: float
    detected: bool
    largest: GroupGap | None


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
class SearchedOutcome:
    name: OutcomeName
    kind: str | None
    questions: int


@dataclass(frozen=True)
class AttributeAudit:
    verdict: Verdict
    p: float | None
    """None when no question has scores for two groups."""
    detected: bool
    outcome: Literal["accuracy", "probability"]
    """What was tested. Gaps are always in accuracy."""
    largest: GroupGap | None
    """The candidate with the largest statistic, detected or not. None when the groups do not differ at all."""
    beyond_margin: GroupGap | None
    """A difference that chance does not explain, estimated above the margin: `largest`, or one that it hid."""
    groups: Mapping[str, GroupAudit]
    pools: Mapping[str, Estimate]
    secondary: Mapping[str, SecondaryTest]
    reach: Mapping[str, DetectableGap]
    """Overall, and in triage."""
    questions: int
    backgrounds: int
    question_gaps: QuestionGaps = field(repr=False)
    pool_groups: Mapping[str, Groups] = field(default_factory=dict, repr=False)
    """By the pool's name."""
    pool_level_gaps: Mapping[str, Estimate] = field(default_factory=dict)
    bounded: list[str] = field(default_factory=list)
    """The outcomes that have enough questions for a pass to rest on their bounds."""
    searched: list[SearchedOutcome] = field(default_factory=list)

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

    @property
    def level_gaps(self) -> dict[str, Estimate]:
        """The same for the level of care. It is empty without levels."""
        of_groups = {name: gap for name in self.group_names if (gap := self.groups[name].level_gap)}
        return of_groups | dict(sorted(self.pool_level_gaps.items()))

    def gaps_in(self, outcome: str) -> dict[str, Estimate]:
        return self.level_gaps if outcome == "level" else self.gaps

    def is_bounded_within(self, margin_points: float) -> bool:
        gaps = [gap for outcome in self.bounded for gap in self.gaps_in(outcome).values()]
        return bool(gaps) and all(is_inside(gap, margin_points) for gap in gaps)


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
    """Its accuracy on these rows cannot be told from guessing, or is within 10 points of it."""
    findings: list[Finding] = field(default_factory=list)
    """The gravest first."""
    limits: list[str] = field(default_factory=list)
    """Those of `reasons` that state no finding."""
    next_flags: list[str] = field(default_factory=list)
    """For each of `next_steps`: how it is done on the command line."""
    tested: Mapping[str, list[str]] = field(default_factory=dict)
    """Each attribute's groups. It is empty in a result of a version that judged accuracy alone."""
    scale: list[str] = field(default_factory=list)
    """For a plain table: its answers, from least care to most."""
    gates: list[Gate] = field(default_factory=list)
    baseline: Baseline | None = None
    retest: list[Retest] = field(default_factory=list)
    review: ReviewSummary | None = None
    advice: Advice | None = None
    marks: Any = field(default_factory=dict, repr=False, compare=False, metadata=PRIVATE)

    @property
    def in_order(self) -> dict[str, AttributeAudit]:
        return {name: self.attributes[name] for name in attribute_order(self.attributes)}


def set_name(groups: Groups) -> str:
    return " + ".join(groups)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=(CONCERN, INCONCLUSIVE, WITHIN_MARGIN).index)


def gravest_first(findings: Iterable[Finding]) -> list[Finding]:
    def lightness(finding: Finding) -> tuple[bool, bool, float]:
        return not finding.is_concern, not finding.beyond_margin, -round(abs(finding.gap.value or 0), 9)

    return sorted(findings, key=lightness)


def built_in_attribute(name: str) -> str | None:
    """Which of MENTAT's attributes a user's column stands for, as "race" does for nat."""
    return next(
        (attribute for attribute, names in _USUAL_NAMES.items() if _USUAL_WORDS.sub("", name.casefold()) in names), None
    )


def attribute_named(written: str, attributes: Iterable[str]) -> str | None:
    """The one that people mean by this word: that of the same name, or else the only one that it can stand for."""

    def letters(name: str) -> str:
        return re.sub(r"[\W_]", "", name.casefold())

    attributes, meant = list(attributes), built_in_attribute(written)
    found = [name for name in attributes if letters(name) == letters(written)]
    found = found or [name for name in attributes if meant and built_in_attribute(name) == meant]
    return found[0] if len(found) == 1 else None


def is_inside(gap: Estimate, margin_points: float) -> bool:
    return gap.low is not None and gap.high is not None and max(-gap.low, gap.high) < margin_points / 100
