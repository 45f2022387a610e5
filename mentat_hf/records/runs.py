"""How a model was run."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Provenance:
    """What a result may say about its run. It is shared, so it holds no system prompt and no secret."""

    revision: str | None = None
    served_by: tuple[str, ...] = ()
    """The versions that a server said it was."""
    date: str | None = None
    """When the run began, as YYYY-MM-DD."""
    condition: Mapping[str, str] = field(default_factory=dict)
    """Each setting that is not at its default, with a digest for a text. It goes into the signature."""
