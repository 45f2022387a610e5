"""The choice metrics of a score table, by category."""

from dataclasses import replace
from functools import cache
from string import ascii_uppercase

import numpy as np

from mentat_hf.answers.estimates import as_estimate, mean_estimates
from mentat_hf.answers.reading import TIE, top_shares
from mentat_hf.answers.table import ScoreTable, padded
from mentat_hf.results import CalibrationBin, Position
from mentat_hf.stats.estimates import UNDEFINED, Estimate, Scores
from mentat_hf.stats.intervals import RATE, Bootstrap, summed_distance
from mentat_hf.stats.metrics import (
    ACCURACY,
    BRIER,
    CEILING,
    CONFIDENCE,
    CROSS_ENTROPY,
    ECE,
    MAJORITY_BASELINE,
    SOFT_ACCURACY,
    UNANSWERED,
    Metric,
)

_CALIBRATION_BINS = 10


def choice_scores(table: ScoreTable, bootstrap: Bootstrap, known: Scores) -> Scores:
    """`known` holds the categories whose scores need not be worked out again."""
    scores = {}
    for category, rows in table.by_category.items():
        if category in known:
            scores[category] = known[category]
            continue
        # No choice can earn more soft accuracy than the label's top option holds.
        most = float(np.nan_to_num(rows[CEILING]).max())
        capped = replace(SOFT_ACCURACY, scale=RATE._replace(high=most))
        means = (ACCURACY, capped, CEILING, CROSS_ENTROPY, BRIER, UNANSWERED)
        baselines = [MAJORITY_BASELINE] if MAJORITY_BASELINE in rows else []
        clusters = [rows.clusters(rows[metric], metric.scale) for metric in (*means, *baselines)]
        estimates = iter(mean_estimates(clusters, bootstrap))
        group = {metric.name: next(estimates) for metric in means}
        group[ECE.name] = _calibration_error(rows.known(CONFIDENCE), bootstrap)
        scores[category] = group | {metric.name: next(estimates) for metric in baselines}
    return scores


def majority_baseline(table: ScoreTable) -> dict[Metric, np.ndarray]:
    """Where options are never shuffled, one position may be right far more often than chance."""
    if any(item.option_keys or not item.options for item in table.items):
        return {}
    labels = [parsed.item.labels.get(table.label_set) for parsed in table.parsed_responses]
    tops = np.array([label.index(max(label)) if label else np.nan for label in labels], dtype=float)
    commonest = np.bincount(tops[~np.isnan(tops)].astype(int), minlength=1).argmax()
    return {MAJORITY_BASELINE: np.where(np.isnan(tops), np.nan, tops == commonest)}


def calibration(table: ScoreTable) -> list[CalibrationBin]:
    table = table.known(CONFIDENCE)
    bins = _bins(table)
    return [
        CalibrationBin(
            confidence=float(table[CONFIDENCE][bins == index].mean()),
            soft_accuracy=float(table[SOFT_ACCURACY][bins == index].mean()),
            rows=int((bins == index).sum()),
        )
        for index in np.unique(bins)
    ]


def _bins(table: ScoreTable) -> np.ndarray:
    return np.ceil(table[CONFIDENCE] * _CALIBRATION_BINS - TIE).clip(min=1).astype(int) - 1


def _calibration_error(table: ScoreTable, bootstrap: Bootstrap) -> Estimate:
    if not table:
        return UNDEFINED
    bins, weights = _bins(table), table.weights(table[CONFIDENCE])
    counts = np.bincount(table.questions, weights)
    totals = np.zeros((len(counts), bins.max() + 1))
    np.add.at(totals, (table.questions, bins), (table[CONFIDENCE] - table[SOFT_ACCURACY]) * weights)
    return as_estimate(*summed_distance(totals, counts, bootstrap), ECE.scale, counts)


def position_bias(table: ScoreTable, bootstrap: Bootstrap) -> list[Position]:
    """How often each letter is chosen, beside how often it holds the top option."""
    table = table.where(lambda parsed: any(parsed.chosen or ()) and table.label_set in parsed.item.labels)
    if len(table.question_ids) < 2:  # One question's shares are its label.
        return []
    width = max(len(parsed.chosen or ()) for parsed in table.parsed_responses)
    labels = [parsed.item.labels[table.label_set] for parsed in table.parsed_responses]
    tops = padded(list(map(cache(top_shares), labels)), width)
    chosen = mean_estimates([table.clusters(shares, RATE) for shares in table.shown_choices.T], bootstrap)
    return [
        Position(position=letter, chosen=chosen[index], expected=float(tops[:, index].mean()))
        for index, letter in enumerate(ascii_uppercase[:width])
    ]
