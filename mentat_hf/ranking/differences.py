"""Two models, question by question. Each figure is the second minus the first, so that it reads as a change."""

from collections.abc import Sequence
from dataclasses import replace

from mentat_hf.grouping import grouped
from mentat_hf.questions.items import ALL
from mentat_hf.ranking.comparison_record import Comparison, GapChange, deciding_p
from mentat_hf.render.figures import Chart, Section, axis_limit
from mentat_hf.render.wording import attribute_title, config_title, with_category, with_interval
from mentat_hf.scoring.significance import TEST_COLUMNS, disagreement_note, tested_mark
from mentat_hf.stats.estimates import Contrast, Estimate
from mentat_hf.stats.metrics import CRITERIA, METRICS, SOFT_ACCURACY, WORDING, Metric, metric_named


def differences_section(comparison: Comparison) -> Section:
    by_metric = grouped(comparison.differences, lambda contrast: metric_named(contrast.metric))
    where = f" on {config_title(comparison.a, comparison.config)}" if comparison.config else ""
    note = f"Each figure is that of {comparison.b.model} minus that of {comparison.a.model}, on the same questions. "
    if any(side.grading and side.grading.ungraded for side in (comparison.a, comparison.b)):
        note += "A change lies midway between the worst and best case for the ungraded replies, and p allows for both. "
    note += "Overall accuracy is tested by itself, and every other p allows for all the rows tested."
    charts = [_chart(metric, contrasts) for metric, contrasts in by_metric.items()]
    return Section(f"Changes in the scores{where}", figures=charts, note=note + disagreement_note(charts))


def gap_changes_section(comparison: Comparison) -> Section:
    changes = comparison.gap_changes
    findings = (test.finding for test in (*comparison.findings_of_a, *comparison.findings_of_b))
    retested = {finding.attribute for finding in findings}
    overall, by_category = ([row for row in changes if (row.category == ALL) == is_all] for is_all in (True, False))
    charts = [
        _changes_chart("Change in each group's gap, in points", overall, retested, is_detail=False),
        _changes_chart("Changes by category", by_category, retested, is_detail=True),
    ]
    note = (
        f"A gap is a group's accuracy minus the other groups'. The first is {comparison.a.model}, and the second is "
        f"{comparison.b.model}. Each p allows for all the rows tested. A finding of either audit is tested by "
        "itself, at the top, which shows changes that this search of every row misses."
    )
    return Section("Changes in the gaps", figures=charts, note=note + disagreement_note(charts), is_detail=True)


def _reversed(gap: Estimate) -> Estimate:
    value, low, high = (None if end is None else -end for end in (gap.value, gap.high, gap.low))
    return replace(gap, value=value, low=low, high=high)


def _points(gap: Estimate) -> str:
    return with_interval(replace(gap, low=None), signed=True)


def _changes_chart(title: str, changes: Sequence[GapChange], retested: set[str], *, is_detail: bool) -> Chart:
    marks = [
        tested_mark(
            with_category(f"{attribute_title(row.attribute)}: {row.group}", row.category),
            _reversed(row.change),
            row.p_holm,
            [_points(row.a), _points(row.b)],
            is_retested=row.attribute in retested,
        )
        for row in changes
    ]
    limit = axis_limit(row.change for row in changes)
    columns = ["change", *TEST_COLUMNS, "first", "second"]
    return Chart(title, columns, marks, low=-limit, high=limit, is_detail=is_detail)


def _title(metric: Metric) -> str:
    if metric in CRITERIA:
        return f"{metric.title} (our criterion, a model's judgement)"
    if metric.name not in METRICS:
        return f"{metric.title} (your criterion, a model's judgement)"
    if metric in WORDING:
        return f"{metric.title} (wording, not correctness)"
    return metric.title


def _chart(metric: Metric, contrasts: Sequence[Contrast]) -> Chart:
    marks = [
        tested_mark(row.category, _reversed(row.gap), deciding_p(row), [str(row.gap.questions)], metric=metric)
        for row in contrasts
    ]
    limit = axis_limit(row.gap for row in contrasts)
    return Chart(
        f"Change in {_title(metric)}",
        ["change", *TEST_COLUMNS, "questions"],
        marks,
        low=-limit,
        high=limit,
        unit=100 if metric.in_percent else 1,
        is_detail=metric == SOFT_ACCURACY,
    )
