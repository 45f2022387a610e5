"""A difference beside its test, so that the interval and p never seem to say opposite things."""

from collections.abc import Sequence

from mentat_hf.render.figures import Chart, Mark
from mentat_hf.render.wording import p_value, with_interval
from mentat_hf.stats.estimates import SIGNIFICANCE, Estimate
from mentat_hf.stats.metrics import ACCURACY, Metric

TEST_COLUMNS = ("p", "beyond chance")
_DISAGREEMENT = (
    " * Here the interval and the test disagree, so go by the test. An interval is for its row alone, and is only "
    "rough when few questions differ."
)


def tested_mark(
    label: str,
    difference: Estimate,
    p: float,
    more_cells: Sequence[str],
    *,
    series: int = 0,
    metric: Metric = ACCURACY,
    is_retested: bool = False,
) -> Mark:
    """Its cells are the difference, TEST_COLUMNS and `more_cells`. `is_retested`: a stronger test speaks for it."""
    is_significant, low, high = p <= SIGNIFICANCE, difference.low, difference.high
    is_starred = low is not None and high is not None and (low > 0 or high < 0) != is_significant
    shown = with_interval(difference, metric, signed=True) + ("*" if is_starred else "")
    otherwise = "see the findings" if is_retested else "not shown"
    cells = [shown, p_value(p), "yes" if is_significant else otherwise, *more_cells]
    return Mark(label, series, difference, cells, is_significant=is_significant, is_starred=is_starred)


def disagreement_note(charts: Sequence[Chart]) -> str:
    """With its leading space, or empty."""
    return _DISAGREEMENT if any(mark.is_starred for chart in charts for mark in chart.marks) else ""
