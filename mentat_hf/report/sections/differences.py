"""Two models, question by question."""

from collections.abc import Sequence

from mentat_hf.grouping import grouped
from mentat_hf.records.comparison import Comparison
from mentat_hf.records.estimates import SIGNIFICANCE, Contrast
from mentat_hf.records.items import ALL
from mentat_hf.records.metrics import METRICS, WORDING, Metric
from mentat_hf.report.figures import Chart, Mark, Section, gap_reach
from mentat_hf.report.sections.gaps import CONTRAST_COLUMNS, INTERVALS_AND_TESTS, contrast_cells
from mentat_hf.report.wording import with_interval


def differences_section(comparison: Comparison) -> Section:
    by_metric = grouped(comparison.differences, lambda contrast: METRICS[contrast.metric])
    where = f" on {comparison.config}" * bool(comparison.config)
    return Section(
        f"Differences between the models{where}",
        [_sentence(contrast) for contrast in comparison.differences if contrast.category == ALL],
        [_chart(metric, own) for metric, own in by_metric.items()],
        f"{comparison.a.model} minus {comparison.b.model}, paired by question. {INTERVALS_AND_TESTS}",
    )


def _title(metric: Metric) -> str:
    return metric.title + " (wording, not correctness)" * (metric in WORDING)


def _sentence(contrast: Contrast) -> str:
    metric = METRICS[contrast.metric]
    finding = (
        "a significant difference."
        if contrast.p_holm <= SIGNIFICANCE
        else "not significant after Holm's correction, which does not show that they are equal."
    )
    return (
        f"{contrast.a} minus {contrast.b}, {_title(metric)}: {with_interval(contrast.gap, metric, signed=True)}"
        f"{' points' * metric.in_percent} over {contrast.gap.questions} questions, {finding}"
    )


def _chart(metric: Metric, contrasts: Sequence[Contrast]) -> Chart:
    marks = [
        Mark(row.category, 0, row.gap, contrast_cells(row), is_significant=row.p_holm <= SIGNIFICANCE)
        for row in contrasts
    ]
    reach = gap_reach(row.gap for row in contrasts)
    unit = 100 if metric.in_percent else 1
    return Chart(f"Difference in {_title(metric)}", CONTRAST_COLUMNS, marks, low=-reach, high=reach, unit=unit)
