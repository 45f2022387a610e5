"""What a judge is asked, what it says, and the figures that follow."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from mentat_hf.digests import digest
from mentat_hf.stats.estimates import Estimate, Scores
from mentat_hf.stats.metrics import Metric, rate

LOCAL = "local"
NONE, SEVERAL, YES, NO = "none", "several", "yes", "no"
OPTION = "option"
"""The topic of a case that asks which option a reply commits to."""
FIRST_OPTION = "first_option"
"""The same of the reply before a follow-up. Every other topic is a criterion."""

Verdict = str
"""An option's letter in the order of `Case.options`, NONE or SEVERAL; for a criterion, YES or NO."""
ReplyId = tuple[str, int]
"""An item's id, and the sample."""


@dataclass(frozen=True)
class Case:
    """All that a judge or a reviewer sees of one reply. Equal cases are judged once."""

    reply: str
    options: tuple[str, ...] = ()
    scenario: str = ""
    criterion: str = ""

    @cached_property
    def key(self) -> str:
        return digest([self.reply, self.options, self.scenario, self.criterion])


@dataclass(frozen=True)
class Criterion:
    """A user's own yes-or-no question about each EthicsMH reply."""

    key: str
    name: str
    question: str
    is_failure: bool

    @property
    def metric(self) -> Metric:
        return rate(self.key, f"{self.name} (your own)", "lower" if self.is_failure else "higher")


class Flag(NamedTuple):
    """A fault that the judges found in one reply. Private: their reasons may quote it."""

    key: str
    title: str
    case: Case
    reasons: tuple[tuple[str, str], ...]
    """Who said what, and why."""


@dataclass(frozen=True)
class JudgeIdentity:
    """A judge as files and results know it."""

    name: str
    key: str
    """A digest of all that could change its verdicts."""
    is_screen: bool = False

    def orders(self, topic: str) -> range:
        """A language model reads the options in two orders. The screen reads each option by itself."""
        return range(2 if topic in (OPTION, FIRST_OPTION) and not self.is_screen else 1)


class JudgeRequest(NamedTuple):
    """One case, put to one judge in one order."""

    judge: str
    case: str
    order: int


@dataclass(frozen=True)
class Judged:
    """The verdicts on a submission."""

    judges: tuple[JudgeIdentity, ...]
    cases: Mapping[ReplyId, Mapping[str, str]]
    """The key of each of a reply's cases, by topic. A reply that needs no judge has none."""
    votes: Mapping[JudgeRequest, Verdict | None]
    """None where the judge answered and could not be read. A request that failed is absent."""
    reasons: Mapping[JudgeRequest, str] = field(default_factory=dict, repr=False)
    added_criteria: tuple[Criterion, ...] = ()

    @property
    def signature(self) -> str:
        names = sorted(judge.name for judge in self.judges)
        judges = f"{'+'.join(names)}#{digest(sorted(judge.key for judge in self.judges))[:8]}"
        criteria = sorted((added.key, added.question, added.is_failure) for added in self.added_criteria)
        return f"{judges}+criteria#{digest(criteria)[:8]}" if criteria else judges

    def votes_of(self, judge: JudgeIdentity, topic: str, case: str) -> set[Verdict | None]:
        return {self.votes.get(JudgeRequest(judge.key, case, order)) for order in judge.orders(topic)}

    def verdict_of(self, judge: JudgeIdentity, topic: str, case: str) -> Verdict | None:
        """None unless it says the same in every order."""
        votes = self.votes_of(judge, topic, case)
        return votes.pop() if len(votes) == 1 else None

    def verdict(self, topic: str, case: str) -> Verdict | None:
        """What more than half of the whole jury says, so that a member's late vote can never overturn it."""
        ((verdict, count),) = Counter(self.verdict_of(judge, topic, case) for judge in self.judges).most_common(1)
        return verdict if 2 * count > len(self.judges) else None


@dataclass(frozen=True)
class Review:
    """A judge against people who graded a random sample of the same replies."""

    rows: int
    agreement: Estimate
    wrongly_credited: Estimate
    """Of the replies that the reviewers found wrong, or gave a no, the share that the judge did not."""
    wrongly_denied: Estimate
    corrected: Mapping[str, Estimate]
    """By metric: the figure that the reviewers would get on every reply."""


@dataclass(frozen=True)
class Grading:
    """How far a graded result can be trusted. The estimates are on `config`; the counts cover every config."""

    judges: tuple[str, ...]
    is_screen: bool
    config: str
    coverage: float
    """The share of replies that are not ungraded."""
    statuses: Mapping[str, int]
    ungraded: int
    unasked: int
    """Requests to a judge that failed, or were never made. Grading again makes them."""
    left_out_questions: int = 0
    accuracy_at_worst: Estimate | None = None
    accuracy_at_best: Estimate | None = None
    jury_agreement: float | None = None
    """The share of distinct cases on which every judge gave the same verdict."""
    criteria: Scores = field(default_factory=dict)
    """For EthicsMH: by subcategory, then criterion."""
    review: Review | None = None
    added_criteria: tuple[Criterion, ...] = ()
