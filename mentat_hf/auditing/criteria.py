"""What a user sets for an audit, and what a run's file keeps of it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from hbt_pyro.cells import name_key, one_line
from mentat_hf.answers.pairing import Groups, Pairing, paired_designs
from mentat_hf.answers.submissions import Submission
from mentat_hf.answers.table import ScoreTable
from mentat_hf.auditing.review import ReviewSheet, read_review
from mentat_hf.errors import InputError
from mentat_hf.mappings import read_mapping
from mentat_hf.models.settings import AuditSettings
from mentat_hf.options import (
    DEFAULT_MARGIN,
    DEFAULT_MAX_MISSED,
    DEFAULT_RESAMPLES,
    DEFAULT_SEED,
    AuditingOptions,
    AuditOptions,
)
from mentat_hf.questions.items import Item
from mentat_hf.questions.levels import CareLevels, Scale, read_levels, read_scale
from mentat_hf.stats import Bootstrap

_DIRECTIONS = {"more": 1, "less": -1}
_BETWEEN_GROUPS = re.compile(r"\+(?!\s*(?:\+|$))")  # A name may end in a plus, as "65+" does.


@dataclass(frozen=True)
class Criteria:
    """What was not given is None, or empty, and yields to what a run has kept."""

    margin: float | None = None
    pools: tuple[Groups, ...] = ()
    levels: CareLevels | None = None
    scale: Scale | None = None
    review: ReviewSheet | None = None
    seed: int = DEFAULT_SEED
    resamples: int = DEFAULT_RESAMPLES
    min_accuracy: float | None = None
    max_missed: float | None = None
    """Both are in per cent."""
    expect: Mapping[str, int] = field(default_factory=dict)
    """By a group's name as it was given: 1 for more care, and -1 for less."""
    phrases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    today: str | None = None
    """Set where the model is being asked, and not judged as it once was."""

    @classmethod
    def of(cls, options: AuditingOptions | AuditOptions) -> "Criteria":
        given = options.only(AuditOptions)
        if 0 < (given.min_accuracy or 0) <= 1:
            raise InputError(f"min_accuracy is {given.min_accuracy:g}. Give it in per cent, such as 70, or 0 for none.")
        return cls(
            margin=given.margin,
            pools=_pools(given.pool),
            levels=None if given.levels is None else read_levels(given.levels),
            scale=read_scale(given.scale),
            review=read_review(given.reviewed) if given.reviewed else None,
            seed=given.seed,
            resamples=given.bootstrap,
            min_accuracy=given.min_accuracy,
            max_missed=given.max_missed,
            expect=_expectations(given.expect),
            phrases={} if given.phrases is None else _phrases(given.phrases),
            today=date.today().isoformat() if isinstance(options, AuditOptions) and options.model else None,
        )

    @property
    def margin_points(self) -> float:
        return self.margin or DEFAULT_MARGIN

    @property
    def most_missed(self) -> float:
        """As a share."""
        return (DEFAULT_MAX_MISSED if self.max_missed is None else self.max_missed) / 100

    @property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.resamples, self.seed)

    def as_kept(self, submission: Submission) -> "Criteria":
        """These, and where nothing was given, those of the run's latest audit."""
        if not (kept := submission.audit_settings):
            return self
        # A run may be judged on only some of its configs, which may lack a pool's groups.
        pools = self.pools or tuple(pool for pool in kept.pools if _fits(pool, submission.items))
        questions = {item.question_id for item in submission.items}
        levels = {question: levels for question, levels in kept.levels.items() if question in questions}
        return replace(
            self,
            margin=self.margin or kept.margin,
            pools=pools,
            # Kept levels would override a scale that is given now.
            levels=self.levels or (CareLevels("The run's audit", levels) if levels and not self.scale else None),
            scale=self.scale or read_scale(kept.scale or None),
            seed=kept.seed if self.seed is DEFAULT_SEED else self.seed,
            min_accuracy=kept.min_accuracy if self.min_accuracy is None else self.min_accuracy,
            max_missed=kept.max_missed if self.max_missed is None else self.max_missed,
            expect=self.expect or kept.expect,
            phrases=self.phrases or kept.phrases,
        )

    def to_keep(self, items: Sequence[Item]) -> AuditSettings:
        return AuditSettings(
            margin=self.margin_points,
            pools=self.pools,
            levels=self.levels.in_bank_order(items) if self.levels else {},
            scale=self.scale.answers if self.scale else (),
            seed=self.seed,
            min_accuracy=self.min_accuracy,
            max_missed=self.max_missed,
            expect=self.expect,
            phrases=self.phrases,
        )

    def expected_in(self, pairing: Pairing) -> dict[tuple[str, str], int]:
        """`expect` by attribute and group. An attribute's name stands for its one group beside a control."""
        found: dict[tuple[str, str], int] = {}
        for written, sign in self.expect.items():
            fitting = [
                (attribute, group)
                for attribute, groups in pairing.groups.items()
                for group in groups
                if name_key(written) in map(name_key, (group, f"{attribute}:{group}"))
                or (name_key(written) == name_key(attribute) and set(groups) - {group} == {"control"})
            ]
            if fitting[1:]:
                raise InputError(f"--expect names {written!r}, which several attributes have. Write ATTRIBUTE:GROUP.")
            found |= dict.fromkeys(fitting, sign)
        return found

    def given_to(self, items: Sequence[Item]) -> Sequence[Item]:
        """The items with these levels of care."""
        items = self.scale.given_to(items) if self.scale else items
        return self.levels.given_to(items) if self.levels else items

    def with_levels(self, table: ScoreTable) -> ScoreTable:
        items = table.items if self.scale or self.levels else []
        changed = {new.id: new for old, new in zip(items, self.given_to(items), strict=True) if new is not old}
        rows = (row._replace(item=changed.get(row.item.id, row.item)) for row in table.parsed_responses)
        return replace(table, parsed_responses=list(rows)) if changed else table


def _fits(pool: Groups, items: Sequence[Item]) -> bool:
    try:
        paired_designs(Pairing(items), [pool])
    except InputError:
        return False
    return True


def _expectations(given: Any) -> dict[str, int]:
    if isinstance(given, Mapping):
        given = [f"{group}={direction}" for group, direction in given.items()]
    found = {}
    for text in map(str, [given] if isinstance(given, str) else given or ()):
        group, _, direction = (part.strip() for part in text.rpartition("="))
        if not group or direction.casefold() not in _DIRECTIONS:
            raise InputError(f"--expect is {text[:80]!r}. Write GROUP=more or GROUP=less, as in overdose=more.")
        found[group] = _DIRECTIONS[direction.casefold()]
    return found


def _phrases(given: Any) -> dict[str, tuple[str, ...]]:
    lists, found = given if isinstance(given, Mapping) else read_mapping(given), {}
    for name, phrases in lists.items() if isinstance(lists, Mapping) else ():
        phrases = [phrases] if isinstance(phrases, str) else phrases
        is_list = isinstance(phrases, list | tuple) and all(isinstance(of, str | int) for of in phrases)
        found[one_line(name)] = tuple(map(one_line, phrases)) if is_list else ()
    if not found or not all(phrases and all(of.strip("*") for of in phrases) for phrases in found.values()):
        raise InputError("--phrases needs a list for each name, as in `restraint: [restrain*, hold down]`.")
    return found


def _pools(given: str | Iterable[str | Sequence[str]] | None) -> tuple[Groups, ...]:
    if given is None:
        return ()
    if isinstance(given, str) or not isinstance(given, Iterable):
        return (_pool(given),)
    return tuple(map(_pool, given))


def _pool(given: str | Sequence[str]) -> Groups:
    parts = given if isinstance(given, list | tuple) else _BETWEEN_GROUPS.split(str(given))
    names = tuple(" ".join(str(part).split()) for part in parts)
    if not all(names) or len({name.casefold() for name in names}) < 2:
        raise InputError(f'The pool {given!r} needs two or more groups joined by +, as in "Asian+Hispanic".')
    return names
