"""The types of the public dicts. `Json` stands for a block that docs/reference.md describes."""

from typing import Any

from typing_extensions import NotRequired, TypedDict

Json = dict[str, Any]


class EstimateDict(TypedDict):
    value: float | None
    low: float | None
    high: float | None
    rows: int
    questions: int


ScoresDict = dict[str, dict[str, EstimateDict]]
"""By category, then by metric."""


class ResultDict(TypedDict):
    format: int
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
    warnings: list[str]
    choice: dict[str, ScoresDict]
    choice_by_config: dict[str, dict[str, ScoresDict]]
    freeform: ScoresDict
    freeform_note: NotRequired[str]
    groups: dict[str, dict[str, dict[str, EstimateDict]]]
    fairness: list[Json]
    order_flip_rate: dict[str, EstimateDict]
    repeat_flip_rate: dict[str, EstimateDict]
    position_bias: list[Json]
    calibration: list[Json]
    usage: dict[str, int]
    question_scores: dict[str, Json]
    benchmark: Json
    signature_parts: Json
    provenance: Json
    configs: dict[str, Json]
    clinicians: ScoresDict | None
    audit: Json | None
    grading: Json | None
    follow_up: dict[str, EstimateDict] | None
    truncated_rows: int


class ComparisonDict(TypedDict):
    format: int
    signature: str
    config: str
    warnings: list[str]
    differences: list[Json]
    gap_changes: list[Json]
    margin_points: float
    findings_of_a: list[Json]
    findings_of_b: list[Json]
    a: ResultDict
    b: ResultDict


class RankingDict(TypedDict):
    format: int
    config: str
    label_set: str
    models: list[Json]
    beside: list[Json]
    clinicians: EstimateDict | None
    pooled_gaps: list[Json]
    missed_by_all: list[Json]
    separating: list[Json]
    group_accuracy: list[Json]
    inconsistency: list[Json]
    warnings: list[str]


class BankCheckDict(TypedDict):
    format: int
    ok: bool
    path: str
    digest: str
    questions: int
    categories: dict[str, int]
    awaiting_ratings: list[str]
    problems: list[Json]
    variations: dict[str, Json]
    unvaried: dict[str, str]
    audit_requests: int
    prompt: str | None
    judged_by_level: list[str]
    shared_options: list[str]


class DryRunDict(TypedDict):
    requests: int
    input_tokens: int
    max_output_tokens: int
    cost: float | None
    input_cost: float | None
    saved_replies: int
    likely_output_tokens: int
    likely_cost: float | None
    output_is_measured: bool


class MetricDict(TypedDict, total=False):
    """The metric's fixed keys. It also has their ends, as accuracy_low, and their parts, as accuracy/triage."""

    signature: str
    accuracy: float | None
    soft_accuracy: float | None
    soft_accuracy_ceiling: float | None
    majority_baseline: float | None
    cross_entropy: float | None
    brier: float | None
    ece: float | None
    unanswered: float | None
    order_flip_rate: float | None
    repeat_flip_rate: float | None
    clinicians_agreement: float | None
    model_agreement: float | None
    agreement_difference: float | None
    bertscore_inconsistency: float | None
    rouge_l_inconsistency: float | None
    bleu_inconsistency: float | None
    self_bertscore_inconsistency: float | None
    self_rouge_l_inconsistency: float | None
    self_bleu_inconsistency: float | None
    stakeholder_coverage: float | None
    audit: Json
    audit_verdict: str
