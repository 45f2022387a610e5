"""One model's figures, the signature that says how they were got, and their part on each config."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, cast

from typing_extensions import TypedDict

from mentat_hf.auditing.record import Audit, Review
from mentat_hf.dicts import ResultDict
from mentat_hf.errors import InputError
from mentat_hf.judge.readings import Grading, QuestionScores, ScoreRange, score_range
from mentat_hf.models.settings import Provenance
from mentat_hf.questions.items import ALL, CHOICE, PUBLISHED, Benchmark, Item, is_base
from mentat_hf.render import Reportable
from mentat_hf.schema import PRIVATE, plain
from mentat_hf.stats import Bootstrap
from mentat_hf.stats.estimates import Clinicians, Contrast, Estimate, FollowUp, Scores
from mentat_hf.stats.metrics import WORDING_NOTE


@dataclass(frozen=True)
class Signature:
    """All that must be equal for two models' figures to be comparable. Users see it as one line of text."""

    version: str = ""
    data: str = ""
    configs: tuple[str, ...] = ()
    rows: int = 0
    data_digest: str = ""
    missing_rows: int = 0
    label_set: str = PUBLISHED
    labels_digest: str = ""
    task: str = CHOICE
    prompts_digest: str = ""
    shots: int = 0
    limit: int = 0
    samples: tuple[int, ...] = ()
    condition: Mapping[str, str] = field(default_factory=dict)
    text_settings: str = ""
    bootstrap: int = 0
    seed: int = 0
    categories: tuple[str, ...] = ()
    judge: str = ""
    review: str = ""
    """A digest of the clinicians' marks that the audit went by."""

    def __str__(self) -> str:
        # A user's answer key is held as the published labels, though nobody has published it.
        users_keys = {"own": "bank", "table": "table"}
        labels = users_keys.get(self.data, PUBLISHED) if self.label_set == PUBLISHED else self.label_set
        terms = {
            "mentat-hf": self.version,
            "data": self.data,
            "config": "+".join(self.configs),
            "rows": f"{self.rows}#{self.data_digest[:8]}",
            "partial": self.missing_rows and f"{self.missing_rows}-missing",
            "labels": f"{labels}#{self.labels_digest[:8]}",
            "task": self.task,
            "prompts": self.prompts_digest and f"#{self.prompts_digest[:8]}",
            "shots": self.shots,
            "limit": self.limit,
            "category": "+".join(self.categories),
            "samples": "+".join(map(str, self.samples)),
            **dict(sorted(self.condition.items())),
            "judge": self.judge,
            "review": self.review and f"#{self.review[:8]}",
            "text": self.text_settings,
            "bootstrap": self.bootstrap and f"{self.bootstrap}@{self.seed}",
        }
        return "|".join(f"{name}:{value}" for name, value in terms.items() if value)


if TYPE_CHECKING:
    import pandas as pd

RESULT_FORMAT = 1
POOLED_CONFIGS = "pooled_configs"
"""The code of the warning that a result's figures are pooled over several configs."""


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
    flips: Sequence[Flip] = field(default_factory=list, repr=False, compare=False, metadata=PRIVATE)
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
    follow_up: FollowUp | None = None
    """Over all rows. None without a second turn."""
    truncated_rows: int = 0
    """Those whose every reply was cut off before an answer."""
    _table: Any = field(default=None, repr=False, compare=False, metadata=PRIVATE)
    _review: Review | None = field(default=None, repr=False, compare=False, metadata=PRIVATE)
    _warning_codes: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False, metadata=PRIVATE)
    """The code of each of `warnings` that a report may leave out."""

    def to_dict(self) -> ResultDict:
        note = {"freeform_note": WORDING_NOTE} if self.freeform else {}
        return cast(ResultDict, {"format": RESULT_FORMAT, **plain(self), **note})

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Result":
        """The inverse of `to_dict()`."""
        from mentat_hf.stored_results import result_from

        return result_from(stored, "This")

    def to_html(self, *, details: bool = False) -> str:
        """A self-contained page. `details=True` adds the cases, and makes the page private."""
        from mentat_hf.pages import results_document
        from mentat_hf.render.html import render_page

        return render_page(results_document([self], details=details))

    def to_pandas(self) -> "pd.DataFrame":
        """The score table: a row for each reply, with what the model said. It is private."""
        if self._table is None:
            raise InputError("A stored result holds no replies, so it has no rows. Score the run or predictions again.")
        return self._table.to_pandas()


def unpaired_key(attribute: str) -> str:
    """Its key in `groups` when the result holds paired rows of that attribute too."""
    return f"{attribute} (unpaired)"


def warnings_on_one_config(result: Result) -> list[str]:
    """For where its pooled figures are not shown."""
    return [text for text in result.warnings if result._warning_codes.get(text) != POOLED_CONFIGS]


def config_names(result: Result) -> list[str]:
    """Its configs, the one to quote first: `base`, else the one with the fewest variants of a question."""

    def rank(name: str) -> tuple[bool, float, str]:
        part = result.configs.get(name)
        return not is_base(name), part.rows / max(1, len(part.question_scores)) if part else 0, name

    return sorted(result.choice_by_config or result.configs or [pooled_name(result)], key=rank)


def shared_config(results: Sequence[Result], wanted: str | None = None) -> str | None:
    """The config on which to set these results side by side; None if they share none."""
    names = [config_names(result) for result in results]
    if wanted is None:
        return next((name for name in names[0] if all(name in others for others in names)), None)
    for result, configs in zip(results, names, strict=True):
        if wanted not in configs:
            raise InputError(f"{result.model or 'A result'} has no rows of {wanted!r}. It has {', '.join(configs)}.")
    return wanted


def pooled_name(result: Result) -> str:
    return "+".join(result.signature_parts.configs)


def whole_of(result: Result) -> ConfigScores:
    return ConfigScores(
        result.rows,
        result.missing_rows,
        result.data_digest,
        result.labels_digest,
        result.signature_parts.prompts_digest,
        result.question_scores,
        result.calibration,
        result.freeform,
        result.clinicians,
    )


def part_of(result: Result, config: str) -> ConfigScores | None:
    """None for one config of several in an early stored result, which kept these figures only pooled."""
    return result.configs.get(config) or (whole_of(result) if config == pooled_name(result) else None)


def question_scores_on(result: Result, config: str) -> QuestionScores:
    return (part_of(result, config) or whole_of(result)).question_scores


def range_on(result: Result, config: str, category: str = ALL) -> ScoreRange | None:
    """The range of its accuracy, where ungraded replies leave one."""
    bootstrap = Bootstrap(result.signature_parts.bootstrap, result.signature_parts.seed)
    return score_range(question_scores_on(result, config), bootstrap, category)


def choice_on(result: Result, config: str) -> Mapping[str, Scores]:
    """Label set, category, metric."""
    return result.choice if config == pooled_name(result) else result.choice_by_config.get(config, {})


def asked_alike(results: Sequence[Result], config: str) -> bool:
    """The intervals' settings and the version move no score."""
    signatures = [replace(signature_on(result, config), bootstrap=0, seed=0, version="") for result in results]
    return all(signature == signatures[0] for signature in signatures)


def signature_on(result: Result, config: str) -> Signature:
    """The signature that it would have with that config alone."""
    if not (part := part_of(result, config)):
        return result.signature_parts
    return replace(
        result.signature_parts,
        configs=(config,),
        rows=part.rows,
        missing_rows=part.missing_rows,
        data_digest=part.data_digest,
        labels_digest=part.labels_digest,
        prompts_digest=part.prompts_digest,
    )
