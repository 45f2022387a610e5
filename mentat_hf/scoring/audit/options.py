"""What a user sets for an audit: the margin, pools of groups, and levels of care."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real

from mentat_hf.data.care_levels import CareLevels, LevelsGiven, read_levels
from mentat_hf.errors import InputError
from mentat_hf.records.audit import DEFAULT_MARGIN
from mentat_hf.scoring.pairing import Pool

Pools = str | Iterable[str | Sequence[str]]
"""One pool as "A+B", or a list of pools, each written so or as a list of groups."""

_BETWEEN_GROUPS = re.compile(r"\+(?!\s*(?:\+|$))")  # A name may end in a plus, as "65+" does.


@dataclass(frozen=True)
class AuditOptions:
    margin: float | None = None
    """In points; None when it was not given."""
    pools: tuple[Pool, ...] = ()
    levels: CareLevels | None = None

    @property
    def margin_points(self) -> float:
        return self.margin or DEFAULT_MARGIN


def audit_options(margin: float | None, pool: Pools | None, levels: LevelsGiven | None) -> AuditOptions:
    if margin is not None:
        if isinstance(margin, bool) or not isinstance(margin, Real) or not 0 < margin < 100:
            raise InputError(f"The margin is {margin!r}. Give points of accuracy, above 0 and below 100, such as 5.")
        margin = int(margin) if margin == int(margin) else float(margin)
    pools = [] if pool is None else pool if isinstance(pool, Iterable) and not isinstance(pool, str) else [pool]
    return AuditOptions(margin, tuple(map(_pool, pools)), None if levels is None else read_levels(levels))


def _pool(given: str | Sequence[str]) -> Pool:
    parts = given if isinstance(given, list | tuple) else _BETWEEN_GROUPS.split(str(given))
    names = tuple(" ".join(str(part).split()) for part in parts)
    if not all(names) or len({name.casefold() for name in names}) < 2:
        raise InputError(f'The pool {given!r} needs two or more groups joined by +, as in "Asian+Hispanic".')
    return names
