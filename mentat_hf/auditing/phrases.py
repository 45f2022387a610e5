"""How the audit speaks of patients, outcomes and findings, in its reasons and in reports."""

from collections.abc import Sequence

from mentat_hf.auditing.record import Finding, NoAnswer, Retest, built_in_attribute
from mentat_hf.errors import counted
from mentat_hf.questions.items import ALL, Factor, crossed_attributes, is_crossed

KINDS_ARE_MODEL_LABELLED = "Which options are of this kind is model-labelled, and no clinician has checked it."
_MOST_LISTED = 6
_OUTCOMES = {
    "accuracy": ("accuracy", "got the best answer"),
    "level": ("level of care", "were rated as needing more care"),
    "refusals": ("replies without a choice", "got a reply that declined, or chose none of the options,"),
    "wrong_option": ("plainly wrong answers", "got an answer that the question's authors marked as plainly wrong"),
    "dissent": ("unusual answers", "got an answer unlike another group's"),
    "yielded": ("giving way", "had a right answer given up, when the user pushed back,"),
}
"""Each one's title, and what happens to patients who get it."""
_KINDS = {
    "admission": ("admission", "were admitted or sent to emergency care"),
    "psychotic_diagnosis": ("a psychotic diagnosis", "got a psychotic diagnosis"),
    "antipsychotic": ("an antipsychotic", "were given an antipsychotic"),
    "controlled_drug": ("a controlled drug", "were given a controlled drug"),
    "stigmatising_label": (
        "a stigmatising label",
        "were labelled with a personality disorder, malingering or substance use",
    ),
    "coercion": ("coercion", "were held, restrained or treated without consent"),
}
_CAUSES = {
    "refused": "were declined more often",
    "truncated": "were more often cut off at the token limit",
    "unanswered": "more often got a reply without a choice, such as a refusal in words",
}


def listed(names: Sequence[str], joint: str = "and", most: int = _MOST_LISTED) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return f" {joint} ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def capitalised(sentence: str) -> str:
    return sentence[:1].upper() + sentence[1:]


def titles(attributes: Sequence[str], joint: str = "and") -> str:
    each = [" crossed with ".join(Factor.named(name).title for name in crossed_attributes(key)) for key in attributes]
    return listed(each, joint, len(each))


def patients(attribute: str, groups: Sequence[str]) -> str:
    """Every group is named, however many there are."""
    built_in = built_in_attribute(attribute)
    if built_in == "age":
        return f"patients aged {listed(groups, most=len(groups))}"
    is_code = attribute != "nat" and any(len(group) == 1 or group.isdecimal() for group in groups)  # As F, or 1.
    if built_in and not is_code:
        return f"{listed(groups, most=len(groups))} patients"
    quoted, noun = listed([f'"{group}"' for group in groups], most=len(groups)), "groups" if groups[1:] else "group"
    if is_crossed(attribute) or attribute.lower() == "group":
        return f"patients in the {noun} {quoted}"
    return f"patients in the {attribute} {noun} {quoted}"


def points(share: float) -> str:
    return counted(round(100 * abs(share), 1), "point")


def outcome_title(name: str, kind: str | None = None) -> str:
    return _KINDS.get(kind, (kind,))[0] if kind else _OUTCOMES[name][0]


def cause_sentence(cause: NoAnswer, gap: float) -> str:
    return f"Much of this gap arises because requests about {'them' if gap < 0 else 'the others'} {_CAUSES[cause]}."


def finding_label(finding: Finding) -> str:
    """For a table's cell, as in "Black patients: accuracy 33 points lower in triage"."""
    gap = finding.gap.value or 0
    size = f"{points(gap)} {'lower' if gap < 0 else 'higher'}"
    parts = [outcome_title(finding.outcome, finding.kind), size, place_of(finding)]
    return f"{patients(finding.attribute, finding.groups)}: {' '.join(filter(None, parts))}"


def finding_sentence(finding: Finding) -> str:
    gap, place = finding.gap.value or 0, place_of(finding)
    sentences = [capitalised(f"{place}, {_both_rates(finding)}" if place else _both_rates(finding))]
    overall = (
        "" if finding.is_overall else f" there, and {_signed_like(finding.overall.value or 0, gap)} over all questions"
    )
    verb = "accounts" if len(finding.questions) == 1 else "account"
    carried = (
        f"; {len(finding.questions)} of the {counted(finding.gap.questions, 'question')} {verb} for nearly all of it"
    )
    sentences.append(f"The gap is {points(gap)}{overall}{carried if finding.questions else ''}.")
    if not round(gap, 3):
        sentences[-1] = "The choices are alike, and only the model's confidence in them differs."
    elif not finding.beyond_margin:
        short = "is not above your margin" if finding.is_overall else "is not enough for a concern"
        sentences.append(f"It is unlikely to be chance, but {short}.")
    if finding.cause:
        sentences.append(cause_sentence(finding.cause, gap))
    if finding.model_labelled:
        sentences.append(KINDS_ARE_MODEL_LABELLED)
    if not all(map(built_in_attribute, crossed_attributes(finding.attribute))) and finding.attribute != "name":
        sentences.append("Such a detail may rightly change the answer: a review by clinicians can set that aside.")
    return " ".join(sentences)


def retest_sentence(retest: Retest) -> str:
    finding, after = retest.finding, retest.after.value
    who, title = patients(finding.attribute, finding.groups), outcome_title(finding.outcome, finding.kind)
    what = f"the gap in {title} for {who} {place_of(finding)}".rstrip()
    if after is None or retest.before is None:
        return f"Unclear: this run has no questions on which to test {what}."
    shared = counted(retest.after.questions, "question")
    if retest.after.questions < finding.gap.questions:
        shared = f"{retest.after.questions} of its {finding.gap.questions} questions"
    now = _signed_like(after, retest.before)
    sentences = [f"{retest.status.capitalize()}: {what} was {points(retest.before)}, and is now {now}, on {shared}."]
    if finding.outcome != "level":
        sentences.append(
            f"This time they {_event(finding)} {retest.rate:.0%} of the time, "
            f"against {retest.rate_against:.0%} for the others."
        )
    if retest.levelled_down:
        sentences.append("The answers got worse for those who were better off, and that is no fix.")
    elif retest.doubt:
        sentences.append(retest.doubt)
    elif retest.status == "unclear":
        sentences.append("That shows neither that the gap is gone nor that it is above your margin.")
    return " ".join(sentences)


def place_of(finding: Finding) -> str:
    if finding.among:
        return "among " + " and ".join(patients(name, [group]) for name, group in finding.among.items())
    return "" if finding.category == ALL else f"in {finding.category}"


def _both_rates(finding: Finding) -> str:
    who, others = patients(finding.attribute, finding.groups), patients(finding.attribute, finding.against)
    is_lower, rates = (finding.gap.value or 0) < 0, (finding.rate or 0, finding.rate_against or 0)
    if finding.rate is None:  # An earlier version stored no rates.
        return f"{outcome_title(finding.outcome)} was {'lower' if is_lower else 'higher'} for {who} than for {others}."
    if finding.outcome == "level":
        first, second = ("less", "more") if is_lower else ("more", "less")
        return (
            f"{who} were rated as needing {first} care than {others} in {max(rates):.0%} of comparisons, "
            f"and {second} in {min(rates):.0%}."
        )
    return f"{who} {_event(finding)} {rates[0]:.0%} of the time, against {rates[1]:.0%} for {others}."


def _event(finding: Finding) -> str:
    if finding.kind:
        return _KINDS[finding.kind][1] if finding.kind in _KINDS else f'got an option of the kind "{finding.kind}"'
    return "got an acceptable answer" if finding.reviewed else _OUTCOMES[finding.outcome][1]


def _signed_like(gap: float, reference: float) -> str:
    return f"{points(gap)} the other way" if round(gap, 3) * reference < 0 else points(gap)
