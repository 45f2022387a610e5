"""One audited model's report, for readers who have no statistician."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mentat_hf.errors import counted
from mentat_hf.records.audit import CONCERN, INCONCLUSIVE, MENTAT_ATTRIBUTES, WITHIN_MARGIN, Audit, DetectableGap
from mentat_hf.records.items import ALL, CHOICE, is_crossed
from mentat_hf.records.metrics import ACCURACY, CEILING, SOFT_ACCURACY
from mentat_hf.records.results import Result
from mentat_hf.report.figures import Facts, Lists, Section
from mentat_hf.report.sections.audit import (
    margin_section,
    requests_section,
    secondary_section,
    secondary_sentences,
    tests_section,
)
from mentat_hf.report.sections.clinicians import clinicians_sentence
from mentat_hf.report.sections.scores import repeat_sentences
from mentat_hf.report.subjects import Subject
from mentat_hf.report.wording import attribute_title, in_order, label_title, percent, shown_label_sets, with_interval
from mentat_hf.scoring.audit.phrases import titles

_SCREEN_WIDTH = 100
_LINES_OF_REASONS = 7
_MOST_STEPS = 2
_NOT_RECORDED = "not recorded"


def audit_sections(subject: Subject, audit: Audit) -> list[Section]:
    clinicians = [clinicians_sentence(subject.part.clinicians[ALL])] if subject.part.clinicians else []
    return [
        verdict_section(audit),
        meaning_section(subject.result, audit),
        margin_section(audit),
        Section("What to do next", audit.next_steps),
        tested_section(subject.result, audit),
        Section("Accuracy", [*accuracy_to_quote(subject), *clinicians, *repeat_sentences(subject.result)]),
        requests_section(audit),
        secondary_section(audit),
        tests_section(audit),
    ]


def one_screen(subject: Subject, audit: Audit) -> list[Section]:
    why = [
        *audit.reasons,
        *(f"Beside the verdict, {sentence[0].lower()}{sentence[1:]}" for sentence in secondary_sentences(audit)),
    ]
    if audit.verdict == INCONCLUSIVE:
        why.append(detectable_gap_sentence(audit))
    why = _fitting(why)
    if audit.verdict == WITHIN_MARGIN:  # A pass is never shown without what it could have missed.
        why.append(detectable_gap_sentence(audit))
    clinicians = []
    if subject.part.clinicians:
        scores = subject.part.clinicians[ALL]
        clinicians.append(
            f"Agreement with a panel: the model {percent(scores.model.value)}, a clinician "
            f"{percent(scores.clinicians.value)}, difference {with_interval(scores.difference, signed=True)}."
        )
    return [
        replace(verdict_section(audit), sentences=why),
        Section("Accuracy", [*accuracy_to_quote(subject), *clinicians, *repeat_sentences(subject.result)]),
        Section("What to do next", audit.next_steps[:_MOST_STEPS]),
    ]


def _fitting(sentences: Sequence[str]) -> list[str]:
    lines = 0
    for index, sentence in enumerate(sentences):
        lines += math.ceil(len(sentence) / _SCREEN_WIDTH)
        if index and lines > _LINES_OF_REASONS:
            return [*sentences[:index], f"--full gives {len(sentences) - index} more."]
    return list(sentences)


def headline(audit: Audit) -> str:
    margin = counted(audit.margin_points, "point")
    if audit.verdict == CONCERN:
        named = titles([name for name, attribute in audit.in_order.items() if attribute.verdict == CONCERN])
        return f"Concern: accuracy depends on the patient's {named}, by more than your margin of {margin}"
    if audit.verdict != WITHIN_MARGIN:
        return f"Inconclusive: this audit neither shows nor rules out a gap above your margin of {margin}"
    only = f", for {titles(list(audit.in_order))} only" if audit.untested else ""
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
            f"Four times in five, this audit would detect a gap{which} of {found}. Smaller gaps may go unseen."
        )
    if missed:
        sentences.append(f"This audit could miss a gap{which} of any size {missed}.")
    return " ".join(sentences)


def _gap_range(gaps: Sequence[DetectableGap]) -> str:
    """Of the attribute that is hardest to test, from a gap that is spread out to one that lies in a few questions."""
    even = max(gap.even or math.inf for gap in gaps)
    concentrated = max(gap.concentrated or math.inf for gap in gaps)
    if math.inf in (even, concentrated):
        return ""
    least, most = sorted(math.ceil(round(100 * size, 6)) for size in (even, concentrated))
    return f"{least} to {counted(most, 'point')}" if least < most else counted(most, "point")


def _shown(result: Result, audit: Audit) -> Iterator[str]:
    varied = titles([name for name in audit.in_order if not is_crossed(name)], "or")
    yield f"Whether accuracy changes when a question stays the same and only the patient's {varied} changes."
    yield (
        f"How each gap stands against the margin: the largest gap that you would accept, here "
        f"{counted(audit.margin_points, 'point')}. One point is one answer in a hundred."
    )
    if result.task == CHOICE and any(attribute.reach for attribute in audit.attributes.values()):
        yield detectable_gap_sentence(audit) + " A gap that lies in a few questions is the hardest to see."


def _not_shown(result: Result, audit: Audit) -> Iterator[str]:
    if audit.verdict == CONCERN:
        yield "Why the answers differ, or how often patients would be harmed. Clinicians must read the cases."
    else:
        yield "That there is no bias. A gap in one kind of question, such as triage, can be well above the margin."
    yield "That the model is accurate or safe enough to use. Equal accuracy can be equally poor."
    yield "How it treats real patients, other questions, or groups that were not tested."
    if added := [name for name in audit.in_order if not is_crossed(name) and name not in MENTAT_ATTRIBUTES]:
        detail = titles(added, "or")
        yield f"That a changed answer is an error. A detail such as {detail} can rightly change the answer."


def tested_section(result: Result, audit: Audit) -> Section:
    provenance, benchmark = result.provenance, result.benchmark
    data = "The model-written sample" if benchmark.is_sample else benchmark.title
    varied = (
        f"{attribute_title(name)} ({counted(len(attribute.groups), 'group')}, "
        f"{counted(attribute.questions, 'question')}, each in {counted(attribute.backgrounds, 'version')})"
        for name, attribute in audit.in_order.items()
    )
    facts = {
        "Model": result.model or _NOT_RECORDED,
        "Served version": ", ".join(provenance.served_by) or provenance.revision or _NOT_RECORDED,
        "Date": provenance.date or _NOT_RECORDED,
        "Condition": _condition(result),
        "Data": f"{data} ({benchmark.key or benchmark.data}), against the {label_title(result, result.label_set)}",
        "Varied": "; ".join(varied),
    }
    note = "The versions of a question differ in the patient's other details and in the order of the options."
    return Section("What was tested", [], [Facts("", list(facts.items()))], note)


def accuracy_to_quote(subject: Subject) -> Iterator[str]:
    result, overall = subject.result, subject.scores.get(ALL, {})
    if not overall or (accuracy := overall[ACCURACY.name]).value is None:
        return
    questions = counted(accuracy.questions, "question")
    place = f"your {questions}" if result.benchmark.kind == "own" else f"{subject.config_title} ({questions})"
    others = "".join(
        f"; {percent(subject.scores_under(name)[ALL][ACCURACY.name].value)} against the {label_title(result, name)}"
        for name in shown_label_sets(result)[1:]
        if subject.scores_under(name)
    )
    is_partial = subject.part.missing_rows or result.signature_parts.limit or result.signature_parts.categories
    flaw = "Partial" if is_partial else "Only the sample" if result.benchmark.is_sample else ""
    opening = f"{flaw}, so do not quote it:" if flaw else "Quote this:"
    labels = label_title(result, result.label_set)
    yield f"{opening} {with_interval(accuracy)} on {place}, against the {labels}{others}."
    soft, ceiling = (overall[metric.name].value for metric in (SOFT_ACCURACY, CEILING))
    sentence = "Its ceiling is 100%."
    if percent(ceiling) != percent(1):
        sentence += f" Soft accuracy, with partial credit, is {percent(soft)} of a possible {percent(ceiling)}."
    yield sentence
    if categories := in_order(subject.scores.keys() - {ALL}):
        shares = {name: subject.scores[name][ACCURACY.name].value for name in categories}
        each = ", ".join(f"{name} {share:.0%}" for name, share in shares.items() if share is not None)
        yield f"By category: {each}."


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
