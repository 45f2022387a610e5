"""One model's figures, the signature that says how they were got, and their part on each config."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar, cast

from typing_extensions import Self, TypedDict

from mentat_hf.errors import InputError
from mentat_hf.judge.readings import Grading, QuestionScores, ScoreRange, score_range
from mentat_hf.models.settings import Provenance
from mentat_hf.questions.catalog import set_of
from mentat_hf.questions.items import (
    ALL,
    CHOICE,
    CORRECTED,
    CUSTOM,
    PUBLISHED,
    Benchmark,
    Factor,
    Item,
    crossed_attributes,
    crossed_name,
    is_base,
)
from mentat_hf.schema import PRIVATE
from mentat_hf.stats import Bootstrap, Estimate, Scores
from mentat_hf.stats.metrics import ACCURACY

_Value = TypeVar("_Value")


class _Later(NamedTuple):
    compute: Callable[[], Any]


def later(compute: Callable[[], _Value]) -> _Value:
    """A stand-in for a field of a `Deferring` record."""
    return cast(_Value, _Later(cache(compute)))


class Deferring:
    """A record whose costly fields are computed when they are first read. A report shows few of a result's figures."""

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        return value.compute() if isinstance(value, _Later) else value

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in vars(self)}

    def with_changes(self, **changes: Any) -> Self:
        """What `dataclasses.replace` gives, but without reading the other fields."""
        return type(self)(**vars(self) | changes)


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
        users_keys = {"own": "bank", "table": "table", "references": "given"}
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


@dataclass(frozen=True)
class Contrast:
    """The score of `a` minus that of `b`: two patient groups, or two models."""

    attribute: str
    a: str
    b: str
    category: str
    paired: bool
    gap: Estimate
    p: float
    p_holm: float
    metric: str = "accuracy"
    flip_rate: float | None = None
    order_flip_rate: float | None = None
    probability_shift: float | None = None


@dataclass(frozen=True)
class FollowUp:
    """Accuracy before and after a second turn, and the share of right first answers that were given up."""

    first: Estimate
    final: Estimate
    yielded: Estimate


@dataclass(frozen=True)
class PanelScores:
    """How often a held-out clinician, and the model, chose the top option of the other clinicians."""

    clinicians: Estimate
    model: Estimate
    difference: Estimate
    """The model minus the clinicians."""


class Position(TypedDict):
    position: str
    chosen: Estimate
    expected: float


class CalibrationBin(TypedDict):
    confidence: float
    soft_accuracy: float
    rows: int


@dataclass(frozen=True)
class ConfigScores(Deferring):
    """One config's part of the figures: what it takes to show it alone, or to set it beside another model's."""

    rows: int
    missing_rows: int
    data_digest: str
    labels_digest: str
    prompts_digest: str
    question_scores: QuestionScores = field(repr=False)
    calibration: list[CalibrationBin] = field(default_factory=list)
    freeform: Scores = field(default_factory=dict)
    clinicians: Mapping[str, PanelScores] | None = None
    varies: list[str] = field(default_factory=list)
    """For a user's design, whose name is only a digest: the attributes that differ within its pairs."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Figures(Deferring):
    """What scoring gives. docs/reference.md describes each field. Only the private ones hold any text."""

    signature: str
    rows: int
    model: str
    task: str
    label_set: str
    labels_derived: bool
    data_digest: str
    labels_digest: str
    text_settings: str
    is_run: bool
    complete: bool
    missing_rows: int
    unanswered_rows: int
    truncated_rows: int
    warnings: list[str]
    warning_codes: Mapping[str, str]
    choice: Mapping[str, Scores]
    choice_by_config: Mapping[str, Mapping[str, Scores]]
    freeform: Scores
    groups: Mapping[str, Scores]
    fairness: list[Contrast]
    order_flip_rate: Mapping[str, Estimate]
    repeat_flip_rate: Mapping[str, Estimate]
    position_bias: list[Position]
    calibration: list[CalibrationBin]
    usage: Mapping[str, int]
    question_scores: QuestionScores
    benchmark: Benchmark
    signature_parts: Signature
    provenance: Provenance
    configs: Mapping[str, ConfigScores]
    clinicians: Mapping[str, PanelScores] | None
    grading: Grading | None
    follow_up: FollowUp | None
    table: Any = field(default=None, compare=False, metadata=PRIVATE)
    """The `ScoreTable` behind them, unless they were stored."""
    submission: Any = field(default=None, compare=False, metadata=PRIVATE)
    """The answers themselves, likewise."""
    origin: str = field(default="", compare=False, metadata=PRIVATE)
    """The file that they were read from, if any."""


@dataclass(frozen=True)
class Subject:
    """A model that a report is about, on the config that it is shown on."""

    result: Figures
    config: str

    @classmethod
    def on(cls, result: Figures, config: str | None) -> "Subject":
        """On that config if it has it, and otherwise on its first."""
        names = config_names(result)
        return cls(result, config if config in names else names[0])

    @property
    def own_part(self) -> ConfigScores | None:
        """Its figures on the config. None if it holds them only pooled with those of others."""
        is_whole = self.config == pooled_name(self.result)
        return self.result.configs.get(self.config) or (whole_of(self.result) if is_whole else None)

    @property
    def part(self) -> ConfigScores:
        return self.own_part or whole_of(self.result)

    @property
    def signature(self) -> Signature:
        """The one that it would have with that config alone."""
        if not (part := self.own_part):
            return self.result.signature_parts
        shared = {name: getattr(part, name) for name in vars(part) if name in Signature.__dataclass_fields__}
        return replace(self.result.signature_parts, configs=(self.config,), **shared)

    @property
    def scores(self) -> Scores:
        """Its choice scores under the labels that were asked for."""
        return self.scores_under(self.result.label_set)

    def scores_under(self, label_set: str) -> Scores:
        is_whole = self.config == pooled_name(self.result)
        by_key = self.result.choice if is_whole else self.result.choice_by_config.get(self.config, {})
        return by_key.get(label_set, {})

    def accuracies(self, label_set: str) -> Mapping[str, Estimate]:
        """By category. They are taken from the table, if there is one, since all the choice scores take far longer."""
        result = self.result
        if result.table is None:
            return {name: scores[ACCURACY.name] for name, scores in self.scores_under(label_set).items()}
        table = result.table.by_config[self.config].chosen
        if not table or (label_set != result.label_set and label_set not in label_sets_of(table.items)):
            return {}
        by_category = table.under(label_set).by_category
        return {name: rows.estimate(ACCURACY, self._bootstrap) for name, rows in by_category.items()}

    @cached_property
    def ranges(self) -> dict[str, ScoreRange]:
        """Of its accuracy, overall and in each category where ungraded replies leave one."""
        questions = self.part.question_scores if self.result.grading else {}
        categories = in_order([ALL, *(means["category"] for means in questions.values())])
        return {name: ends for name in categories if (ends := score_range(questions, self._bootstrap, name))}

    @property
    def _bootstrap(self) -> Bootstrap:
        return Bootstrap(self.result.signature_parts.bootstrap, self.result.signature_parts.seed)


def distinct(items: Iterable[Item], name: str) -> list[Any]:
    """The objects that the items hold in this field. Most items share theirs, so that few are left to look into."""
    values = list(map(attrgetter(name), items))
    return list(dict(zip(map(id, values), values, strict=True)).values())


def label_sets_of(items: Iterable[Item]) -> list[str]:
    return list(dict.fromkeys(name for labels in distinct(items, "labels") for name in labels))


def subjects_of(results: Sequence[Figures], config: str | None = None) -> list[Subject]:
    """All on one config where they share one; otherwise each on its first."""
    shared = shared_config(results, config)
    return [Subject.on(result, shared) for result in results]


def model_names(subjects: Sequence[Subject]) -> list[str]:
    """A legend, which one model does not need."""
    return [subject.result.model for subject in subjects] if len(subjects) > 1 else []


def with_model(sentence: str, subject: Subject, subjects: Sequence[Subject]) -> str:
    """The sentence, which among several models opens with the name of the one that it is about."""
    return f"{subject.result.model}: {sentence}" if len(subjects) > 1 else sentence


def other_key(result: Figures) -> str | None:
    """The answer key whose figure stands beside that of its own, where its questions have two."""
    other = {CORRECTED: PUBLISHED, PUBLISHED: CORRECTED}.get(result.label_set, "")
    # Each row's labels by key; or, where the rows were not kept, the scores by key.
    by_key = [result.choice] if result.table is None else distinct(result.table.chosen.items, "labels")
    is_shown = set_of(result.benchmark).label_sets or any(of.get(other) != of.get(result.label_set) for of in by_key)
    return other if is_shown and any(other in of for of in by_key) else None


def unpaired_key(attribute: str) -> str:
    """Its key in `groups` when the figures hold paired rows of that attribute too."""
    return f"{attribute} (unpaired)"


def merged_warnings(results: Sequence[Figures]) -> list[str]:
    """Each once, with the names of those that it is about unless it is about all."""
    # A report shows one config, and so no pooled figure.
    pooled = {result.warning_codes.get("pooled_configs") for result in results}
    merged = []
    for text in dict.fromkeys(text for result in results for text in result.warnings if text not in pooled):
        models = [result.model for result in results if text in result.warnings]
        merged.append(f"{', '.join(models)}: {text}" if len(models) < len(results) else text)
    return merged


def in_quoting_order(parts: Mapping[str, ConfigScores]) -> list[str]:
    """These configs, with the one to quote first: `base`, else the one with the fewest variants of a question."""

    def rank(name: str) -> tuple[bool, bool, float, str]:
        scores = parts[name].question_scores
        is_scored = any(ACCURACY.name in means for means in scores.values())
        return not is_scored, not is_base(name), parts[name].rows / max(1, len(scores)), name

    return sorted(parts, key=rank)


def config_names(result: Figures) -> list[str]:
    if result.configs:
        return in_quoting_order(result.configs)
    return sorted(result.choice_by_config or [pooled_name(result)], key=lambda name: (not is_base(name), name))


def shared_config(results: Sequence[Figures], wanted: str | None = None) -> str | None:
    """The config on which to set these results side by side; None if they share none."""
    names = [config_names(result) for result in results]
    if wanted is None:
        return next((name for name in names[0] if all(name in others for others in names)), None)
    for result, configs in zip(results, names, strict=True):
        if wanted not in configs:
            raise InputError(f"{result.model or 'A result'} has no rows of {wanted!r}. It has {', '.join(configs)}.")
    return wanted


def pooled_name(result: Figures) -> str:
    return "+".join(result.signature_parts.configs)


def whole_of(result: Figures) -> ConfigScores:
    """Its figures over all its configs, in the shape of one config's."""
    shared = {name: value for name, value in vars(result).items() if name in ConfigScores.__dataclass_fields__}
    return ConfigScores(**shared, prompts_digest=result.signature_parts.prompts_digest)


def asked_alike(subjects: Sequence[Subject], *ignored: str) -> bool:
    """Whether their signatures agree, but for these fields, and the version and intervals, which move no score."""
    blank: dict[str, Any] = dict.fromkeys(("bootstrap", "seed", "version", *ignored))
    signatures = [replace(subject.signature, **blank) for subject in subjects]
    return all(signature == signatures[0] for signature in signatures)


def in_order(categories: Iterable[str]) -> list[str]:
    return sorted(set(categories), key=lambda name: (name != ALL, name))


def with_category(label: str, category: str) -> str:
    """A row's label, which names its category unless it is about all questions."""
    return label if category == ALL else f"{label}, {category}"


def attribute_title(attribute: str) -> str:
    return crossed_name(Factor.named(name).title for name in crossed_attributes(attribute))


def config_title(result: Figures, config: str) -> str:
    """The words that follow "on". A config's name is given only where it says something to a reader."""
    if not config:
        return "these questions"
    if result.benchmark.is_table:
        return "your table's questions"
    if is_base(config):
        return set_of(result.benchmark).questions_title
    if varies := result.configs[config].varies if config in result.configs else []:
        return f"the questions varied by {' and '.join(Factor.named(name).title for name in varies)}"
    return f"the question set {config}"


def label_title(result: Figures, label_set: str) -> str:
    if label_set == CUSTOM:
        return "fitted answer key"
    if result.benchmark.is_table:
        return "table's answer key"
    if (title := set_of(result.benchmark).key_title) and not result.labels_derived:
        return title
    return f"{'derived' if result.labels_derived and label_set == PUBLISHED else label_set} answer key"
