"""What a fit returns, and the labels file."""

import copy
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

FORMAT = 1


@dataclass(frozen=True)
class Estimates:
    """A model's raw output. `point` is None when the label is the mean over posterior draws."""

    point: np.ndarray | None
    draws: np.ndarray
    raters: dict[str, tuple[np.ndarray, np.ndarray]]
    diagnostics: dict[str, Any]


@dataclass(frozen=True)
class Labels:
    """Soft labels by question: `p`, and the 95% bounds `low` and `high` (None without intervals)."""

    method: str
    labels: dict[str, dict[str, Any]]
    raters: dict[str, dict[str, float | None]]
    agreement: dict[str, Any]
    diagnostics: dict[str, Any]
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **copy.deepcopy(vars(self))}


def probabilities(strengths: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Softmax over the allowed options: the same as zeroing the others and renormalising."""
    masked = np.where(allowed, strengths, -np.inf)
    weights = np.exp(masked - masked.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def central_interval(draws: np.ndarray) -> np.ndarray:
    """The 2.5 and 97.5 percentiles over the first axis, skipping NaN; NaN where there are no draws."""
    if not len(draws):
        return np.full((2, *draws.shape[1:]), np.nan)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return np.asarray(np.nanpercentile(draws, [2.5, 97.5], axis=0))


def defined(number: Any) -> float | None:
    return float(number) if np.isfinite(number) else None
