"""The keywords of the public functions. Each is declared once, in a group, and a function takes whole groups.

A function's released parameters stay in its signature, and its `...Rest` is what comes through its ** parameter.
So a new option of `audit` is one key in `AuditRest`, and its flag.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

from mentat_hf.answers.plain_columns import Where
from mentat_hf.answers.submissions import ReadOptions
from mentat_hf.auditing.record import DEFAULT_MARGIN
from mentat_hf.disk import PathLike
from mentat_hf.judge.judges import Named
from mentat_hf.models.loop import Price
from mentat_hf.models.settings import Decoding, ModelOptions, json_object
from mentat_hf.questions.care_levels import LevelsGiven
from mentat_hf.questions.designs.attributes import AttributeTexts
from mentat_hf.questions.items import PUBLISHED
from mentat_hf.questions.lookup import Config, ItemFinder
from mentat_hf.questions.scale import Listed

Pools = str | Iterable[str | Sequence[str]]
"""One pool as "A+B", or a list of pools, each written so or as a list of groups."""
JsonObject = Mapping[str, Any] | str


class _UnsaidNumber(int):
    pass


class _UnsaidText(str):
    pass


UNSAID_MARGIN, UNSAID_LABELS = _UnsaidNumber(DEFAULT_MARGIN), _UnsaidText(PUBLISHED)
"""Released defaults, known by identity from the same value given: they yield to what a run has kept."""


class _Config(TypedDict, total=False):
    config: Config | None


class _Task(TypedDict, total=False):
    task: str | None


class _Password(TypedDict, total=False):
    password: str | None


class _Labels(TypedDict, total=False):
    labels: PathLike


class _Source(_Password, total=False):
    source: PathLike | None


class _Seed(TypedDict, total=False):
    seed: int


class _Intervals(_Seed, total=False):
    bootstrap: int


class _Gaps(TypedDict, total=False):
    margin: float | None
    pool: Pools | None
    levels: LevelsGiven | None


class TextKeywords(TypedDict, total=False):
    metrics: Sequence[str] | None
    model_type: PathLike | None
    num_layers: int | None
    rescale_with_baseline: bool | None
    lowercase: bool | None


class _Reading(_Task, _Source, total=False):
    index_base: int | None
    column: str | None


class _ModelName(TypedDict, total=False):
    model: str | None


class _Selection(TypedDict, total=False):
    limit: int | None
    category: str | Sequence[str] | None
    shots: int
    samples: int | None
    repeats: int | None


class _Prompt(_Task, _Seed, total=False):
    system: str | None
    system_file: PathLike | None
    template: PathLike | None
    follow_up: str | None


class DecodingKeywords(TypedDict, total=False):
    generate: bool
    temperature: float | None
    max_tokens: int | None
    reasoning_effort: str | None
    request_options: JsonObject | None


class _Model(TypedDict, total=False):
    name: str | None
    revision: str | None
    device: str | None
    chat_template: bool
    batch_size: int | None
    model_options: JsonObject | None
    base_url: str | None
    concurrency: int | None
    retries: int | None
    timeout: float | None


class ModelKeywords(_Model, total=False):
    dtype: str | None


class _Asking(_Selection, _Prompt, DecodingKeywords, _Model, _Source, _Labels, _Intervals, TextKeywords, total=False):
    out: PathLike | None
    progress: bool


class PlanKeywords(_Config, _Selection, _Prompt, DecodingKeywords, _Source):
    """What is asked, and how."""


class ReadKeywords(_Config, _Reading):
    """How answers that exist are read."""


class _PlainTable(TypedDict, total=False):
    by: Listed | None
    where: Where | None


class MetricRest(_Intervals, _Gaps, TextKeywords, _Password):
    pass


class MetricKeywords(MetricRest, _Task, total=False):
    label_set: str


class ScoringKeywords(MetricRest, _Labels):
    """How answers are scored."""


class AnswersKeywords(ReadKeywords, ScoringKeywords, _PlainTable, total=False):
    """How the answers for an audit, or those of its baseline, are read and scored."""

    scale: Listed | None


class ScoreKeywords(ReadKeywords, ScoringKeywords):
    pass


class CompareRest(ReadKeywords, _Labels, _Gaps, TextKeywords, _ModelName):
    pass


class CompareKeywords(CompareRest, ScoreKeywords):
    pass


class RankRest(_Reading, ScoringKeywords):
    pass


class GradeRest(ScoreKeywords, _ModelName, DecodingKeywords, ModelKeywords):
    pass


class RunKeywords(_Asking, _Config, _Gaps, ModelKeywords, total=False):
    price: Price | None
    rows: PathLike | None


class AuditRest(_Asking, _Reading, _PlainTable, total=False):
    answers: Any
    judge: Named | Sequence[Named] | None
    scale: Listed | None
    min_accuracy: float | None
    baseline: Any
    sheet: PathLike | None
    reviewed: PathLike | None


class AuditKeywords(AuditRest, RunKeywords, AnswersKeywords, total=False):
    backgrounds: int
    attributes: AttributeTexts | None
    bank: PathLike | None


def read_options(given: ReadKeywords) -> ReadOptions:
    finder = ItemFinder(given.get("config"), given.get("source"), given.get("password"))
    return ReadOptions(finder, given.get("task"), given.get("index_base"), given.get("column"))


def decoding_of(given: DecodingKeywords) -> Decoding:
    return Decoding(
        generate=given.get("generate") or False,
        temperature=given.get("temperature"),
        max_tokens=given.get("max_tokens"),
        reasoning_effort=given.get("reasoning_effort"),
        request_options=json_object("request_options", given.get("request_options")),
    )


def model_options_of(given: ModelKeywords) -> ModelOptions:
    return ModelOptions(
        name=given.get("name"),
        revision=given.get("revision"),
        device=given.get("device"),
        dtype=given.get("dtype"),
        chat_template=given.get("chat_template", True),
        batch_size=given.get("batch_size"),
        model_options=json_object("model_options", given.get("model_options")),
        base_url=given.get("base_url"),
        concurrency=given.get("concurrency"),
        retries=given.get("retries"),
        timeout=given.get("timeout"),
    )
