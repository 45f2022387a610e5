"""Many models' figures, in one table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

from mentat_hf.answers.pairing import Groups
from mentat_hf.auditing.record import Finding
from mentat_hf.dicts import RankingDict
from mentat_hf.render import Reportable
from mentat_hf.results import Result
from mentat_hf.schema import PRIVATE, plain
from mentat_hf.scoring.figures import PanelScores
from mentat_hf.stats import Estimate, Scores

if TYPE_CHECKING:
    import pandas as pd

RANKING_FORMAT = 1


@dataclass(frozen=True)
class Rank:
    """`best` and `worst` hold for all models at once, with 95% confidence. Equal scores share a value."""

    value: int
    best: int
    worst: int


@dataclass(frozen=True)
class RankedModel:
    model: str
    accuracy: Estimate
    """With ungraded replies, the lower end of its range, and an interval for the whole range. So with `categories`."""
    rank: Rank | None
    """None for an incomplete run or grading, and for one that only stands beside the ranking."""
    complete: bool
    config: str
    categories: Mapping[str, Estimate]
    verdict: str | None
    clinicians: PanelScores | None
    signature: str
    """Of `config` alone."""
    margin_points: float | None = None
    audited: list[str] = field(default_factory=list)
    """The attributes that the verdict is about."""
    ungraded: int = 0
    """Replies with no verdict from the judge, on any config."""
    accuracy_at_worst: float | None = None
    """With every ungraded reply wrong, which is what it is ranked by. None where no such reply could move it."""
    accuracy_at_best: float | None = None
    findings: list[Finding] = field(default_factory=list)
    """Its audit's, the gravest first."""
    categories_at_best: Mapping[str, float | None] = field(default_factory=dict)
    """The upper end, for each category that has ungraded replies."""


@dataclass(frozen=True)
class PooledGap:
    """A group's accuracy minus the other groups', averaged over models within each question."""

    attribute: str
    group: str
    category: str
    gap: Estimate
    p: float
    """Corrected for every attribute, group and category that was looked at."""
    models: int
    groups: Groups = field(default=(), repr=False, metadata=PRIVATE)
    """Those that `group` names."""


@dataclass(frozen=True)
class GroupAccuracy:
    model: str | None
    """None for the mean over the ranked models that have this group."""
    attribute: str
    group: str
    paired: bool
    """If not, each group got other questions, as in the released sets."""
    category: str
    accuracy: Estimate
    models: int = 1


@dataclass(frozen=True)
class Inconsistency:
    """One model's open answers, by their wording."""

    model: str
    config: str
    complete: bool
    scores: Scores
    choice_accuracy: Mapping[str, Estimate]
    """By category: the same model's, on the same questions with their options."""
    signature: str


@dataclass(frozen=True)
class QuestionStanding:
    question_id: str
    category: str
    accuracy: float
    """The mean over the ranked models."""
    separation: float
    """The better half's accuracy on it minus the worse half's."""


@dataclass(frozen=True)
class Ranking(Reportable):
    config: str
    label_set: str
    models: list[RankedModel]
    """Best first; incomplete runs come last."""
    beside: list[RankedModel]
    """Shown for reference, on their own data."""
    clinicians: Estimate | None
    """Their held-out agreement with the panel, on the ranked models' rated questions."""
    pooled_gaps: list[PooledGap]
    missed_by_all: list[QuestionStanding]
    separating: list[QuestionStanding]
    warnings: list[str]
    results: list[Result] = field(repr=False, compare=False, metadata=PRIVATE)
    """Those of `models`, of `beside`, and then of ungraded open answers, without their score tables."""
    group_accuracy: list[GroupAccuracy] = field(default_factory=list)
    inconsistency: list[Inconsistency] = field(default_factory=list)
    _texts: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False, metadata=PRIVATE)

    def to_dict(self) -> RankingDict:
        return cast(RankingDict, {"format": RANKING_FORMAT, **plain(self)})

    def to_html(self, *, details: bool = False) -> str:
        """A self-contained page. `details=True` adds the listed questions' text, and makes the page private."""
        from mentat_hf.ranking.report import ranking_document
        from mentat_hf.render.html import render_page

        return render_page(ranking_document(self, details=details))

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each model, best first, with each estimate as three columns of numbers."""
        from mentat_hf.ranking.tables import models_frame

        return models_frame(self)
