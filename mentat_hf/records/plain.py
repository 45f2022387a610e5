"""Records as JSON data."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

PRIVATE = {"private": True}
"""Metadata for a field that holds questions or replies. It is neither written nor read."""


def plain(part: Any) -> Any:
    if isinstance(part, Enum):
        return part.value
    if is_dataclass(part):
        return {member.name: plain(getattr(part, member.name)) for member in fields(part) if member.metadata != PRIVATE}
    if isinstance(part, Mapping):
        return {key: plain(value) for key, value in part.items()}
    return [plain(value) for value in part] if isinstance(part, list | tuple) else part
