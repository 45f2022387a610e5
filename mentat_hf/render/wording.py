"""Numbers and names as people read them."""

import re
from collections.abc import Iterable

from mentat_hf.questions.catalog import set_of
from mentat_hf.questions.items import (
    ALL,
    CUSTOM,
    PUBLISHED,
    Factor,
    crossed_attributes,
    crossed_name,
    is_base,
)
from mentat_hf.results import Result
from mentat_hf.stats.estimates import Estimate
from mentat_hf.stats.metrics import ACCURACY, Metric

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """A name or a reply cannot carry control codes to a terminal or a page."""
    return _CONTROL.sub("?", text.replace("\r\n", "\n"))


def percent(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.1f}%"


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


def attribute_title(attribute: str) -> str:
    return crossed_name(Factor.named(name).title for name in crossed_attributes(attribute))


def with_category(label: str, category: str) -> str:
    """A row's label, which names its category unless it is about all questions."""
    return label if category == ALL else f"{label}, {category}"


def config_title(result: Result, config: str) -> str:
    """To follow "on". A config's name is given only where it says something to a reader."""
    if not config:
        return "these questions"
    if result.benchmark.is_table:
        return "your table's questions"
    if is_base(config):
        return set_of(result.benchmark).questions_title
    if varies := result.configs[config].varies if config in result.configs else []:
        return f"the questions varied by {' and '.join(Factor.named(name).title for name in varies)}"
    return f"the question set {config}"


def label_title(result: Result, label_set: str) -> str:
    if label_set == CUSTOM:
        return "fitted answer key"
    if result.benchmark.is_table:
        return "table's answer key"
    if (title := set_of(result.benchmark).key_title) and not result.labels_derived:
        return title
    return f"{'derived' if result.labels_derived and label_set == PUBLISHED else label_set} answer key"


def shown_label_sets(result: Result) -> list[str]:
    """Those asked for come first. Only MENTAT has others that differ."""
    others = set_of(result.benchmark).label_sets
    return [name for name in dict.fromkeys((result.label_set, *others)) if name in result.choice]


def in_order(categories: Iterable[str]) -> list[str]:
    return sorted(set(categories), key=lambda name: (name != ALL, name))
