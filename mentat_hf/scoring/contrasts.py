"""A gap between two sides, from each question's own difference. Patient groups and models both go through this."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import fsum

from mentat_hf.answers.estimates import by_question, mean_estimates
from mentat_hf.grouping import grouped
from mentat_hf.questions.items import ALL
from mentat_hf.stats.estimates import SIGNIFICANCE, Contrast, Estimate
from mentat_hf.stats.intervals import Bootstrap, Clusters
from mentat_hf.stats.metrics import ACCURACY, Metric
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
class Sides:
    """The two that are contrasted."""

    attribute: str
    a: str
    b: str
    paired: bool
    differences: Sequence[Difference]


@dataclass(frozen=True)
class Draft:
    """A contrast that still lacks what depends on the whole family of tests."""

    contrast: Contrast
    noise: float | None


def drafts_by_category(contrasted: Sequence[Sides], metric: Metric, bootstrap: Bootstrap) -> list[Draft]:
    parts = [(category, part) for sides in contrasted for category, part in _by_category(sides).items()]
    gaps = mean_estimates([_clusters(part.differences, metric) for _, part in parts], bootstrap)
    return [_draft(part, category, gap, metric) for (category, part), gap in zip(parts, gaps, strict=True)]


def _by_category(sides: Sides) -> dict[str, Sides]:
    """All questions, then each category's."""
    categories = grouped(sides.differences, lambda difference: difference.category)
    parts = {name: replace(sides, differences=categories[name]) for name in sorted(categories) if name != ALL}
    return {ALL: sides} | parts if categories else {}


def _clusters(differences: Sequence[Difference], metric: Metric) -> Clusters:
    questions, weights = [part.question for part in differences], [part.weight for part in differences]
    return by_question([part.rearranged[0] for part in differences], questions, metric.gap_scale, weights)


def _draft(sides: Sides, category: str, gap: Estimate, metric: Metric) -> Draft:
    differences = sides.differences
    observed = [difference.rearranged[0] for difference in differences]
    contrast = Contrast(
        attribute=sides.attribute,
        a=sides.a,
        b=sides.b,
        paired=sides.paired,
        category=category,
        gap=replace(gap, rows=sum(difference.rows for difference in differences)),
        p=permutation_p([[value * part.weight for value in part.rearranged] for part in differences]),
        p_holm=1.0,
        metric=metric.name,
        flip_rate=mean_of_known([difference.flip_rate for difference in differences]),
        probability_shift=mean_of_known([difference.probability_shift for difference in differences]),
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
