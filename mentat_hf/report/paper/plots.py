"""A ranking's figures, sized for a page of a paper. Drawn without pyplot, so that no window or global state is used."""

import math
import textwrap
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mentat_hf.records.estimates import SIGNIFICANCE, Estimate
from mentat_hf.records.items import ALL
from mentat_hf.records.ranking import Ranking
from mentat_hf.records.results import part_of
from mentat_hf.report.ranking import categories_of, name_of, pooled_label, rows_of, table_title
from mentat_hf.report.wording import in_order, printable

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
_PANELS_ACROSS, _NAME_WIDTH = 6, 40
_BLUE, _GREY, _ORANGE = "#0b62a4", "#8a93a1", "#c8560a"

_Panels = Mapping[str, Sequence[Estimate | None]]
"""By the panel's title: an estimate for each row."""


def accuracy_figure(ranking: Ranking) -> Figure:
    rows = rows_of(ranking)
    panels: _Panels = {
        ALL: [model.accuracy for model in rows],
        **{name: [model.categories.get(name) for model in rows] for name in categories_of(ranking)},
    }
    colours = {name: [_BLUE if model.rank else _GREY for model in rows] for name in panels}
    figure = _forests([name_of(model, ranking) for model in rows], panels, colours)
    for axes in figure.axes:
        axes.set(xlim=(-4, 104), xticks=[0, 50, 100])
    figure.supxlabel(f"{table_title(ranking)}: per cent, with 95% intervals")
    return figure


def ranks_figure(ranking: Ranking) -> Figure:
    ranks = {model.model: model.rank for model in ranking.models if model.rank}
    figure, (axes,) = _rows_and_panels(list(ranks), 1, width=5.0)
    for row, rank in enumerate(ranks.values()):
        axes.barh(row, rank.worst - rank.best + 0.6, left=rank.best - 0.3, height=0.55, color=_BLUE, alpha=0.25)
        axes.plot(rank.value, row, "o", color=_BLUE, markersize=3.5)
    axes.set_xlim(0.5, len(ranks) + 0.5)
    axes.set_xticks(range(1, len(ranks) + 1, math.ceil(len(ranks) / 13)))
    figure.supxlabel(f"Rank on {ranking.config}, with the best and worst that the data allow (95%, all models at once)")
    return figure


def pooled_figure(ranking: Ranking) -> Figure | None:
    if not ranking.pooled_gaps:
        return None
    gaps = {(pooled_label(gap), gap.category): gap for gap in ranking.pooled_gaps}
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
    figure.supxlabel(
        "Accuracy minus the other groups', in points, pooled over models, with 95% intervals. Scales differ.\n"
        "Orange squares are significant after allowing for all the gaps shown."
    )
    return figure


def calibration_figure(ranking: Ranking) -> Figure | None:
    curves = {
        name_of(model, ranking): part.calibration
        for model, result in zip(rows_of(ranking), ranking.results, strict=True)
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
    figure.supylabel("Label mass on the choice (%)")
    return figure


def _forests(labels: Sequence[str], panels: _Panels, colours: Mapping[str, Sequence[str]]) -> Figure:
    figure, every_axes = _rows_and_panels(labels, len(panels), width=_WIDTH)
    for axes, (title, estimates) in zip(every_axes, panels.items(), strict=True):
        axes.set_title(_wrapped(title, 16))
        for row, (estimate, colour) in enumerate(zip(estimates, colours[title], strict=True)):
            if estimate and estimate.low is not None and estimate.high is not None:
                axes.plot([100 * estimate.low, 100 * estimate.high], [row, row], color=colour, linewidth=1)
            if estimate and estimate.value is not None:
                axes.plot(100 * estimate.value, row, "s" if colour == _ORANGE else "o", color=colour, markersize=3)
    return figure


def _rows_and_panels(labels: Sequence[str], count: int, *, width: float) -> tuple[Figure, list[Axes]]:
    names = [_wrapped(label, _NAME_WIDTH) for label in labels]
    lines = max(name.count("\n") for name in names) + 1
    across, down = min(count, _PANELS_ACROSS), math.ceil(count / _PANELS_ACROSS)
    figure = Figure(
        (width, down * (0.55 + len(names) * _LINE_HEIGHT * (0.4 + 0.7 * lines)) + 0.35), layout="constrained"
    )
    every_axes = list(figure.subplots(down, across, sharey=True, squeeze=False).flat)
    for axes in every_axes[count:]:
        axes.remove()
    for axes in every_axes[:count]:
        axes.grid(color="#e9ecf0", linewidth=0.6)
        axes.set_axisbelow(True)
        axes.tick_params(axis="y", length=0)
    every_axes[0].set_yticks(range(len(names)), names)
    every_axes[0].set_ylim(len(names) - 0.4, -0.6)
    return figure, every_axes[:count]


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width, break_on_hyphens=False).replace("/ ", "/")
