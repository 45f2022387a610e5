"""A ranking's tables as numbers, Markdown and LaTeX, written to a folder with its figures."""

import re
import warnings
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from mentat_hf.disk import PathLike, replacing, write_whole
from mentat_hf.errors import MentatWarning
from mentat_hf.outputs import as_csv
from mentat_hf.ranking import plots
from mentat_hf.ranking.ranks import Standings
from mentat_hf.ranking.report import (
    categories_of,
    clinicians_grid,
    findings_text,
    groups_grid,
    groups_of,
    inconsistency_grid,
    models_grid,
    pooled_grid,
    questions_grid,
    rows_of,
    whose,
    wording_metrics,
)
from mentat_hf.render import Grid, printable
from mentat_hf.schema import plain
from mentat_hf.scoring.figures import in_order
from mentat_hf.stats import UNDEFINED, Estimate
from mentat_hf.stats.metrics import BETWEEN_SAMPLES, FROM_REFERENCE

# pandas escapes LaTeX's special characters, but not those that its default font prints as others.
_LATEX_GLYPHS = {ord("<"): r"\textless{}", ord(">"): r"\textgreater{}", ord("|"): r"\textbar{}"}
_LONGEST_UNWRAPPED = 35
_MARKDOWN_SYNTAX = re.compile(r"[\\|*_<>`&~$]|\](?=[(\[])")


def models_frame(ranking: Standings) -> pd.DataFrame:
    rows = []
    for model in rows_of(ranking):
        rank, panel = model.rank, model.clinicians
        row: dict[str, Any] = {
            "model": model.model,
            "config": model.config,
            "complete": model.complete,
            "ungraded": model.ungraded,
            "rank": rank and rank.value,
            "rank_best": rank and rank.best,
            "rank_worst": rank and rank.worst,
            "questions": model.accuracy.questions,
            **_columns("accuracy", model.accuracy),
            "accuracy_at_worst": model.accuracy.value if model.accuracy_at_worst is None else model.accuracy_at_worst,
            "accuracy_at_best": model.accuracy.value if model.accuracy_at_best is None else model.accuracy_at_best,
        }
        row |= _columns("accuracy_published", model.accuracy_published) if model.accuracy_published else {}
        for category in categories_of(ranking):
            row |= _columns(f"accuracy_{category}", model.categories.get(category))
        row |= _columns("model_agreement", panel.model if panel else None)
        audited = "+".join(model.audited) or None
        row |= {"verdict": model.verdict, "margin_points": model.margin_points, "audited": audited}
        rows.append({**row, "findings": findings_text(model) or None})
    return pd.DataFrame(rows).astype(dict.fromkeys(("rank", "rank_best", "rank_worst") if rows else (), "Int64"))


def clinicians_frame(ranking: Standings) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "model": model.model,
            "questions": scores.model.questions,
            **_columns("model_agreement", scores.model),
            **_columns("clinicians_agreement", scores.clinicians),
            **_columns("agreement_difference", scores.difference),
        }
        for model in rows_of(ranking)
        if (scores := model.clinicians)
    )


def pooled_frame(ranking: Standings) -> pd.DataFrame:
    return pd.DataFrame(
        {**plain(pooled), **_columns("gap", pooled.gap), "questions": pooled.gap.questions}
        for pooled in ranking.pooled_gaps
    )


def groups_frame(ranking: Standings, *, paired: bool) -> pd.DataFrame:
    return pd.DataFrame(
        {
            **plain(row),
            "model": whose(row),
            **_columns("accuracy", row.accuracy),
            "rows": row.accuracy.rows,
            "questions": row.accuracy.questions,
        }
        for row in groups_of(ranking, paired=paired)
    )


def inconsistency_frame(ranking: Standings) -> pd.DataFrame:
    rows, metrics = [], [*wording_metrics(ranking, FROM_REFERENCE), *wording_metrics(ranking, BETWEEN_SAMPLES)]
    for model in ranking.inconsistency:
        for category in in_order(model.scores):
            scores = model.scores[category]
            row = {"model": model.model, "config": model.config, "complete": model.complete, "category": category}
            row["questions"] = max(estimate.questions for estimate in scores.values())
            row |= _columns("choice_accuracy", model.choice_accuracy.get(category))
            for metric in metrics:
                row |= _columns(metric.name, scores.get(metric.name))
            rows.append(row)
    return pd.DataFrame(rows)


def questions_frame(ranking: Standings) -> pd.DataFrame:
    return pd.DataFrame(map(asdict, (*ranking.separating, *ranking.missed_by_all)))


def as_markdown(grid: Grid) -> str:
    def escaped(text: str) -> str:
        return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", text)

    frame = _frame(grid).map(escaped).rename(columns=escaped)
    alignment = ["left", *["right"] * (len(grid.columns) - 1)]
    return f"{escaped(grid.title)}\n\n{frame.to_markdown(index=False, colalign=alignment, disable_numparse=True)}\n"


def as_latex(grid: Grid) -> str:
    """A bare tabular, for \\input. It needs the booktabs package."""

    def braced(text: str) -> str:
        # In braces, since after a row's end LaTeX takes a leading [ or * as part of the command.
        return "{" + text.translate(_LATEX_GLYPHS).replace("--", "-{}-") + "}"

    styled = _frame(grid).style.hide().format(braced, escape="latex").format_index(braced, axis=1, escape="latex")
    longest = max(len(row[-1]) for row in grid.rows)
    last = "p{16em}" if grid.has_remarks and longest > _LONGEST_UNWRAPPED else "r"
    table = styled.to_latex(hrules=True, column_format="l" + "r" * (len(grid.columns) - 2) + last)
    return f"% {_one_line(grid.title)}\n% Needs \\usepackage{{booktabs}}.\n{table}"


_TABLES: dict[str, tuple[Callable[[Standings], Grid], Callable[[Standings], pd.DataFrame]]] = {
    "ranking": (models_grid, models_frame),
    "clinicians": (clinicians_grid, clinicians_frame),
    "pooled_gaps": (pooled_grid, pooled_frame),
    "questions": (questions_grid, questions_frame),
    "groups_released": (partial(groups_grid, paired=False), partial(groups_frame, paired=False)),
    "groups_paired": (partial(groups_grid, paired=True), partial(groups_frame, paired=True)),
    "inconsistency": (inconsistency_grid, inconsistency_frame),
}
_FIGURES: dict[str, Callable[[Standings], Figure | None]] = {
    "accuracy": plots.accuracy_figure,
    "ranks": plots.ranks_figure,
    "pooled_gaps": plots.pooled_figure,
    "calibration": plots.calibration_figure,
    "groups_released": partial(plots.groups_figure, paired=False),
    "groups_paired": partial(plots.groups_figure, paired=True),
    "inconsistency": plots.inconsistency_figure,
}


def write_paper_files(folder: PathLike, ranking: Standings) -> None:
    """The CSV holds numbers, and the other two what a reader sees. What the inputs do not allow is not written."""
    absent = []
    for name, (grid_of, frame_of) in _TABLES.items():
        if grid := grid_of(ranking):
            write_whole(Path(folder, f"{name}.csv"), as_csv(frame_of(ranking)))
            write_whole(Path(folder, f"{name}.md"), as_markdown(grid))
            write_whole(Path(folder, f"{name}.tex"), as_latex(grid))
        else:
            absent += [f"{name}.{ending}" for ending in ("csv", "md", "tex")]
    with matplotlib.rc_context(plots.STYLE):  # type: ignore[arg-type]
        for name, figure_of in _FIGURES.items():
            figure = figure_of(ranking)
            for ending in ("pdf", "svg"):
                if figure:
                    with replacing(Path(folder, f"{name}.{ending}")) as file:
                        figure.savefig(file, format=ending)
                else:
                    absent.append(f"{name}.{ending}")
    if stale := [name for name in absent if Path(folder, name).exists()]:
        message = f"These files in {folder} are from an earlier ranking, not this one: {', '.join(stale)}."
        warnings.warn(message, MentatWarning, stacklevel=3)


def _columns(name: str, estimate: Estimate | None) -> dict[str, float]:
    estimate = estimate or UNDEFINED
    ends = {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    return {column: float("nan") if value is None else value for column, value in ends.items()}


def _frame(grid: Grid) -> pd.DataFrame:
    # A user's category may be called "rank", and pandas styles only distinct columns.
    columns = [_one_line(name) + " " * grid.columns[:index].count(name) for index, name in enumerate(grid.columns)]
    return pd.DataFrame([list(map(_one_line, row)) for row in grid.rows], columns=columns)


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())
