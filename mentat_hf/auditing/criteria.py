"""What a user sets for an audit, and what a run's file keeps of it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from mentat_hf.answers.pairing import Groups, Pairing, paired_designs
from mentat_hf.answers.submissions import Submission
from mentat_hf.answers.table import ScoreTable
from mentat_hf.auditing.review import ReviewSheet, read_review
from mentat_hf.errors import InputError
from mentat_hf.models.settings import AuditSettings
from mentat_hf.options import DEFAULT_MARGIN, DEFAULT_RESAMPLES, AuditingOptions, AuditOptions
from mentat_hf.questions.items import Item
from mentat_hf.questions.levels import CareLevels, Scale, read_levels, read_scale
from mentat_hf.stats import Bootstrap

_BETWEEN_GROUPS = re.compile(r"\+(?!\s*(?:\+|$))")  # A name may end in a plus, as "65+" does.


@dataclass(frozen=True)
class Criteria:
    """What was not given is None, or empty, and yields to what a run has kept."""

    margin: float | None = None
    pools: tuple[Groups, ...] = ()
    levels: CareLevels | None = None
    scale: Scale | None = None
    review: ReviewSheet | None = None
    seed: int = 0
    resamples: int = DEFAULT_RESAMPLES
    min_accuracy: float | None = None
    """In per cent."""

    @classmethod
    def of(cls, options: AuditingOptions | AuditOptions) -> "Criteria":
        given = options.part(AuditOptions)
        return cls(
            margin=given.margin,
            pools=_pools(given.pool),
            levels=None if given.levels is None else read_levels(given.levels),
            scale=read_scale(given.scale),
            review=read_review(given.reviewed) if given.reviewed else None,
            seed=given.seed,
            resamples=given.bootstrap,
            min_accuracy=given.min_accuracy,
        )

    @property
    def margin_points(self) -> float:
        return self.margin or DEFAULT_MARGIN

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
            seed=self.seed or kept.seed,
        )

    def to_keep(self, items: Sequence[Item]) -> AuditSettings:
        return AuditSettings(
            margin=self.margin_points,
            pools=self.pools,
            levels=self.levels.in_bank_order(items) if self.levels else {},
            scale=self.scale.answers if self.scale else (),
            seed=self.seed,
        )

    def given_to(self, items: Sequence[Item]) -> Sequence[Item]:
        """The items with these levels of care."""
        items = self.scale.given_to(items) if self.scale else items
        return self.levels.given_to(items) if self.levels else items

    def with_levels(self, table: ScoreTable) -> ScoreTable:
        items = table.items
        changed = {new.id: new for old, new in zip(items, self.given_to(items), strict=True) if new is not old}
        rows = (row._replace(item=changed.get(row.item.id, row.item)) for row in table.parsed_responses)
        return replace(table, parsed_responses=list(rows)) if changed else table


def _fits(pool: Groups, items: Sequence[Item]) -> bool:
    try:
        paired_designs(Pairing(items), [pool])
    except InputError:
        return False
    return True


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
