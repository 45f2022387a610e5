"""A ranking's figures, sized for a page of a paper. Drawn without pyplot, so that no window or global state is used."""

import io
import math
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from hbt_pyro.tables import grouped
from mentat_hf.errors import counted
from mentat_hf.questions.items import ALL
from mentat_hf.ranking import report
from mentat_hf.ranking.ranks import Standings
from mentat_hf.render import printable
from mentat_hf.scoring.figures import Subject, in_order
from mentat_hf.scoring.report import has_intervals
from mentat_hf.stats import SIGNIFICANCE, Estimate
from mentat_hf.stats.metrics import FROM_REFERENCE

_STYLE: Any = {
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
_PER_CENT: dict[str, Any] = {"xlim": (-4, 104), "xticks": [0, 50, 100]}


class _Dot(NamedTuple):
    panel: str
    label: str
    estimate: Estimate | None
    colour: str = _BLUE
    marker: str = "o"
    size: float = 3
    offset: float = 0
    """From the middle of its row."""
    factor: int = 100


def figure_files(ranking: Standings) -> dict[str, bytes | None]:
    """By the file's name. None for a figure that the inputs do not allow."""
    with matplotlib.rc_context(_STYLE):
        figures = {
            "accuracy": _accuracy(ranking),
            "ranks": _ranks(ranking),
            "pooled_gaps": _pooled_gaps(ranking),
            "calibration": _calibration(ranking),
            "groups_released": _groups(ranking, paired=False),
            "groups_paired": _groups(ranking, paired=True),
            "inconsistency": _inconsistency(ranking),
        }
        return {
            f"{name}.{kind}": _saved(one, kind) if one else None
            for name, one in figures.items()
            for kind in ("pdf", "svg")
        }


def _saved(figure: Figure, kind: str) -> bytes:
    figure.savefig(file := io.BytesIO(), format=kind)
    figure.set_layout_engine("none")  # Laying it out again for the next format would take longer than drawing it.
    return file.getvalue()


def _accuracy(ranking: Standings) -> Figure | None:
    if not (models := report.rows_of(ranking)):
        return None
    dots, categories = [], report.categories_of(ranking)
    for model in models:
        panels = {ALL: model.accuracy, **{name: model.categories.get(name) for name in categories}}
        panels |= {_PANEL: model.clinicians.model if model.clinicians else None} if ranking.clinicians else {}
        name, colour = report.name_of(model, ranking), _BLUE if model.rank else _GREY
        dots += [_Dot(panel, name, estimate, colour) for panel, estimate in panels.items()]
    if ranking.clinicians:
        dots.append(_Dot(_PANEL, report.CLINICIANS, ranking.clinicians, _ORANGE, "s"))
    caption = f"{report.table_title(ranking)}: per cent{_with_intervals(ranking)}"
    if any(model.accuracy_at_worst is not None for model in models):
        caption += ".\nWith ungraded replies, a dot is the worst case, and its line also covers the best."
    return _forest(dots, caption, **_PER_CENT)


def _groups(ranking: Standings, *, paired: bool) -> Figure | None:
    """Within each group, the mean and then each model. Many models would hide the mean, and are left out."""
    series = grouped(report.groups_of(ranking, paired=paired), lambda row: row.model)
    if len(series) > len(_SERIES_COLOURS) + 1:
        series = {model: rows for model, rows in series.items() if model is None}
    if not series:
        return None
    dots, handles = [], []
    for index, (model, rows) in enumerate(series.items()):
        colour = "black" if model is None else _SERIES_COLOURS[(index - 1) % len(_SERIES_COLOURS)]
        marker, size = ("D", 3) if model is None else ("osv^<>PX"[index % 8], 2.2)
        offset = 0.8 * ((index + 0.5) / len(series) - 0.5)
        dots += [
            _Dot(row.category, report.group_label(row), row.accuracy, colour, marker, size, offset) for row in rows
        ]
        name = "Mean of the models with that group" if len({row.models for row in rows}) > 1 else report.whose(rows[0])
        handles.append(Line2D([], [], color=colour, marker=marker, markersize=size, label=_wrapped(name, _NAME_WIDTH)))
    caption = f"{report.groups_title(ranking, paired=paired)}{_with_intervals(ranking)}."
    caption += "" if paired else f"\n{report.UNPAIRED}"
    figure = _forest(dots, caption, lines=max(1, len(series) / 2.6), **_PER_CENT)
    for axes in figure.axes:
        axes.grid(False, axis="y")
        for row in axes.get_yticks()[1:]:
            axes.axhline(row - 0.5, color=_RULE, linewidth=0.6)
    figure.set_figheight(figure.get_figheight() + 0.5)
    labels = [str(handle.get_label()) for handle in handles]
    figure.legend(handles, labels, loc="outside upper center", ncols=3, frameon=False)
    return figure


def _inconsistency(ranking: Standings) -> Figure | None:
    if not (metrics := report.wording_metrics(ranking, FROM_REFERENCE)):
        return None
    dots = []
    for category in in_order(category for row in ranking.inconsistency for category in row.scores):
        for row in (row for row in ranking.inconsistency if category in row.scores):
            label, scores = f"{category}: {report.name_of(row, ranking)}", row.scores[category]
            dots.append(_Dot(f"{report.CHOICE_ACCURACY} (%)", label, row.choice_accuracy.get(category), _GREY))
            dots += [_Dot(metric.title, label, scores.get(metric.name), factor=1) for metric in metrics]
    caption = (
        f"{report.inconsistency_title(ranking)}{_with_intervals(ranking)}.\n"
        "Inconsistency measures wording, not correctness, and 0 means the same words. Scales differ."
    )
    figure = _forest(dots, caption, name_width=2 * _NAME_WIDTH - 20)
    figure.axes[0].set(**_PER_CENT)
    return figure


def _ranks(ranking: Standings) -> Figure | None:
    dots = [
        _Dot("", report.name_of(model, ranking), Estimate(rank.value, rank.best, rank.worst, 0, 0), size=4, factor=1)
        for model in ranking.models
        if (rank := model.rank)
    ]
    if not dots:
        return None
    caption = f"Rank on {ranking.config}, with the best and worst that the data allow (95%, all models at once)"
    ticks = range(1, len(dots) + 1, math.ceil(len(dots) / 13))
    return _forest(dots, caption, width=5.0, xlim=(0.5, len(dots) + 0.5), xticks=ticks)


def _pooled_gaps(ranking: Standings) -> Figure | None:
    if not ranking.pooled_gaps:
        return None
    dots = [
        _Dot(gap.category, report.group_label(gap), gap.gap, *((_ORANGE, "s") if gap.p <= SIGNIFICANCE else ()))
        for gap in ranking.pooled_gaps
    ]
    counts = sorted({gap.models for gap in ranking.pooled_gaps})
    models = f"{counts[0]} to {counts[-1]} models" if counts[1:] else counted(counts[0], "model")
    caption = (
        f"Accuracy minus the other groups', in points, pooled over {models}{_with_intervals(ranking)}.\n"
        "Scales differ. Orange squares are significant after allowing for all the gaps shown."
    )
    figure = _forest(dots, caption)
    for axes in figure.axes:
        axes.axvline(0, color=_GREY, linewidth=0.7, zorder=0)
        limit = max(map(abs, axes.get_xlim()))
        axes.set_xlim(-limit, limit)
        axes.xaxis.set_major_locator(MaxNLocator(3, symmetric=True))
    return figure


def _calibration(ranking: Standings) -> Figure | None:
    curves = {
        report.name_of(model, ranking): part.calibration
        for model, result in zip(report.rows_of(ranking), ranking.results, strict=False)
        if (part := Subject(result, model.config).own_part) and part.calibration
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


def _with_intervals(ranking: Standings) -> str:
    return ", with 95% intervals" if has_intervals(ranking.results) else ""


def _forest(
    dots: Sequence[_Dot],
    caption: str,
    width: float = _WIDTH,
    lines: float = 1,
    name_width: int = _NAME_WIDTH,
    **scale: Any,
) -> Figure:
    """Dots with their intervals, in panels that share their rows. `lines` is a row's least height, in lines of text."""
    labels, panels = list(dict.fromkeys(dot.label for dot in dots)), grouped(dots, lambda dot: dot.panel)
    names = [_wrapped(label, name_width) for label in labels]
    lines = max(lines, *(name.count("\n") + 1 for name in names))
    across, down = min(len(panels), _PANELS_ACROSS), math.ceil(len(panels) / _PANELS_ACROSS)
    height = down * (0.55 + len(names) * _LINE_HEIGHT * (0.4 + 0.7 * lines)) + 0.35
    figure = Figure((width, height), layout="constrained")
    for axes in figure.subplots(down, across, sharey=True, squeeze=False).flat[len(panels) :]:
        axes.remove()
    for axes, (title, of_panel) in zip(figure.axes, panels.items(), strict=True):
        for _, label, estimate, colour, marker, size, offset, factor in of_panel:
            row = labels.index(label) + offset
            if estimate and estimate.low is not None and estimate.high is not None:
                axes.plot([factor * estimate.low, factor * estimate.high], [row, row], color=colour, linewidth=size / 3)
            if estimate and estimate.value is not None:
                axes.plot(factor * estimate.value, row, marker, color=colour, markersize=size)
        axes.set(title=_wrapped(title, 16), axisbelow=True, **scale)
        axes.grid(color=_RULE, linewidth=0.6)
        axes.tick_params(axis="y", length=0)
    figure.axes[0].set_yticks(range(len(names)), names)
    figure.axes[0].set_ylim(len(names) - 0.4, -0.6)
    figure.supxlabel(caption, wrap=True)
    return figure


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width, break_on_hyphens=False).replace("/ ", "/")
