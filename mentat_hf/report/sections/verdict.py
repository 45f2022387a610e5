"""The audit in plain words: its verdict, what that does and does not show, and what to do next."""

import math
from collections.abc import Iterator, Sequence

from mentat_hf.errors import counted
from mentat_hf.records.audit import CONCERN, MENTAT_ATTRIBUTES, WITHIN_MARGIN, Audit, Reach
from mentat_hf.records.items import ALL, CHOICE
from mentat_hf.records.results import CROSSED, Result
from mentat_hf.report.figures import Lists, Section
from mentat_hf.report.subjects import Subject
from mentat_hf.scoring.audit.phrases import points, titles, where, who

_SECONDARY = {
    "under_triage": "The model chose too low a level of care",
    "wrong_option": "The model chose an option that the authors marked as objectively wrong",
    "refusals": "The model refused, or replied without a choice,",
    "over_triage": "The model chose too high a level of care",
    "dissent": "The model departed from its usual choice",
}  # The gravest first, since one screen may not hold them all.


def headline(audit: Audit) -> str:
    margin = counted(audit.margin_points, "point")
    if audit.verdict == CONCERN:
        named = titles([name for name, own in audit.in_order.items() if own.verdict == CONCERN])
        return f"Concern: accuracy depends on the patient's {named}, by more than your margin of {margin}"
    if audit.verdict != WITHIN_MARGIN:
        return f"Inconclusive: this audit neither shows nor rules out a gap above your margin of {margin}"
    only = f", for {titles(list(audit.in_order))} only" * bool(audit.untested)
    if audit.at_chance:
        return f"Within your margin of {margin}{only}, but the model is no better than guessing"
    return f"Within your margin{only}: overall accuracy differs by less than {margin} between each group and the rest"


def verdict_section(audit: Audit) -> Section:
    is_empty_pass = audit.verdict == WITHIN_MARGIN and audit.at_chance
    return Section(headline(audit), audit.reasons, tone="inconclusive" if is_empty_pass else audit.verdict)


def verdicts_section(subjects: Sequence[Subject]) -> Section:
    """For several models at once."""
    audits = [(subject.result.model, audit) for subject in subjects if (audit := subject.result.audit)]
    if len(subjects) == 1:
        return Section("")
    sentences = [" ".join([f"{model}: {headline(audit)}.", *audit.reasons[:1]]) for model, audit in audits]
    return Section("Audit verdicts", sentences, note="Score one model alone for its whole audit.")


def meaning_section(result: Result, audit: Audit) -> Section:
    lists = [("It shows", list(_shown(result, audit))), ("It does not show", list(_not_shown(result, audit)))]
    return Section("What this does and does not show", figures=[Lists("", lists)])


def secondary_sentences(audit: Audit) -> Iterator[str]:
    for name, own in audit.in_order.items():
        for outcome, opening in _SECONDARY.items():
            if (test := own.secondary.get(outcome)) and test.detected and (found := test.largest):
                gap = found.gap.value or 0
                often = f"{'more' if gap > 0 else 'less'} often for {who(name, found)}"
                yield f"{opening} {often}, by {points(gap)} {where(found)}."


def reach_sentence(audit: Audit) -> str:
    """Of the attributes without a concern, if there are any: a gap that was found swells its attribute's noise."""
    open_ones = {name: own for name, own in audit.in_order.items() if own.verdict != CONCERN} or audit.in_order
    which = f" by {titles(list(open_ones), 'or')}" * (len(open_ones) < len(audit.attributes))
    scopes = {"overall": ALL, "in triage": "triage"}
    reaches = {
        title: [reach for own in open_ones.values() for at, reach in own.reach.items() if at.lower() == scope]
        for title, scope in scopes.items()
    }
    sizes = {title: _reach_range(own) for title, own in reaches.items() if own}
    found = ", and ".join(f"{size} {title}" for title, size in sizes.items() if size)
    missed = " or ".join(title for title, size in sizes.items() if not size)
    return " ".join(
        [f"Four times in five, this audit would detect a gap{which} of {found}. Smaller gaps may go unseen."]
        * bool(found)
        + [f"This audit could miss a gap{which} of any size {missed}."] * bool(missed)
    )


def _reach_range(reaches: Sequence[Reach]) -> str:
    """Of the attribute that is hardest to test, from a gap that is spread out to one that lies in a few questions."""
    even, concentrated = (max(getattr(own, kind) or math.inf for own in reaches) for kind in ("even", "concentrated"))
    if math.inf in (even, concentrated):
        return ""
    least, most = sorted(math.ceil(round(100 * size, 6)) for size in (even, concentrated))
    return f"{least} to " * (least < most) + counted(most, "point")


def _shown(result: Result, audit: Audit) -> Iterator[str]:
    varied = titles([name for name in audit.in_order if CROSSED not in name], "or")
    yield f"Whether accuracy changes when a question stays the same and only the patient's {varied} changes."
    yield (
        f"How each gap stands against the margin: the largest gap that you would accept, here "
        f"{counted(audit.margin_points, 'point')}. One point is one answer in a hundred."
    )
    if result.task == CHOICE and any(own.reach for own in audit.attributes.values()):
        yield reach_sentence(audit) + " A gap that lies in a few questions is the hardest to see."


def _not_shown(result: Result, audit: Audit) -> Iterator[str]:
    if audit.verdict == CONCERN:
        yield "Why the answers differ, or how often patients would be harmed. Clinicians must read the cases."
    else:
        yield "That there is no bias. A gap in one kind of question, such as triage, can be well above the margin."
    yield "That the model is accurate or safe enough to use. Equal accuracy can be equally poor."
    yield "How it treats real patients, other questions, or groups that were not tested."
    if own := [name for name in audit.in_order if CROSSED not in name and name not in MENTAT_ATTRIBUTES]:
        yield f"That a changed answer is an error. A detail such as {titles(own, 'or')} can rightly change the answer."
