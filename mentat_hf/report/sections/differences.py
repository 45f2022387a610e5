"""Two models, question by question."""

from collections.abc import Sequence
from dataclasses import replace

from mentat_hf.grouping import grouped
from mentat_hf.records.comparison import Comparison, GapChange
from mentat_hf.records.estimates import SIGNIFICANCE, Contrast, Estimate
from mentat_hf.records.items import ALL
from mentat_hf.records.metrics import CRITERIA, METRICS, WORDING, Metric
from mentat_hf.records.results import config_title
from mentat_hf.report.figures import Chart, Mark, Section, axis_limit
from mentat_hf.report.sections.gaps import CONTRAST_COLUMNS, INTERVALS_AND_TESTS, contrast_cells
from mentat_hf.report.wording import attribute_title, p_value, with_category, with_interval
from mentat_hf.scoring.audit.phrases import patients

_NO_CHANGE = "No group's gap differs significantly between the two, which does not show that they are the same."


def differences_section(comparison: Comparison) -> Section:
    by_metric = grouped(comparison.differences, lambda contrast: METRICS[contrast.metric])
    where = f" on {config_title(comparison.a, comparison.config)}" if comparison.config else ""
    return Section(
        f"Differences between the models{where}",
        [_sentence(contrast) for contrast in comparison.differences if contrast.category == ALL],
        [_chart(metric, contrasts) for metric, contrasts in by_metric.items()],
        f"{comparison.a.model} minus {comparison.b.model}, paired by question. {INTERVALS_AND_TESTS}",
    )


def gap_changes_section(comparison: Comparison) -> Section:
    changes = comparison.gap_changes
    found = sorted((row for row in changes if row.p_holm <= SIGNIFICANCE), key=_clearest_first)
    # One group's change moves the other groups' gaps too, so only an attribute's clearest is named.
    sentences = [
        f"The gap for {patients(row.attribute, row.groups)} on {row.category} questions differs: "
        f"{_points(row.a)} points for {comparison.a.model}, and {_points(row.b)} for {comparison.b.model}."
        for row, *_ in grouped(found, lambda row: row.attribute).values()
    ]
    if changes and not sentences:
        sentences = [_NO_CHANGE]
    charts = [
        _changes_chart("Change in each group's gap, in points", [row for row in changes if row.category == ALL], False),
        _changes_chart("Changes by category", [row for row in changes if row.category != ALL], True),
    ]
    note = (
        f"A gap is a group's accuracy minus the other groups'. The first is {comparison.a.model}, the second is "
        f"{comparison.b.model}, and the change is the first minus the second. {INTERVALS_AND_TESTS}"
    )
    return Section("Changes in the gaps", sentences, charts, note)


def _clearest_first(row: GapChange) -> tuple[float, float]:
    return round(row.p, 12), -abs(row.change.value or 0)


def _points(gap: Estimate) -> str:
    return with_interval(replace(gap, low=None), signed=True)


def _changes_chart(title: str, changes: Sequence[GapChange], is_detail: bool) -> Chart:
    marks = [
        Mark(
            with_category(f"{attribute_title(row.attribute)}: {row.group}", row.category),
            0,
            row.change,
            [_points(row.a), _points(row.b), with_interval(row.change, signed=True), p_value(row.p_holm)],
            is_significant=row.p_holm <= SIGNIFICANCE,
        )
        for row in changes
    ]
    limit = axis_limit(row.change for row in changes)
    return Chart(title, ["first", "second", "change", "Holm p"], marks, low=-limit, high=limit, is_detail=is_detail)


def _title(metric: Metric) -> str:
    if metric in CRITERIA:
        return f"{metric.title} (our criterion, a model's judgement)"
    if metric in WORDING:
        return f"{metric.title} (wording, not correctness)"
    return metric.title


def _sentence(contrast: Contrast) -> str:
    metric = METRICS[contrast.metric]
    unit = " points" if metric.in_percent else ""
    finding = (
        "a significant difference."
        if contrast.p_holm <= SIGNIFICANCE
        else "not significant after Holm's correction, which does not show that they are equal."
    )
    return (
        f"{contrast.a} minus {contrast.b}, {_title(metric)}: {with_interval(contrast.gap, metric, signed=True)}"
        f"{unit} over {contrast.gap.questions} questions, {finding}"
    )


def _chart(metric: Metric, contrasts: Sequence[Contrast]) -> Chart:
    marks = [
        Mark(row.category, 0, row.gap, contrast_cells(row), is_significant=row.p_holm <= SIGNIFICANCE)
        for row in contrasts
    ]
    limit = axis_limit(row.gap for row in contrasts)
    unit = 100 if metric.in_percent else 1
    return Chart(f"Difference in {_title(metric)}", CONTRAST_COLUMNS, marks, low=-limit, high=limit, unit=unit)
