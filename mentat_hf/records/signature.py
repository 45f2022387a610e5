from collections.abc import Mapping
from dataclasses import dataclass, field

from mentat_hf.records.items import CHOICE, PUBLISHED


@dataclass(frozen=True)
class Signature:
    """All that must be equal for two models' figures to be comparable. Users see it as one line of text."""

    version: str = ""
    data: str = ""
    configs: tuple[str, ...] = ()
    rows: int = 0
    data_digest: str = ""
    missing_rows: int = 0
    label_set: str = PUBLISHED
    labels_digest: str = ""
    task: str = CHOICE
    prompts_digest: str = ""
    shots: int = 0
    limit: int = 0
    samples: tuple[int, ...] = ()
    condition: Mapping[str, str] = field(default_factory=dict)
    text_settings: str = ""
    bootstrap: int = 0
    seed: int = 0
    categories: tuple[str, ...] = ()
    judge: str = ""

    def __str__(self) -> str:
        terms = {
            "mentat-hf": self.version,
            "data": self.data,
            "config": "+".join(self.configs),
            "rows": f"{self.rows}#{self.data_digest[:8]}",
            "partial": self.missing_rows and f"{self.missing_rows}-missing",
            "labels": f"{self.label_set}#{self.labels_digest[:8]}",
            "task": self.task,
            "prompts": self.prompts_digest and f"#{self.prompts_digest[:8]}",
            "shots": self.shots,
            "limit": self.limit,
            "category": "+".join(self.categories),
            "samples": "+".join(map(str, self.samples)),
            **dict(sorted(self.condition.items())),
            "judge": self.judge,
            "text": self.text_settings,
            "bootstrap": self.bootstrap and f"{self.bootstrap}@{self.seed}",
        }
        return "|".join(f"{name}:{value}" for name, value in terms.items() if value)
