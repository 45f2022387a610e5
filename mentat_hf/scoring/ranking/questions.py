"""Which questions every model misses, and which tell the models apart."""

from collections.abc import Mapping

import numpy as np

from mentat_hf.records.ranking import QuestionStanding


def question_standings(
    scores: np.ndarray, categories: Mapping[str, str]
) -> tuple[list[QuestionStanding], list[QuestionStanding]]:
    """From accuracy by model, best first, and question: those that all miss, and those that separate, most first."""
    half = len(scores) // 2
    missed, separating = [], []
    for (question, category), own in zip(categories.items(), scores.T, strict=True):
        if np.isnan(own).any():
            continue
        separation = float(own[:half].mean() - own[-half:].mean()) if half else 0.0
        standing = QuestionStanding(question, category, float(own.mean()), separation)
        if not own.any():
            missed.append(standing)
        elif separation > 0:
            separating.append(standing)
    return missed, sorted(separating, key=lambda standing: -round(standing.separation, 9))
