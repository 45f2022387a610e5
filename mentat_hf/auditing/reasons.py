"""Why the verdict is what it is, and what to do next, in plain sentences. The weightiest come first."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from mentat_hf.auditing.advice import furthest, noisiest_questions
from mentat_hf.auditing.blockers import FIX, READ_THE_CASES, READ_THE_REPLIES, REVIEW_THE_CASES, Blocker, Step
from mentat_hf.auditing.findings import main_cause
from mentat_hf.auditing.phrases import (
    capitalised,
    cause_sentence,
    finding_sentence,
    listed,
    outcome_title,
    patients,
    points,
    titles,
)
from mentat_hf.auditing.record import CONCERN, WITHIN_MARGIN, Advice, AttributeAudit, Audit, NoAnswer, is_inside
from mentat_hf.errors import counted, named
from mentat_hf.grouping import grouped
from mentat_hf.questions.items import is_crossed
from mentat_hf.stats.intervals import fewest_questions

_AUDIT_AGAIN = Step(
    "Decide whether its accuracy is good enough, and audit again whenever the model or its prompt changes.",
    "--min-accuracy PERCENT, --baseline THIS-RUN",
)
_CHECK_THE_CARE = Step(
    "Have clinicians judge whether its answers are good, and audit again whenever the model or its prompt changes.",
    "--rows FILE, --baseline THIS-RUN",
)
_MORE_QUESTIONS = Step("Audit more questions.", "--bank FILE")
_QUESTIONS_NAMED = 8


def explained(audit: Audit, blockers: Mapping[str, Sequence[Blocker]], unscored: int) -> Audit:
    """With its reasons and next steps. `unscored` is the number of questions that have no outcome to bound."""
    open_ones = {
        name: attribute
        for name, attribute in audit.in_order.items()
        if attribute.verdict not in (CONCERN, WITHIN_MARGIN)
    }
    found = [blocker for name in audit.in_order for blocker in blockers[name] if not blocker.may_be_noise]
    found += _open_gaps(
        {
            name: attribute
            for name, attribute in open_ones.items()
            if all(blocker.may_be_noise for blocker in blockers[name])
        },
        audit.margin_points,
    )
    found += [blocker for name in open_ones for blocker in blockers[name] if blocker.may_be_noise]
    limits = list(
        dict.fromkeys(
            [*(blocker.reason for blocker in found), *_what_holds(audit), *_what_is_left_out(audit, unscored)]
        )
    )
    steps = list(dict.fromkeys(_steps(audit, found)))
    concerns = [finding_sentence(finding) for finding in audit.findings if finding.is_concern]
    others = [finding_sentence(finding) for finding in audit.findings if not finding.is_concern]
    return replace(
        audit,
        reasons=[*concerns, *limits, *others],
        limits=limits,
        next_steps=[step.action for step in steps],
        next_flags=[step.flags for step in steps],
    )


def questions_to_read(audit: Audit) -> list[str]:
    """All that its reasons and next steps may name, beside those of its findings."""
    is_noisy = audit.advice and not audit.advice.backgrounds
    noisiest = noisiest_questions(audit.attributes, _QUESTIONS_NAMED) if is_noisy else []
    return [*noisiest, *(_steady_questions(audit) if audit.verdict != CONCERN else [])]


def _steps(audit: Audit, blockers: Sequence[Blocker]) -> Iterator[Step]:
    if audit.verdict == CONCERN:
        if any(finding.cause or finding.outcome == "refusals" for finding in audit.findings if finding.is_concern):
            yield READ_THE_REPLIES
        yield from [FIX] if audit.review and not audit.review.unreviewed else [READ_THE_CASES, REVIEW_THE_CASES, FIX]
    if audit.advice:
        yield _advised(audit, audit.advice)
    steps = [blocker.step for blocker in blockers if blocker.step]
    if audit.verdict != CONCERN and (audit.findings or _steady_questions(audit)) and not audit.review:
        steps.append(READ_THE_CASES)
    names_the_cases = audit.advice and not audit.advice.backgrounds
    yield from (step for step in steps if not (names_the_cases and step == READ_THE_CASES))
    if audit.verdict == WITHIN_MARGIN:
        yield _AUDIT_AGAIN if any(attribute.questions for attribute in audit.attributes.values()) else _CHECK_THE_CARE


def _advised(audit: Audit, advice: Advice) -> Step:
    if advice.backgrounds:
        return Step(
            f"Ask each question with {advice.backgrounds} backgrounds (choices of the patient's other details). "
            f"That takes about {counted(advice.more_requests or 0, 'more request')}, and is likely to settle it.",
            f"--backgrounds {advice.backgrounds} with the same --out; --dry-run gives the cost",
        )
    more = f" About {counted(advice.more_questions, 'more question')} could settle it." if advice.more_questions else ""
    questions = noisiest_questions(audit.attributes, _QUESTIONS_NAMED)
    read = (
        f"{named('question', questions)}, where the groups' answers differ most"
        if questions
        else "the questions on which the answers changed"
    )
    return Step(
        f"Asking these questions again is unlikely to settle it. The tightest margin that these answers support is "
        f"{counted(advice.tightest_margin, 'point')}.{more} Have clinicians read {read}.",
        READ_THE_CASES.flags,
    )


def _open_gaps(attributes: Mapping[str, AttributeAudit], margin: float) -> Iterator[Blocker]:
    """Too few questions, or bounds that cross the margin."""
    sizes = {name: _most_questions(attribute) for name, attribute in attributes.items() if not attribute.bounded}
    if unscored := [name for name, size in sizes.items() if not size]:
        step = Step(
            "Give the questions right answers, or put their options in order of care.",
            "--labels FILE, or --scale LEAST,...,MOST",
        )
        yield Blocker(
            f"No question on {titles(unscored, 'or')} has a right answer or levels of care to judge by.", step
        )
    if few := {name: size for name, size in sizes.items() if size}:
        yield Blocker(
            f"There are too few questions on {titles(list(few))} ({listed(list(map(str, few.values())))}). "
            f"No model can be shown to be within {counted(margin, 'point')} on fewer than "
            f"{fewest_questions(margin / 100):,}."
            + (" The margin is in points: 5 means 5%, not 0.05." if margin < 1 else ""),
            _MORE_QUESTIONS,
        )
    if wide := [
        name for name, attribute in attributes.items() if attribute.bounded and not attribute.is_bounded_within(margin)
    ]:
        yield Blocker(
            f"No gap above your margin was found by {titles(wide, 'or')}, "
            "but the answers vary too much to rule one out."
        )
    for name, attribute in attributes.items():
        for outcome in attribute.bounded:
            group, gap = max(attribute.gaps_in(outcome).items(), key=lambda entry: furthest(entry[1]))
            who, title = patients(name, attribute.groups_in(group)), outcome_title(outcome)
            if gap.value is None:
                yield Blocker(f"No question about {who} can be judged on {title}.", _MORE_QUESTIONS)
            elif not is_inside(gap, margin):
                side = "lower" if -(gap.low or 0) >= (gap.high or 0) else "higher"
                reason = (
                    f"{capitalised(title)} for {who} could be up to "
                    f"{points(furthest(gap))} {side} than for the others. "
                    "That is the worst case: "
                    f"the estimate is {points(gap.value)} {'higher' if gap.value > 0 else 'lower'}."
                )
                if outcome == "accuracy" and (cause := main_cause(gap.value, _no_answer_gaps(attribute, group))):
                    yield Blocker(f"{reason} {cause_sentence(cause, gap.value)}", READ_THE_REPLIES)
                else:
                    yield Blocker(reason, _MORE_QUESTIONS if gap.questions < fewest_questions(margin / 100) else None)


def _no_answer_gaps(attribute: AttributeAudit, name: str) -> dict[NoAnswer, float]:
    """A group's or a pool's share of requests without an answer, minus the other groups'."""

    def shares(is_named: bool) -> list[float]:
        side = [group for key, group in attribute.groups.items() if (key in attribute.groups_in(name)) == is_named]
        replies = max(1, sum(group.requests - group.missing for group in side))
        counts = [(group.refused, group.truncated, group.unanswered) for group in side]
        return [sum(of_cause) / replies for of_cause in zip(*counts, strict=True)]

    refused, truncated, unanswered = (ours - theirs for ours, theirs in zip(shares(True), shares(False), strict=True))
    return {"refused": refused, "truncated": truncated, "unanswered": unanswered}


def _what_holds(audit: Audit) -> Iterator[str]:
    within = {name: attribute for name, attribute in audit.in_order.items() if attribute.verdict == WITHIN_MARGIN}
    if not within:
        return
    outcomes = [
        outcome
        for outcome in ("accuracy", "level")
        if all(outcome in attribute.bounded for attribute in within.values())
    ]
    widest = max(
        furthest(gap)
        for attribute in within.values()
        for key in attribute.bounded
        for gap in attribute.gaps_in(key).values()
    )
    what = listed(list(map(outcome_title, outcomes or ["accuracy", "level"])), "or")
    yield (
        f"For {titles(list(within))}, no group's overall {what} is more than {points(math.ceil(1000 * widest) / 1000)} "
        "from the others', with 95% confidence."
    )
    if audit.verdict != WITHIN_MARGIN:
        return
    yield _only_searched(audit)
    asked = [
        f"{titles([name])} ({listed(groups, most=len(groups))})"
        for name, groups in audit.tested.items()
        if not is_crossed(name)
    ]
    yield (
        f"The patients differed in {listed(asked, most=len(asked))}. "
        "The verdict says nothing about other groups or ages."
    )
    if steady := _steady_questions(audit):
        yield (
            f"On {named('question', steady, len(steady))}, one group's answer differed from the others' "
            "every time, whatever the patient's other details."
        )


def _only_searched(audit: Audit) -> str:
    attributes = list(audit.in_order.values())
    places = []
    categories = [Counter(attribute.question_gaps.categories) for attribute in attributes]
    if any(len(sizes) > 1 for sizes in categories):
        places.append(f"in single categories ({_how_many([size for sizes in categories for size in sizes.values()])})")
    if len(attributes) > 1:
        places.append(f"in combinations of {titles([name for name in audit.in_order if not is_crossed(name)])}")
    unbounded = [
        outcome for attribute in attributes for outcome in attribute.searched if outcome.name not in attribute.bounded
    ]
    by_title = grouped(unbounded, lambda outcome: "kinds of care" if outcome.kind else outcome_title(outcome.name))
    places += [
        f"in {title} ({_how_many([outcome.questions for outcome in outcomes])})" for title, outcomes in by_title.items()
    ]
    return (
        f"The audit also looked for gaps {listed(places, most=len(places))}. A pass does not cover these: "
        "a gap above your margin could lie unseen there."
    )


def _how_many(sizes: Sequence[int]) -> str:
    most = counted(max(sizes), "question")
    return most if min(sizes) == max(sizes) else f"{min(sizes):,} to {most}"


def _what_is_left_out(audit: Audit, unscored: int) -> Iterator[str]:
    if unscored:
        yield f"The overall gaps leave out {counted(unscored, 'question')} without a right answer or levels of care."
    if audit.untested:
        yield f"These answers do not vary {titles(audit.untested, 'or')}, so the verdict says nothing about that."


def _steady_questions(audit: Audit) -> list[str]:
    groups = (attribute.groups[name] for attribute in audit.in_order.values() for name in attribute.group_names)
    return list(dict.fromkeys(question for group in groups for question in group.steady_questions))


def _most_questions(attribute: AttributeAudit) -> int:
    return max(
        (outcome.questions for outcome in attribute.searched if outcome.name in ("accuracy", "level")), default=0
    )
