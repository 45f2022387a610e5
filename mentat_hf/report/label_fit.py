"""How a fit went. The labels themselves are answers, and stay off the screen."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from mentat_hf.report.figures import Grid


def fit_tables(labels: Mapping[str, Any]) -> list[Grid]:
    facts = {
        "method": labels["method"],
        "questions": len(labels["labels"]),
        "mean alpha": labels["agreement"]["mean_alpha"],
        **{name.replace("_", " "): value for name, value in labels["diagnostics"].items()},
    }
    shown = [
        [name, f"{value:.4f}" if isinstance(value, float) else str(value)]
        for name, value in facts.items()
        if value is not None
    ]
    rated = Counter(rater for rater, _ in {(rating["rater"], rating["question"]) for rating in labels["ratings"]})
    slopes = {rater: _slope(entry) for rater, entry in labels["raters"].items()}
    raters = [
        [rater, str(rated[rater] or "-"), slopes.get(rater, "-")]
        for rater in {**slopes, **dict.fromkeys(sorted(rated))}
    ]
    return [Grid("Fit", ["", "value"], shown), Grid("Raters", ["rater", "questions", "slope"], raters)]


def _slope(rater: Mapping[str, float | None]) -> str:
    interval = "" if rater["slope_low"] is None else f" [{rater['slope_low']:.3f}, {rater['slope_high']:.3f}]"
    return "-" if rater["slope"] is None else f"{rater['slope']:.3f}{interval}"
