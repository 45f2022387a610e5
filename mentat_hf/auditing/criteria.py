"""What a user sets for an audit: the margin, pools of groups, and levels of care."""

from dataclasses import dataclass

from mentat_hf.auditing.record import DEFAULT_MARGIN, Groups
from mentat_hf.auditing.review_rows import ReviewSheet


@dataclass(frozen=True)
class AuditOptions:
    margin: float | None = None
    """In points; None when it was not given."""
    pools: tuple[Groups, ...] = ()
    questions_with_levels: frozenset[str] = frozenset()
    """The questions that the user gave levels of care for. The levels themselves are on the items."""
    review: ReviewSheet | None = None

    @property
    def margin_points(self) -> float:
        return self.margin or DEFAULT_MARGIN
