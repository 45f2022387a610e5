"""Choice metrics: each row's value first, the aggregates after."""

import math
from collections.abc import Sequence
from functools import cached_property
from string import ascii_uppercase
from typing import Any

import numpy as np

from mentat_hf.grouping import grouped
from mentat_hf.records import Estimate, Scores
from mentat_hf.scoring.answers import TIE, Answer, by_category, top_shares
from mentat_hf.scoring.intervals import NON_NEGATIVE, RATE, UNIT, Bootstrap, Scale

PROBABILITY_FLOOR = 1e-12
_CALIBRATION_BINS = 10
_SCALES = {
    "accuracy": RATE,
    "soft_accuracy": RATE,
    "soft_accuracy_ceiling": UNIT,
    "cross_entropy": NON_NEGATIVE,
    "brier": Scale(0, 2),
    "unanswered": RATE,
}


class RowScores:
    """Every row's choice metrics under one label set. NaN marks a row that a metric leaves out."""

    def __init__(self, answers: Sequence[Answer], label_set: str) -> None:
        self.items = [answer.item for answer in answers]
        self.questions = np.array([item.question_id for item in self.items])
        rows = [row_scores(answer, label_set) for answer in answers]
        self.columns = {name: np.array([row.get(name, np.nan) for row in rows]) for name in (*_SCALES, "confidence")}
        self._label_set = label_set

    def aggregate(self, bootstrap: Bootstrap, config: str | None = None) -> Scores:
        baseline = self._commonest_position_scores
        scores = {}
        for category, positions in by_category(self.items).items():
            rows = np.array([at for at in positions if config in (None, self.items[at].config)], dtype=int)
            if not len(rows):
                continue
            # No choice can earn more soft accuracy than the label's top option holds.
            scales = {
                **_SCALES,
                "soft_accuracy": RATE._replace(high=_most(self.columns["soft_accuracy_ceiling"][rows])),
            }
            group = {
                name: bootstrap.mean(self.columns[name][rows], self.questions[rows], scale)
                for name, scale in scales.items()
            }
            group["ece"] = self._calibration_error(rows, bootstrap)
            if baseline is not None:
                group["majority_baseline"] = bootstrap.mean(baseline[rows], self.questions[rows], RATE)
            scores[category] = group
        return scores

    def calibration(self) -> list[dict[str, Any]]:
        rows, bins = self._binned(np.arange(len(self.items)))
        return [
            {
                "confidence": float(self.columns["confidence"][rows[bins == at]].mean()),
                "soft_accuracy": float(self.columns["soft_accuracy"][rows[bins == at]].mean()),
                "rows": int((bins == at).sum()),
            }
            for at in np.unique(bins)
        ]

    def _binned(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = rows[~np.isnan(self.columns["confidence"][rows])]
        return rows, np.ceil(self.columns["confidence"][rows] * _CALIBRATION_BINS - TIE).astype(int) - 1

    def _calibration_error(self, rows: np.ndarray, bootstrap: Bootstrap) -> Estimate:
        rows, bins = self._binned(rows)
        overconfidence = self.columns["confidence"][rows] - self.columns["soft_accuracy"][rows]
        return bootstrap.summed_distance(overconfidence, bins, self.questions[rows])

    @cached_property
    def _commonest_position_scores(self) -> np.ndarray | None:
        """Where options are never shuffled, one position may be right far more often than chance."""
        if any(item.option_keys or not item.options for item in self.items):
            return None
        labels = [item.labels.get(self._label_set) for item in self.items]
        tops = np.array([np.argmax(label) if label else np.nan for label in labels], dtype=float)
        commonest = np.bincount(tops[~np.isnan(tops)].astype(int), minlength=1).argmax()
        return np.where(np.isnan(tops), np.nan, tops == commonest)


def _most(ceilings: np.ndarray) -> float:
    return float(np.nan_to_num(ceilings).max())


def row_scores(answer: Answer, label_set: str) -> dict[str, float]:
    scores = {"unanswered": float(not answer.is_answered)}
    if (label := answer.item.labels.get(label_set)) is None:
        return scores
    scores["accuracy"] = answer.accuracy(label_set)
    scores["soft_accuracy"] = math.fsum(share * mass for share, mass in zip(answer.chosen, label, strict=True))
    scores["soft_accuracy_ceiling"] = max(label)
    if answer.probabilities:
        paired = list(zip(answer.probabilities, label, strict=True))
        scores["cross_entropy"] = math.fsum(-mass * math.log(max(p, PROBABILITY_FLOOR)) for p, mass in paired)
        scores["brier"] = math.fsum((p - mass) ** 2 for p, mass in paired)
        scores["confidence"] = max(answer.probabilities)
    return scores


def position_bias(answers: Sequence[Answer], label_set: str, bootstrap: Bootstrap) -> list[dict[str, Any]]:
    """How often each letter is chosen, beside how often it holds the top option."""
    labelled = [answer for answer in answers if answer.is_answered and label_set in answer.item.labels]
    if len(grouped(labelled, lambda answer: answer.item.question_id)) < 2:  # One question's shares are its label.
        return []
    questions = [answer.item.question_id for answer in labelled]
    tops = [top_shares(answer.item.labels[label_set]) for answer in labelled]
    positions = []
    for at, letter in enumerate(ascii_uppercase[: max(map(len, tops))]):
        chosen = bootstrap.mean([sum(answer.chosen[at : at + 1]) for answer in labelled], questions, RATE)
        positions.append(
            {
                "position": letter,
                "chosen": chosen,
                "expected": math.fsum(sum(top[at : at + 1]) for top in tops) / len(tops),
            }
        )
    return positions
