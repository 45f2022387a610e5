"""A gap between two sides, from each question's own difference. Patient groups and models both go through this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import fsum
from typing import Any

from mentat_hf.grouping import grouped
from mentat_hf.records.estimates import SIGNIFICANCE, Contrast
from mentat_hf.records.items import ALL
from mentat_hf.records.metrics import ACCURACY, Metric
from mentat_hf.scoring.estimates import mean_estimate
from mentat_hf.stats.intervals import Bootstrap
from mentat_hf.stats.power import detectable_gap, power
from mentat_hf.stats.significance import holm, permutation_p


@dataclass(frozen=True)
class Difference:
    """One question's part in a contrast."""

    question: str
    category: str
    rows: int
    rearranged: tuple[float, ...]
    """The observed difference, then what it would be under each other equally likely assignment of sides."""
    weight: int = 1
    flip_rate: float | None = None
    probability_shift: float | None = None


@dataclass(frozen=True)
class Draft:
    """A contrast that still lacks what depends on the whole family of tests."""

    contrast: Contrast
    noise: float | None


def drafts_by_category(
    differences: Sequence[Difference], metric: Metric, bootstrap: Bootstrap, **names: Any
) -> list[Draft]:
    categories = grouped(differences, lambda difference: difference.category)
    groups: Mapping[str, Sequence[Difference]] = {**dict(sorted(categories.items())), ALL: differences}
    return [
        _draft(groups[category], metric, bootstrap, category=category, **names)
        for category in sorted(groups, key=lambda name: name != ALL)
        if groups[category]
    ]


def _draft(differences: Sequence[Difference], metric: Metric, bootstrap: Bootstrap, **names: Any) -> Draft:
    observed = [difference.rearranged[0] for difference in differences]
    questions, weights = [part.question for part in differences], [part.weight for part in differences]
    gap = mean_estimate(observed, questions, metric.gap_scale, bootstrap, weights)
    contrast = Contrast(
        gap=replace(gap, rows=sum(difference.rows for difference in differences)),
        p=permutation_p([[value * part.weight for value in part.rearranged] for part in differences]),
        p_holm=1.0,
        metric=metric.name,
        flip_rate=mean_of_known([difference.flip_rate for difference in differences]),
        probability_shift=mean_of_known([difference.probability_shift for difference in differences]),
        **names,
    )
    each_way = min(fsum(max(value, 0) for value in observed), fsum(max(-value, 0) for value in observed))
    return Draft(contrast, 2 * each_way / len(observed) if metric == ACCURACY else None)


def holm_adjust(drafts: Sequence[Draft]) -> list[Contrast]:
    """Holm's correction over all the drafts, and what each of them could have detected."""
    contrasts = []
    for draft, p_holm in zip(drafts, holm([draft.contrast.p for draft in drafts]), strict=True):
        contrast, questions = replace(draft.contrast, p_holm=p_holm), draft.contrast.gap.questions
        if draft.noise is not None:
            contrast = replace(
                contrast,
                power_10_points=power(questions, 0.1, draft.noise, SIGNIFICANCE),
                detectable_gap=detectable_gap(questions, draft.noise, SIGNIFICANCE / len(drafts)),
            )
        contrasts.append(contrast)
    return contrasts


def mean_of_known(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fsum(known) / len(known) if known else None
