"""What a fit returns, and the labels file."""

import warnings
from dataclasses import asdict, dataclass
from typing import Any, cast

import numpy as np
from typing_extensions import NotRequired, TypedDict

FORMAT = 1


class QuestionLabel(TypedDict):
    """Each option's probability, and its 95% bounds (None without intervals)."""

    p: list[float]
    low: list[float] | None
    high: list[float] | None
    options: NotRequired[list[str]]


class RaterParameters(TypedDict):
    """Only `paper` and `published` fit an offset."""

    slope: float
    slope_low: float | None
    slope_high: float | None
    offset: NotRequired[float]
    offset_low: NotRequired[float | None]
    offset_high: NotRequired[float | None]


class QuestionAgreement(TypedDict):
    alpha: float | None
    low: float | None
    high: float | None


class Agreement(TypedDict):
    mean_alpha: float | None
    questions: dict[str, QuestionAgreement]


class MethodDiagnostics(TypedDict, total=False):
    """What only some methods report."""

    sigma: float
    chains: int
    warmup: int
    draws: int
    loss: float
    bootstrap: int


class Convergence(MethodDiagnostics):
    converged: bool | None
    max_r_hat: float | None
    min_effective_samples: float | None
    divergences: int | None
    approximate: bool


class Diagnostics(Convergence):
    ratings: int
    pairs: int
    seed: int


class LabelsDict(TypedDict):
    format: int
    method: str
    labels: dict[str, QuestionLabel]
    raters: dict[str, RaterParameters]
    agreement: Agreement
    diagnostics: Diagnostics
    warnings: list[str]


@dataclass(frozen=True)
class Estimates:
    """A model's raw output. `point` is None when the label is the mean over posterior draws."""

    point: np.ndarray | None
    draws: np.ndarray
    raters: dict[str, tuple[np.ndarray, np.ndarray]]
    diagnostics: Convergence


@dataclass(frozen=True)
class Labels:
    """Soft labels by question: `p`, and the 95% bounds `low` and `high` (None without intervals)."""

    method: str
    labels: dict[str, QuestionLabel]
    raters: dict[str, RaterParameters]
    agreement: Agreement
    diagnostics: Diagnostics
    warnings: list[str]

    def to_dict(self) -> LabelsDict:
        return cast(LabelsDict, {"format": FORMAT, **asdict(self)})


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
