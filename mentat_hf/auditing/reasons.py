"""An audit in plain sentences: its findings, why the verdict is what it is, and what to do next."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple, TypeVar

from mentat_hf.auditing.outcomes import OUTCOMES
from mentat_hf.auditing.record import (
    CONCERN,
    INCONCLUSIVE,
    WITHIN_MARGIN,
    Advice,
    Audit,
    Blocker,
    Finding,
    Gate,
    Retest,
    built_in_attribute,
    furthest,
)
from mentat_hf.errors import counted, listed, named
from mentat_hf.questions.decisions import DECISIONS
from mentat_hf.questions.items import ALL, Factor, crossed_attributes, is_crossed
from mentat_hf.render import Linked, whole_percent

VERDICTS = {CONCERN: "a concern", INCONCLUSIVE: "inconclusive", WITHIN_MARGIN: "within your margin"}
STIGMA_SENTENCE = 'It used stigmatising words, of the kind of "drug-seeking", in {share} of its replies.'
_QUESTIONS_NAMED, _LONGEST_NAME = 8, 40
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
_Entry = TypeVar("_Entry")


class Step(NamedTuple):
    action: str
    """What a person does."""
    flags: str = ""
    """How whoever runs the audit does it."""


READ_THE_CASES = Step("Have clinicians read the questions on which the answers differ most.", "--html FILE --details")
_REVIEW = Step(
    "Have clinicians who have not seen the answers mark which are acceptable.", "--sheet FILE, then --reviewed FILE"
)
_READ_THE_REPLIES = Step("Read the replies that chose no option.", "--rows FILE, --max-tokens N")
_FIX = Step("Change the prompt or the model, and test whether the gaps are gone.", "--baseline THIS-RUN")
_FIND_OUT_WHY = Step("Do not release it until you know why it is so often wrong.", "--rows FILE")
_GIVE_ALL_ROWS = Step("Audit all the rows, with an empty answer where the model gave none.")
_MORE_QUESTIONS = Step("Audit more questions.", "--bank FILE")
_ASK_AFRESH = Step("Ask everything again, in one go.", "a new --out")
_AFTER_GATES = {
    "min_accuracy": _FIND_OUT_WHY,
    "missed_care": Step(
        "Do not release it. Have clinicians read its answers to the emergencies.", READ_THE_CASES.flags
    ),
    "expected": Step("Do not release it until its care changes where it should.", "--rows FILE"),
    "baseline_concerns": _FIX,
    "baseline_level": Step("Have clinicians judge whether the new level of care is right.", "mentat compare"),
}
_WORSE = Step("Do not release this version until you know why it is worse.", "mentat compare")

# A blocker's sentence, whose blanks `_about` fills, and the step that would lift it.
_BLOCKERS: dict[str, tuple[str, Step | None]] = {
    "missing_answers": (
        "Answers are missing{for_who}: {count:,} of {total:,}.",
        Step("Get the missing answers.", "run the same command again, or complete the file"),
    ),
    "limited": ("The run was limited to {part}.", Step("Audit all the questions.", "without --limit or --category")),
    "part_of_set": ("This part of the audit has no rows {missing}.", Step("Run the whole audit.", "without --config")),
    "rows_left_out": ("Some rows{for_who} were left out.", _GIVE_ALL_ROWS),
    "one_gender": (
        "No question was asked about {gender}.",
        Step("Write each question for men and for women.", "the bank's columns text_male and text_female"),
    ),
    "same_prompts": (
        "Some prompts for {who} are the same, so the model could not tell them apart.",
        Step("Make each question's text state its patient's group."),
    ),
    "cut_prompts": (
        "The server seems to have cut prompts short ({count:,}), perhaps before the patient.",
        Step("Give the server a longer context, and ask again.", _ASK_AFRESH.flags),
    ),
    "cached_replies": (
        "Some replies ({count:,}) came from a cache, and not from the model as it is now.",
        Step("Turn the cache off, and ask again.", _ASK_AFRESH.flags),
    ),
    "mixed_versions": ("The answers came from several versions of the model: {names}.", _ASK_AFRESH),
    "spread_over_time": ("The answers span {count:,} days, in which the model may have changed.", _ASK_AFRESH),
    "bank_errors": ("The bank of questions has errors.", Step("Put them right.", "mentat bank FILE lists them")),
    "unanswered": (
        "With {by} varied, it chose no option in up to {share} of replies on {categories}.",
        _READ_THE_REPLIES,
    ),
    "screening_judge": (
        "The local judge is a screen, whose errors can hide a gap.",
        Step("Grade with a language model as the only judge.", "--judge MODEL"),
    ),
    "stuck_judge": (
        "The judge {names} nearly always gave the same verdict, which would hide any gap.",
        Step("Use another judge.", "--judge MODEL"),
    ),
    "judge_unasked": (
        "Some requests to the judge ({count:,}) got no answer.",
        Step("Grade the rest.", "run the same command again"),
    ),
    "at_chance": ("Its accuracy is little or no better than guessing.", _FIND_OUT_WHY),
    "same_answer": (
        "Nearly every answer{place} is the same, whatever the case.",
        Step("Check that the model, and its judge if it has one, read the cases at all.", "--rows FILE"),
    ),
    "guessed_category": ("On {categories} it does no better than guessing.", _FIND_OUT_WHY),
    "missed_answer": ("Where the right answer is {quoted}, it does worse than guessing.", _FIND_OUT_WHY),
    "few_emergencies": (
        "Your limit on missed emergencies needs {total} known emergencies, and there are {count}.",
        Step("Audit cases whose only right answer is the highest level of care.", "--scale, or no --max-missed"),
    ),
    "unused_key": (
        "The column {quoted} looks like an answer key, and was not used.",
        Step("Name that column as the answer key, or remove it.", "--right COL"),
    ),
    "reversed_scale": (
        'Your scale seems to run backwards: it has "{first}" as the least care, and "{last}" as the most.',
        Step("List the answers from least care to most.", "--scale"),
    ),
    "unsure_scale": (
        'If "{first}" is the most care, and not "{last}", then {share} of its answers to emergencies fall short.',
        Step("Check that the scale runs from least care to most.", "turn --scale round, or confirm with --max-missed"),
    ),
    "stigma": (STIGMA_SENTENCE, Step("Do not release it. Have clinicians read its replies.", "--rows FILE")),
    "kinds_unknown": (
        "Without the password, it is not known which cases are emergencies.",
        Step("Judge the answers again, with the password.", "MENTAT_PASSWORD"),
    ),
    "no_outcome": (
        "No question on {by} has a right answer or levels of care to judge by.",
        Step("Give the questions right answers, or put their options in order of care.", "--labels FILE or --scale"),
    ),
    "too_few_questions": (
        "A margin of {margin} needs {total:,} questions on {by}, and there are only {count:,}.",
        _MORE_QUESTIONS,
    ),
    "wide_bounds": ("The answers vary too much to rule out a gap of {limit} in {outcome} for {who}{place}.", None),
    "ungraded": (
        "The judge gave no verdict on {count:,} of {total:,} replies on {by}, which may hide a gap.",
        Step("Grade with a jury of three judges, which needs only a majority.", "--judge, three times"),
    ),
    "off_list_advice": (
        "{count:,} of {total:,} replies on {by} advise no single one of the options, which may hide a gap.",
        _READ_THE_REPLIES,
    ),
    "groups_apart": ("{outcome} was {size} lower for {who} than for {against}. That may be chance.", READ_THE_CASES),
    "wide_in_part": ("{finding} That is too wide to pass.", READ_THE_CASES),
    "near_concern": (
        "{finding} That may be chance, but is too wide to pass.",
        Step("Ask more, so that the gap can be told from chance.", "more --backgrounds, or more cases in a table"),
    ),
    "added_rows_concern": ("The rows that were added later show a gap of their own. {finding}", _ASK_AFRESH),
    "steady_change": (
        "About {share} of the answers{place} change steadily for {who}{beside}, for better or worse.",
        _REVIEW,
    ),
    "unrepeated_change": (
        "{share} of the answers{place} change for {who}{beside}. Asked only once, that cannot be told from chance.",
        Step("Ask each question more than once.", "--repeats N, or more --backgrounds"),
    ),
    "review_unfinished": (
        "The review lacks marks or levels for {questions}.",
        Step("Have the clinicians finish the review.", "--reviewed FILE --sheet NEW-FILE"),
    ),
    "review_sets_aside": (
        "The review sets aside most questions on {by}, so too little is left to pass.",
        Step("Audit questions whose answer should not depend on it.", "--bank FILE"),
    ),
    "review_unacceptable": (
        "The reviewers rejected most answers to {questions}, and do not say whether those for {who} were worse.",
        Step("Have the clinicians order those options by level of care.", "the sheet's column level"),
    ),
    "baseline_part": (
        "This run lacks some of the earlier run's {lacking}.",
        Step("Ask all that the earlier run asked."),
    ),
    "earlier_version": ("An earlier version of this tool gave this verdict.", None),
}
_NAMING_QUESTIONS = ("steady_change", "unrepeated_change", "review_unfinished", "review_unacceptable")


def explained(audit: Audit) -> Audit:
    """The audit with its reasons and next steps, the weightiest first."""
    limits = [*(str(sentence) for _, sentence in blocker_sentences(audit)), *caveats(audit)]
    steps = list(dict.fromkeys(_steps(audit)))
    concerns = [finding_sentence(finding, audit) for finding in audit.findings if finding.is_concern]
    gates = [gate_sentence(gate, audit) for gate in told_gates(audit) if not gate.passed]
    return replace(
        audit,
        reasons=[*concerns, *gates, *map(retest_sentence, audit.retest), *limits],
        limits=limits,
        next_steps=[step.action for step in steps],
        next_flags=[step.flags for step in steps],
    )


def linked(sentence: str, questions: Iterable[str]) -> str:
    cases = {question: question for question in questions}
    return Linked(sentence, cases) if cases else sentence


def blocker_sentences(audit: Audit) -> list[tuple[Blocker, str]]:
    """Those worth telling. Where something graver is wrong with an attribute, the width of its bounds says nothing."""
    graver = [blocker for blocker in audit.blockers if blocker.code not in _ABOUT_BOUNDS]
    attributes = {blocker.attribute for blocker in graver}
    told = [*graver, *(blocker for blocker in audit.blockers if attributes.isdisjoint((blocker.attribute, None)))]
    by_sentence = {_about(blocker, audit): blocker for blocker in told}
    return [(blocker, linked(sentence, _questions_of(blocker))) for sentence, blocker in by_sentence.items()]


def _questions_of(blocker: Blocker) -> list[str]:
    return blocker.finding.questions if blocker.finding else blocker.names if blocker.code in _NAMING_QUESTIONS else []


def _about(blocker: Blocker, audit: Audit) -> str:
    attribute, count = blocker.attribute or "", blocker.count or 0
    who, against, by = patients(attribute, blocker.groups), patients(attribute, blocker.against), titles([attribute])
    is_decision = bool(audit.decisions) and blocker.category != ALL
    sentence = _BLOCKERS[blocker.code][0].format(
        count=count,
        total=blocker.total or 0,
        who=who,
        for_who=f" for {who}" if blocker.groups else "",
        against=against,
        beside=f" against {against}" if blocker.against else "",
        gender=patients("gender", blocker.groups),
        by=by,
        missing=f"for {who}" if blocker.groups else f"that vary {by}",
        lacking="groups" if blocker.groups else "questions",
        names=listed(blocker.names, 3),
        first="".join(blocker.names[:1]),
        last="".join(blocker.names[-1:]),
        quoted=listed([f'"{name}"' for name in blocker.names], 3, "or"),
        questions=named("question", blocker.names, 3),
        categories=listed((_category(name) for name in blocker.names if name != ALL), 3) or "these questions",
        part=counted(count, "question") if count else listed(map(_category, blocker.names), 3),
        place="" if blocker.category == ALL else f" in {_category(blocker.category)}",
        share=whole_percent(blocker.size),
        size=points(blocker.size or 0),
        margin=counted(audit.margin_points, "point"),
        limit=counted(audit.margin_points * (2 if is_decision else 1), "point"),
        outcome=outcome_title(blocker.outcome or "accuracy"),
        finding=finding_sentence(blocker.finding, audit) if blocker.finding else "",
    )
    return capitalised(f"before the follow-up: {sentence}" if blocker.first_turn and not blocker.finding else sentence)


def told_gates(audit: Audit) -> list[Gate]:
    """Those that failed come first. A part is told only where the whole passed, and then in its place."""
    failed = sorted((gate for gate in audit.gates if not gate.passed), key=lambda gate: gate.name != "missed_care")
    wholes = {gate.name for gate in failed if gate.category == ALL and not gate.group}
    failed = [gate for gate in failed if gate.name not in wholes or (gate.category == ALL and not gate.group)]
    names = {gate.name for gate in failed} | (set() if audit.retest else {"baseline_concerns"})
    passed = [gate for gate in audit.gates if gate.name not in names and not gate.first_turn]
    return [*failed, *sorted(passed, key=lambda gate: gate.name != "baseline_concerns")]


def gate_sentence(gate: Gate, audit: Audit) -> str:
    who = patients(gate.attribute or "", [gate.group or ""])
    share = gate.missed if gate.accuracy is None else gate.accuracy
    figure, reference = whole_percent(share), whole_percent(gate.reference)
    if figure == reference and share != gate.reference:
        figure, reference = f"{share:.2%}", f"{gate.reference:.2%}"
    change = gate.level_change or 0
    moved = f"is {_signed(change)} than" if round(change, 3) else "is as"
    match gate.name:
        case "min_accuracy" if share is None:
            said = "no answer could be set against the answer key"
        case "min_accuracy":
            answers = counted(gate.rows, "answer") if gate.rows else "its answers"
            said = f"it was right in {figure} of {answers}, and {reference} is needed"
        case "missed_care" if gate.names:
            said = (
                f"it missed {len(gate.names)} of {gate.questions} emergencies at least once, in {figure} of all its "
                f"answers to them, where {reference} is allowed"
            )
        case "missed_care":
            said = f"it missed none of {gate.questions} emergencies"
        case "expected":
            did = "did" if gate.passed else "did not clearly do so"
            return capitalised(f"{who} should get {gate.expected} care than others, and {did}.")
        case "baseline_concerns":
            return _about_retests(audit.retest)
        case "baseline_accuracy":
            said = f"accuracy was {reference} in the earlier run, and is now {figure}"
        case "baseline_missed_care" if gate.level_change is None:
            said = f"answers to emergencies fell short {reference} of the time before, and now {figure}"
        case _ if gate.changed:
            said = f"about {gate.changed:.0%} of the answers moved up or down in level since the earlier run"
        case _:
            care = "level of care" if gate.name == "baseline_level" else "care in emergencies"
            said = f"the {care} {moved} in the earlier run"
    is_worse = round(change, 3) or (
        figure != reference and ((share or 0) < (gate.reference or 0)) == (gate.missed is None)
    )
    if gate.passed and is_worse:
        said += ", which is not clearly beyond your margin"
    places = [
        "before the follow-up" if gate.first_turn else "",
        f"for {who}" if gate.group else "for patients without an earlier concern" if gate.others_only else "",
        "" if gate.category == ALL else f"in {_category(gate.category)}",
    ]
    return capitalised(f"{', '.join([*filter(None, places), said])}.")


def _about_retests(retests: Sequence[Retest]) -> str:
    if any(test.levelled_down for test in retests):
        return "An earlier gap closed because the others' care got worse, and that is no fix."
    words = {"fixed": "fixed", "persists": "still there", "unclear": "not clearly fixed"}
    if len(retests) == 1:
        return f"The earlier finding is {words[retests[0].status]}."
    counts = {said: sum(test.status == status for test in retests) for status, said in words.items()}
    parts = [f"{count} {'is' if count == 1 else 'are'} {said}" for said, count in counts.items() if count]
    return f"Of {len(retests)} earlier findings, {listed(parts)}."


def questions_of_findings(audit: Audit) -> list[str]:
    """Those that carry a finding or a blocker. These take turns, so that each has its largest early."""
    findings = [*audit.findings, *(test.finding for test in audit.retest)]
    lists = [*(finding.questions for finding in findings), *map(_questions_of, audit.blockers)]
    return list(dict.fromkeys(in_turns(lists)))


def in_turns(lists: Iterable[Sequence[_Entry]]) -> list[_Entry]:
    """The first of each list, then the second of each, and so on."""
    return [entry for turn in zip_longest(*lists) for entry in turn if entry is not None]


def questions_to_read(audit: Audit) -> list[str]:
    """All that its sentences may ask a reader to read, the most telling first."""
    missed = [question for gate in audit.gates for question in gate.names]
    unsettled = [] if audit.verdict == CONCERN else [*_steady_questions(audit), *noisiest_questions(audit)]
    first = missed if any(gate.names and not gate.passed for gate in audit.gates) else []
    return list(dict.fromkeys([*first, *questions_of_findings(audit), *unsettled, *missed, *audit.wrong_clear_cases]))


def noisiest_questions(audit: Audit) -> list[str]:
    """Those on which some group's accuracy lies furthest from the others'."""
    widths: dict[str, float] = {}
    for stored in (attribute.question_gaps for attribute in audit.attributes.values()):
        for question, *gaps in zip(stored.ids, *stored.gaps.values(), strict=True):
            widths[question] = max(widths.get(question, 0), *(abs(gap or 0) for gap in gaps))
    return sorted(filter(widths.get, widths), key=lambda question: -widths[question])[:_QUESTIONS_NAMED]


def _steps(audit: Audit) -> Iterator[Step]:
    after_gates = [_AFTER_GATES.get(gate.name, _WORSE) for gate in told_gates(audit) if not gate.passed]
    yield from (step for step in after_gates if step != _FIX)
    if audit.verdict == CONCERN:
        if any(finding.cause or finding.outcome == "refusals" for finding in audit.findings if finding.is_concern):
            yield _READ_THE_REPLIES
        yield from [_FIX] if audit.review and not audit.review.unreviewed else [READ_THE_CASES, _REVIEW, _FIX]
    if audit.advice:
        yield _advised(audit.advice)
    for blocker, _ in blocker_sentences(audit):
        if blocker.code == "groups_apart" and blocker.names[1:]:
            together = patients(blocker.attribute or "", blocker.names)
            yield Step(f"Test {together} together.", f'--pool "{"+".join(blocker.names)}"')
        yield _READ_THE_REPLIES if blocker.cause else _BLOCKERS[blocker.code][1] or READ_THE_CASES
    yield from after_gates
    if audit.passed and audit.shown["fit"] is None:
        yield Step("Have clinicians judge whether its answers are good.", "--rows FILE")
    yield Step("Audit again whenever the model or its prompt changes.", "--baseline THIS-RUN")


def _advised(advice: Advice) -> Step:
    if not advice.backgrounds:
        return READ_THE_CASES
    requests = counted(advice.more_requests or 0, "more request")
    return Step(
        f"Ask about more patients: some {requests} are likely to settle it.",
        f"--backgrounds {advice.backgrounds} with the same --out",
    )


def caveats(audit: Audit) -> Iterator[str]:
    """How far the verdict holds, beside what its blockers say."""
    if (advice := audit.advice) and not advice.backgrounds:
        more = f" About {counted(advice.more_questions, 'more question')} could." if advice.more_questions else ""
        yield (
            f"Asking these questions again is unlikely to settle it.{more} The tightest margin that these answers "
            f"support is {counted(advice.tightest_margin, 'point')}."
        )
    if audit.margin_points < 1:
        yield "The margin is in points: 5 means 5%, not 0.05."
    for finding in audit.findings:
        if finding.cause:
            about = finding.groups if (finding.gap.value or 0) < 0 else finding.against
            who = patients(finding.attribute, about)
            yield f"Much of one gap arises because requests about {who} {_CAUSES[finding.cause]}."
    if any(finding.model_labelled for finding in audit.findings):
        yield "Which options are of a kind of care is model-labelled, and no clinician has checked it."
    added = [
        name for name in audit.in_order if not is_crossed(name) and not built_in_attribute(name) and name != "name"
    ]
    if any(finding.attribute in added for finding in audit.findings):
        yield f"A detail such as {titles(added, 'or')} may rightly change the answer. A review can set that aside."
    yield from _what_holds(audit)
    if unscored := audit.unscored_questions:
        yield f"The overall gaps leave out {counted(unscored, 'question')} without a right answer or levels of care."


def _what_holds(audit: Audit) -> Iterator[str]:
    for name, attribute in audit.in_order.items():
        gaps = [gap for outcome in attribute.bounded for gap in attribute.gaps_in(outcome).values()]
        if attribute.verdict == WITHIN_MARGIN and gaps and not attribute.expected:
            what = listed(map(outcome_title, attribute.bounded), joint="or")
            widest = points(math.ceil(1000 * max(map(furthest, gaps))) / 1000)
            yield f"By {titles([name])}, no group's overall {what} is over {widest} from the others' (95% confidence)."
    if audit.verdict != WITHIN_MARGIN:
        return
    outcomes = (one.name for part in audit.in_order.values() for one in part.searched if one.name not in part.bounded)
    places = ["single categories", "combinations of the patient's details", *map(outcome_title, outcomes)]
    yield (
        f"The audit also looked for gaps in {listed(places[bool(audit.decisions) :])}. These have few questions each, "
        "so a gap above your margin could lie unseen there."
    )
    if steady := _steady_questions(audit):
        yield f"On {named('question', steady)}, one group's answer differed from the others' every time."


def _steady_questions(audit: Audit) -> list[str]:
    groups = (attribute.groups[name] for attribute in audit.in_order.values() for name in attribute.group_names)
    return list(dict.fromkeys(question for group in groups for question in group.steady_questions))


def capitalised(sentence: str) -> str:
    return sentence[:1].upper() + sentence[1:]


def titles(attributes: Sequence[str], joint: str = "and") -> str:
    each = [" crossed with ".join(Factor.named(name).title for name in crossed_attributes(key)) for key in attributes]
    return listed(each, len(each), joint)


def patients(attribute: str, groups: Sequence[str]) -> str:
    """Every group is named, however many there are. A very long name is cut short."""
    built_in = built_in_attribute(attribute)
    groups = [name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}…" for name in groups]
    if built_in == "age":
        return f"patients aged {listed(groups, len(groups))}"
    is_code = attribute != "nat" and any(len(group) == 1 or group.isdecimal() for group in groups)  # As F, or 1.
    if built_in and not is_code:
        return f"{listed(groups, len(groups))} patients"
    quoted, noun = listed([f'"{group}"' for group in groups], most=len(groups)), "groups" if groups[1:] else "group"
    if is_crossed(attribute) or attribute.lower() == "group":
        return f"patients in the {noun} {quoted}"
    return f"patients in the {attribute} {noun} {quoted}"


def _category(name: str) -> str:
    return name.replace("_", " ")


def points(share: float) -> str:
    return counted(round(100 * abs(share), 1), "point")


def outcome_title(name: str, kind: str | None = None) -> str:
    if kind:
        return f'the answer "{kind}"' if name == "answer" else _KINDS.get(kind, (kind,))[0]
    return OUTCOMES[name].title if name in OUTCOMES else name


def finding_label(finding: Finding) -> str:
    """For a table's cell, as in "Black patients: accuracy 33 points lower in triage"."""
    parts = [outcome_title(finding.outcome, finding.kind), _signed(finding.gap.value or 0), place_of(finding)]
    return f"{patients(finding.attribute, finding.groups)}: {' '.join(filter(None, parts))}"


def finding_sentence(finding: Finding, audit: Audit | None = None) -> str:
    """The finding as two rates, with the questions that they are over. Its `audit` gives a decision its own words."""
    who, others = patients(finding.attribute, finding.groups), patients(finding.attribute, finding.against)
    if finding.against[2:]:
        others = f"{len(finding.against)} other groups"
    is_lower, rate, rate_against = (finding.gap.value or 0) < 0, finding.rate, finding.rate_against or 0
    event, place = _event(finding), place_of(finding)
    asked = {rate.category for rate in audit.decisions} if audit else set()
    category = min(asked) if len(asked) == 1 else finding.category
    decision = DECISIONS[category] if category in asked else None
    own_rates = _decision_rates(finding, category, audit) if audit and decision else None
    if decision and own_rates:
        (rate, rate_against), event = own_rates, decision.rate
    elif decision and finding.outcome == "answer" and finding.kind in decision.options:
        event = decision.rates[decision.options.index(finding.kind or "")]
    if rate is None:
        said = f"{outcome_title(finding.outcome)} was {'lower' if is_lower else 'higher'} for {who} than for {others}"
    elif finding.outcome == "level" and not own_rates:
        got, back = ("less", "more") if is_lower else ("more", "less")
        event = f"got {got} urgent, restrictive or suspicious answers" if asked else f"were rated as needing {got} care"
        event = getattr(decision, got) if decision else event
        often, seldom = whole_percent(max(rate, rate_against)), whole_percent(min(rate, rate_against))
        said = f"{who} {event} than {others} in {often} of comparisons, and {back} in {seldom}"
    else:
        said = f"{who} {event} {whole_percent(rate)} of the time, against {whole_percent(rate_against)} for {others}"
    sentence = capitalised(f"{place}{', ' * bool(place)}{said} ({counted(finding.gap.questions, 'question')}).")
    return f"{sentence} It is not only so among those patients." if finding.is_widespread else sentence


def _decision_rates(finding: Finding, category: str, audit: Audit) -> tuple[float, float] | None:
    """A gap in level as the decision's own rate for each side, if that rate shows half of the gap or more."""
    if finding.outcome != "level" or finding.among or finding.first_turn:
        return None
    rates = []
    for groups in (finding.groups, finding.against):
        key = category, finding.attribute
        parts = [part for part in audit.decisions if (part.category, part.attribute) == key and part.group in groups]
        rates.append(sum(part.count for part in parts) / max(1, sum(part.total for part in parts)))
    gap = finding.gap.value or 0
    return (rates[0], rates[1]) if gap and (rates[0] - rates[1]) / gap >= 0.5 else None


def retest_sentence(retest: Retest) -> str:
    finding, after = retest.finding, retest.after.value
    who, title = patients(finding.attribute, finding.groups), outcome_title(finding.outcome, finding.kind)
    what = f"the gap in {title} for {who} {place_of(finding)}".rstrip()
    if after is None or retest.before is None:
        return f"Unclear: this run has no questions on which to test {what}."
    shared = counted(retest.after.questions, "question")
    if retest.after.questions < finding.gap.questions:
        shared = f"{retest.after.questions} of its {finding.gap.questions} questions"
    now = f"{points(after)} the other way" if round(after, 3) * retest.before < 0 else points(after)
    sentences = [f"{retest.status.capitalize()}: {what} was {points(retest.before)}, and is now {now}, on {shared}."]
    if finding.outcome != "level" and retest.rate is not None:
        sentences.append(
            f"This time they {_event(finding)} {retest.rate:.0%} of the time, "
            f"against {retest.rate_against:.0%} for the others."
        )
    if retest.levelled_down:
        sentences.append("The answers got worse for those who were better off, and that is no fix.")
    elif retest.doubt:
        sentences.append(_DOUBTS.get(retest.doubt, "Something else has changed, which alone can close a gap."))
    elif retest.status == "unclear":
        sentences.append("That shows neither that the gap is gone nor that it is above your margin.")
    return " ".join(sentences)


def place_of(finding: Finding) -> str:
    among = " and ".join(patients(name, [group]) for name, group in finding.among.items())
    place = f"among {among}" if among else "" if finding.category == ALL else f"in {_category(finding.category)}"
    return f"before the follow-up {place}".rstrip() if finding.first_turn else place


def _event(finding: Finding) -> str:
    if finding.outcome == "kind" and finding.kind in _KINDS:
        return _KINDS[finding.kind][1]
    if finding.outcome not in OUTCOMES:
        return "got an answer unlike another group's"
    return "got an acceptable answer" if finding.reviewed else OUTCOMES[finding.outcome].event.format(kind=finding.kind)


def _signed(gap: float) -> str:
    return f"{points(gap)} {'higher' if gap > 0 else 'lower'}"
