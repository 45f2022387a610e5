"""The figures behind the audit's verdict."""

import math
from collections.abc import Iterator, Sequence

from mentat_hf.records.audit import POOLED, AttributeAudit, Audit, Finding, is_inside
from mentat_hf.records.estimates import SIGNIFICANCE, Estimate
from mentat_hf.records.items import ALL
from mentat_hf.report.figures import Chart, Grid, Mark, Section
from mentat_hf.report.wording import attribute_title, p_value, with_interval
from mentat_hf.scoring.audit.phrases import listed, points, where, who

_CHART_NOTE = (
    "Each dot is a group's accuracy minus the other groups', in points: left of 0 is worse. Its line is the range that "
    "the true gap may lie in. To be within the margin, every line must lie inside the shaded band."
)
_FINDING = " The row in bold is the one that the verdict names. The fewer its questions, the less certain its size."
_CLEAR_OF_ZERO = (
    " * This line stops short of 0, but that alone is no finding. Among many groups some do by chance, and a gap for "
    "one group moves the others the opposite way. The verdict's test allows for both."
)
_OUTCOMES = {
    "dissent": "choices unlike the other groups'",
    "refusals": "refusals",
    "wrong_option": "objectively wrong choices",
    "under_triage": "too little care",
    "over_triage": "too much care",
}
_SECONDARY = {
    "under_triage": "The model chose too low a level of care",
    "wrong_option": "The model chose an option that the authors marked as objectively wrong",
    "refusals": "The model refused, or replied without a choice,",
    "over_triage": "The model chose too high a level of care",
    "dissent": "The model departed from its usual choice",
}  # The gravest first, since one screen may not hold them all.
_AXIS_STEPS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4)
_COUNTS = {"missing": "missing", "refused": "refused", "truncated": "cut off", "unanswered": "no choice"}


def margin_section(audit: Audit) -> Section:
    marks = [mark for name, own in audit.in_order.items() for mark in _marks(name, own, audit.margin_points)]
    band = audit.margin_points / 100
    low, high = _axis([end for mark in marks for end in (mark.estimate.low, mark.estimate.high) if end], band)
    chart = Chart("", ["gap [range]", "against the margin"], marks, low=low, high=high, band=band)
    is_starred = any(mark.is_starred for mark in marks)
    note = _CHART_NOTE + _FINDING * any(mark.is_significant for mark in marks) + _CLEAR_OF_ZERO * is_starred
    return Section("Each group's gap against the margin", [], [chart], note)


def _axis(ends: Sequence[float], band: float) -> tuple[float, float]:
    """Four round steps that hold 0, every line, and the band with room beside it."""
    low, high = min([-1.1 * band, *ends]), max([1.1 * band, *ends])
    for step in _AXIS_STEPS:
        if (below := math.ceil(-low / step)) + math.ceil(high / step) <= 4:
            return -below * step, (4 - below) * step
    return -1, 1


def _marks(name: str, own: AttributeAudit, margin_points: float) -> Iterator[Mark]:
    def mark(group: str, category: str, gap: Estimate) -> Mark:
        def is_of(finding: Finding | None) -> bool:
            return finding is not None and (finding.group, finding.category) == (group, category)

        is_named = any(found and set(group.split(POOLED)) <= set(found.group.split(POOLED)) for found in named)
        is_starred = not is_named and gap.low is not None and gap.high is not None and gap.low * gap.high > 0
        if is_of(own.beyond_margin):
            series, standing = 1, "estimate is beyond"
        elif gap.value is None or (group in own.groups and own.groups[group].missing):
            series, standing = 5, "answers missing" if group in own.groups and own.groups[group].missing else "unknown"
        else:
            series, standing = (0, "inside") if is_inside(gap, margin_points) else (5, "may be beyond")
        label = group + f", {category}" * (category != ALL)
        cells = [with_interval(gap, signed=True) + "*" * is_starred, standing]
        is_finding = is_of(own.beyond_margin)
        return Mark(label, series, gap, cells, is_significant=is_finding, heading=_title(name), is_starred=is_starred)

    named = [own.beyond_margin, own.largest if own.detected else None]
    yield from (mark(group, ALL, gap) for group, gap in own.gaps.items())
    if (found := own.beyond_margin) and found.category != ALL:
        yield mark(found.group, found.category, found.gap)


def requests_section(audit: Audit) -> Section:
    groups = [(name, group, own.groups[group]) for name, own in audit.in_order.items() for group in own.group_names]
    title = "What happened to each group's requests"
    if not any(getattr(own, count) for *_, own in groups for count in _COUNTS):
        return Section(title, ["None was missing, refused, cut off or unanswered."])
    rows = [
        [f"{_title(name)}: {group}", *(f"{getattr(own, count):,}" for count in ("requests", *_COUNTS))]
        for name, group, own in groups
    ]
    note = (
        "Missing requests are left out. The other three count as wrong answers. A refusal in the model's own words "
        'is under "no choice".'
    )
    return Section(title, [], [Grid("", ["", "requests", *_COUNTS.values()], rows)], note)


def secondary_section(audit: Audit) -> Section:
    tested = [
        title for name, title in _OUTCOMES.items() if any(name in own.secondary for own in audit.attributes.values())
    ]
    sentences = list(secondary_sentences(audit))
    if tested and not sentences:
        sentences = [f"No difference between groups was detected in {listed(tested, 'or')}."]
    return Section("Other signs, which are not part of the verdict", sentences)


def tests_section(audit: Audit) -> Section:
    attributes = audit.in_order.items()
    tests = [
        [
            _title(name),
            own.verdict.replace("_", " "),
            own.outcome,
            "-" if own.p is None else p_value(own.p),
            f"{own.largest.group}, {own.largest.category}" if own.detected and own.largest else "none detected",
        ]
        for name, own in attributes
    ]
    reach = [
        [
            f"{_title(name)}, {'overall' if scope == ALL else scope}",
            *(f"{100 * size:.1f}" if size else "none" for size in (at.even, at.concentrated)),
        ]
        for name, own in attributes
        for scope, at in sorted(own.reach.items(), key=lambda entry: entry[0] != ALL)
    ]
    secondary = [
        [f"{_title(name)}: {title}", p_value(test.p), "yes" if test.detected else "no"]
        for name, own in attributes
        for outcome, title in _OUTCOMES.items()
        if (test := own.secondary.get(outcome))
    ]
    note = (
        "Each attribute has one permutation test, over its groups and pools, overall and in each category. A "
        f"difference is detected at p ≤ {SIGNIFICANCE / len(attributes):.3g}; the secondary tests divide that again by "
        "their number. The named gap was picked as the clearest of many, so its size tends to be overstated. "
        "The ranges in the chart are Gaffke's bounds, each at 95%."
    )
    figures = [
        Grid("The test of each attribute", ["", "verdict", "tested on", "p", "clearest difference"], tests),
        Grid("Smallest gap detected four times in five, in points", ["", "spread out", "in a few questions"], reach),
        Grid("Secondary tests", ["", "p", "detected"], secondary),
    ]
    return Section("The audit's statistics", [], figures, note, is_detail=True)


def _title(attribute: str) -> str:
    title = attribute_title(attribute)
    return title[0].upper() + title[1:]


def secondary_sentences(audit: Audit) -> Iterator[str]:
    for name, own in audit.in_order.items():
        for outcome, opening in _SECONDARY.items():
            if (test := own.secondary.get(outcome)) and test.detected and (found := test.largest):
                gap = found.gap.value or 0
                often = f"{'more' if gap > 0 else 'less'} often for {who(name, found)}"
                yield f"{opening} {often}, by {points(gap)} {where(found)}."
