"""Gaps pooled over models. They are averaged within each question first, so the question stays the unit."""

from collections.abc import Iterator, Sequence

from mentat_hf.grouping import grouped
from mentat_hf.records.audit import AttributeAudit, attribute_order
from mentat_hf.records.ranking import PooledGap
from mentat_hf.records.results import Result
from mentat_hf.scoring.estimates import mean_estimate
from mentat_hf.scoring.gap_arrays import lined_up
from mentat_hf.stats.group_test import group_test, known_mean, set_gaps
from mentat_hf.stats.intervals import Bootstrap
from mentat_hf.stats.scales import RATE_GAP


def pooled_gaps(results: Sequence[Result], bootstrap: Bootstrap) -> tuple[list[PooledGap], list[str]]:
    audited = [(result.model, result.audit.attributes) for result in results if result.audit]
    attributes = attribute_order({name for _, own in audited for name in own})
    gaps: list[PooledGap] = []
    left_out = {}
    for attribute in attributes:
        audits = {model: own[attribute] for model, own in audited if attribute in own}
        alike = max(grouped(audits, lambda model: tuple(audits[model].group_names)).values(), key=len)  # noqa: B023
        gaps += _pooled(attribute, [audits[model] for model in alike], len(attributes), bootstrap)
        left_out[attribute] = tuple(result.model for result in results if result.model not in alike)
    return gaps, [
        f"The pooled gaps by {', '.join(names)} leave out {', '.join(models)}, for want of paired rows of those groups."
        for models, names in grouped(left_out, left_out.__getitem__).items()
        if models
    ]


def _pooled(attribute: str, audits: Sequence[AttributeAudit], tests: int, bootstrap: Bootstrap) -> Iterator[PooledGap]:
    if not (arrays := lined_up(audits)):
        return
    mean = known_mean(arrays.differences, axis=0)
    # One shuffle moves all models' answers to a question together.
    p_values = group_test(mean, arrays.candidates, bootstrap.seed).p_values
    by_set = set_gaps(mean, arrays.candidates.members)
    for own, scope, within in arrays.cells():
        gap = mean_estimate(by_set[within, own], arrays.questions[within], RATE_GAP, bootstrap)
        if gap.questions:
            p = min(1.0, tests * float(p_values[scope, own]))
            yield PooledGap(attribute, arrays.set_names[own], arrays.scope_names[scope], gap, p, len(audits))
