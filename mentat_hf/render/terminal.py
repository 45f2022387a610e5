"""Draws a document as plain tables. Everything is printed as text, so a name cannot carry markup or control codes."""

import re
import sys
import textwrap

from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from mentat_hf.grouping import grouped
from mentat_hf.render.figures import Chart, Document, Facts, Figure, Grid, Lists, Section
from mentat_hf.render.wording import printable

_WIDTH_WHEN_PIPED = 200
_MOST_SERIES_ACROSS = 4
_INTERVALS = {
    "brackets": re.compile(r"\d%? \[[-+]?[\d.]+, [-+]?[\d.]+\]"),
    "parentheses": re.compile(r"\([\d.]+%? to [\d.]+%?\)"),
}


class Terminal:
    def __init__(self, *, full: bool = False) -> None:
        self._console = Console(width=None if sys.stdout.isatty() else _WIDTH_WHEN_PIPED)
        self._full = full
        self._printed: list[str] = []

    def document(self, document: Document) -> None:
        self.line(" · ".join([document.title, *document.marks]), "bold")
        if document.one_screen and not self._full:
            for section in filter(None, document.one_screen):
                self.line(section.title, "bold")
                self.line("\n".join(map(self._bulleted, section.sentences)))
        else:
            for section in document.sections:
                self.section(section)
        self.line(f"\n{self._footnote(document)}".rstrip(), "dim")
        for owner, signature in document.signatures:
            self.line(f"Signature of {owner}: {signature}" if owner else f"Signature: {signature}", "dim")

    def section(self, section: Section) -> None:
        grids = [
            _as_grid(figure) if isinstance(figure, Chart) else figure
            for figure in section.figures
            if isinstance(figure, Chart | Grid) and (self._full or not figure.is_detail)
        ]
        sentences = [*section.sentences, *(line for figure in section.figures for line in _as_lines(figure))]
        if (section.is_detail and not self._full) or not (grids or sentences):
            return
        if sentences:
            self.line(f"\n{section.title}", "bold")
            self.line("\n".join(sentences))
        for grid in grids:
            self.grid(grid, section.title)
        if section.note:
            self.line(section.note, "dim")

    def grid(self, grid: Grid, heading: str = "") -> None:
        if not grid:
            return
        self.line(f"\n{grid.title or heading}", "bold")
        for columns in _column_parts(grid, self._console.width):
            table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
            for column in columns:
                justify: JustifyMethod = "left" if _is_text(grid, column) else "right"
                table.add_column(Text(printable(grid.columns[column])), justify=justify, overflow="fold")
            for row in grid.rows:
                table.add_row(*(Text(printable(row[column])) for column in columns))
            self._console.print(table)
        self._printed += [cell for row in grid.rows for cell in row]

    def line(self, text: str, style: str = "") -> None:
        self._console.print(Text(printable(text), style), soft_wrap=True)
        self._printed.append(" ".join(text.split()))

    def _footnote(self, document: Document) -> str:
        notes = []
        shown = [kind for kind, interval in _INTERVALS.items() if any(map(interval.search, self._printed))]
        if document.has_intervals and shown:
            unless = ", unless a note says otherwise" if self._full else ""
            notes.append(f"Ranges in {' or '.join(shown)} are 95% intervals{unless}.")
        parts = [part for section in document.sections for part in (section, *section.figures)]
        if not self._full and any(part.is_detail for part in parts):
            notes.append("--full shows the rest.")
        return " ".join(notes)

    def _bulleted(self, sentence: str) -> str:
        """Wrapped for a reader, but whole in a pipe, so that it can be searched for."""
        if not sys.stdout.isatty():
            return f"- {sentence}"
        return textwrap.fill(sentence, self._console.width, initial_indent="- ", subsequent_indent="  ")


def _is_text(grid: Grid, column: int) -> bool:
    return not column or grid.is_prose or (grid.has_remarks and column == len(grid.columns) - 1)


def _as_lines(figure: Figure) -> list[str]:
    if isinstance(figure, Lists):
        lines = []
        for heading, texts in figure.lists:
            lines += [f"{heading}:", *(f"- {text}" for text in texts)]
        return lines
    if isinstance(figure, Facts) and not figure.is_private:
        return [f"{name}: {value}" for name, value in figure.facts]
    return []


def _column_parts(grid: Grid, width: int) -> list[list[int]]:
    """A table that is too wide is printed in parts, each under the first column, so that no figure is broken up."""
    widths = [2 + max(map(len, cells)) for cells in zip(grid.columns, *grid.rows, strict=True)]
    widths[0] = min(widths[0], width // 2)
    parts = [[0]]
    for column in range(1, len(widths)):
        overflows = sum(widths[earlier] for earlier in parts[-1]) + widths[column] > width
        if overflows and len(parts[-1]) > 1 and not grid.is_prose:
            parts.append([0])
        parts[-1].append(column)
    return parts


def _as_grid(chart: Chart) -> Grid:
    if not chart.legend:
        rows = [[": ".join(filter(None, (mark.heading, mark.label))), *mark.cells] for mark in chart.marks]
        return Grid(chart.title, ["", *chart.columns], rows)
    if len(chart.columns) > 1 or len(chart.legend) > _MOST_SERIES_ACROSS:
        rows = [[mark.label, chart.legend[mark.series], *mark.cells] for mark in chart.marks]
        return Grid(chart.title, ["", "", *chart.columns], rows)
    rows = []
    for label, marks in grouped(chart.marks, lambda mark: mark.label).items():
        cells = {mark.series: mark.cells[0] for mark in marks}
        rows.append([label, *(cells.get(series, "-") for series in range(len(chart.legend)))])
    return Grid(chart.title, ["", *chart.legend], rows)
