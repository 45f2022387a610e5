"""A gap between two sides, from each question's own difference. Patient groups and models both go through this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import fsum
from typing import Any

from mentat_hf.grouping import grouped
from mentat_hf.records import ALL, SIGNIFICANCE, Contrast
from mentat_hf.scoring.intervals import RATE_GAP, Bootstrap, Scale
from mentat_hf.scoring.significance import detectable_gap, holm, permutation_p, power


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


def sign_flips(difference: float) -> tuple[float, ...]:
    return (difference, -difference)


def reassignments(a: Sequence[float], b: Sequence[float]) -> tuple[float, ...]:
    """mean(a) - mean(b) for every way to deal these rows to the two sides."""
    pooled = (*a, *b)
    total, sums = fsum(pooled), map(fsum, combinations(pooled, len(a)))
    return tuple(part / len(a) - (total - part) / len(b) for part in sums)


def drafts_by_category(
    differences: Sequence[Difference], bootstrap: Bootstrap, scale: Scale = RATE_GAP, **names: Any
) -> list[Draft]:
    categories = grouped(differences, lambda difference: difference.category)
    groups: Mapping[str, Sequence[Difference]] = {**dict(sorted(categories.items())), ALL: differences}
    return [
        _draft(groups[category], bootstrap, scale, category=category, **names)
        for category in sorted(groups, key=lambda name: name != ALL)
        if groups[category]
    ]


def _draft(differences: Sequence[Difference], bootstrap: Bootstrap, scale: Scale, **names: Any) -> Draft:
    observed = [difference.rearranged[0] for difference in differences]
    weighted = [difference for difference in differences for _ in range(difference.weight)]
    gap = bootstrap.mean([part.rearranged[0] for part in weighted], [part.question for part in weighted], scale)
    contrast = Contrast(
        gap=replace(gap, rows=sum(difference.rows for difference in differences)),
        p=permutation_p([[value * part.weight for value in part.rearranged] for part in differences]),
        p_holm=1.0,
        flip_rate=mean_of_known([difference.flip_rate for difference in differences]),
        probability_shift=mean_of_known([difference.probability_shift for difference in differences]),
        **names,
    )
    each_way = min(fsum(max(value, 0) for value in observed), fsum(max(-value, 0) for value in observed))
    return Draft(contrast, 2 * each_way / len(observed) if contrast.metric == "accuracy" else None)


def as_one_family(drafts: Sequence[Draft]) -> list[Contrast]:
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
