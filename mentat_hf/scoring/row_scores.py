"""One reading's choice metrics. A metric that is absent leaves the row out."""

import math

from mentat_hf.records import metrics
from mentat_hf.records.responses import Reading
from mentat_hf.scoring.readings import TIE

ROW_METRICS = (
    metrics.ACCURACY,
    metrics.SOFT_ACCURACY,
    metrics.CEILING,
    metrics.CROSS_ENTROPY,
    metrics.BRIER,
    metrics.UNANSWERED,
    metrics.CONFIDENCE,
)


def row_scores(reading: Reading, label_set: str) -> dict[str, float]:
    chosen, probabilities = reading.chosen, reading.probabilities
    if chosen is None:
        return {}
    scores = {metrics.UNANSWERED.name: float(not any(chosen))}
    if (label := reading.item.labels.get(label_set)) is None:
        return scores
    top = max(label)
    picked = [(share, mass) for share, mass in zip(chosen, label, strict=True) if share]
    scores[metrics.ACCURACY.name] = math.fsum(share for share, mass in picked if mass >= top - TIE)
    scores[metrics.SOFT_ACCURACY.name] = math.fsum(share * mass for share, mass in picked)
    scores[metrics.CEILING.name] = top
    if probabilities:
        paired = list(zip(probabilities, label, strict=True))
        floor = metrics.PROBABILITY_FLOOR
        scores[metrics.CROSS_ENTROPY.name] = math.fsum(-mass * math.log(max(p, floor)) for p, mass in paired if mass)
        scores[metrics.BRIER.name] = math.fsum((p - mass) ** 2 for p, mass in paired)
        scores[metrics.CONFIDENCE.name] = max(p for p, share in zip(probabilities, chosen, strict=True) if share)
    return scores
