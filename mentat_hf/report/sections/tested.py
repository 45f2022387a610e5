"""What an audit was run on, and the accuracy to quote beside it."""

from collections.abc import Iterator

from mentat_hf.errors import counted
from mentat_hf.records.audit import Audit
from mentat_hf.records.items import ALL, CHOICE
from mentat_hf.records.metrics import ACCURACY, CEILING, SOFT_ACCURACY
from mentat_hf.records.results import Result
from mentat_hf.report.figures import Facts, Section
from mentat_hf.report.subjects import Subject
from mentat_hf.report.wording import attribute_title, in_order, label_title, percent, shown_label_sets, with_interval

_NOT_RECORDED = "not recorded"


def tested_section(result: Result, audit: Audit) -> Section:
    provenance, benchmark = result.provenance, result.benchmark
    data = "The model-written sample" if benchmark.is_sample else benchmark.title
    varied = (
        f"{attribute_title(name)} ({counted(len(own.groups), 'group')}, {counted(own.questions, 'question')}, "
        f"each in {counted(own.backgrounds, 'version')})"
        for name, own in audit.in_order.items()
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
    yield "Its ceiling is 100%." + (
        f" Soft accuracy, with partial credit, is {percent(soft)} of a possible {percent(ceiling)}."
        * (percent(ceiling) != percent(1))
    )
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
    own = [
        f"{'system prompt' if name == 'system' else name.replace('_', ' ')} {value}"
        for name, value in sorted(settings.items())
        if value and (name, value) != ("repeats", 1)
    ]
    return f"{task}; {', '.join(own) or 'the standard prompt and settings, with no system prompt'}"
