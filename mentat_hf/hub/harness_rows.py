"""One row's scores, from the same code as `mentat score`."""

from collections.abc import Mapping
from typing import Any

from mentat_hf.answers.reading import read_as_choice
from mentat_hf.answers.table import row_scores
from mentat_hf.models.replies import Response
from mentat_hf.questions.lookup import items_from


def row_metrics(row: Mapping[str, Any], response: Response) -> dict[str, float]:
    """Empty for a case that has no key."""
    parsed = read_as_choice(items_from([row])[0], response)
    if not parsed.item.labels:
        return {}
    scores = {"": row_scores(parsed, "published"), "_corrected": row_scores(parsed, "corrected")}
    return {name + suffix: values[name] for suffix, values in scores.items() for name in ("accuracy", "soft_accuracy")}
