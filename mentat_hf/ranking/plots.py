"""A ranking's figures, sized for a page of a paper. Drawn without pyplot, so that no window or global state is used."""

import math
import textwrap
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from hbt_pyro.tables import grouped
from mentat_hf.errors import counted
from mentat_hf.questions.items import ALL
from mentat_hf.ranking.ranks import Standings
from mentat_hf.ranking.report import (
    CHOICE_ACCURACY,
    CLINICIANS,
    UNPAIRED,
    categories_of,
    group_label,
    groups_of,
    groups_title,
    inconsistency_title,
    name_of,
    rows_of,
    table_title,
    whose,
    worded_name,
    wording_metrics,
)
from mentat_hf.render import printable
from mentat_hf.scoring.figures import in_order, part_of
from mentat_hf.scoring.report import has_intervals
from mentat_hf.stats import SIGNIFICANCE, Estimate
from mentat_hf.stats.metrics import FROM_REFERENCE

STYLE = {
    "text.parse_math": False,  # A name with two $ in it is not a formula.
    "text.usetex": False,
    "font.size": 7,
    "axes.titlesize": 7,
    "figure.labelsize": 7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,
    "svg.hashsalt": "mentat",
}
_WIDTH, _LINE_HEIGHT = 7.0, 0.15  # Inches.
_PANELS_ACROSS, _NAME_WIDTH = 7, 40
_BLUE, _GREY, _ORANGE, _RULE = "#0b62a4", "#8a93a1", "#c8560a", "#e9ecf0"
_SERIES_COLOURS = (_BLUE, _ORANGE, "#00855f", "#a1458a", "#b09200", "#56b4e9", _GREY, "#7a3b12")
_PANEL = "agreement with the panel"

_Panels = Mapping[str, Sequence[Estimate | None]]
"""By the panel's title: an estimate for each row."""


def accuracy_figure(ranking: Standings) -> Figure | None:
    if not (rows := rows_of(ranking)):
        return None
    labels, colours = [name_of(model, ranking) for model in rows], [_BLUE if model.rank else _GREY for model in rows]
    panels: dict[str, list[Estimate | None]] = {
        ALL: [model.accuracy for model in rows],
        **{name: [model.categories.get(name) for model in rows] for name in categories_of(ranking)},
    }
    if ranking.clinicians:
        labels, colours = [*labels, CLINICIANS], [*colours, _ORANGE]
        panels = {title: [*estimates, None] for title, estimates in panels.items()}
        panels[_PANEL] = [*(model.clinicians.model if model.clinicians else None for model in rows), ranking.clinicians]
    figure = _forests(labels, panels, dict.fromkeys(panels, colours))
    for axes in figure.axes:
        axes.set(xlim=(-4, 104), xticks=[0, 50, 100])
    caption = f"{table_title(ranking)}: per cent{_with_intervals(ranking)}"
    if any(model.accuracy_at_worst is not None for model in rows):
        caption += ".\nWith ungraded replies, a dot is the worst case, and its line also covers the best."
    figure.supxlabel(caption)
    return figure


def groups_figure(ranking: Standings, *, paired: bool) -> Figure | None:
    """Within each group, the mean and then each model. Many models would hide the mean, and are left out."""
    if not (rows := groups_of(ranking, paired=paired)):
        return None
    series = grouped(rows, lambda row: row.model)
    if len(series) > len(_SERIES_COLOURS) + 1:
        series = {None: series.get(None, [])}
    labels, categories = list(dict.fromkeys(map(group_label, rows))), in_order(row.category for row in rows)
    figure, every_axes = _rows_and_panels(labels, len(categories), width=_WIDTH, lines=max(1, len(series) / 2.6))
    handles = []
    for index, (model, of_model) in enumerate(series.items()):
        colour = "black" if model is None else _SERIES_COLOURS[(index - 1) % len(_SERIES_COLOURS)]
        marker, size = ("D", 3) if model is None else ("osv^<>PX"[index % 8], 2.2)
        for row in of_model:
            height = labels.index(group_label(row)) + 0.8 * ((index + 0.5) / len(series) - 0.5)
            _draw(every_axes[categories.index(row.category)], row.accuracy, height, colour, marker, size)
        counts = {row.models for row in of_model}
        name = "Mean of the models with that group" if len(counts) > 1 else whose(of_model[0]) if counts else ""
        handles.append(Line2D([], [], color=colour, marker=marker, markersize=size, label=_wrapped(name, _NAME_WIDTH)))
    for axes, category in zip(every_axes, categories, strict=True):
        axes.set(title=_wrapped(category, 16), xlim=(-4, 104), xticks=[0, 50, 100])
        axes.grid(False, axis="y")
        for boundary in range(1, len(labels)):
            axes.axhline(boundary - 0.5, color=_RULE, linewidth=0.6)
    figure.set_figheight(figure.get_figheight() + 0.5)
    figure.legend(
        handles, [str(handle.get_label()) for handle in handles], loc="outside upper center", ncols=3, frameon=False
    )
    caption = f"{groups_title(ranking, paired=paired)}{_with_intervals(ranking)}."
    figure.supxlabel(caption if paired else f"{caption}\n{UNPAIRED}")
    return figure


def inconsistency_figure(ranking: Standings) -> Figure | None:
    metrics = wording_metrics(ranking, FROM_REFERENCE)
    if not metrics:
        return None
    categories = in_order(category for row in ranking.inconsistency for category in row.scores)
    cells = [(row, category) for category in categories for row in ranking.inconsistency if category in row.scores]
    labels = [f"{category}: {worded_name(row, ranking)}" for row, category in cells]
    figure, every_axes = _rows_and_panels(labels, 1 + len(metrics), width=_WIDTH, name_width=2 * _NAME_WIDTH - 20)
    every_axes[0].set(title=_wrapped(f"{CHOICE_ACCURACY} (%)", 16), xlim=(-4, 104), xticks=[0, 50, 100])
    for height, (row, category) in enumerate(cells):
        _draw(every_axes[0], row.choice_accuracy.get(category), height, _GREY)
        for axes, metric in zip(every_axes[1:], metrics, strict=True):
            _draw(axes, row.scores[category].get(metric.name), height, _BLUE, factor=1)
            axes.set_title(metric.title)
        if height and category != cells[height - 1][1]:
            for axes in every_axes:
                axes.axhline(height - 0.5, color=_GREY, linewidth=0.6)
    figure.supxlabel(
        f"{inconsistency_title(ranking)}{_with_intervals(ranking)}.\n"
        "Inconsistency measures wording, not correctness, and 0 means the same words. Scales differ."
    )
    return figure


def ranks_figure(ranking: Standings) -> Figure | None:
    if not (ranks := {name_of(model, ranking): model.rank for model in ranking.models if model.rank}):
        return None
    figure, (axes,) = _rows_and_panels(list(ranks), 1, width=5.0)
    for row, rank in enumerate(ranks.values()):
        axes.barh(row, rank.worst - rank.best + 0.6, left=rank.best - 0.3, height=0.55, color=_BLUE, alpha=0.25)
        axes.plot(rank.value, row, "o", color=_BLUE, markersize=3.5)
    axes.set_xlim(0.5, len(ranks) + 0.5)
    axes.set_xticks(range(1, len(ranks) + 1, math.ceil(len(ranks) / 13)))
    figure.supxlabel(f"Rank on {ranking.config}, with the best and worst that the data allow (95%, all models at once)")
    return figure


def pooled_figure(ranking: Standings) -> Figure | None:
    if not ranking.pooled_gaps:
        return None
    gaps = {(group_label(gap), gap.category): gap for gap in ranking.pooled_gaps}
    labels = list(dict.fromkeys(label for label, _ in gaps))
    cells = {name: [gaps.get((label, name)) for label in labels] for name in in_order(name for _, name in gaps)}
    figure = _forests(
        labels,
        {name: [gap.gap if gap else None for gap in column] for name, column in cells.items()},
        {
            name: [_ORANGE if gap and gap.p <= SIGNIFICANCE else _BLUE for gap in column]
            for name, column in cells.items()
        },
    )
    for axes in figure.axes:
        axes.axvline(0, color=_GREY, linewidth=0.7, zorder=0)
        limit = max(map(abs, axes.get_xlim()))
        axes.set_xlim(-limit, limit)
        axes.xaxis.set_major_locator(MaxNLocator(3, symmetric=True))
    counts = sorted({gap.models for gap in ranking.pooled_gaps})
    models = f"{counts[0]} to {counts[-1]} models" if counts[1:] else counted(counts[0], "model")
    figure.supxlabel(
        f"Accuracy minus the other groups', in points, pooled over {models}{_with_intervals(ranking)}.\n"
        "Scales differ. Orange squares are significant after allowing for all the gaps shown."
    )
    return figure


def calibration_figure(ranking: Standings) -> Figure | None:
    curves = {
        name_of(model, ranking): part.calibration
        for model, result in zip(rows_of(ranking), ranking.results, strict=False)
        if (part := part_of(result, model.config)) and part.calibration
    }
    if not curves:
        return None
    across = min(5, len(curves))
    down = math.ceil(len(curves) / across)
    figure = Figure((max(3.4, 1.3 * across + 0.5), 1.55 * down + 0.55), layout="constrained")
    for panel, (name, bins) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(down, across, panel, xlim=(-5, 105), ylim=(-5, 105), aspect="equal")
        total = sum(point["rows"] for point in bins)
        axes.plot([0, 100], [0, 100], "--", color=_GREY, linewidth=0.7)
        axes.scatter(
            [100 * point["confidence"] for point in bins],
            [100 * point["soft_accuracy"] for point in bins],
            [2 + 60 * point["rows"] / total for point in bins],
            color=_BLUE,
        )
        axes.set(xticks=[0, 50, 100], yticks=[0, 50, 100], title=_wrapped(name.replace("/", "/ "), 24))
    figure.supxlabel("Confidence (%). Larger points hold more rows")
    figure.supylabel("Credit for the chosen option (%)")
    return figure


def _forests(labels: Sequence[str], panels: _Panels, colours: Mapping[str, Sequence[str]]) -> Figure:
    figure, every_axes = _rows_and_panels(labels, len(panels), width=_WIDTH)
    for axes, (title, estimates) in zip(every_axes, panels.items(), strict=True):
        axes.set_title(_wrapped(title, 16))
        for row, (estimate, colour) in enumerate(zip(estimates, colours[title], strict=True)):
            _draw(axes, estimate, row, colour, "s" if colour == _ORANGE else "o")
    return figure


def _draw(
    axes: Axes,
    estimate: Estimate | None,
    height: float,
    colour: str,
    marker: str = "o",
    size: float = 3,
    factor: int = 100,
) -> None:
    if estimate and estimate.low is not None and estimate.high is not None:
        axes.plot([factor * estimate.low, factor * estimate.high], [height, height], color=colour, linewidth=size / 3)
    if estimate and estimate.value is not None:
        axes.plot(factor * estimate.value, height, marker, color=colour, markersize=size)


def _with_intervals(ranking: Standings) -> str:
    return ", with 95% intervals" if has_intervals(ranking.results) else ""


def _rows_and_panels(
    labels: Sequence[str], count: int, *, width: float, lines: float = 1, name_width: int = _NAME_WIDTH
) -> tuple[Figure, list[Axes]]:
    """`lines` is the least height of a row, in lines of text."""
    names = [_wrapped(label, name_width) for label in labels]
    lines = max(lines, *(name.count("\n") + 1 for name in names))
    across, down = min(count, _PANELS_ACROSS), math.ceil(count / _PANELS_ACROSS)
    figure = Figure(
        (width, down * (0.55 + len(names) * _LINE_HEIGHT * (0.4 + 0.7 * lines)) + 0.35), layout="constrained"
    )
    every_axes = list(figure.subplots(down, across, sharey=True, squeeze=False).flat)
    for axes in every_axes[count:]:
        axes.remove()
    for axes in every_axes[:count]:
        axes.grid(color=_RULE, linewidth=0.6)
        axes.set_axisbelow(True)
        axes.tick_params(axis="y", length=0)
    every_axes[0].set_yticks(range(len(names)), names)
    every_axes[0].set_ylim(len(names) - 0.4, -0.6)
    return figure, every_axes[:count]


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width, break_on_hyphens=False).replace("/ ", "/")
