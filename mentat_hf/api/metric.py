"""The metric's flat dict, from plain predictions and references."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from typing_extensions import Unpack

from mentat_hf.api.options import MetricRest, ScoringKeywords
from mentat_hf.api.scorer import make_scorer
from mentat_hf.data.items import checked_label, item_from_row
from mentat_hf.errors import InputError, MentatWarning
from mentat_hf.files.predictions import responses_from
from mentat_hf.keywords import require_known_keywords
from mentat_hf.records.audit import Audit
from mentat_hf.records.dicts import MetricDict
from mentat_hf.records.estimates import Estimate
from mentat_hf.records.items import ALL, CHOICE, FREEFORM, Item, require_task
from mentat_hf.records.responses import Response, Submission
from mentat_hf.records.results import Result, unpaired_key
from mentat_hf.schema import plain
from mentat_hf.scoring.responses import read_as_choice


def compute_metric(
    predictions: Sequence[Any],
    references: Sequence[Any],
    *,
    task: str | None = None,
    label_set: str = "published",
    **options: Unpack[MetricRest],
) -> MetricDict:
    require_task(task)
    if "labels" in options:
        raise InputError("In the metric, pick the labels with label_set=.")
    require_known_keywords(compute_metric, options, MetricRest.__optional_keys__)
    if not references:
        raise InputError("There is nothing to score. Add predictions and references first.")
    kinds = [
        Mapping if isinstance(reference, Mapping) else str if isinstance(reference, str) else list
        for reference in references
    ]
    if odd := next((index for index, kind in enumerate(kinds) if kind is not kinds[0]), None):
        raise InputError(
            f"Reference row {odd} is of another kind than row 0. Give all texts, all labels or all dataset rows."
        )
    has_rows = kinds[0] is Mapping
    if kinds[0] is str and task == CHOICE:
        raise InputError("The choice task needs label vectors or dataset rows as references, not texts.")
    if not has_rows and label_set != "published":
        raise InputError("label_set needs dataset rows as references. Pass the rows, or pass that label column itself.")
    task = task or (FREEFORM if kinds[0] is str else CHOICE)
    items = [_item(reference, index) for index, reference in enumerate(references)]
    responses: dict[str, list[Response]] = {}
    for index, (item, prediction) in enumerate(zip(items, predictions, strict=True)):
        if item.id in responses:
            raise InputError(
                f"Reference row {index} is a duplicate of id {item.id!r}. "
                "Drop the rows that a distributed sampler repeats."
            )
        responses[item.id] = responses_from(prediction, task, f"row {index}")
        if task == CHOICE and responses[item.id][0].text is None:  # So that an error names the row's position.
            read_as_choice(replace(item, id=f"row {index} ({item.id})") if has_rows else item, responses[item.id][0])

    given: ScoringKeywords = {**options, "labels": label_set}
    if not has_rows:  # Nothing then says which predictions share a question, so an interval would be too narrow.
        given["bootstrap"] = 0
    scorer = make_scorer(given)
    result = scorer.score(Submission(items, responses, task))
    for warning in result.warnings:
        warnings.warn(warning, MentatWarning, stacklevel=2)
    flat = _flat(result, with_intervals=bool(scorer.settings.bootstrap.resamples))
    if task == FREEFORM:
        flat["unanswered"] = result.unanswered_rows / result.rows
    return cast(MetricDict, {**flat, "signature": result.signature})


def _item(reference: Any, index: int) -> Item:
    if isinstance(reference, Mapping):
        return item_from_row(reference, index)
    item = Item(f"row {index}", f"row {index}")
    if isinstance(reference, str):
        return replace(item, explanation=reference)
    if reference is None:  # An unlabelled row.
        return item
    try:
        return replace(item, labels={"published": checked_label(reference if isinstance(reference, list) else [])})
    except InputError as error:
        raise InputError(f"Reference row {index}: {error}") from None


def _flat(result: Result, *, with_intervals: bool) -> dict[str, Any]:
    flat: dict[str, Any] = {}

    def put(name: str, estimate: Estimate, *path: str) -> None:
        flat[_key(name, *path)] = estimate.value
        if with_intervals:
            flat[_key(f"{name}_low", *path)], flat[_key(f"{name}_high", *path)] = estimate.low, estimate.high

    for scores in (result.choice.get(result.label_set, {}), result.freeform):
        for category, metrics in scores.items():
            for name, estimate in metrics.items():
                put(name, estimate, category)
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
        for name in ("paired", "p", "p_holm", "flip_rate", "probability_shift", "power_10_points", "detectable_gap"):
            flat[_key(name, *path)] = getattr(contrast, name)
    return flat | _flat_audit(result.audit) if result.audit else flat


def _flat_audit(audit: Audit) -> dict[str, Any]:
    """The whole block, and its main figures as plain values, which is all that most loggers keep."""
    flat: dict[str, Any] = {"audit": plain(audit), "audit_verdict": audit.verdict}
    for name, attribute in audit.in_order.items():
        flat |= {f"audit_verdict/{name}": attribute.verdict, f"audit_p/{name}": attribute.p}
        for group, gap in attribute.gaps.items():
            ends = {"audit_gap": gap.value, "audit_gap_low": gap.low, "audit_gap_high": gap.high}
            flat |= {f"{end}/{name}/{group}": value for end, value in ends.items()}
    return flat


def _key(name: str, *path: str) -> str:
    return "/".join((name, *(path[:-1] if path[-1] == ALL else path)))
