"""Listing a bank's problems."""

from collections.abc import Sequence

from mentat_hf.records.banks import Problem

_LISTED = 10


def in_reading_order(problems: Sequence[Problem]) -> list[Problem]:
    return sorted(dict.fromkeys(problems), key=lambda problem: problem.row or 0)


def listing(name: str, problems: Sequence[Problem]) -> str:
    lines = [f"{name}, {problem.place}: {problem.message}" for problem in in_reading_order(problems)]
    if len(lines) > _LISTED:
        lines[_LISTED:] = [f"And {len(lines) - _LISTED} more. `mentat bank` lists them all."]
    return "\n".join(lines)
