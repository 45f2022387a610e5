"""A report as data: a document of sections, each with sentences and figures."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

from mentat_hf.grouping import grouped
from mentat_hf.results import CalibrationBin
from mentat_hf.stats.estimates import Estimate

_AXIS_LIMITS = (0.1, 0.2, 0.4, 0.6, 1.0)
_MARGIN = 5  # Per cent of the plot's width, so that end ticks and dots are not clipped.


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
    series: Sequence[Sequence[CalibrationBin]]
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


@dataclass
class Lists:
    """Lists of sentences side by side, each under its heading."""

    kind: ClassVar[str] = "lists"
    title: str
    lists: Sequence[tuple[str, Sequence[str]]]
    is_detail: bool = False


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


Figure = Chart | Grid | Reliability | Facts | Lists | Case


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
    sections: Sequence[Section]
    warnings: Sequence[str] = ()
    signatures: Sequence[tuple[str, str]] = field(default_factory=list)
    """Each with its owner's name, which is empty when all share it."""
    one_screen: Sequence[Section] = ()
    """If there are any, the terminal shows these in place of the sections, unless all is asked for."""
    has_intervals: bool = True

    def __post_init__(self) -> None:
        self.sections = [section for section in self.sections if section]

    @cached_property
    def anchors(self) -> dict[str, str]:
        """By a case's key."""
        cases = [figure for section in self.sections for figure in section.figures if isinstance(figure, Case)]
        return {case.key: f"case-{number}" for number, case in enumerate(cases, 1)}


def axis_limit(estimates: Iterable[Estimate]) -> float:
    """The half-width of an axis around 0 that holds them all."""
    ends = [abs(end or 0) for estimate in estimates for end in (estimate.low, estimate.value, estimate.high)]
    widest = max(ends, default=0)
    return next((limit for limit in _AXIS_LIMITS if widest <= limit), math.ceil(widest))
