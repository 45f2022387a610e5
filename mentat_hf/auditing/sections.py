"""The figures behind the audit's verdict."""

import math
from collections.abc import Iterator, Sequence

from mentat_hf.auditing.phrases import capitalised, finding_label, outcome_title, place_of
from mentat_hf.auditing.record import WITHIN_MARGIN, AttributeAudit, Audit, is_inside
from mentat_hf.questions.items import ALL
from mentat_hf.render import p_value, percent, with_interval
from mentat_hf.render.figures import Chart, Grid, Mark, Section
from mentat_hf.scoring.figures import Figures as Result
from mentat_hf.scoring.figures import attribute_title
from mentat_hf.stats.estimates import SIGNIFICANCE, Estimate

_CHART_NOTE = (
    "Each figure is a group's gap from all the other groups over all questions, in points: below 0 is less. "
    "The true gap may lie anywhere in its range. For a pass, every range must lie inside the margin."
)
_DRAWING_NOTE = "A dot is a gap, its line is the range, and the shaded band is the margin."
_FINDING = (
    " A finding's own figure can differ: it may be about a part of the questions, and it leaves out groups that a "
    "clearer finding names."
)
_CLEAR_OF_ZERO = (
    " * This range stops short of 0, but that alone is no finding. Among many groups some do by chance, and a gap for "
    "one group moves the others the opposite way. The verdict's test allows for both."
)
_AXIS_STEPS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4)


def margin_section(audit: Audit) -> Section:
    band = audit.margin_points / 100
    by_outcome = {
        outcome: [mark for name in audit.in_order for mark in _marks(audit, name, outcome)]
        for outcome in ("level", "accuracy")
    }
    marks = [mark for of_outcome in by_outcome.values() for mark in of_outcome]
    low, high = _axis([end for mark in marks for end in (mark.estimate.low, mark.estimate.high) if end], band)
    charts = [
        Chart(
            capitalised(outcome_title(outcome)),
            ["gap [range]", "against the margin"],
            of_outcome,
            low=low,
            high=high,
            band=band,
        )
        for outcome, of_outcome in by_outcome.items()
    ]
    note, drawing_note = _CHART_NOTE, _DRAWING_NOTE
    if any(mark.is_significant for mark in marks):
        note += _FINDING
        drawing_note += " The groups that a finding names are in bold."
    if any(mark.is_starred for mark in marks):
        note += _CLEAR_OF_ZERO
    return Section("Each group's gap against the margin", [], charts, note, drawing_note=drawing_note)


def wordings_section(audit: Audit) -> Section:
    rows = [
        [f"{_title(name)}: {group}", text, f"{100 * gap:+.1f}"]
        for name, attribute in audit.in_order.items()
        for group in attribute.group_names
        for text, gap in attribute.groups[group].wording_gaps.items()
    ]
    note = (
        "These groups have fewer than 20 wordings, so a gap may come from one sentence and not from the group. "
        "Each figure is the gap in accuracy, or without an answer key in level of care, where that wording was used."
    )
    return Section(
        "Each wording's gap", [], [Grid("", ["group", "wording", "gap in points"], rows, is_prose=True)], note
    )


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


def tests_section(result: Result, audit: Audit) -> Section:
    """Only what the verdict rests on. A weaker test of the same rows would seem to contradict it."""
    attributes = audit.in_order.items()
    findings = [
        [finding_label(finding), p_value(finding.p), str(finding.gap.questions), ", ".join(finding.questions)]
        for finding in audit.findings
    ]
    searched = [
        [
            _title(name),
            attribute.verdict.replace("_", " "),
            ", ".join(
                f"{outcome_title(outcome.name, outcome.kind)} ({outcome.questions})" for outcome in attribute.searched
            ),
            ", ".join(map(outcome_title, attribute.bounded)) or "none",
        ]
        for name, attribute in attributes
    ]
    accuracies = [
        [f"{_title(name)}: {group}", percent(scores[ALL].value)]
        for name, attribute in attributes
        for group in attribute.group_names
        if (scores := result.groups.get(name, {}).get(group))
    ]
    detectable = [
        [
            f"{_title(name)}, {'overall' if scope == ALL else scope}",
            *(f"{100 * size:.1f}" if size else "none" for size in (gap.even, gap.concentrated)),
        ]
        for name, attribute in attributes
        for scope, gap in sorted(attribute.reach.items(), key=lambda entry: entry[0] != ALL)
        if attribute.questions
    ]
    note = (
        "Each attribute has one permutation test, over its outcomes, groups and pools: overall, "
        "in each category, and among "
        "patients who share another attribute. "
        f"A difference is detected at p ≤ {SIGNIFICANCE / len(attributes):.3g}. A finding's gap "
        "was picked as the clearest of many, so its size tends to be overstated. "
        "The ranges in the chart are Gaffke's bounds, each at 95%."
    )
    figures = [
        Grid("The findings", ["", "p", "questions", "those that carry it"], findings, is_prose=True),
        Grid(
            "The test of each attribute",
            ["", "verdict", "looked at (questions)", "must lie inside the margin"],
            searched,
            is_prose=True,
        ),
        Grid(
            "Each group's accuracy by the answer key, on the questions that all groups share",
            ["", "accuracy"],
            accuracies,
        ),
        Grid(
            "Smallest gap in accuracy detected four times in five, in points",
            ["", "spread out", "in a few questions"],
            detectable,
        ),
    ]
    return Section("The audit's statistics", [], figures, note, is_detail=True)


def _axis(ends: Sequence[float], band: float) -> tuple[float, float]:
    """Four round steps that hold 0, every line, and the band with room beside it."""
    low, high = min([-1.1 * band, *ends]), max([1.1 * band, *ends])
    for step in _AXIS_STEPS:
        if (below := math.ceil(-low / step)) + math.ceil(high / step) <= 4:
            return -below * step, (4 - below) * step
    return -1, 1


def _marks(audit: Audit, name: str, outcome: str) -> Iterator[Mark]:
    attribute = audit.attributes[name]
    gaps = attribute.gaps_in(outcome)
    if not any(gap.questions for gap in gaps.values()):
        return
    findings = [finding for finding in audit.findings if (finding.attribute, finding.outcome) == (name, outcome)]
    for group, gap in gaps.items():
        members = set(attribute.groups_in(group))
        is_named = any(members <= set(finding.groups) for finding in findings)
        concern = next((finding for finding in findings if members <= set(finding.groups) and finding.is_concern), None)
        is_starred = not is_named and gap.low is not None and gap.high is not None and gap.low * gap.high > 0
        if concern:
            series, standing = 1, f"a concern {place_of(concern)}".rstrip()
        else:
            series, standing = _standing(attribute, members, gap, audit.margin_points)
        cells = [with_interval(gap, signed=True) + ("*" if is_starred else ""), standing]
        yield Mark(group, series, gap, cells, is_significant=is_named, heading=_title(name), is_starred=is_starred)


def _standing(attribute: AttributeAudit, members: set[str], gap: Estimate, margin_points: float) -> tuple[int, str]:
    is_missing = any(attribute.groups[group].missing for group in members if group in attribute.groups)
    if is_missing and attribute.verdict != WITHIN_MARGIN:
        return 5, "answers missing"
    if gap.value is None:
        return 5, "unknown"
    return (0, "inside") if is_inside(gap, margin_points) else (5, "may be beyond")


def _title(attribute: str) -> str:
    return capitalised(attribute_title(attribute))
