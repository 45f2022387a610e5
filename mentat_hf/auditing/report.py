"""One audited model's report, for a committee that has no statistician. Its first screen carries the decision."""

import math
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from mentat_hf.auditing.reasons import (
    capitalised,
    finding_label,
    finding_sentence,
    outcome_title,
    place_of,
    points,
    retest_sentence,
    titles,
)
from mentat_hf.auditing.record import (
    CONCERN,
    INCONCLUSIVE,
    WITHIN_MARGIN,
    AttributeAudit,
    Audit,
    Finding,
    Gate,
    built_in_attribute,
    furthest,
)
from mentat_hf.errors import counted, listed, named
from mentat_hf.questions.catalog import set_of
from mentat_hf.questions.items import ALL, CHOICE, is_crossed
from mentat_hf.render import (
    Chart,
    Facts,
    Grid,
    Linked,
    Lists,
    Mark,
    Section,
    p_value,
    percent,
    whole_percent,
    with_interval,
)
from mentat_hf.scoring.clinicians import clinicians_sentence
from mentat_hf.scoring.figures import Figures, Subject, attribute_title, in_order
from mentat_hf.scoring.report import accuracy_sentence, follow_up_sentences, repeat_sentences
from mentat_hf.stats import SIGNIFICANCE, Estimate
from mentat_hf.stats.metrics import ACCURACY

_NOT_RECORDED = "not recorded"
_MOST_STEPS = 3
_POOR_ACCURACY = 0.5
_VERDICTS = {CONCERN: "a concern", INCONCLUSIVE: "inconclusive", WITHIN_MARGIN: "within your margin"}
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
            [limit for limit in audit.limits if limit != _main_limit(audit)],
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
    limits = audit.limits if audit.verdict != CONCERN else [_main_limit(audit)]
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


def verdicts_section(audited: Sequence[tuple[Subject, Audit]]) -> Section:
    """For several models at once."""
    sentences = []
    for subject, audit in audited:
        why = _leading_sentences(subject.result, audit) or audit.reasons[:1]
        sentences.append(" ".join([f"{subject.result.model}: {headline(subject, audit)}.", *why]))
    return Section("Audit verdicts", sentences, note="Audit one model alone for its whole report.")


def meaning_section(audit: Audit) -> Section:
    lists = [("It shows", list(_shown(audit))), ("It does not show", list(_not_shown(audit)))]
    return Section("What this does and does not show", figures=[Lists("", lists)])


def tested_section(result: Figures, audit: Audit) -> Section:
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
    what = listed([outcome_title(outcome) for outcome in sorted(bounded)], joint="or")
    return f"Within your margin{only}: no group's overall {what} is {margin} or more from the others'"


def _tone(subject: Subject, audit: Audit) -> str:
    if not all(gate.passed for gate in audit.gates):
        return CONCERN
    accuracy = _accuracy(subject)
    is_poor = audit.at_chance or (accuracy is not None and accuracy < _POOR_ACCURACY)
    return INCONCLUSIVE if audit.verdict == WITHIN_MARGIN and is_poor else audit.verdict


def _accuracy(subject: Subject) -> float | None:
    return subject.scores[ALL][ACCURACY.name].value if subject.scores else None


def _leading_sentences(result: Figures, audit: Audit) -> list[str]:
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
    outcomes = list(dict.fromkeys(outcome_title(outcome.name) for outcome in searched))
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


def _condition(result: Figures) -> str:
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


def tests_section(result: Figures, audit: Audit) -> Section:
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
    return (0, "inside") if furthest(gap) < margin_points / 100 else (5, "may be beyond")


def _title(attribute: str) -> str:
    return capitalised(attribute_title(attribute))
