import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from hbt_pyro.errors import InputError


@dataclass(frozen=True)
class Rating:
    """One rater's scores for one question's options, in the options' own order. NaN is an option left unrated."""

    question: str
    rater: str
    scores: tuple[float, ...]
    shown_order: tuple[int, ...] | None = None
    """For surveys that shuffle: screen position i showed option `shown_order[i]`."""
    comment: str | None = None
    shown_as: str | None = None
    """The patient's gender as this rater saw it, such as "female". The fit ignores it, and the comment."""

    def as_published(self) -> "Rating":
        """The scores as the MENTAT release read them: the shuffle applied once more, where it needed undoing."""
        if self.shown_order is None:
            return self
        on_screen = [self.scores[option] for option in self.shown_order]
        return replace(self, scores=tuple(on_screen[position] for position in self.shown_order))


@dataclass(frozen=True)
class Ratings:
    rows: Sequence[Rating]
    option_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For questions whose options have names, where others have positions."""

    def __post_init__(self) -> None:
        if not self.rows:
            raise InputError("There are no ratings. Give at least one.")
        counts = self.option_counts()
        for row in self.rows:
            where = f"Question {row.question}, rater {row.rater}"
            if len(row.scores) != counts[row.question] or len(row.scores) < 2:
                raise InputError(f"{where}: every rating of a question needs the same options, two or more.")
            if any(map(math.isinf, row.scores)):
                raise InputError(f"{where}: a score is infinite. Use finite numbers, or NaN for unrated.")

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Rating]:
        return iter(self.rows)

    def option_counts(self) -> dict[str, int]:
        counts = {row.question: len(row.scores) for row in self.rows}
        # Not the natural order: a seeded fit depends on this one.
        order = sorted(counts, key=lambda name: (0, len(name), name) if name.isdecimal() else (1, 0, name))
        return {question: counts[question] for question in order}


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Alphabetically, with numbers by value: Q2 comes before Q10."""
    return sorted(names, key=lambda name: (re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name), name))
