"""What can be wrong with a bank, and where."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

_LISTED = 10


@dataclass(frozen=True)
class Problem:
    """An error must be put right. A warning may be meant, and is worth a look."""

    row: int | None
    """As a spreadsheet numbers it; None for the whole file."""
    column: str | None
    message: str
    severity: Literal["error", "warning"] = "error"

    @property
    def place(self) -> str:
        parts = [f"row {self.row}"] * (self.row is not None) + [f"column {self.column}"] * (self.column is not None)
        return ", ".join(parts) or "whole file"


def in_reading_order(problems: Sequence[Problem]) -> list[Problem]:
    return sorted(dict.fromkeys(problems), key=lambda problem: problem.row or 0)


def listing(name: str, problems: Sequence[Problem]) -> str:
    lines = [f"{name}, {problem.place}: {problem.message}" for problem in in_reading_order(problems)]
    if len(lines) > _LISTED:
        lines[_LISTED:] = [f"And {len(lines) - _LISTED} more. `mentat bank` lists them all."]
    return "\n".join(lines)
