"""A ranking's tables as numbers, Markdown and LaTeX, written to a folder with its figures."""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from mentat_hf.disk import PathLike, write_whole
from mentat_hf.errors import InputError, MentatWarning
from mentat_hf.outputs import as_csv
from mentat_hf.ranking import report
from mentat_hf.ranking.ranks import Standings
from mentat_hf.render import Grid, printable
from mentat_hf.schema import plain
from mentat_hf.scoring.figures import in_order
from mentat_hf.stats import UNDEFINED, Estimate
from mentat_hf.stats.metrics import BETWEEN_SAMPLES, FROM_REFERENCE

# pandas escapes LaTeX's special characters, but not those that its default font prints as others.
_LATEX_GLYPHS = {ord("<"): r"\textless{}", ord(">"): r"\textgreater{}", ord("|"): r"\textbar{}"}
_LONGEST_UNWRAPPED = 35
_MARKDOWN_SYNTAX = re.compile(r"[\\|*_<>`&~$]|\](?=[(\[])")
_LATEX_NOTE = "% Needs \\usepackage{booktabs}."

_Rows = Iterable[Mapping[str, Any]]


def models_frame(ranking: Standings) -> pd.DataFrame:
    frame = _numbers(_models(ranking))
    return frame.astype(dict.fromkeys(("rank", "rank_best", "rank_worst") if len(frame) else (), "Int64"))


def _numbers(rows: _Rows) -> pd.DataFrame:
    """With each estimate as three columns."""

    def columns(name: str, cell: Any) -> dict[str, Any]:
        if not isinstance(cell, Estimate):
            return {name: cell}
        ends = {name: cell.value, f"{name}_low": cell.low, f"{name}_high": cell.high}
        return {column: float("nan") if value is None else value for column, value in ends.items()}

    return pd.DataFrame({key: value for cell in row.items() for key, value in columns(*cell).items()} for row in rows)


def _models(ranking: Standings) -> _Rows:
    categories = report.categories_of(ranking)
    for model in report.rows_of(ranking):
        yield {
            "model": model.model,
            "config": model.config,
            "complete": model.complete,
            "ungraded": model.ungraded,
            "rank": model.rank and model.rank.value,
            "rank_best": model.rank and model.rank.best,
            "rank_worst": model.rank and model.rank.worst,
            "questions": model.accuracy.questions,
            "accuracy": model.accuracy,
            "accuracy_at_worst": model.accuracy.value,
            "accuracy_at_best": model.accuracy.value if model.accuracy_at_best is None else model.accuracy_at_best,
            **({"accuracy_published": model.accuracy_published} if model.accuracy_published else {}),
            **{f"accuracy_{name}": model.categories.get(name, UNDEFINED) for name in categories},
            "model_agreement": model.clinicians.model if model.clinicians else UNDEFINED,
            "verdict": model.verdict,
            "passed": model.passed,
            "margin_points": model.margin_points,
            "audited": "+".join(model.audited) or None,
            "findings": report.findings_text(model) or None,
        }


def _clinicians(ranking: Standings) -> _Rows:
    return (
        {
            "model": model.model,
            "questions": scores.model.questions,
            "model_agreement": scores.model,
            "clinicians_agreement": scores.clinicians,
            "agreement_difference": scores.difference,
        }
        for model in report.rows_of(ranking)
        if (scores := model.clinicians)
    )


def _inconsistencies(ranking: Standings) -> _Rows:
    metrics = [*report.wording_metrics(ranking, FROM_REFERENCE), *report.wording_metrics(ranking, BETWEEN_SAMPLES)]
    return (
        {
            "model": row.model,
            "config": row.config,
            "complete": row.complete,
            "category": category,
            "questions": max(estimate.questions for estimate in row.scores[category].values()),
            "choice_accuracy": row.choice_accuracy.get(category, UNDEFINED),
            **{metric.name: row.scores[category].get(metric.name, UNDEFINED) for metric in metrics},
        }
        for row in ranking.inconsistency
        for category in in_order(row.scores)
    )


def _tables(ranking: Standings) -> Iterator[tuple[str, Grid, pd.DataFrame]]:
    """Each one's name, what a reader sees of it, and its numbers."""
    yield "ranking", report.models_grid(ranking), models_frame(ranking)
    yield "clinicians", report.clinicians_chart(ranking).as_grid(), _numbers(_clinicians(ranking))
    yield "inconsistency", report.inconsistency_grid(ranking), _numbers(_inconsistencies(ranking))
    gaps = [plain(row) | {"gap": row.gap, "questions": row.gap.questions} for row in ranking.pooled_gaps]
    yield "pooled_gaps", report.pooled_grid(ranking), _numbers(gaps)
    title = "Questions that separate the models, then those that all miss"
    questions = [*ranking.separating, *ranking.missed_by_all]
    yield "questions", report.questions_grid(title, questions), _numbers(map(vars, questions))
    for name, paired in (("groups_released", False), ("groups_paired", True)):
        rows = [
            vars(row) | {"model": report.whose(row), "rows": row.accuracy.rows, "questions": row.accuracy.questions}
            for row in report.groups_of(ranking, paired=paired)
        ]
        yield name, report.groups_grid(ranking, paired=paired), _numbers(rows)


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
    return f"% {_one_line(grid.title)}\n{_LATEX_NOTE}\n{table}"


def write_paper_files(folder: PathLike, ranking: Standings) -> None:
    """The CSV holds numbers, and the other two what a reader sees. What the inputs do not allow is not written."""
    from mentat_hf.ranking.plots import figure_files

    files: dict[str, str | bytes | None] = {}
    for name, grid, numbers in _tables(ranking):
        texts = (as_csv(numbers), as_markdown(grid), as_latex(grid)) if grid else (None, None, None)
        files |= zip((f"{name}.csv", f"{name}.md", f"{name}.tex"), texts, strict=True)
    files |= figure_files(ranking)
    # A user's own bank may well be called questions.csv.
    earlier = [name for name in files if Path(folder, name).exists()]
    if others := [name for name in earlier if files[name] and not _is_ours(Path(folder, name))]:
        raise InputError(f"{Path(folder, others[0])} is not from a ranking, and would be lost. Name another folder.")
    for name, content in files.items():
        if content:
            write_whole(Path(folder, name), content)
    if stale := [name for name in earlier if not files[name] and _is_ours(Path(folder, name))]:
        message = f"These files in {folder} are from an earlier ranking, not this one: {', '.join(stale)}."
        warnings.warn(message, MentatWarning, stacklevel=3)


def _is_ours(file: Path) -> bool:
    """A table is known by the note in its LaTeX, and a figure by any such table beside it."""
    tables = file.parent.glob("*.tex" if file.suffix in (".pdf", ".svg") else f"{file.stem}.tex")
    return any(_LATEX_NOTE.encode() in table.read_bytes() for table in tables)


def _frame(grid: Grid) -> pd.DataFrame:
    # A user's category may be called "rank", and pandas styles only distinct columns.
    columns = [_one_line(name) + " " * grid.columns[:index].count(name) for index, name in enumerate(grid.columns)]
    return pd.DataFrame([list(map(_one_line, row)) for row in grid.rows], columns=columns)


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())
