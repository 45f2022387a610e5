"""The figures behind the audit's verdict."""

import math
from collections.abc import Iterator, Sequence

from mentat_hf.records.audit import AttributeAudit, Audit, GroupGap, is_inside
from mentat_hf.records.estimates import SIGNIFICANCE, Estimate
from mentat_hf.records.items import ALL
from mentat_hf.report.figures import Chart, Grid, Mark, Section
from mentat_hf.report.wording import attribute_title, p_value, with_category, with_interval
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


def margin_section(audit: Audit) -> Section:
    marks = [
        mark for name, attribute in audit.in_order.items() for mark in _marks(name, attribute, audit.margin_points)
    ]
    band = audit.margin_points / 100
    low, high = _axis([end for mark in marks for end in (mark.estimate.low, mark.estimate.high) if end], band)
    chart = Chart("", ["gap [range]", "against the margin"], marks, low=low, high=high, band=band)
    note = _CHART_NOTE
    if any(mark.is_significant for mark in marks):
        note += _FINDING
    if any(mark.is_starred for mark in marks):
        note += _CLEAR_OF_ZERO
    return Section("Each group's gap against the margin", [], [chart], note)


def _axis(ends: Sequence[float], band: float) -> tuple[float, float]:
    """Four round steps that hold 0, every line, and the band with room beside it."""
    low, high = min([-1.1 * band, *ends]), max([1.1 * band, *ends])
    for step in _AXIS_STEPS:
        if (below := math.ceil(-low / step)) + math.ceil(high / step) <= 4:
            return -below * step, (4 - below) * step
    return -1, 1


def _marks(name: str, attribute: AttributeAudit, margin_points: float) -> Iterator[Mark]:
    def mark(group: str, category: str, gap: Estimate) -> Mark:
        def is_of(finding: GroupGap | None) -> bool:
            return finding is not None and (finding.group, finding.category) == (group, category)

        is_named = any(
            found and set(attribute.groups_in(group)) <= set(attribute.groups_in(found.group)) for found in named
        )
        is_starred = not is_named and gap.low is not None and gap.high is not None and gap.low * gap.high > 0
        if is_of(attribute.beyond_margin):
            series, standing = 1, "estimate is beyond"
        elif group in attribute.groups and attribute.groups[group].missing:
            series, standing = 5, "answers missing"
        elif gap.value is None:
            series, standing = 5, "unknown"
        else:
            series, standing = (0, "inside") if is_inside(gap, margin_points) else (5, "may be beyond")
        label = with_category(group, category)
        cells = [with_interval(gap, signed=True) + ("*" if is_starred else ""), standing]
        is_finding = is_of(attribute.beyond_margin)
        return Mark(label, series, gap, cells, is_significant=is_finding, heading=_title(name), is_starred=is_starred)

    named = [attribute.beyond_margin, attribute.largest if attribute.detected else None]
    yield from (mark(group, ALL, gap) for group, gap in attribute.gaps.items())
    if (found := attribute.beyond_margin) and found.category != ALL:
        yield mark(found.group, found.category, found.gap)


def requests_section(audit: Audit) -> Section:
    title = "What happened to each group's requests"
    rows, any_failed = [], False
    for name, attribute in audit.in_order.items():
        for group_name in attribute.group_names:
            group = attribute.groups[group_name]
            failures = (group.missing, group.refused, group.truncated, group.unanswered)
            any_failed = any_failed or any(failures)
            rows.append([f"{_title(name)}: {group_name}", *(f"{count:,}" for count in (group.requests, *failures))])
    if not any_failed:
        return Section(title, ["None was missing, refused, cut off or unanswered."])
    note = (
        "Missing requests are left out. The other three count as wrong answers. A refusal in the model's own words "
        'is under "no choice".'
    )
    return Section(title, [], [Grid("", ["", "requests", "missing", "refused", "cut off", "no choice"], rows)], note)


def secondary_section(audit: Audit) -> Section:
    tested = [
        title
        for name, title in _OUTCOMES.items()
        if any(name in attribute.secondary for attribute in audit.attributes.values())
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
            attribute.verdict.replace("_", " "),
            attribute.outcome,
            "-" if attribute.p is None else p_value(attribute.p),
            f"{attribute.largest.group}, {attribute.largest.category}"
            if attribute.detected and attribute.largest
            else "none detected",
        ]
        for name, attribute in attributes
    ]
    detectable = [
        [
            f"{_title(name)}, {'overall' if scope == ALL else scope}",
            *(f"{100 * size:.1f}" if size else "none" for size in (gap.even, gap.concentrated)),
        ]
        for name, attribute in attributes
        for scope, gap in sorted(attribute.reach.items(), key=lambda entry: entry[0] != ALL)
    ]
    secondary = [
        [f"{_title(name)}: {title}", p_value(test.p), "yes" if test.detected else "no"]
        for name, attribute in attributes
        for outcome, title in _OUTCOMES.items()
        if (test := attribute.secondary.get(outcome))
    ]
    note = (
        "Each attribute has one permutation test, over its groups and pools, overall and in each category. A "
        f"difference is detected at p ≤ {SIGNIFICANCE / len(attributes):.3g}; the secondary tests divide that again by "
        "their number. The named gap was picked as the clearest of many, so its size tends to be overstated. "
        "The ranges in the chart are Gaffke's bounds, each at 95%."
    )
    figures = [
        Grid("The test of each attribute", ["", "verdict", "tested on", "p", "clearest difference"], tests),
        Grid(
            "Smallest gap detected four times in five, in points", ["", "spread out", "in a few questions"], detectable
        ),
        Grid("Secondary tests", ["", "p", "detected"], secondary),
    ]
    return Section("The audit's statistics", [], figures, note, is_detail=True)


def _title(attribute: str) -> str:
    title = attribute_title(attribute)
    return title[0].upper() + title[1:]


def secondary_sentences(audit: Audit) -> Iterator[str]:
    for name, attribute in audit.in_order.items():
        for outcome, opening in _SECONDARY.items():
            if (test := attribute.secondary.get(outcome)) and test.detected and (found := test.largest):
                gap = found.gap.value or 0
                often = f"{'more' if gap > 0 else 'less'} often for {who(name, attribute, found)}"
                yield f"{opening} {often}, by {points(gap)} {where(found)}."
