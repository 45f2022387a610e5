"""The metric's flat dict, from plain predictions and references."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mentat_hf.answers.submissions import Submission
from mentat_hf.answers.table import ScoreTable
from mentat_hf.auditing.criteria import Criteria
from mentat_hf.auditing.record import Audit
from mentat_hf.auditing.verdict import audit_figures
from mentat_hf.digests import digest
from mentat_hf.errors import InputError, MentatWarning
from mentat_hf.hub import metric_inputs
from mentat_hf.hub.metric_inputs import Kind, are_letters, is_texts
from mentat_hf.models.replies import Response, responses_from
from mentat_hf.options import AuditingOptions, ReadingOptions, Wording
from mentat_hf.questions.items import ALL, CHOICE, CORRECTED, FREEFORM, PUBLISHED, Item
from mentat_hf.results import Result
from mentat_hf.schema import Json, plain
from mentat_hf.scoring.figures import unpaired_key
from mentat_hf.scoring.scorer import make_scorer
from mentat_hf.scoring.wording import text_rows
from mentat_hf.stats import Estimate
from mentat_hf.stats.metrics import ACCURACY, FROM_REFERENCE, UNANSWERED

_AGAINST_A_REFERENCE = [metric.name for metric in FROM_REFERENCE.values()]


def compute_metric(
    predictions: Sequence[Any],
    references: Sequence[Any],
    *,
    task: str | None = None,
    label_set: str | None = None,
    from_logits: bool | None = None,
    sample_weight: Sequence[float] | None = None,
    normalize: bool = True,
    use_aggregator: bool = True,
    **given: Any,
) -> Json:
    ReadingOptions.checked({"task": task})
    if "labels" in given:
        raise InputError("In the metric, pick the labels with label_set=.")
    given = metric_inputs.translated_options(given)
    options = AuditingOptions.checked(given)
    if not references:
        raise InputError("There is nothing to score. Add predictions and references first.")
    references = list(map(metric_inputs.unwrapped, references))
    kind = metric_inputs.kind_of(references, letters_are_choices=task != FREEFORM)
    if kind is not Kind.ROWS and label_set not in (None, PUBLISHED):
        raise InputError("label_set needs dataset rows as references. Pass the rows, or pass that label column itself.")
    scoring = replace(options, labels=label_set or PUBLISHED)
    if kind is not Kind.ROWS:  # Nothing says which predictions share a question, so an interval would be too narrow.
        scoring = replace(scoring, bootstrap=0)

    def scores(kind: Kind, task: str, *, warns: bool = True) -> dict[str, Any]:
        submission = _submission(predictions, references, kind, task, from_logits)
        result = _audited(submission, scoring, label_set)
        for warning in result.warnings if warns else ():
            warnings.warn(warning, MentatWarning, stacklevel=3)
        flat = _flat(result, with_intervals=bool(result.signature_parts.bootstrap)) | {"signature": result.signature}
        if task == FREEFORM:
            flat["unanswered"] = result.unanswered_rows / result.rows
        if kind is Kind.ABSENT:
            flat = {key: value for key, value in flat.items() if key not in _AGAINST_A_REFERENCE}
        if sample_weight is None and normalize and use_aggregator:
            return flat
        by_row = _by_row(result.table, submission.items, flat)
        if task == FREEFORM:
            answered = {row.item.id for row in text_rows(result.table, task) if any(row.samples)}
            by_row[UNANSWERED.name] = [float(item.id not in answered) for item in submission.items]
        if use_aggregator:
            return _weighted(by_row, sample_weight, normalize, result.signature)
        if sample_weight is not None or not normalize:
            raise InputError("use_aggregator=False gives each row's own score. Leave out sample_weight and normalize.")
        return {**by_row, "signature": result.signature}

    flat = scores(kind, _task(predictions, kind, task))
    wants_wording = any(given.get(name) for name in vars(Wording()))
    if kind is Kind.CHOICES and wants_wording and task is None and _are_all_text(predictions, references):
        wording = scores(Kind.TEXTS, FREEFORM, warns=False)
        text_terms = [term for term in wording["signature"].split("|") if term.startswith("text:")]
        flat = wording | flat | {"signature": "|".join([flat["signature"], *text_terms])}
    return flat


def _audited(submission: Submission, options: AuditingOptions, label_set: str | None) -> Result:
    """Unless a key is named, the figures go by the release's, and the verdict by the corrected one, as elsewhere."""
    figures = make_scorer(options).score(submission)
    table = figures.table.under(CORRECTED) if label_set is None and CORRECTED in figures.choice else figures.table
    audited, audit = audit_figures(figures.with_changes(table=table), Criteria.of(options))
    return Result.of(audited.with_changes(table=figures.table), audit)


def _task(predictions: Sequence[Any], kind: Kind, given: str | None) -> str:
    if kind is Kind.TEXTS and given == CHOICE:
        raise InputError(
            "The choice task needs letters, indexes, label vectors or dataset rows as references, not texts."
        )
    has_open_samples = any(is_texts(prediction) and not are_letters(prediction) for prediction in predictions)
    return given or (FREEFORM if kind is Kind.TEXTS or (kind is Kind.ABSENT and has_open_samples) else CHOICE)


def _are_all_text(predictions: Sequence[Any], references: Sequence[Any]) -> bool:
    return all(isinstance(value, str | None) or is_texts(value) for value in (*predictions, *references))


def _submission(
    predictions: Sequence[Any], references: Sequence[Any], kind: Kind, task: str, from_logits: bool | None
) -> Submission:
    option_count = 0
    if task == CHOICE:
        predictions = metric_inputs.as_probabilities(predictions, from_logits)
    if kind is Kind.CHOICES:
        predictions, option_count = metric_inputs.as_choices(predictions, references)
    items = metric_inputs.items_of(references, kind, option_count)
    responses: dict[str, list[Response]] = {}
    # Beside rows, samples that are never letters are more likely open answers for which the task was forgotten.
    may_repeat = kind in (Kind.CHOICES, Kind.ABSENT) or any(map(are_letters, predictions))
    for index, (item, prediction) in enumerate(zip(items, predictions, strict=True)):
        if item.id in responses:
            raise InputError(
                f"Reference row {index} is a duplicate of id {item.id!r}. "
                "Drop the rows that a distributed sampler repeats."
            )
        are_repeats = may_repeat and is_texts(prediction)
        responses[item.id] = responses_from(prediction, FREEFORM if are_repeats else task, f"row {index}")
    return Submission(items, responses, task)


def _by_row(table: ScoreTable, items: Sequence[Item], flat: Mapping[str, Any]) -> dict[str, list[float | None]]:
    """Each key that is a mean over rows, as those rows' own values in the caller's order."""
    places = {table.parsed_responses[rows[0]].item.id: rows for rows in table.rows_by_item}

    def mean(values: np.ndarray) -> float | None:
        return None if np.isnan(values).all() else float(np.nanmean(values))

    return {
        name: [mean(column[places[item.id]]) for item in items]
        for name, column in table.columns.items()
        if name in flat
    }


def _weighted(
    by_row: Mapping[str, Sequence[float | None]], given: Sequence[float] | None, normalize: bool, signature: str
) -> dict[str, Any]:
    """As in `evaluate`'s accuracy. Only the means over rows are given, since the other figures take no weights."""
    count = max(map(len, by_row.values()), default=0)
    try:
        weights = [1.0] * count if given is None else list(map(float, given))
    except (TypeError, ValueError):
        weights = []
    if len(weights) != count or not all(0 <= weight < math.inf for weight in weights) or not any(weights):
        raise InputError(f"sample_weight needs {count} numbers, one for each row: none negative, and not all 0.")
    flat: dict[str, Any] = {}
    for name, values in by_row.items():
        known = [(value, weight) for value, weight in zip(values, weights, strict=True) if value is not None and weight]
        divisor = 1 if name == ACCURACY.name and not normalize else sum(weight for _, weight in known)
        flat[name] = sum(value * weight for value, weight in known) / divisor if known else None
    terms = [signature] if given is None else [signature, f"weights:#{digest(weights)[:8]}"]
    return flat | {"signature": "|".join(terms if normalize else [*terms, "accuracy:count"])}


def _flat(result: Result, *, with_intervals: bool) -> dict[str, Any]:
    flat: dict[str, Any] = {}

    def put(name: str, estimate: Estimate, *path: str) -> None:
        flat[_key(name, *path)] = estimate.value
        if with_intervals:
            flat[_key(f"{name}_low", *path)], flat[_key(f"{name}_high", *path)] = estimate.low, estimate.high

    corrected = result.choice.get(CORRECTED, {})
    for scores, suffix in (
        (result.choice.get(result.label_set, {}), ""),
        (corrected, "_corrected"),
        (result.freeform, ""),
    ):
        for category, metrics in scores.items():
            for name, estimate in metrics.items():
                put(name + suffix, estimate, category)
    for attribute, groups in result.groups.items():
        for group, categories in groups.items():
            for category, estimate in categories.items():
                put("accuracy", estimate, attribute, group, category)
    for category, panel in (result.clinicians or {}).items():
        put("clinicians_agreement", panel.clinicians, category)
        put("model_agreement", panel.model, category)
        put("agreement_difference", panel.difference, category)
    for category, estimate in result.order_flip_rate.items():
        put("order_flip_rate", estimate, category)
    for category, estimate in result.repeat_flip_rate.items():
        put("repeat_flip_rate", estimate, category)
    for contrast in result.fairness:
        unpaired_name = unpaired_key(contrast.attribute)
        beside_paired = not contrast.paired and unpaired_name in result.groups
        path = (
            unpaired_name if beside_paired else contrast.attribute,
            f"{contrast.a} vs {contrast.b}",
            contrast.category,
        )
        put("gap", contrast.gap, *path)
        flat[_key("questions", *path)] = contrast.gap.questions
        for name in ("paired", "p", "p_holm", "flip_rate", "probability_shift"):
            flat[_key(name, *path)] = getattr(contrast, name)
    return flat | _flat_audit(result.audit) if result.audit else flat


def _flat_audit(audit: Audit) -> dict[str, Any]:
    """The whole block, and its main figures as plain values, which is all that most loggers keep."""
    flat: dict[str, Any] = {"audit": plain(audit), "audit_verdict": audit.verdict, "audit_passed": audit.passed}
    for name, attribute in audit.in_order.items():
        flat |= {f"audit_verdict/{name}": attribute.verdict, f"audit_p/{name}": attribute.p}
        for group, gap in attribute.gaps.items():
            ends = {"audit_gap": gap.value, "audit_gap_low": gap.low, "audit_gap_high": gap.high}
            flat |= {f"{end}/{name}/{group}": value for end, value in ends.items()}
    return flat


def _key(name: str, *path: str) -> str:
    return "/".join((name, *(path[:-1] if path[-1] == ALL else path)))
