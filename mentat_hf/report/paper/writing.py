"""Writing a ranking's tables and figures to a folder."""

import warnings
from pathlib import Path

import matplotlib

from mentat_hf.disk import PathLike, replacing, write_whole
from mentat_hf.errors import MentatWarning
from mentat_hf.files.rows import as_csv
from mentat_hf.records.ranking import Ranking
from mentat_hf.report import ranking as grids
from mentat_hf.report.paper import frames, plots
from mentat_hf.report.paper.tables import as_latex, as_markdown

_TABLES = {
    "ranking": (grids.models_grid, frames.models_frame),
    "clinicians": (grids.clinicians_grid, frames.clinicians_frame),
    "pooled_gaps": (grids.pooled_grid, frames.pooled_frame),
    "questions": (grids.questions_grid, frames.questions_frame),
}
_FIGURES = {
    "accuracy": plots.accuracy_figure,
    "ranks": plots.ranks_figure,
    "pooled_gaps": plots.pooled_figure,
    "calibration": plots.calibration_figure,
}


def write_paper_files(folder: PathLike, ranking: Ranking) -> None:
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
