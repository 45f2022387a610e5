"""One model's figures."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from typing_extensions import TypedDict

from mentat_hf.errors import InputError
from mentat_hf.records.audit import Audit
from mentat_hf.records.clinicians import Clinicians
from mentat_hf.records.estimates import Contrast, Estimate, Scores
from mentat_hf.records.grading import Grading
from mentat_hf.records.items import CHOICE, PUBLISHED, Benchmark, Item
from mentat_hf.records.metrics import WORDING_NOTE
from mentat_hf.records.plain import PRIVATE, plain
from mentat_hf.records.runs import Provenance
from mentat_hf.records.signature import Signature

if TYPE_CHECKING:
    import pandas as pd

RESULT_FORMAT = 1
CROSSED = " & "
"""What joins the names of crossed attributes, and of their groups."""

QuestionScores = Mapping[str, Mapping[str, Any]]
"""By question: its `category`, its `rows`, and its mean of each compared metric."""


class Position(TypedDict):
    position: str
    chosen: Estimate
    expected: float


class CalibrationBin(TypedDict):
    confidence: float
    soft_accuracy: float
    rows: int


@dataclass(frozen=True)
class Flip:
    """Two rows that differ in one attribute and got different answers. Private: it holds benchmark text."""

    attribute: str
    levels: tuple[str, str]
    items: tuple[Item, Item]
    chosen: tuple[str, str]
    replies: tuple[str, str]


@dataclass(frozen=True)
class ConfigScores:
    """One config's part of a result: what it takes to show it alone, or to set it beside another model's."""

    rows: int
    missing_rows: int
    data_digest: str
    labels_digest: str
    prompts_digest: str
    question_scores: QuestionScores = field(repr=False)
    calibration: list[CalibrationBin] = field(default_factory=list)
    freeform: Scores = field(default_factory=dict)
    clinicians: Clinicians | None = None
    varies: list[str] = field(default_factory=list)
    """For a user's design, whose name is only a digest: the attributes that differ within its pairs."""


class Reportable:
    """For a record with a page: a notebook shows it."""

    def to_html(self, *, details: bool = False) -> str:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        from mentat_hf.report.html import framed

        return framed(self.to_html())


@dataclass(frozen=True)
class Result(Reportable):
    """Everything that a report shows. `to_dict()` and `to_html()` hold no question, label or reply."""

    signature: str
    rows: int
    model: str = ""
    task: str = CHOICE
    label_set: str = PUBLISHED
    labels_derived: bool = False
    data_digest: str = ""
    labels_digest: str = ""
    text_settings: str = ""
    is_run: bool = False
    complete: bool = True
    missing_rows: int = 0
    unanswered_rows: int = 0
    warnings: list[str] = field(default_factory=list)
    choice: Mapping[str, Scores] = field(default_factory=dict)
    choice_by_config: Mapping[str, Mapping[str, Scores]] = field(default_factory=dict)
    freeform: Scores = field(default_factory=dict)
    groups: Mapping[str, Scores] = field(default_factory=dict)
    """Accuracy by attribute, then patient group, then category."""
    fairness: list[Contrast] = field(default_factory=list)
    order_flip_rate: Mapping[str, Estimate] = field(default_factory=dict)
    position_bias: list[Position] = field(default_factory=list)
    calibration: list[CalibrationBin] = field(default_factory=list)
    usage: Mapping[str, int] = field(default_factory=dict)
    question_scores: QuestionScores = field(default_factory=dict, repr=False)
    flips: list[Flip] = field(default_factory=list, repr=False, compare=False, metadata=PRIVATE)
    benchmark: Benchmark = field(default_factory=Benchmark)
    signature_parts: Signature = field(default_factory=Signature, repr=False)
    provenance: Provenance = field(default_factory=Provenance)
    configs: Mapping[str, ConfigScores] = field(default_factory=dict, repr=False)
    repeat_flip_rate: Mapping[str, Estimate] = field(default_factory=dict)
    """By category: how often two replies to one prompt chose differently."""
    clinicians: Clinicians | None = None
    """On the config that is shown first; None without rated questions."""
    audit: Audit | None = None
    """None without paired rows."""
    grading: Grading | None = None
    _table: Any = field(default=None, repr=False, compare=False, metadata=PRIVATE)

    def to_dict(self) -> dict[str, Any]:
        note = {"freeform_note": WORDING_NOTE} if self.freeform else {}
        return {"format": RESULT_FORMAT, **plain(self), **note}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Result":
        """The inverse of `to_dict()`."""
        from mentat_hf.files.results import result_from

        return result_from(stored, "This")

    def to_html(self, *, details: bool = False) -> str:
        """A self-contained page. `details=True` adds each flipped pair, and makes the page private."""
        from mentat_hf.report.document import results_document
        from mentat_hf.report.html import render_page

        return render_page(results_document([self], details=details))

    def to_pandas(self) -> "pd.DataFrame":
        """The score table: a row for each reply, with what the model said. It is private."""
        if self._table is None:
            raise InputError("A stored result holds no replies, so it has no rows. Score the run or predictions again.")
        return self._table.to_pandas()


def unpaired_key(attribute: str) -> str:
    """Its key in `groups` when the result holds paired rows of that attribute too."""
    return f"{attribute} (unpaired)"
