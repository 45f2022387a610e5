"""Numbers and names as people read them."""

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
from mentat_hf.render import as_fraction, p_value, percent, printable, with_interval  # noqa: F401
from mentat_hf.results import Result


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
