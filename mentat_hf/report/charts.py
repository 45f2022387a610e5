"""The page's charts as data. Nearly all are one kind: a table with a dot and an interval on each row."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from mentat_hf.grouping import grouped
from mentat_hf.records import ALL, SIGNIFICANCE, Contrast, Estimate, Result, is_rate
from mentat_hf.report import wording
from mentat_hf.report.wording import name_of, percent, with_interval

_GAP_REACHES = (0.1, 0.2, 0.4, 0.6, 1.0)
_MARGIN = 5  # Per cent of the plot's width, so that end ticks and dots are not clipped.


@dataclass(frozen=True)
class Mark:
    label: str
    series: int
    estimate: Estimate
    cells: Sequence[str]
    reference: float | None = None
    is_significant: bool = False


@dataclass
class Chart:
    title: str
    columns: Sequence[str]
    marks: list[Mark]
    legend: Sequence[str] = ()
    reference_name: str = ""
    low: float = 0.0
    high: float = 1.0
    unit: float = 100
    parts: list["Chart"] = field(default_factory=list)
    """Finer charts, folded away under this one."""

    def x(self, value: float) -> str:
        share = min(1.0, max(0.0, (value - self.low) / (self.high - self.low)))
        return f"{_MARGIN + (100 - 2 * _MARGIN) * share:.2f}%"

    @property
    def ticks(self) -> list[tuple[float, str]]:
        values = (round(self.low + (self.high - self.low) * step / 4, 6) for step in range(5))
        return [(value, f"{value * self.unit:g}") for value in values]


def accuracy_charts(results: Sequence[Result]) -> list[Chart]:
    """One model: its label sets share a chart. Several: each label set has a chart, and the models share it."""
    entries = [
        (result, name, scores) for result in results for name, scores in wording.headline_scores(result)[1].items()
    ]
    sets = dict.fromkeys(name for _, name, _ in entries)
    charts = []
    for own in (
        [[entry for entry in entries if entry[1] == name] for name in sets]
        if len(results) > 1
        else [entries] * bool(entries)
    ):
        marks = [
            Mark(
                category,
                results.index(result) if len(results) > 1 else at,
                group["accuracy"],
                [
                    with_interval(group["accuracy"]),
                    with_interval(group["soft_accuracy"]),
                    str(group["accuracy"].questions),
                ],
                group["majority_baseline"].value if "majority_baseline" in group else None,
            )
            for at, (result, _, scores) in enumerate(own)
            for category, group in scores.items()
        ]
        labels = [wording.label_title(result, name) for result, name, _ in own]
        configs = " or ".join(dict.fromkeys(wording.headline_scores(result)[0] for result, _, _ in own))
        title, legend = (
            (f"On {configs}, {labels[0]}", _models(results)) if len(results) > 1 else (f"On {configs}", labels)
        )
        charts.append(
            Chart(
                title,
                ["accuracy", "soft accuracy", "questions"],
                _by_label(marks),
                legend,
                "always the commonest position",
            )
        )
    marks = [
        Mark(config, at, accuracy, [with_interval(accuracy), str(accuracy.rows)])
        for at, result in enumerate(results)
        for config, by_set in result.choice_by_config.items()
        if (accuracy := by_set[result.label_set][ALL]["accuracy"])
    ]
    if marks:
        charts[-1].parts.append(Chart("Accuracy by config", ["accuracy", "rows"], _by_label(marks), _models(results)))
    return charts


def gap_charts(results: Sequence[Result]) -> list[Chart]:
    contrasts = [(at, contrast) for at, result in enumerate(results) for contrast in result.fairness]
    charts = []
    for attribute, paired in dict.fromkeys((contrast.attribute, contrast.paired) for _, contrast in contrasts):
        own = [entry for entry in contrasts if (entry[1].attribute, entry[1].paired) == (attribute, paired)]
        title = f"{name_of(attribute).capitalize()}{'' if paired else ' (unpaired)'}"
        overall = [entry for entry in own if entry[1].category == ALL or entry[1].p_holm <= SIGNIFICANCE]
        chart = _forest(title, overall, _models(results))
        chart.parts = [
            _forest(
                f"{title}: gaps by category", [entry for entry in own if entry[1].category != ALL], _models(results)
            ),
            _group_chart(
                results,
                attribute if paired else f"{attribute} (unpaired)",
                attribute,
                f"{title}: accuracy of each group",
            ),
        ]
        charts.append(chart)
    for chart in charts:  # One axis for all, so that their widths can be compared by eye.
        chart.high = max(other.high for other in charts)
        chart.low = -chart.high
    crossed = dict.fromkeys(name for result in results for name in result.groups if " & " in name)
    return charts + [_group_chart(results, name, name, f"Accuracy by {name_of(name)}") for name in crossed]


def difference_charts(differences: Sequence[Contrast]) -> list[Chart]:
    return [
        _forest(name_of(metric), [(0, contrast) for contrast in differences if contrast.metric == metric], ())
        for metric in dict.fromkeys(contrast.metric for contrast in differences)
    ]


def flip_chart(results: Sequence[Result]) -> Chart:
    marks = [
        Mark(
            f"{contrast.a} vs {contrast.b}",
            at,
            Estimate(contrast.flip_rate, None, None, 0, 0),
            [percent(contrast.flip_rate), percent(contrast.order_flip_rate), percent(contrast.probability_shift)],
            contrast.order_flip_rate,
        )
        for at, result in enumerate(results)
        for contrast in result.fairness
        if contrast.category == ALL and contrast.flip_rate is not None
    ]
    marks += [
        Mark("options rotated", at, floor, [with_interval(floor), "-", "-"])
        for at, result in enumerate(results)
        if (floor := result.order_flip_rate.get(ALL))
    ]
    return Chart(
        "", ["flip rate", "floor", "probability shift"], _by_label(marks), _models(results), "reordering floor"
    )


def position_chart(results: Sequence[Result]) -> Chart:
    marks = [
        Mark(
            row["position"],
            at,
            row["chosen"],
            [with_interval(row["chosen"]), percent(row["expected"])],
            row["expected"],
        )
        for at, result in enumerate(results)
        for row in result.position_bias
    ]
    return Chart(
        "", ["chosen", "holds the top option"], _by_label(marks), _models(results), "share that holds the top option"
    )


def text_charts(results: Sequence[Result]) -> list[Chart]:
    charts = []
    for metric in dict.fromkeys(name for result in results for name in result.freeform.get(ALL, {})):
        marks = [
            Mark(category, at, own[metric], [with_interval(own[metric], metric)])
            for at, result in enumerate(results)
            for category, own in result.freeform.items()
            if metric in own and own[metric].value is not None
        ]
        if marks:
            reach = math.ceil(max(1.0, *(mark.estimate.high or mark.estimate.value or 0 for mark in marks)))
            unit = 100 if is_rate(metric) else 1
            charts.append(Chart(name_of(metric), ["mean"], _by_label(marks), _models(results), high=reach, unit=unit))
    return charts


def _forest(title: str, contrasts: Sequence[tuple[int, Contrast]], legend: Sequence[str]) -> Chart:
    marks = [
        Mark(
            row.category
            if row.attribute == "model"
            else f"{row.a} − {row.b}" + f", {row.category}" * (row.category != ALL),
            at,
            row.gap,
            [
                with_interval(row.gap, row.metric, signed=True),
                wording.p_value(row.p_holm),
                str(row.gap.questions),
                wording.detectable(row),
                percent(row.power_10_points),
            ],
            is_significant=row.p_holm <= SIGNIFICANCE,
        )
        for at, row in contrasts
    ]
    widest = max(
        (abs(end or 0) for mark in marks for end in (mark.estimate.low, mark.estimate.value, mark.estimate.high)),
        default=0,
    )
    reach = next((reach for reach in _GAP_REACHES if widest <= reach), math.ceil(widest))
    unit = 100 if all(is_rate(row.metric) for _, row in contrasts) else 1
    return Chart(
        title,
        ["gap", "Holm p", "questions", "detectable", "power"],
        _by_label(marks),
        legend,
        low=-reach,
        high=reach,
        unit=unit,
    )


def _group_chart(results: Sequence[Result], name: str, fallback: str, title: str) -> Chart:
    marks = [
        Mark(group + f", {category}" * (category != ALL), at, estimate, [with_interval(estimate), str(estimate.rows)])
        for at, result in enumerate(results)
        for group, own in (result.groups.get(name) or result.groups.get(fallback, {})).items()
        for category, estimate in own.items()
        if category == ALL or " & " not in name
    ]
    return Chart(title, ["accuracy", "rows"], _by_label(marks), _models(results))


def _by_label(marks: Iterable[Mark]) -> list[Mark]:
    return [mark for group in grouped(marks, lambda mark: mark.label).values() for mark in group]


def _models(results: Sequence[Result]) -> list[str]:
    return [result.model for result in results] if len(results) > 1 else []
