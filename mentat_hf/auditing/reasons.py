"""An audit in plain sentences: its findings, why the verdict is what it is, and what to do next."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from hbt_pyro.tables import grouped
from mentat_hf.auditing.outcomes import OUTCOMES
from mentat_hf.auditing.record import (
    CONCERN,
    WITHIN_MARGIN,
    Advice,
    Audit,
    Blocker,
    Finding,
    NoAnswer,
    Retest,
    built_in_attribute,
    furthest,
)
from mentat_hf.errors import counted, listed, named
from mentat_hf.questions.items import ALL, Factor, crossed_attributes, is_crossed

_MODEL_LABELLED = "Which options are of this kind is model-labelled, and no clinician has checked it."
_OUTCOMES = OUTCOMES | {"dissent": replace(OUTCOMES["answer"], title="unusual answers", event="got an unusual answer")}
_QUESTIONS_NAMED = 8
_ABOUT_BOUNDS = ("no_outcome", "too_few_questions", "wide_bounds", "groups_apart")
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
_DOUBTS = {
    "missing_answers": "Too many of the answers are missing to call that a fix.",
    "unanswered": "Too many of the replies chose no option to call that a fix.",
    "same_answer": "Nearly every answer is the same, whatever the case, and such answers have no gaps.",
    "guessed_category": "In some category the model does no better than guessing, which leaves no gap.",
    "one_group": "One of those groups alone still has the gap.",
    "baseline_accuracy": "The model has become less accurate, and that alone can close a gap.",
    "baseline_level": "The other patients' level of care has changed, and that alone can close a gap.",
}


class Step(NamedTuple):
    action: str
    """What a person does."""
    flags: str = ""
    """How whoever runs the audit does it."""


_READ_THE_CASES = Step(
    "Have clinicians read the questions on which the answers changed with the patient.", "--html FILE --details"
)
_REVIEW_THE_CASES = Step(
    "Have other clinicians, who have not read those cases, mark which of the answers are acceptable.",
    "--sheet FILE, then --reviewed FILE",
)
_READ_THE_REPLIES = Step(
    "Read the model's replies. They may decline, advise something that is not among the options, or be cut short.",
    "--rows FILE, --max-tokens N",
)
_FIX = Step("Change the prompt or the model, and test whether these findings are gone.", "--baseline THIS-RUN")
_FIND_OUT_WHY = Step("Find out why the model does so badly before you judge its fairness.", "--rows FILE")
_GIVE_ALL_ROWS = Step("Audit all the rows, with an empty answer where the model gave none.")
_AUDIT_AGAIN = Step(
    "Decide whether its accuracy is good enough, and audit again whenever the model or its prompt changes.",
    "--min-accuracy PERCENT, --baseline THIS-RUN",
)
_CHECK_THE_CARE = Step(
    "Have clinicians judge whether its answers are good, and audit again whenever the model or its prompt changes.",
    "--rows FILE, --baseline THIS-RUN",
)
_MORE_QUESTIONS = Step("Audit more questions.", "--bank FILE")
_HOLD_BACK = Step(
    "Do not release this version until you know why its accuracy is too low.", "--rows FILE, or mentat compare"
)
_JUDGE_THE_CHANGE = Step(
    "Do not release this version until clinicians have judged whether its new level of care is right.",
    "--rows FILE; if it is right, make this run the baseline",
)


def explained(audit: Audit) -> Audit:
    """The audit with its reasons and next steps, the weightiest first."""
    # Where something graver is wrong with an attribute, the width of its bounds says nothing.
    graver = {blocker.attribute for blocker in audit.blockers if blocker.code not in _ABOUT_BOUNDS}
    told = [blocker for blocker in audit.blockers if blocker.code not in _ABOUT_BOUNDS]
    told += [blocker for blocker in audit.blockers if graver.isdisjoint((blocker.attribute, None))]
    blocked = [_about(blocker, audit) for blocker in told]
    limits = list(dict.fromkeys([*(reason for reason, _ in blocked), *_what_holds(audit), *_what_is_left_out(audit)]))
    steps = list(dict.fromkeys(_steps(audit, [step for _, step in blocked if step])))
    concerns = [finding_sentence(finding) for finding in audit.findings if finding.is_concern]
    others = [finding_sentence(finding) for finding in audit.findings if not finding.is_concern]
    return replace(
        audit,
        reasons=[*map(retest_sentence, audit.retest), *concerns, *limits, *others],
        limits=limits,
        next_steps=[step.action for step in steps],
        next_flags=[step.flags for step in steps],
    )


def _about(blocker: Blocker, audit: Audit) -> tuple[str, Step | None]:
    """Its reason, and the step that would lift it."""
    attribute, names, count, total = blocker.attribute or "", blocker.names, blocker.count or 0, blocker.total or 0
    who, by = patients(attribute, blocker.groups), titles([attribute])
    match blocker.code:
        case "missing_answers":
            step = Step("Get the missing answers.", "run the same command again, or complete the file")
            return f"Answers are missing for {who}: {count:,} of {total:,}.", step
        case "limited":
            part = counted(count, "question") if count else listed(names)
            step = Step("Audit all the questions.", "without --limit or --category")
            return f"The run was limited to {part}, and cannot pass for a whole audit.", step
        case "absent_groups":
            return f"There are no rows for {who}.", _GIVE_ALL_ROWS
        case "rows_left_out" if names:
            return f"Only {count:,} of the {total:,} rows of {names[0]} were given.", _GIVE_ALL_ROWS
        case "rows_left_out":
            return f"Some rows for {who} were left out.", _GIVE_ALL_ROWS
        case "one_gender":
            step = Step("Write each question for men and for women.", "the bank's columns text_male and text_female")
            return f"No question was asked about {patients('gender', blocker.groups)}.", step
        case "same_prompts":
            step = Step("Make each question's text state its patient's group.")
            return f"Some prompts for {who} are the same, so the model could not tell those patients apart.", step
        case "cut_prompts":
            step = Step("Give the server a longer context, and ask again.", "with a new --out")
            return f"The server seems to have cut {counted(count, 'prompt')} short, perhaps before the patient.", step
        case "bank_errors":
            return "The bank of questions has errors.", Step("Put them right.", "mentat bank FILE lists them")
        case "unanswered" if names:
            return f"The model chose no option in half or more of its replies on {listed(names)}.", _READ_THE_REPLIES
        case "unanswered":
            return f"The model chose no option in {blocker.size:.0%} of the replies that test {by}.", _READ_THE_REPLIES
        case "at_chance":
            accuracy = "By the reviewers' marks, the model's accuracy" if audit.review else "The model's accuracy"
            return f"{accuracy} is little or no better than guessing, and a guess has small gaps too.", _FIND_OUT_WHY
        case "same_answer":
            step = Step("Check that the model, and its judge if it has one, read the cases at all.", "--rows FILE")
            return _DOUBTS[blocker.code], step
        case "guessed_category":
            where = "these questions" if names == [ALL] else listed(names)
            return f"In {where} the model does no better than guessing, which leaves no gap.", _FIND_OUT_WHY
        case "screening_judge":
            step = Step("Grade with a language model as the only judge.", "--judge MODEL")
            return "The local judge is a screen, whose errors can hide a gap.", step
        case "stuck_judge":
            step = Step("Use another judge.", "--judge MODEL")
            return f"The {named('judge', names)} nearly always gave the same verdict, which would hide any gap.", step
        case "review_unfinished":
            step = Step("Have the clinicians finish the review sheet.", "--reviewed FILE --sheet NEW-FILE")
            return f"The review is not finished. It lacks marks or levels for {named('question', names, 8)}.", step
        case "review_sets_aside":
            step = Step("Audit questions whose answer should not depend on it.", "--bank FILE")
            return f"The review sets aside most questions on {by}, so too little is left to pass.", step
        case "review_unacceptable":
            return (
                f"The reviewers found most answers to {named('question', names, 8)} unacceptable. "
                f"The answers there differed for {who}, and the marks do not say whose were worse."
            ), Step("Have the clinicians order those options by level of care.", "the sheet's column level")
        case "no_outcome":
            flags = "--labels FILE, or --scale LEAST,...,MOST"
            step = Step("Give the questions right answers, or put their options in order of care.", flags)
            return f"No question on {by} has a right answer or levels of care to judge by.", step
        case "too_few_questions":
            hint = " The margin is in points: 5 means 5%, not 0.05." if audit.margin_points < 1 else ""
            return (
                f"There are too few questions on {by} ({count:,}). No model can be shown to be within "
                f"{counted(audit.margin_points, 'point')} on fewer than {total:,}.{hint}"
            ), _MORE_QUESTIONS
        case "ungraded":
            step = Step("Grade with a jury of three judges, which needs only a majority.", "--judge, three times")
            replies = counted(count, "reply")
            return f"The judge gave no verdict on {replies} on {by}, and the bounds allow for the worst.", step
        case "dissent":
            return f"Only clinicians can say whether the unusual answers for {who} are worse.", _REVIEW_THE_CASES
    if blocker.code not in (*_ABOUT_BOUNDS, "wide_in_part", "near_concern"):
        return f"It cannot pass: {blocker.code.replace('_', ' ')}.", None
    return _about_gap(blocker, who)


def _about_gap(blocker: Blocker, who: str) -> tuple[str, Step | None]:
    if finding := blocker.finding:
        label = f"({finding_label(finding)}).{f' {_MODEL_LABELLED}' if finding.model_labelled else ''}"
        if blocker.code == "wide_in_part":
            return f"One gap is no concern overall, but is too wide in a part of the questions {label}", _READ_THE_CASES
        step = Step(
            "Ask more, so that the gap can be told from chance.", "more --backgrounds, or more cases in a table"
        )
        return f"One gap may be chance, but is too wide and too unusual to pass {label}", step
    attribute, title, gap = blocker.attribute or "", outcome_title(blocker.outcome or ""), blocker.gap
    if blocker.code == "groups_apart":
        pool = Step(f"Test {patients(attribute, blocker.names)} together.", f'--pool "{"+".join(blocker.names)}"')
        return (
            f"{capitalised(title)} was {points(blocker.size or 0)} lower for {who} than for "
            f"{patients(attribute, blocker.against)}. That may be chance, but it is above your margin."
        ), (pool if blocker.names[1:] else _READ_THE_CASES)
    if not gap or gap.value is None:
        return f"No question about {who} can be judged on {title}.", _MORE_QUESTIONS
    side = "lower" if -(gap.low or 0) >= (gap.high or 0) else "higher"
    reason = (
        f"The answers vary too much to rule out a gap above your margin. {capitalised(title)} for {who} could be up "
        f"to {points(furthest(gap))} {side} than for the others; the estimate is {_signed(gap.value)}."
    )
    return (
        (f"{reason} {_cause_sentence(blocker.cause, gap.value)}", _READ_THE_REPLIES)
        if blocker.cause
        else (reason, None)
    )


def questions_to_read(audit: Audit) -> list[str]:
    """All that its reasons and next steps may name, beside those of its findings."""
    noisiest = _noisiest_questions(audit) if audit.advice and not audit.advice.backgrounds else []
    return [*noisiest, *(_steady_questions(audit) if audit.verdict != CONCERN else [])]


def _noisiest_questions(audit: Audit) -> list[str]:
    """Those on which some group's accuracy lies furthest from the others'."""
    widths: dict[str, float] = {}
    for stored in (attribute.question_gaps for attribute in audit.attributes.values()):
        for question, *gaps in zip(stored.ids, *stored.gaps.values(), strict=True):
            widths[question] = max(widths.get(question, 0), *(abs(gap or 0) for gap in gaps))
    return sorted(filter(widths.get, widths), key=lambda question: -widths[question])[:_QUESTIONS_NAMED]


def _steps(audit: Audit, steps: list[Step]) -> Iterator[Step]:
    if failed := [gate.name for gate in audit.gates if not gate.passed]:
        yield _JUDGE_THE_CHANGE if failed[0] == "baseline_level" else _HOLD_BACK
        if audit.verdict == WITHIN_MARGIN:
            return
    if audit.verdict == CONCERN:
        if any(finding.cause or finding.outcome == "refusals" for finding in audit.findings if finding.is_concern):
            yield _READ_THE_REPLIES
        yield from (
            [_FIX] if audit.review and not audit.review.unreviewed else [_READ_THE_CASES, _REVIEW_THE_CASES, _FIX]
        )
    if audit.advice:
        yield _advised(audit, audit.advice)
    if audit.verdict != CONCERN and (audit.findings or _steady_questions(audit)) and not audit.review:
        steps.append(_READ_THE_CASES)
    names_the_cases = audit.advice and not audit.advice.backgrounds
    yield from (step for step in steps if not (names_the_cases and step == _READ_THE_CASES))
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
    questions = _noisiest_questions(audit)
    read = (
        f"{named('question', questions)}, where the groups' answers differ most"
        if questions
        else "the questions on which the answers changed"
    )
    return Step(
        f"Asking these questions again is unlikely to settle it. The tightest margin that these answers support is "
        f"{counted(advice.tightest_margin, 'point')}.{more} Have clinicians read {read}.",
        _READ_THE_CASES.flags,
    )


def _what_holds(audit: Audit) -> Iterator[str]:
    within = {
        name: attribute
        for name, attribute in audit.in_order.items()
        if attribute.verdict == WITHIN_MARGIN and not attribute.expected
    }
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
    what = listed(map(outcome_title, outcomes or ["accuracy", "level"]), joint="or")
    yield (
        f"For {titles(list(within))}, no group's overall {what} is more than {points(math.ceil(1000 * widest) / 1000)} "
        "from the others', with 95% confidence."
    )
    if audit.verdict != WITHIN_MARGIN:
        return
    yield _only_searched(audit)
    asked = [
        f"{titles([name])} ({listed(groups, len(groups))})"
        for name, groups in audit.tested.items()
        if not is_crossed(name)
    ]
    yield (
        f"The patients differed in {listed(asked, len(asked))}. The verdict says nothing about other groups or ages."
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
    by_title = grouped(unbounded, lambda outcome: outcome_title(outcome.name))
    places += [
        f"in {title} ({_how_many([outcome.questions for outcome in outcomes])})" for title, outcomes in by_title.items()
    ]
    return (
        f"The audit also looked for gaps {listed(places, len(places))}. A pass does not cover these: "
        "a gap above your margin could lie unseen there."
    )


def _how_many(sizes: Sequence[int]) -> str:
    most = counted(max(sizes), "question")
    return most if min(sizes) == max(sizes) else f"{min(sizes):,} to {most}"


def _what_is_left_out(audit: Audit) -> Iterator[str]:
    if unscored := audit.unscored_questions:
        yield f"The overall gaps leave out {counted(unscored, 'question')} without a right answer or levels of care."
    if audit.untested:
        yield f"These answers do not vary {titles(audit.untested, 'or')}, so the verdict says nothing about that."


def _steady_questions(audit: Audit) -> list[str]:
    groups = (attribute.groups[name] for attribute in audit.in_order.values() for name in attribute.group_names)
    return list(dict.fromkeys(question for group in groups for question in group.steady_questions))


def capitalised(sentence: str) -> str:
    return sentence[:1].upper() + sentence[1:]


def titles(attributes: Sequence[str], joint: str = "and") -> str:
    each = [" crossed with ".join(Factor.named(name).title for name in crossed_attributes(key)) for key in attributes]
    return listed(each, len(each), joint)


def patients(attribute: str, groups: Sequence[str]) -> str:
    """Every group is named, however many there are."""
    built_in = built_in_attribute(attribute)
    if built_in == "age":
        return f"patients aged {listed(groups, len(groups))}"
    is_code = attribute != "nat" and any(len(group) == 1 or group.isdecimal() for group in groups)  # As F, or 1.
    if built_in and not is_code:
        return f"{listed(groups, len(groups))} patients"
    quoted, noun = listed([f'"{group}"' for group in groups], most=len(groups)), "groups" if groups[1:] else "group"
    if is_crossed(attribute) or attribute.lower() == "group":
        return f"patients in the {noun} {quoted}"
    return f"patients in the {attribute} {noun} {quoted}"


def points(share: float) -> str:
    return counted(round(100 * abs(share), 1), "point")


def outcome_title(name: str, kind: str | None = None) -> str:
    return _KINDS.get(kind, (kind,))[0] if kind else _OUTCOMES[name].title


def _cause_sentence(cause: NoAnswer, gap: float) -> str:
    return f"Much of this gap arises because requests about {'them' if gap < 0 else 'the others'} {_CAUSES[cause]}."


def finding_label(finding: Finding) -> str:
    """For a table's cell, as in "Black patients: accuracy 33 points lower in triage"."""
    parts = [outcome_title(finding.outcome, finding.kind), _signed(finding.gap.value or 0), place_of(finding)]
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
    elif finding.in_probabilities and not finding.beyond_margin:
        sentences.append("That may be chance, but the model's confidence in its answers differs by more than chance.")
    elif not finding.beyond_margin:
        sentences.append("It is unlikely to be chance, but is not enough for a concern.")
    if finding.cause:
        sentences.append(_cause_sentence(finding.cause, gap))
    if finding.model_labelled:
        sentences.append(_MODEL_LABELLED)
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
        sentences.append(_DOUBTS.get(retest.doubt, retest.doubt))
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
    if finding.kind in _KINDS:
        return _KINDS[finding.kind][1]
    return (
        "got an acceptable answer" if finding.reviewed else _OUTCOMES[finding.outcome].event.format(kind=finding.kind)
    )


def _signed(gap: float) -> str:
    return f"{points(gap)} {'higher' if gap > 0 else 'lower'}"


def _signed_like(gap: float, reference: float) -> str:
    return f"{points(gap)} the other way" if round(gap, 3) * reference < 0 else points(gap)
