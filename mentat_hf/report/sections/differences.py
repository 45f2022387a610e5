"""Two models, question by question. Each figure is the second minus the first, so that it reads as a change."""

from collections.abc import Sequence
from dataclasses import replace

from mentat_hf.grouping import grouped
from mentat_hf.records.comparison import Comparison, GapChange, deciding_p
from mentat_hf.records.estimates import SIGNIFICANCE, Contrast, Estimate
from mentat_hf.records.items import ALL
from mentat_hf.records.metrics import CRITERIA, METRICS, SOFT_ACCURACY, WORDING, Metric, metric_named
from mentat_hf.records.results import config_title
from mentat_hf.report.figures import Chart, Mark, Section, axis_limit
from mentat_hf.report.sections.gaps import contrast_cells, tests_note
from mentat_hf.report.wording import attribute_title, p_value, with_category, with_interval


def differences_section(comparison: Comparison) -> Section:
    by_metric = grouped(comparison.differences, lambda contrast: metric_named(contrast.metric))
    where = f" on {config_title(comparison.a, comparison.config)}" if comparison.config else ""
    note = f"{comparison.b.model} minus {comparison.a.model}, paired by question. "
    if any(side.grading and side.grading.ungraded for side in (comparison.a, comparison.b)):
        note += "A change lies midway between the worst and best case for the ungraded replies, and p allows for both. "
    return Section(
        f"Changes in the scores{where}",
        figures=[_chart(metric, contrasts) for metric, contrasts in by_metric.items()],
        note=f"{note}Overall accuracy is tested by itself, and every other p allows for all the rows tested.",
    )


def gap_changes_section(comparison: Comparison) -> Section:
    changes = comparison.gap_changes
    charts = [
        _changes_chart("Change in each group's gap, in points", [row for row in changes if row.category == ALL], False),
        _changes_chart("Changes by category", [row for row in changes if row.category != ALL], True),
    ]
    note = (
        f"A gap is a group's accuracy minus the other groups'. The first is {comparison.a.model}, and the second is "
        f"{comparison.b.model}. {tests_note(row.change for row in changes)} A finding of either audit is tested by "
        "itself, which shows changes that this search of every row misses."
    )
    return Section("Changes in the gaps", figures=charts, note=note, is_detail=True)


def _reversed(gap: Estimate) -> Estimate:
    value, low, high = (None if end is None else -end for end in (gap.value, gap.high, gap.low))
    return replace(gap, value=value, low=low, high=high)


def _points(gap: Estimate) -> str:
    return with_interval(replace(gap, low=None), signed=True)


def _changes_chart(title: str, changes: Sequence[GapChange], is_detail: bool) -> Chart:
    marks = [
        Mark(
            with_category(f"{attribute_title(row.attribute)}: {row.group}", row.category),
            0,
            _reversed(row.change),
            [_points(row.a), _points(row.b), with_interval(_reversed(row.change), signed=True), p_value(row.p_holm)],
            is_significant=row.p_holm <= SIGNIFICANCE,
        )
        for row in changes
    ]
    limit = axis_limit(row.change for row in changes)
    return Chart(title, ["first", "second", "change", "Holm p"], marks, low=-limit, high=limit, is_detail=is_detail)


def _title(metric: Metric) -> str:
    if metric in CRITERIA:
        return f"{metric.title} (our criterion, a model's judgement)"
    if metric.name not in METRICS:
        return f"{metric.title} (your criterion, a model's judgement)"
    if metric in WORDING:
        return f"{metric.title} (wording, not correctness)"
    return metric.title


def _chart(metric: Metric, contrasts: Sequence[Contrast]) -> Chart:
    changes = [replace(row, gap=_reversed(row.gap), p_holm=deciding_p(row)) for row in contrasts]
    marks = [
        Mark(row.category, 0, row.gap, contrast_cells(row), is_significant=row.p_holm <= SIGNIFICANCE)
        for row in changes
    ]
    limit = axis_limit(row.gap for row in changes)
    return Chart(
        f"Change in {_title(metric)}",
        ["change", "p", "questions"],
        marks,
        low=-limit,
        high=limit,
        unit=100 if metric.in_percent else 1,
        is_detail=metric == SOFT_ACCURACY,
    )
