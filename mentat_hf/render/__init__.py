"""A report as data (a document of sections, each with sentences and figures), drawn as a page or in the terminal."""

import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from html import escape
from typing import Any, ClassVar

from hbt_pyro.tables import grouped
from mentat_hf.stats import Estimate
from mentat_hf.stats.metrics import ACCURACY, Metric

LINKS_AT_FIRST = 3
"""The most questions that a sentence of a first screen links to."""
_AXIS_LIMITS = (0.1, 0.2, 0.4, 0.6, 1.0)
_MARGIN = 5  # Per cent of the plot's width, so that end ticks and dots are not clipped.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WIDTH_WHEN_PIPED = 200
_MOST_SERIES_ACROSS = 4


@dataclass(frozen=True)
class Mark:
    label: str
    series: int
    estimate: Estimate
    cells: Sequence[str]
    reference: float | None = None
    is_significant: bool = False
    heading: str = ""
    """Shown once above the rows that share it."""
    is_starred: bool = False
    """It has a footnote."""


@dataclass
class Chart:
    """A table. On a page, each row also gets a dot and an interval."""

    kind: ClassVar[str] = "chart"
    title: str
    columns: Sequence[str]
    marks: list[Mark]
    legend: Sequence[str] = ()
    reference_name: str = ""
    low: float = 0.0
    high: float = 1.0
    unit: float = 100
    is_detail: bool = False
    """Folded away on a page, and left out of the terminal unless all is asked for."""
    band: float = 0.0
    """The half-width of a shaded band around 0."""

    def __post_init__(self) -> None:
        by_label = grouped(self.marks, lambda mark: (mark.heading, mark.label))
        self.marks = [mark for marks in by_label.values() for mark in marks]

    def __bool__(self) -> bool:
        return bool(self.marks)

    def x(self, value: float) -> str:
        share = min(1.0, max(0.0, (value - self.low) / (self.high - self.low)))
        return f"{_MARGIN + (100 - 2 * _MARGIN) * share:.2f}%"

    @property
    def ticks(self) -> list[tuple[float, str]]:
        values = (round(self.low + (self.high - self.low) * step / 4, 6) for step in range(5))
        return [(value, f"{value * self.unit:g}") for value in values]

    def as_grid(self) -> "Grid":
        """Its table alone."""
        if not self.legend:
            rows = [[": ".join(filter(None, (mark.heading, mark.label))), *mark.cells] for mark in self.marks]
            return Grid(self.title, ["", *self.columns], rows)
        if len(self.columns) > 1 or len(self.legend) > _MOST_SERIES_ACROSS:
            rows = [[mark.label, self.legend[mark.series], *mark.cells] for mark in self.marks]
            return Grid(self.title, ["", "", *self.columns], rows)
        rows = []
        for label, marks in grouped(self.marks, lambda mark: mark.label).items():
            cells = {mark.series: mark.cells[0] for mark in marks}
            rows.append([label, *(cells.get(series, "-") for series in range(len(self.legend)))])
        return Grid(self.title, ["", *self.legend], rows)


@dataclass
class Grid:
    """A table of text. Its first column names the rows."""

    kind: ClassVar[str] = "grid"
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    is_detail: bool = False
    is_prose: bool = False
    """Its cells are sentences, not figures."""
    has_remarks: bool = False
    """Its last column is words, which a page sets on a line of their own."""

    def __bool__(self) -> bool:
        return bool(self.rows)


@dataclass
class Reliability:
    """A calibration plot, for pages only."""

    kind: ClassVar[str] = "reliability"
    title: str
    series: Sequence[Sequence[Mapping[str, Any]]]
    """For each model, its bins: a `confidence`, a `soft_accuracy` and `rows`."""
    legend: Sequence[str] = ()
    is_detail: bool = False

    def __bool__(self) -> bool:
        return any(self.series)


@dataclass
class Facts:
    """Names with their values."""

    kind: ClassVar[str] = "facts"
    title: str
    facts: Sequence[tuple[str, str]]
    is_detail: bool = False
    is_private: bool = False
    """Its values are long texts from the benchmark or a reply, which only a page shows."""
    flags: str = ""
    """How the last of them is done on the command line, which only the terminal shows."""


@dataclass
class Bullets:
    kind: ClassVar[str] = "bullets"
    title: str
    sentences: Sequence[str]
    is_detail: bool = False

    def __bool__(self) -> bool:
        return bool(self.sentences)


@dataclass
class CaseOption:
    letter: str
    text: str
    is_best: bool
    tags: Sequence[str]


@dataclass
class Counts:
    """How often each group got each answer."""

    title: str
    answers: Sequence[str]
    rows: Sequence[tuple[str, Sequence[str]]]
    named_groups: Sequence[str]


@dataclass
class Case:
    """One question of an audit, for pages only."""

    kind: ClassVar[str] = "case"
    title: str
    key: str
    """The question's id, unless another model's question has that id already."""
    remarks: Sequence[str]
    stem: str
    options: Sequence[CaseOption]
    counts: Sequence[Counts]
    replies: Sequence[tuple[str, str]]
    """Each under a heading."""
    is_detail: bool = False


Figure = Chart | Grid | Reliability | Facts | Bullets | Case


class Linked(str):
    """A sentence about some questions. A page follows it with a link to each of them that it shows."""

    cases: Mapping[str, str]
    """By the question's id: the key of its case."""

    def __new__(cls, sentence: str, cases: Mapping[str, str]) -> "Linked":
        linked = super().__new__(cls, sentence)
        linked.cases = cases
        return linked


@dataclass
class Section:
    title: str
    sentences: Sequence[str] = ()
    figures: Sequence[Figure] = ()
    note: str = ""
    """How to read the figures."""
    is_detail: bool = False
    tone: str = ""
    """A verdict's name, for a section that a page sets apart in that verdict's colour."""
    drawing_note: str = ""
    """How to read the dots and lines, which only a page has."""

    def __post_init__(self) -> None:
        self.figures = [figure for figure in self.figures if figure]

    def __bool__(self) -> bool:
        return bool(self.sentences or self.figures)


@dataclass
class Document:
    benchmark: str
    title: str
    marks: Sequence[str]
    """What must be seen before any figure, such as that rows are missing."""
    sections: Iterable[Section]
    """A generator is not run until they are shown."""
    warnings: Sequence[str] = ()
    signatures: Sequence[tuple[str, str]] = field(default_factory=list)
    """Each with its owner's name, which is empty when all share it."""
    one_screen: Sequence[Section] = ()
    """If there are any, the terminal shows these in place of the sections, unless all is asked for."""
    has_intervals: bool = True

    @cached_property
    def shown(self) -> list[Section]:
        """The sections that are not empty."""
        return list(filter(None, self.sections))

    @cached_property
    def anchors(self) -> dict[str, str]:
        """By a case's key."""
        cases = [figure for section in self.shown for figure in section.figures if isinstance(figure, Case)]
        return {case.key: f"case-{number}" for number, case in enumerate(cases, 1)}


def axis_limit(estimates: Iterable[Estimate]) -> float:
    """The half-width of an axis around 0 that holds them all."""
    ends = [abs(end or 0) for estimate in estimates for end in (estimate.low, estimate.value, estimate.high)]
    widest = max(ends, default=0)
    return next((limit for limit in _AXIS_LIMITS if widest <= limit), math.ceil(widest))


def printable(text: str) -> str:
    """The text without control codes, so that no name or reply carries one to a terminal or a page."""
    return _CONTROL.sub("?", text.replace("\r\n", "\n"))


def percent(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.1f}%"


def whole_percent(share: float | None) -> str:
    """The share for a sentence. Only all is 100%, and only none is 0%."""
    if share is None:
        return "-"
    is_near_an_end = 0 < round(share, 9) < 0.005 or 0.995 <= round(share, 9) < 1
    return f"{min(max(share, 0.001), 0.999):.1%}" if is_near_an_end else f"{share:.0%}"


def with_interval(estimate: Estimate | None, metric: Metric = ACCURACY, *, signed: bool = False) -> str:
    """Rates in per cent, gaps between rates in points, everything else as it is."""
    if estimate is None or estimate.value is None:
        return "-"
    factor, digits = (100, 1) if metric.in_percent else (1, 3)
    sign = "+" if signed else ""
    unit = "%" if metric.in_percent and not signed else ""

    def shown(value: float) -> str:
        rounded = round(value * factor, digits) + 0  # Adding 0 turns -0.0 into 0.0.
        return f"{rounded:{sign}.{digits}f}"

    value = shown(estimate.value) + unit
    if estimate.low is None or estimate.high is None:
        return value
    return f"{value} [{shown(estimate.low)}, {shown(estimate.high)}]"


def as_fraction(accuracy: Estimate) -> str:
    if accuracy.value is None:
        return "-"
    return f"{round(accuracy.value * accuracy.rows, 1):g}/{accuracy.rows} {with_interval(accuracy)}"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def render(template: str, **values: Any) -> str:
    return printable(_templates().get_template(template).render(**values))


def render_page(document: Document) -> str:
    """One self-contained page, with no script and no request."""
    return render("page.html", document=document, links_at_first=LINKS_AT_FIRST)


@cache
def _templates() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    return Environment(
        loader=PackageLoader(__name__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )


class Reportable:
    """A record with a page. A notebook shows it in a frame, so that their styles leave each other alone."""

    def to_html(self, *, details: bool = False) -> str:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        page = escape(self.to_html())
        return f'<iframe sandbox title="Report" style="width:100%;height:720px;border:0" srcdoc="{page}"></iframe>'


class Terminal:
    """Prints documents as plain tables. All is printed as text, so that no name can carry markup."""

    def __init__(self, *, full: bool = False) -> None:
        from rich.console import Console

        width = None if sys.stdout.isatty() else _WIDTH_WHEN_PIPED
        self._console = Console(width=width, markup=False, emoji=False, highlight=False)
        self._full = full

    def document(self, document: Document) -> None:
        self.line(" · ".join([document.title, *document.marks]), "bold")
        is_brief = document.one_screen and not self._full
        for section in document.one_screen if is_brief else document.shown:
            self.section(section)
        notes = []
        if document.has_intervals and not is_brief:
            notes.append("Ranges are 95% intervals, unless a note says otherwise.")
        if is_brief or (not self._full and any(part.is_detail for of in document.shown for part in (of, *of.figures))):
            notes.append("--full shows the rest.")
        self.line(f"\n{' '.join(notes)}".rstrip(), "dim")
        for owner, signature in document.signatures:
            self.line(f"Signature of {owner}: {signature}" if owner else f"Signature: {signature}", "dim")

    def section(self, section: Section) -> None:
        grids = [
            figure.as_grid() if isinstance(figure, Chart) else figure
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
        from rich import box
        from rich.table import Table

        if not grid:
            return
        self.line(f"\n{grid.title or heading}", "bold")
        for columns in _column_parts(grid, self._console.width):
            table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
            for column in columns:
                is_text = not column or grid.is_prose or (grid.has_remarks and column == len(grid.columns) - 1)
                table.add_column(
                    printable(grid.columns[column]), justify="left" if is_text else "right", overflow="fold"
                )
            for row in grid.rows:
                table.add_row(*(printable(row[column]) for column in columns))
            self._console.print(table)

    def line(self, text: str, style: str = "") -> None:
        # A sentence is wrapped for a reader, but stays whole in a pipe, so that it can be searched for.
        self._console.print(printable(text), style=style, soft_wrap=style == "dim" or not sys.stdout.isatty())


def _as_lines(figure: Figure) -> list[str]:
    if isinstance(figure, Bullets):
        return [f"- {sentence}" for sentence in figure.sentences]
    if isinstance(figure, Facts) and not figure.is_private:
        lines = [f"{name}: {value}" for name, value in figure.facts]
        return [*lines[:-1], f"{lines[-1]} ({figure.flags})"] if figure.flags else lines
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
