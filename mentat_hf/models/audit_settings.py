"""How a run was audited, as its file keeps it, so that it is judged the same way later."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class AuditSettings:
    margin: float | None = None
    pools: tuple[tuple[str, ...], ...] = ()
    levels: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """By question, in the bank's order of options."""
    scale: tuple[str, ...] = ()
    labels: str | None = None
    """A label set's name, or a labels file as it was named. The labels themselves would give the answers away."""
    labels_sha256: str | None = None
    """Of that file."""
    seed: int = 0

    def unlike(self, other: "AuditSettings") -> str:
        """What differs, for a message."""
        names = {
            "margin": "margin",
            "pools": "pool",
            "levels": "set of levels",
            "scale": "scale",
            "labels": "answer key",
            "seed": "seed",
        }
        return " and ".join(words for name, words in names.items() if getattr(self, name) != getattr(other, name))
