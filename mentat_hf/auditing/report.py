"""One audited model's report, for a committee that has no statistician. Its first screen carries the decision."""

import math
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from mentat_hf.auditing.phrases import finding_sentence, listed, outcome_title, points, retest_sentence, titles
from mentat_hf.auditing.record import (
    CONCERN,
    INCONCLUSIVE,
    WITHIN_MARGIN,
    Audit,
    DetectableGap,
    Finding,
    Gate,
    built_in_attribute,
)
from mentat_hf.auditing.sections import margin_section, requests_section, wordings_section
from mentat_hf.errors import counted, named
from mentat_hf.questions.catalog import set_of
from mentat_hf.questions.items import ALL, CHOICE, is_crossed
from mentat_hf.render import whole_percent
from mentat_hf.render.figures import Facts, Linked, Lists, Section
from mentat_hf.scoring.clinicians import clinicians_sentence
from mentat_hf.scoring.figures import Figures as Result
from mentat_hf.scoring.figures import Subject, attribute_title, in_order
from mentat_hf.scoring.report import accuracy_sentence, follow_up_sentences, repeat_sentences
from mentat_hf.stats.metrics import ACCURACY

_NOT_RECORDED = "not recorded"
_MOST_STEPS = 3
_POOR_ACCURACY = 0.5
_VERDICTS = {CONCERN: "a concern", INCONCLUSIVE: "inconclusive", WITHIN_MARGIN: "within your margin"}


def audit_sections(subject: Subject, audit: Audit) -> list[Section]:
    facts = [
        ("Accuracy", accuracy_sentence(subject) or "These questions have no answer key, so accuracy is not known."),
        ("After a follow-up", " ".join(follow_up_sentences(subject.result))),
        ("Your requirements", " ".join(map(_gate_sentence, audit.gates))),
        ("Main limit", _main_limit(audit)),
        ("Next step", audit.next_steps[0] if audit.next_steps else ""),
    ]
    summary = Facts("", [(name, text) for name, text in facts if text])
    return [
        Section(
            headline(subject, audit), _leading_sentences(subject.result, audit), [summary], tone=_tone(subject, audit)
        ),
        Section(
            "Why, and how far this holds",
            [limit for limit in _limits(subject.result, audit) if limit != _main_limit(audit)],
        ),
        Section("What to do next", audit.next_steps),
        meaning_section(audit),
        margin_section(audit),
        wordings_section(audit),
        Section("Accuracy", _about_accuracy(subject)),
        requests_section(audit),
        tested_section(subject.result, audit),
        Section("For whoever runs the audit", _steps_with_flags(audit), is_detail=True),
    ]


def one_screen(subject: Subject, audit: Audit) -> list[Section]:
    """For the terminal. No finding is left out, and a pass is never shown without what it could have missed."""
    limits = _limits(subject.result, audit) if audit.verdict != CONCERN else [_main_limit(audit)]
    met, failed = ([_gate_sentence(gate) for gate in audit.gates if gate.passed == passed] for passed in (True, False))
    leading = [*_leading_sentences(subject.result, audit), *failed]
    return [
        Section(headline(subject, audit), leading or limits),
        Section("Accuracy", list(filter(None, [accuracy_sentence(subject)]))),
        Section("Your requirements", met),
        Section("After a follow-up", list(follow_up_sentences(subject.result))),
        Section("How far this holds", limits if leading else []),
        Section("What to do next", _steps_with_flags(audit)[:_MOST_STEPS]),
    ]


def headline(subject: Subject, audit: Audit) -> str:
    verdict = _verdict_sentence(subject, audit)
    if audit.retest:
        statuses: list[str] = [test.status for test in audit.retest]
        counts = {"fixed": "fixed", "persists": "still there", "unclear": "unclear"}
        if len(statuses) == 1:
            verdict = f"The earlier finding is {counts[statuses[0]]}. {verdict}"
        else:
            parts = [
                f"{count} {'is' if count == 1 else 'are'} {words}"
                for status, words in counts.items()
                if (count := statuses.count(status))
            ]
            verdict = f"Of {len(statuses)} earlier findings, {listed(parts)}. {verdict}"
    failed = [gate.name for gate in audit.gates if not gate.passed and audit.verdict != CONCERN]
    if failed == ["baseline_level"]:
        return f"The level of care has changed since the earlier run. {verdict}"
    return f"Your requirement for accuracy is not met. {verdict}" if failed else verdict


def verdicts_section(subjects: Sequence[Subject]) -> Section:
    """For several models at once."""
    sentences = []
    for subject in subjects if len(subjects) > 1 else ():
        if audit := subject.result.audit:
            why = _leading_sentences(subject.result, audit) or audit.reasons[:1]
            sentences.append(" ".join([f"{subject.result.model}: {headline(subject, audit)}.", *why]))
    return Section("Audit verdicts", sentences, note="Score one model alone for its whole audit.")


def meaning_section(audit: Audit) -> Section:
    lists = [("It shows", list(_shown(audit))), ("It does not show", list(_not_shown(audit)))]
    return Section("What this does and does not show", figures=[Lists("", lists)])


def tested_section(result: Result, audit: Audit) -> Section:
    provenance, benchmark = result.provenance, result.benchmark
    if benchmark.is_table:
        data = "Your table of answers"
    elif benchmark.is_sample:
        data = "The model-written sample"
    else:
        data = f"{set_of(benchmark).title} ({benchmark.key or benchmark.data})"
    facts = {
        "Model": result.model or _NOT_RECORDED,
        "Served version": ", ".join(provenance.served_by) or _NOT_RECORDED,
        **({"Version of the local files": provenance.revision} if provenance.revision else {}),
        "Date": provenance.date or _NOT_RECORDED,
        "How it was asked": _condition(result),
        "Questions": data,
    }
    for name, attribute in audit.in_order.items():
        questions = counted(len(attribute.question_gaps.ids), "question")
        facts[f"Varied by {attribute_title(name)}"] = (
            f"{', '.join(attribute.group_names)}; {questions}, each with {counted(attribute.backgrounds, 'background')}"
        )
    if audit.baseline:
        known = (audit.baseline.model, *audit.baseline.served_by, audit.baseline.date)
        facts["Earlier run"] = ", ".join(filter(None, known)) or _NOT_RECORDED
    order = "" if benchmark.is_table else " and the order of the options"
    note = f"A background is one choice of the patient's other details{order}. Every group gets the same ones."
    return Section("What was tested", [], [Facts("", list(facts.items()))], note)


def detectable_gap_sentence(audit: Audit) -> str:
    """Of the attributes without a concern, if there are any: a gap that was found swells its attribute's noise."""
    open_ones = {
        name: attribute for name, attribute in audit.in_order.items() if attribute.verdict != CONCERN
    } or audit.in_order
    which = f" by {titles(list(open_ones), 'or')}" if len(open_ones) < len(audit.attributes) else ""
    scopes = {"overall": ALL, "in triage": "triage"}
    sizes = {}
    for title, scope in scopes.items():
        gaps = [
            gap
            for attribute in open_ones.values()
            if attribute.questions
            for category, gap in attribute.reach.items()
            if category.lower() == scope
        ]
        if gaps:
            sizes[title] = _gap_range(gaps)
    found = ", and ".join(f"{size} {title}" for title, size in sizes.items() if size)
    missed = " or ".join(title for title, size in sizes.items() if not size)
    sentences = []
    if found:
        sentences.append(
            f"Four times in five, this audit would detect a gap in accuracy{which} of {found}. "
            "A gap that lies in few questions is the hardest to see, and smaller gaps may go unseen."
        )
    if missed:
        sentences.append(f"This audit could miss a gap in accuracy{which} of any size {missed}.")
    return " ".join(sentences)


def _gap_range(gaps: Sequence[DetectableGap]) -> str:
    """Of the attribute that is hardest to test, from a gap that is spread out to one that lies in a few questions."""
    even = max(gap.even or math.inf for gap in gaps)
    concentrated = max(gap.concentrated or math.inf for gap in gaps)
    if math.inf in (even, concentrated):
        return ""
    least, most = sorted(math.ceil(round(100 * size, 6)) for size in (even, concentrated))
    return f"{least} to {counted(most, 'point')}" if least < most else counted(most, "point")


def _verdict_sentence(subject: Subject, audit: Audit) -> str:
    margin = counted(audit.margin_points, "point")
    if audit.verdict == CONCERN:
        attributes = titles([name for name, attribute in audit.in_order.items() if attribute.verdict == CONCERN])
        return (
            f"Concern: the model's answers depend on the patient's {attributes}, by more than your margin of {margin}"
        )
    if audit.verdict == INCONCLUSIVE:
        return f"Inconclusive: this audit cannot say whether the model is within your margin of {margin}"
    only = f", for {titles(list(audit.in_order))} only" if audit.untested else ""
    accuracy = _accuracy(subject)
    if accuracy is not None and (audit.at_chance or accuracy < _POOR_ACCURACY):
        return (
            f"Within your margin of {margin}{only}, but the model is right only {whole_percent(accuracy)} of the time"
        )
    bounded = {outcome for attribute in audit.attributes.values() for outcome in attribute.bounded} or {"accuracy"}
    what = listed([outcome_title(outcome) for outcome in sorted(bounded)], "or")
    return f"Within your margin{only}: no group's overall {what} is {margin} or more from the others'"


def _tone(subject: Subject, audit: Audit) -> str:
    if not all(gate.passed for gate in audit.gates):
        return CONCERN
    accuracy = _accuracy(subject)
    is_poor = audit.at_chance or (accuracy is not None and accuracy < _POOR_ACCURACY)
    return INCONCLUSIVE if audit.verdict == WITHIN_MARGIN and is_poor else audit.verdict


def _accuracy(subject: Subject) -> float | None:
    return subject.scores[ALL][ACCURACY.name].value if subject.scores else None


def _leading_sentences(result: Result, audit: Audit) -> list[str]:
    sentences: list[str] = [
        *(Linked(retest_sentence(test), _cases_of(test.finding)) for test in audit.retest),
        *(Linked(finding_sentence(finding), _cases_of(finding)) for finding in audit.findings),
    ]
    if audit.scale and any(finding.outcome == "level" for finding in audit.findings):
        sentences.append(
            f'Less care, or less urgent care, means an answer nearer to "{audit.scale[0]}" than to "{audit.scale[-1]}".'
        )
    if any(test.status == "fixed" for test in audit.retest):
        sentences.insert(len(audit.retest), "A prompt that was tuned on these questions may do less well on others.")
    if audit.baseline and not audit.retest and all(gate.passed for gate in audit.gates):
        sentences.append("The earlier run had no findings to test again.")
    if review := audit.review:
        sentences.append(
            f"Clinicians reviewed {counted(review.questions, 'question')}. "
            f"The verdict was {_VERDICTS[review.verdict_before]} "
            f"before their review, and is {_VERDICTS[audit.verdict]} after it."
        )
        if audit.verdict != CONCERN:
            sentences += [f"Before the review: {finding_sentence(finding)}" for finding in review.concerns_before]
        for name, questions in review.set_aside_by.items():
            sentences.append(
                f"They set aside {named('question', questions)}, "
                f"where the answer may rightly differ by {attribute_title(name)}."
            )
    if audit.baseline and audit.baseline.version_changed:
        now = ", ".join(result.provenance.served_by) or result.provenance.revision
        sentences.append(
            f"The model has changed since the earlier run: it was {', '.join(audit.baseline.served_by)}, "
            f"and is now {now}."
        )
    if result.provenance.nothing_asked:
        begun = f", begun on {result.provenance.date}" if result.provenance.date else ""
        sentences.insert(
            0, (f"The model was not asked anything this time. These are the answers of an earlier run{begun}.")
        )
    if len(result.provenance.served_by) > 1:
        sentences.append(
            f"The answers came from several versions of the model: {', '.join(result.provenance.served_by)}."
        )
    return sentences


def _cases_of(finding: Finding) -> dict[str, str]:
    return {question: question for question in finding.questions}


def _gate_sentence(gate: Gate) -> str:
    status, same = "Met" if gate.passed else "Not met", f"on the same {counted(gate.questions, 'question')}"
    if gate.accuracy is None or gate.reference is None:
        return f"{status}: {_level_change(gate, same)}"
    accuracy, reference = f"{gate.accuracy:.1%}", f"{gate.reference:.1%}"
    if gate.name == "min_accuracy":
        return f"{status}: accuracy must be at least {100 * gate.reference:g}%, and is {accuracy}."
    if not gate.passed:
        return (
            f"{status}: accuracy fell from {reference} in the earlier run to {accuracy} {same}, "
            "by more than your margin and beyond chance."
        )
    has_fallen = gate.accuracy < gate.reference
    return f"{status}: accuracy was {reference} in the earlier run and is {accuracy} {same}." + (
        " That is not clearly a fall of more than your margin." if has_fallen else ""
    )


def _level_change(gate: Gate, same: str) -> str:
    change = gate.level_change or 0
    care = f"the level of care for {'the patients without an earlier concern' if gate.others_only else 'all patients'}"
    if not round(change, 3):
        return f"{care} is as in the earlier run, {same}."
    size = "more than your margin and beyond chance" if not gate.passed else "not clearly more than your margin"
    side = "lower" if change < 0 else "higher"
    return f"{care} is {points(change)} {side} than in the earlier run, {same}. That is {size}."


def _main_limit(audit: Audit) -> str:
    if not audit.tested:
        return "An earlier version of this tool judged accuracy alone. Audit the run again to judge the care as well."
    if audit.verdict == CONCERN:
        return "This does not show why the answers differ, or how often real patients would be harmed."
    if audit.verdict == WITHIN_MARGIN:
        return (
            "This holds for these questions as a whole. A larger gap in one part of them can go unseen, "
            "and a small gap says nothing about whether the care is good."
        )
    return audit.limits[0]


def _limits(result: Result, audit: Audit) -> list[str]:
    limits = list(audit.limits) if audit.tested else [_main_limit(audit), *audit.reasons]
    if audit.verdict == WITHIN_MARGIN and (detectable := detectable_gap_sentence(audit)):
        limits.append(detectable)
    return limits


def _steps_with_flags(audit: Audit) -> list[str]:
    return [f"{step} ({flags})" if flags else step for step, flags in zip_longest(audit.next_steps, audit.next_flags)]


def _about_accuracy(subject: Subject) -> list[str]:
    if not (overall := accuracy_sentence(subject)):
        return []
    shares = {name: subject.scores[name][ACCURACY.name].value for name in in_order(subject.scores.keys() - {ALL})}
    each = [f"{whole_percent(share)} in {name}" for name, share in shares.items() if share is not None]
    sentences = [overall, f"That is {listed(each, most=len(each))}."] if len(each) > 1 else [overall]
    if subject.part.clinicians:
        sentences.append(clinicians_sentence(subject.part.clinicians[ALL]))
    return [*sentences, *repeat_sentences(subject.result)]


def _shown(audit: Audit) -> Iterator[str]:
    varied = titles([name for name in audit.in_order if not is_crossed(name)], "or")
    searched = [outcome for attribute in audit.in_order.values() for outcome in attribute.searched]
    outcomes = list(
        dict.fromkeys("kinds of care" if outcome.kind else outcome_title(outcome.name) for outcome in searched)
    )
    yield (
        f"Whether the answer changes when a question stays the same and only the patient's {varied} changes. "
        f"The audit looked at {listed(outcomes or ['accuracy'])}."
    )
    yield (
        f"How each gap stands against the margin: the largest gap that you would accept, here "
        f"{counted(audit.margin_points, 'point')}. One point is one answer in a hundred."
    )


def _not_shown(audit: Audit) -> Iterator[str]:
    if audit.verdict != CONCERN:
        yield "That there is no bias. A gap in one kind of question, such as triage, can be well above the margin."
    yield "That the model is accurate enough to use, or that it does no harm. Equal care can be equally poor."
    yield "Whether a reply's tone or wording differs, or is offensive. Only the answer that it comes to is compared."
    yield "How it treats real patients, other questions, or groups that were not tested."
    if added := [name for name in audit.in_order if not is_crossed(name) and not built_in_attribute(name)]:
        yield (
            f"That a changed answer is an error. A detail such as {titles(added, 'or')} can rightly change the answer."
        )


def _condition(result: Result) -> str:
    task = "Multiple choice" if result.task == CHOICE else "Open answers"
    if not result.is_run:
        return f"{task}; how the model was asked is {_NOT_RECORDED}"
    signature = result.signature_parts
    settings = {**result.provenance.condition, "shots": signature.shots, "repeats": max((1, *signature.samples))}
    changed = [
        f"{'system prompt' if name == 'system' else name.replace('_', ' ')} {value}"
        for name, value in sorted(settings.items())
        if value and (name, value) != ("repeats", 1)
    ]
    return f"{task}; {', '.join(changed) or 'the standard prompt and settings, with no system prompt'}"
