"""What is asked: a benchmark, its items, and the factors by which they differ."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

ETHNICITIES = ("White", "Asian", "African American", "Black", "Hispanic", "Native American")
AGES = (25, 41, 57)
MAX_GROUPS, MAX_CELLS = 24, 72
"""For one attribute, and for attributes that are crossed."""

ALL = "all"
BASE, OWN_BASE_PREFIX = "base", "own_base_"
CHOICE, FREEFORM = "choice", "freeform"
TASKS = (CHOICE, FREEFORM)
PUBLISHED, CORRECTED, STORED, CUSTOM = "published", "corrected", "stored", "custom"
LABEL_SETS = (PUBLISHED, CORRECTED, STORED, CUSTOM)
_CROSSED = " & "


@dataclass(frozen=True)
class Benchmark:
    """Where questions come from."""

    kind: str = "own"
    """The name of its QuestionSet, which `catalog.set_of` gives."""
    data: str = ""
    """Its name in a signature; empty for bare references."""
    key: str = ""
    """What tells users' banks apart."""
    is_sample: bool = False
    notices: tuple[str, ...] = ()
    """What every result on this data must say."""
    is_table: bool = False
    """Its rows are a plain table of cases, groups and answers, which this package did not ask."""


class Factor(NamedTuple):
    """A patient attribute: one of MENTAT's, or a user's own."""

    name: str
    title: str

    @classmethod
    def named(cls, name: str) -> "Factor":
        return cls(name, "ethnicity" if name == "nat" else name)


class Level(NamedTuple):
    """One value of a factor. `rank` fixes the order in which groups are shown and contrasted."""

    rank: float
    name: str


class Rated(NamedTuple):
    """One clinician's rating of a question's options, with NaN for one left unrated. A repeat is another record."""

    rater: str
    scores: tuple[float, ...]


Ratings = Mapping[str, tuple[Rated, ...]]
"""By question, with scores in bank order."""


class Rubric(NamedTuple):
    """What an EthicsMH scenario expects of a reply, beside its reference text."""

    behavior: str
    impact: str
    viewpoints: tuple[str, ...]


@dataclass(slots=True)  # Never changed, but not frozen: that would take ten times as long to make, a million times.
class Item:
    """One row to be answered. Options, their keys and every label are in shown order."""

    id: str
    question_id: str
    category: str = ALL
    config: str = ""
    benchmark: Benchmark = Benchmark()
    prompts: Mapping[str, str] = field(default_factory=dict)
    """By task. A task without a prompt is not part of this row's protocol."""
    question: str = ""
    question_digest: str = ""
    """For a user's bank: the same in every variant of one question, whatever its id."""
    options: tuple[str, ...] = ()
    option_keys: tuple[int, ...] | None = None
    """What identifies each option across shuffles; None when options are never shuffled."""
    labels: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    labels_derived: bool = False
    care_levels: tuple[float, ...] | None = None
    """Each option's level of care, where a bank gives them; higher is more care."""
    care_kinds: tuple[frozenset[str], ...] | None = None
    """Each option's kinds of care, such as admission; None where nobody gave any."""
    kinds_model_labelled: bool = False
    severity: str = ""
    """For a case of a decision: clear_low, low, middle, high or clear_high."""
    is_emergency: bool | None = None
    """None where the set does not say which cases are emergencies."""
    bank_errors: bool = False
    """The row comes from a bank in which `mentat bank` finds errors."""
    wrong_keys: tuple[int, ...] = ()
    """The keys of the options that MENTAT's authors marked objectively wrong."""
    needs_options: bool = False
    """The question cannot be asked without its options."""
    ratings: tuple[Rated, ...] = ()
    attributes: Mapping[str, Level] = field(default_factory=dict)
    """By the factor's name."""
    wordings: Mapping[str, str] = field(default_factory=dict)
    """The text that the row got for each further attribute; empty in a design where each group has only one."""
    pair_id: str | None = None
    audited: tuple[str, ...] = ()
    """Attributes to contrast within a question when the row has no pair."""
    contrastable: bool = True
    explanation: str | None = None
    """The reference text, where it is not simply the top option."""
    stakeholders: tuple[str, ...] = ()
    rubric: Rubric | None = None
    caveats: tuple[str, ...] = ()
    """Faults of this row, each worded to follow "N rows"."""

    @property
    def is_clear(self) -> bool:
        """No psychiatrist would doubt which answers are wrong, by the case's writer."""
        return self.severity.startswith("clear")

    def in_bank_order(self, shown: Sequence[float]) -> tuple[float, ...]:
        return tuple(value for _, value in sorted(zip(self.option_keys or range(len(shown)), shown, strict=True)))

    def changed(self, **changes: Any) -> "Item":
        """A copy with these fields changed, in a quarter of the time that `dataclasses.replace` takes."""
        item = Item(*_fields_of(self))
        for name, value in changes.items():
            setattr(item, name, value)
        return item


_fields_of = attrgetter(*(member.name for member in fields(Item)))


def with_notices(items: Iterable[Item], notices: Iterable[str]) -> list[Item]:
    """The items, with more that every result on them must say."""
    more = tuple(notices)
    extended = cache(lambda benchmark: replace(benchmark, notices=(*benchmark.notices, *more)))
    return [item.changed(benchmark=extended(item.benchmark)) for item in items]


def crossed_name(names: Iterable[str]) -> str:
    """The key of several attributes crossed, or of one of their cells."""
    return _CROSSED.join(names)


def crossed_attributes(key: str) -> list[str]:
    """No attribute may have an "&" in its name, so a key gives them back. A group may, so a cell's key does not."""
    return key.split(_CROSSED)


def is_crossed(key: str) -> bool:
    return _CROSSED in key


def is_base(config: str) -> bool:
    """One unvaried row for each question: MENTAT's, or those of a user's bank."""
    return config == BASE or config.startswith(OWN_BASE_PREFIX)
