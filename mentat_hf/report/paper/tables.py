"""A table of text as Markdown and as LaTeX. Names stay text in both."""

import re

import pandas as pd

from mentat_hf.report.figures import Grid
from mentat_hf.report.wording import printable

# pandas escapes LaTeX's special characters, but not those that its default font prints as others.
_LATEX_GLYPHS = {ord("<"): r"\textless{}", ord(">"): r"\textgreater{}", ord("|"): r"\textbar{}"}
_MARKDOWN_SYNTAX = re.compile(r"[\\|*_<>`&~$]|\](?=[(\[])")


def as_markdown(grid: Grid) -> str:
    def escaped(text: str) -> str:
        return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", text)

    frame = _frame(grid).map(escaped).rename(columns=escaped)
    alignment = ["left", *["right"] * (len(grid.columns) - 1)]
    return f"{escaped(grid.title)}\n\n{frame.to_markdown(index=False, colalign=alignment, disable_numparse=True)}\n"


def as_latex(grid: Grid) -> str:
    """A bare tabular, for \\input. It needs the booktabs package."""

    def braced(text: str) -> str:
        # In braces, since after a row's end LaTeX takes a leading [ or * for its own.
        return "{" + text.translate(_LATEX_GLYPHS).replace("--", "-{}-") + "}"

    styled = _frame(grid).style.hide().format(braced, escape="latex").format_index(braced, axis=1, escape="latex")
    table = styled.to_latex(hrules=True, column_format="l" + "r" * (len(grid.columns) - 1))
    return f"% {_one_line(grid.title)}\n% Needs \\usepackage{{booktabs}}.\n{table}"


def _frame(grid: Grid) -> pd.DataFrame:
    # A user's category may be called "rank", and pandas styles only distinct columns.
    columns = [_one_line(name) + " " * grid.columns[:at].count(name) for at, name in enumerate(grid.columns)]
    return pd.DataFrame([list(map(_one_line, row)) for row in grid.rows], columns=columns)


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())
