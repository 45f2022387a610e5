from collections.abc import Callable, Iterable
from typing import Any, TypeVar

_Member = TypeVar("_Member")


def grouped(members: Iterable[_Member], key: Callable[[_Member], Any]) -> dict[Any, list[_Member]]:
    """Groups, and the members of each, in the order in which they came."""
    groups: dict[Any, list[_Member]] = {}
    for member in members:
        groups.setdefault(key(member), []).append(member)
    return groups
