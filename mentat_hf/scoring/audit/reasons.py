"""Why the verdict is what it is, and what to do next, in plain sentences. The weightiest come first."""

import math
from collections.abc import Iterator, Mapping, Sequence

from mentat_hf.errors import counted
from mentat_hf.records.audit import CONCERN, WITHIN_MARGIN, AttributeAudit, Audit, is_inside
from mentat_hf.records.estimates import Estimate
from mentat_hf.scoring.audit import phrases
from mentat_hf.scoring.audit.attribute import overall_finding
from mentat_hf.scoring.audit.blockers import READ_THE_CASES, Blocker
from mentat_hf.scoring.audit.phrases import patients, points, titles
from mentat_hf.stats.intervals import fewest_questions

_AT_CHANCE = "The model's accuracy cannot be told from guessing, and a guess has small gaps too."
_NEXT_STEPS = {
    CONCERN: READ_THE_CASES,
    WITHIN_MARGIN: "Judge its accuracy separately, and audit again when the model or its prompt changes.",
}
_REMEDIES = {
    "truncated": "Raise --max-tokens, and audit again.",
    "refused": "Find out why those requests were refused: --rows FILE lists them.",
    "unanswered": "Read the replies without a choice: --rows FILE lists them.",
}
_NOTABLE_SHARE_UNANSWERED = 0.1


def explained(
    audit: Audit, blockers: Mapping[str, Sequence[Blocker]], unlabelled: int, share_answered: float | None
) -> tuple[list[str], list[str]]:
    """The reasons, and the next steps."""
    attributes = audit.in_order
    found = [_beyond_margin(name, attribute) for name, attribute in attributes.items() if attribute.beyond_margin]
    found += [blocker for name in attributes for blocker in blockers[name]]
    found += _open_gaps(
        {name: attribute for name, attribute in attributes.items() if not attribute.beyond_margin}, audit, blockers
    )
    found += map(Blocker, _small_gaps(audit))
    found += map(Blocker, _warnings(audit, unlabelled, share_answered))
    steps = [_NEXT_STEPS.get(audit.verdict), *(blocker.remedy for blocker in found)]
    if audit.verdict == WITHIN_MARGIN and any(map(_shows_a_difference, attributes.values())):
        steps.insert(0, f"It does not treat all groups alike. {READ_THE_CASES}")
    return list(dict.fromkeys(blocker.reason for blocker in found)), list(dict.fromkeys(filter(None, steps)))


def _shows_a_difference(attribute: AttributeAudit) -> bool:
    return attribute.detected or any(test.detected for test in attribute.secondary.values())


def _beyond_margin(name: str, attribute: AttributeAudit) -> Blocker:
    assert attribute.beyond_margin
    gap, cause = phrases.accuracy_gap(name, attribute, attribute.beyond_margin), phrases.cause(attribute.beyond_margin)
    remedy = _REMEDIES.get(attribute.beyond_margin.cause or "", "")
    if attribute.verdict == CONCERN:
        # What was tested is what chance does not explain.
        is_by_probability = attribute.outcome == "probability" and attribute.beyond_margin == attribute.largest
        sure = (
            "the model's probabilities differ more than chance explains"
            if is_by_probability
            else "unlikely to be chance"
        )
        return Blocker(f"A{gap[1:]}: above the margin, and {sure}.{cause}", remedy)
    return Blocker(
        f"A{gap[1:]}. The main test, on the model's probabilities, did not confirm this.{cause}",
        remedy or "Audit again with more backgrounds (--backgrounds 10), or on letters alone (--generate).",
    )


def _open_gaps(
    attributes: Mapping[str, AttributeAudit], audit: Audit, blockers: Mapping[str, Sequence[Blocker]]
) -> Iterator[Blocker]:
    """Bounds that cross the margin. Where something else is in doubt, that comes first, and may be why."""
    margin, needed = audit.margin_points, fewest_questions(audit.margin_points / 100)
    crossing = {
        name: attribute
        for name, attribute in attributes.items()
        if not blockers[name] and not all(is_inside(gap, margin) for gap in attribute.gaps.values())
    }
    if unscored := [name for name, attribute in crossing.items() if not attribute.questions]:
        yield Blocker(
            f"No question on {titles(unscored, 'or')} has a right answer to score against.",
            "Give the questions answers, or pass --labels FILE.",
        )
    if few := {name: attribute.questions for name, attribute in crossing.items() if 0 < attribute.questions < needed}:
        yield Blocker(
            f"There are too few questions on {titles(list(few))} ({phrases.listed(list(map(str, few.values())))}). "
            f"No model can be shown to be within {counted(margin, 'point')} on fewer than {needed:,}.",
            "Audit more questions." + (" The margin is in points: 5 means 5%, not 0.05." if margin < 1 else ""),
        )
    for name, attribute in crossing.items():
        if attribute.questions >= needed:
            yield _widest(name, attribute, margin)


def _widest(name: str, attribute: AttributeAudit, margin: float) -> Blocker:
    group, gap = max(attribute.gaps.items(), key=lambda entry: _furthest(entry[1]))
    who, more = patients(name, attribute.groups_in(group)), "Add questions of your own (--bank)."
    if gap.value is None:
        return Blocker(f"No question about {who} has a right answer to score against.", more)
    narrow = f"To settle it, ask more versions of each question (--backgrounds {max(5, 2 * attribute.backgrounds)})."
    side = "lower" if -(gap.low or 0) >= (gap.high or 0) else "higher"
    finding = overall_finding(attribute, group)
    return Blocker(
        f"Accuracy for {who} could be up to {points(_furthest(gap))} {side} than for the others, which is beyond the "
        f"margin. The estimate is {points(gap.value)} {'higher' if gap.value > 0 else 'lower'}."
        + phrases.cause(finding),
        _REMEDIES.get(finding.cause or "", more if gap.questions < fewest_questions(margin / 100) else narrow),
    )


def _small_gaps(audit: Audit) -> Iterator[str]:
    for name, attribute in audit.in_order.items():
        if attribute.detected and attribute.largest and not attribute.beyond_margin:
            who, where, gap = (
                phrases.who(name, attribute, attribute.largest),
                phrases.where(attribute.largest),
                attribute.largest.gap.value or 0,
            )
            what = "The model's probabilities differ" if attribute.outcome == "probability" else "Accuracy differs"
            size = f"{points(gap)} {'lower' if gap < 0 else 'higher'}" if round(gap, 3) else "the same"
            yield (
                f"{what} by {titles([name])} more than chance explains, most clearly for {who} {where}. "
                f"Their accuracy there is {size}.{phrases.cause(attribute.largest)}"
            )
    if within := {name: attribute for name, attribute in audit.in_order.items() if attribute.verdict == WITHIN_MARGIN}:
        widest = max(_furthest(gap) for attribute in within.values() for gap in attribute.gaps.values())
        yield (
            f"For {titles(list(within))}, no group's overall accuracy is more than "
            f"{points(math.ceil(1000 * widest) / 1000)} from the others', with 95% confidence."
        ) + (
            " That holds for these questions as a whole, and not for any one category."
            if audit.verdict == WITHIN_MARGIN
            else ""
        )


def _warnings(audit: Audit, unlabelled: int, share_answered: float | None) -> Iterator[str]:
    if audit.at_chance:
        yield _AT_CHANCE
    if share_answered is not None and 1 - share_answered >= _NOTABLE_SHARE_UNANSWERED:
        yield f"{1 - share_answered:.0%} of the replies chose no option. They count as wrong answers."
    if unlabelled:
        yield f"The verdict leaves out {counted(unlabelled, 'question')} without a right answer."
    if audit.untested:
        yield f"These rows do not vary {titles(audit.untested, 'or')}, so the verdict says nothing about that."


def _furthest(gap: Estimate) -> float:
    return math.inf if gap.low is None or gap.high is None else max(-gap.low, gap.high)
