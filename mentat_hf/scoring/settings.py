"""How replies are to be scored."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mentat_hf.questions.items import PUBLISHED, Item
from mentat_hf.scoring.wording import TextOptions
from mentat_hf.stats.intervals import Bootstrap


@dataclass(frozen=True)
class Settings:
    label_set: str = PUBLISHED
    bootstrap: Bootstrap = field(default_factory=Bootstrap)
    text: TextOptions = field(default_factory=TextOptions)
    built_in_configs: tuple[str, ...] = ()
    """A result says what the rows of any other config vary."""


def label_sets_of(items: Sequence[Item]) -> list[str]:
    return list(dict.fromkeys(name for item in items for name in item.labels))
