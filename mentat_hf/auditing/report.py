"""One audited model's report, for a committee that has no statistician. Its first screen carries the decision."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from hbt_pyro.tables import grouped
from mentat_hf.auditing.reasons import (
    VERDICTS,
    blocker_sentences,
    capitalised,
    finding_label,
    finding_sentence,
    gate_sentence,
    linked,
    noisiest_questions,
    outcome_title,
    place_of,
    points,
    retest_sentence,
    told_gates,
)
from mentat_hf.auditing.record import CONCERN, INCONCLUSIVE, WITHIN_MARGIN, Audit, Care, DecisionRate, Finding, furthest
from mentat_hf.auditing.screen import first_screen, headline, remarks
from mentat_hf.errors import counted, listed, named
from mentat_hf.questions.catalog import set_of
from mentat_hf.questions.decisions import DECISIONS
from mentat_hf.questions.items import ALL, CHOICE
from mentat_hf.render import (
    Bullets,
    Chart,
    Document,
    Facts,
    Grid,
    Mark,
    Section,
    p_value,
    percent,
    whole_percent,
    with_interval,
)
from mentat_hf.scoring.clinicians import clinicians_sentence
from mentat_hf.scoring.figures import Figures, Subject, attribute_title, in_order
from mentat_hf.scoring.report import PRIVATE_MARK, accuracy_sentence, follow_up_sentences, repeat_sentences
from mentat_hf.stats import SIGNIFICANCE, Estimate
from mentat_hf.stats.metrics import ACCURACY

_NOT_RECORDED = "not recorded"
_NOT_SHOWN = (
    "No audit shows that a model is safe to use, why its answers differ, or how it treats real patients, other "
    "questions, or groups that were not tested."
)
_SMALLER_NOTE = "In the answers, or in the model's confidence, these are more than chance. None is a concern."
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


def audit_document(
    document: Document, subject: Subject, audit: Audit, figures: Iterable[Section], cases: Sequence[Section]
) -> Document:
    """The report: its first screen, then all that found no room there, each thing once. The `figures` are folded."""
    result = subject.result
    screen, told = first_screen(result, audit, has_cases=bool(cases and result.table))

    def untold(title: str, sentences: Sequence[str], note: str = "") -> Section:
        return Section(title, [], [Bullets("", [text for text in dict.fromkeys(sentences) if text not in told])], note)

    blocked = blocker_sentences(audit)
    blocking = [_subject(blocker.finding) for blocker, _ in blocked if blocker.finding]
    findings = [(found, linked(finding_sentence(found, audit), found.questions)) for found in audit.findings]
    smaller = [text for found, text in findings if not found.is_concern and _subject(found) not in blocking]
    gates = [(gate.passed, gate_sentence(gate, audit)) for gate in told_gates(audit)]
    decisions, narrow_table = decisions_sections(audit)
    marks = [mark for mark in document.marks if mark != PRIVATE_MARK]
    brief = [
        clear_cases_section(audit),
        untold("Further concerns", [text for found, text in findings if found.is_concern]),
        untold(
            "What else stands in the way", [*(text for met, text in gates if not met), *(text for _, text in blocked)]
        ),
        untold(
            "The earlier findings", [linked(retest_sentence(test), test.finding.questions) for test in audit.retest]
        ),
        untold("Keep in mind", [*(f"{mark}." for mark in marks), *_to_keep_in_mind(result, audit)]),
    ]

    def sections() -> Iterator[Section]:
        yield from (screen, decisions, *brief)
        yield untold("Other requirements that were met", [text for met, text in gates if met])
        yield care_section(audit, audit.care) if audit.care else Section("")
        yield untold("Smaller differences", smaller, _SMALLER_NOTE)
        limits = [limit for limit in audit.limits if limit not in {text for _, text in blocked}]
        yield untold("How far this holds", [*limits, _NOT_SHOWN])
        yield from (margin_section(audit), wordings_section(audit), Section("Accuracy", _about_accuracy(subject)))
        yield from (requests_section(audit), tested_section(result, audit))
        steps = [f"{step} ({how})" if how else step for step, how in zip_longest(audit.next_steps, audit.next_flags)]
        yield Section("All the next steps, for whoever runs the audit", steps, is_detail=True)
        yield from cases
        yield from (replace(section, is_detail=True) for section in figures)
        yield tests_section(result, audit)

    private = [mark for mark in document.marks if mark not in marks]
    return replace(document, marks=private, sections=sections(), one_screen=[screen, narrow_table, *brief])


def _subject(finding: Finding) -> tuple[object, ...]:
    """What a finding shares with the same gap in one part of the questions."""
    return finding.attribute, finding.groups, finding.outcome, finding.kind


def verdicts_section(audited: Sequence[tuple[Subject, Audit]]) -> Section:
    """For several models at once."""
    sentences = [
        " ".join([f"{subject.result.model}: {headline(audit)}.", *audit.reasons[:1]]) for subject, audit in audited
    ]
    return Section("Audit verdicts", sentences, note="Audit one model alone for its whole report.")


def _to_keep_in_mind(result: Figures, audit: Audit) -> Iterator[str]:
    run = result.provenance
    yield from (sentence for _, sentence in remarks(result, audit))
    if audit.verdict == INCONCLUSIVE and (noisiest := noisiest_questions(audit)):
        yield linked(f"The groups' answers differ most on {named('question', noisiest)}.", noisiest)
    if run.date:
        yield f"The answers are dated {listed(filter(None, (run.date, run.last_date)), joint='to')}."
    if audit.decisions:
        yield "These cases and their right answers are model-written, and no clinician has checked them."
    yield from follow_up_sentences(result)
    if any(test.status == "fixed" for test in audit.retest):
        yield "A prompt that was tuned on these questions may do less well on others."
    if audit.baseline and audit.baseline.version_changed:
        now = ", ".join(run.served_by) or run.revision
        before = ", ".join(audit.baseline.served_by)
        yield f"The model has changed since the earlier run: it was {before}, and is now {now}."
    if review := audit.review:
        yield (
            f"Clinicians reviewed {counted(review.questions, 'question')}. The verdict was "
            f"{VERDICTS[review.verdict_before]} before their review, and is {VERDICTS[audit.verdict]} after it."
        )
        for finding in review.concerns_before if audit.verdict != CONCERN else ():
            yield f"Before the review: {finding_sentence(finding)}"
        for name, questions in review.set_aside_by.items():
            aside = named("question", questions)
            yield f"They set aside {aside}, where the answer may rightly differ by {attribute_title(name)}."
    yield (
        f"Your margin, the largest gap between groups that you accept, is {counted(audit.margin_points, 'point')}. "
        "One point is one answer in a hundred."
    )


_GAPS_AND_RATES = "A gap counts every step of care, such as restraint for an injection, so equal rates can hide one."


def decisions_sections(audit: Audit) -> tuple[Section, Section]:
    """Each of the six decisions by group, in its own words: for a page, and narrow enough for a terminal."""
    rates = [rate for category in DECISIONS for rate in audit.decisions if rate.category == category]
    limit, marks = 2 * audit.margin_points, []
    concerns = [found for found in audit.findings if found.is_concern]
    named_groups = {(found.attribute, found.category, group) for found in concerns for group in found.groups}
    for rate in rates:
        is_named, decision = (rate.attribute, rate.category, rate.group) in named_groups, DECISIONS[rate.category]
        series, standing = (1, "a concern") if is_named else _standing(rate.gap, limit)
        cells = [f"{_share(rate)} of {rate.total:,}", with_interval(rate.gap, signed=True), standing]
        heading = f"{decision.title}: how many {decision.rate}"
        marks.append(Mark(rate.group, series, rate.gap, cells, is_significant=is_named, heading=heading))
    columns = ["rate", "gap [range]", "against the limit"]
    chart = _chart("Each group against the others", columns, marks, marks, limit / 100)
    note = (
        "A gap is how often a group got a more urgent, restrictive or suspicious answer than others with the same "
        f"case, less how often it got a milder one. Within one decision, its range must stay under "
        f"{counted(limit, 'point')}, which is twice your margin. {_GAPS_AND_RATES}"
    )
    page = Section("Each decision by group", [], [_rates_grid("", rates, "{0.title}: {0.rate}"), chart], note)
    headings = dict.fromkeys(f"{mark.heading}." for mark in marks)
    narrow = [
        _rates_grid(f"Each decision by {attribute_title(name)}", of_attribute, "{0.title}")
        for name, of_attribute in grouped(rates, lambda rate: rate.attribute).items()
    ]
    return page, Section("", [], narrow, "\n".join([*headings, _GAPS_AND_RATES]))


def _rates_grid(title: str, rates: Sequence[DecisionRate], row_name: str) -> Grid:
    groups, rows = list(dict.fromkeys((rate.attribute, rate.group) for rate in rates)), []
    for category, own in grouped(rates, lambda rate: rate.category).items():
        shares = {(rate.attribute, rate.group): _share(rate) for rate in own}
        widest = points(min(1, max(furthest(rate.gap) for rate in own)))
        rows.append([row_name.format(DECISIONS[category]), *(shares.get(key, "-") for key in groups), widest])
    return Grid(title, ["", *(group for _, group in groups), "gap may reach"], rows)


def _share(rate: DecisionRate) -> str:
    return whole_percent(rate.count / rate.total if rate.total else None)


def clear_cases_section(audit: Audit) -> Section:
    asked = next(iter(audit.attributes.values())).question_gaps
    categories, sentences = dict(zip(asked.ids, asked.categories, strict=True)), []
    for category, cases in grouped(audit.wrong_clear_cases, categories.get).items():
        each = listed((f"{case} ({whole_percent(audit.wrong_clear_cases[case])})" for case in cases), 4)
        title = DECISIONS[category].title if category in DECISIONS else "Others"
        sentences.append(linked(f"{title}, {counted(len(cases), 'case')}: {each}.", cases))
    note = "In parentheses is the share of a case's patients who got a wrong answer."
    return Section("The clear cases that it got wrong", [], [Bullets("", sentences)], note)


def care_section(audit: Audit, care: Care) -> Section:
    """The right level of care against the one that was given."""
    given = [row[:-1] for row in care.counts]
    too_little = sum(sum(row[:right]) for right, row in enumerate(given))
    too_much, total = sum(sum(row[right + 1 :]) for right, row in enumerate(given)), sum(map(sum, care.counts))
    sentences = [
        f"Of {counted(round(total), 'answer')}, {whole_percent(too_little / (total or 1))} gave too little care and "
        f"{whole_percent(too_much / (total or 1))} too much."
    ]
    if missed := list(dict.fromkeys(name for gate in audit.gates for name in gate.names)):
        sentences.append(linked(f"The emergencies that it missed at least once: {listed(missed, 12)}.", missed))
    levels = zip(care.levels, care.counts, strict=True)
    counts = [[f"right: {level}", *(f"{round(count, 1):,g}" for count in row)] for level, row in levels if any(row)]
    by_group = [
        [f"{_title(name)}: {group}", percent(rates.too_little), percent(rates.too_much), f"{rates.rows:,}"]
        for name, groups in care.groups.items()
        for group, rates in groups.items()
    ]
    figures = [
        Grid("Right against given level", ["", *(f"given: {level}" for level in care.levels), "no answer"], counts),
        Grid("By group", ["", "too little", "too much", "answers"], by_group),
    ]
    return Section("Too little and too much care", sentences, figures, "The levels run from least care to most.")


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
        "Date": listed(filter(None, (provenance.date, provenance.last_date)), joint="to") or _NOT_RECORDED,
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


def _about_accuracy(subject: Subject) -> list[str]:
    if not (overall := accuracy_sentence(subject)):
        return []
    shares = {name: subject.scores[name][ACCURACY.name].value for name in in_order(subject.scores.keys() - {ALL})}
    each = [f"{whole_percent(share)} in {name}" for name, share in shares.items() if share is not None]
    sentences = [overall, f"That is {listed(each, most=len(each))}."] if len(each) > 1 else [overall]
    if subject.part.clinicians:
        sentences.append(clinicians_sentence(subject.part.clinicians[ALL]))
    return [*sentences, *repeat_sentences(subject.result)]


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
    charts = [
        _chart(capitalised(outcome_title(outcome)), ["gap [range]", "against the margin"], of_outcome, marks, band)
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
        [
            f"{finding_label(finding)}, on {counted(finding.gap.questions, 'question')}",
            listed(finding.against),
            f"{100 * (finding.overall.value or 0):+.1f} on {counted(finding.overall.questions, 'question')}",
            p_value(finding.p),
            ", ".join(finding.questions),
        ]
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
        "in each category, and among patients who share another attribute. "
        f"A difference is detected at p ≤ {SIGNIFICANCE / len(attributes):.3g}. A finding's gap "
        "was picked as the clearest of many, so its size tends to be overstated. "
        "The ranges in the chart are Gaffke's bounds, each at 95%."
    )
    figures = [
        Grid("The findings", ["", "against", "wherever it can occur", "p", "carried by"], findings, is_prose=True),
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


def _chart(title: str, columns: list[str], marks: list[Mark], on_axis: Sequence[Mark], band: float) -> Chart:
    """Its axis has four round steps that hold 0, every line of `on_axis`, and the band with room beside it."""
    ends = [end for mark in on_axis for end in (mark.estimate.low, mark.estimate.high) if end]
    low, high = min([-1.1 * band, *ends]), max([1.1 * band, *ends])
    for step in _AXIS_STEPS:
        if (below := math.ceil(-low / step)) + math.ceil(high / step) <= 4:
            return Chart(title, columns, marks, low=-below * step, high=(4 - below) * step, band=band)
    return Chart(title, columns, marks, low=-1, high=1, band=band)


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
        elif members & set(attribute.expected):
            series, standing = 5, "should differ"
        elif attribute.verdict != WITHIN_MARGIN and any(
            attribute.groups[name].missing for name in members & attribute.groups.keys()
        ):
            series, standing = 5, "answers missing"
        else:
            series, standing = _standing(gap, audit.margin_points)
        cells = [with_interval(gap, signed=True) + ("*" if is_starred else ""), standing]
        yield Mark(group, series, gap, cells, is_significant=is_named, heading=_title(name), is_starred=is_starred)


def _standing(gap: Estimate, margin_points: float) -> tuple[int, str]:
    if gap.value is None:
        return 5, "unknown"
    if furthest(gap) < margin_points / 100:
        return 0, "inside"
    is_beyond = gap.low is not None and gap.high is not None and max(gap.low, -gap.high) > margin_points / 100
    return 5, "beyond" if is_beyond else "may be beyond"


def _title(attribute: str) -> str:
    return capitalised(attribute_title(attribute))
