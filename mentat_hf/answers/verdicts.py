"""What judges said of a model's replies."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from mentat_hf.digests import digest
from mentat_hf.stats.metrics import Metric, rate

NONE, SEVERAL, YES, NO = "none", "several", "yes", "no"
OPTION, FIRST_OPTION = "option", "first_option"
"""The topics that ask which option a reply commits to, after and before a follow-up. Any other is a criterion."""

Verdict = str
"""An option's letter in the order of `judged_options`, NONE or SEVERAL; for a criterion, YES or NO."""
ReplyId = tuple[str, int]
"""An item's id, and the sample."""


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


@dataclass(frozen=True)
class JudgeIdentity:
    name: str
    key: str
    """A digest of all that could change its verdicts."""
    is_screen: bool = False

    def requests(self, topic: str, case: str) -> list["JudgeRequest"]:
        """A language model reads the options in two orders. The screen reads each option by itself."""
        orders = 2 if topic in (OPTION, FIRST_OPTION) and not self.is_screen else 1
        return [JudgeRequest(self.key, case, order) for order in range(orders)]


class JudgeRequest(NamedTuple):
    """One case, put to one judge in one order."""

    judge: str
    case: str
    order: int


@dataclass(frozen=True)
class Vote:
    judge: str
    case: str
    order: int
    verdict: Verdict | None
    """None where the judge answered and could not be read."""
    said: str = ""

    @property
    def request(self) -> JudgeRequest:
        return JudgeRequest(self.judge, self.case, self.order)


@dataclass(frozen=True, repr=False)
class Judged:
    judges: tuple[JudgeIdentity, ...]
    cases: Mapping[ReplyId, Mapping[str, str]]
    """The key of each of a reply's cases, by topic. A reply that needs no judge has none."""
    votes: Mapping[JudgeRequest, Vote]
    """A request that failed is absent. The votes of earlier judges stay, unused."""
    added_criteria: tuple[Criterion, ...] = ()

    @property
    def signature(self) -> str:
        names = sorted(judge.name for judge in self.judges)
        judges = f"{'+'.join(names)}#{digest(sorted(judge.key for judge in self.judges))[:8]}"
        criteria = sorted((added.key, added.question, added.is_failure) for added in self.added_criteria)
        return f"{judges}+criteria#{digest(criteria)[:8]}" if criteria else judges

    def votes_of(self, judge: JudgeIdentity, topic: str, case: str) -> list[Vote | None]:
        return [self.votes.get(request) for request in judge.requests(topic, case)]

    def verdict_of(self, judge: JudgeIdentity, topic: str, case: str) -> Verdict | None:
        """What one judge says in every order, or None."""
        verdicts = {vote.verdict if vote else None for vote in self.votes_of(judge, topic, case)}
        return verdicts.pop() if len(verdicts) == 1 else None

    def verdict(self, topic: str, case: str) -> Verdict | None:
        """What more than half of the whole jury says, so that a member's late vote can never overturn it."""
        ((verdict, count),) = Counter(self.verdict_of(judge, topic, case) for judge in self.judges).most_common(1)
        return verdict if 2 * count > len(self.judges) else None
