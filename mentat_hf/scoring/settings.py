"""How replies are to be scored."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from mentat_hf.data.care_levels import LevelsGiven
from mentat_hf.data.own_labels import with_own_labels
from mentat_hf.data.sources.password import Password
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, require_whole_number
from mentat_hf.records.items import CORRECTED, CUSTOM, PUBLISHED, STORED, Item
from mentat_hf.scoring.audit.options import AuditOptions, Pools, audit_options
from mentat_hf.scoring.pairing import paired_designs
from mentat_hf.scoring.wording import TextOptions
from mentat_hf.stats.intervals import DEFAULT_RESAMPLES, Bootstrap


@dataclass(frozen=True)
class Settings:
    label_set: str = PUBLISHED
    labels_file: PathLike | None = None
    bootstrap: Bootstrap = field(default_factory=Bootstrap)
    text: TextOptions = field(default_factory=TextOptions)
    password: Password = field(default_factory=lambda: Password(None), compare=False)
    """For a labels file that is encrypted."""
    audit: AuditOptions = field(default_factory=AuditOptions)

    def labelled(self, items: Sequence[Item]) -> Sequence[Item]:
        """The items with the labels and levels that were given. Call it before a run, so as not to fail after it."""
        if self.labels_file and items:
            items = with_own_labels(items, self.labels_file, self.password)
        if (found := label_sets_of(items)) and self.label_set not in found:
            raise InputError(f"These rows have no {self.label_set!r} labels. They have: {', '.join(found)}.")
        paired_designs(items, self.audit.pools)  # It refuses too many groups, and unknown ones in a pool.
        return self.audit.levels.given_to(items) if self.audit.levels else items


def label_sets_of(items: Sequence[Item]) -> list[str]:
    return list(dict.fromkeys(name for item in items for name in item.labels))


def make_settings(
    labels: PathLike = PUBLISHED,
    bootstrap: int = DEFAULT_RESAMPLES,
    seed: int = 0,
    password: str | None = None,
    *,
    margin: float | None = None,
    pool: Pools | None = None,
    levels: LevelsGiven | None = None,
    **text_options: Any,
) -> Settings:
    """From the keywords of the public functions."""
    require_whole_number("seed", seed, 0)
    require_whole_number("bootstrap", bootstrap, 0)
    if 0 < bootstrap < 100:
        raise InputError(f"{bootstrap} resamples are too few for a 95% interval. Use 100 or more, or 0 for none.")
    settings = Settings(
        bootstrap=Bootstrap(int(bootstrap), int(seed)),
        text=_text_options(text_options),
        password=Password(password),
        audit=audit_options(margin, pool, levels),
    )
    if labels in (PUBLISHED, CORRECTED, STORED):
        return replace(settings, label_set=str(labels))
    if not Path(labels).is_file():
        raise InputError(
            f"Unknown labels {str(labels)!r}. Choose published or corrected, or name a file from `mentat labels`."
        )
    return replace(settings, label_set=CUSTOM, labels_file=labels)


def _text_options(given: dict[str, Any]) -> TextOptions:
    known = [option.name for option in fields(TextOptions)]
    if "label_set" in given:
        raise InputError("Pick the labels with labels=. Only the metric calls it label_set.")
    if unknown := [name for name in given if name not in known]:
        raise InputError(f"Unknown option {unknown[0]!r}. The options for text metrics are {', '.join(known)}.")
    return TextOptions(**{name: value for name, value in given.items() if value is not None})
