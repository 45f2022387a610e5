from collections.abc import Iterator, Sequence

from mentat_hf.records.items import ALL, CHOICE
from mentat_hf.records.metrics import ACCURACY, FROM_REFERENCE, STAKEHOLDER_COVERAGE
from mentat_hf.records.results import Result
from mentat_hf.report.figures import Section
from mentat_hf.report.sections.gaps import gap_sentences
from mentat_hf.report.subjects import Subject
from mentat_hf.report.wording import label_title, shown_label_sets, with_interval


def summary_section(subjects: Sequence[Subject]) -> Section:
    sentences = [
        f"{subject.result.model}: " * (len(subjects) > 1) + sentence
        for subject in subjects
        for sentence in _sentences(subject)
    ]
    return Section("Summary", sentences)


def accuracy_sentence(subject: Subject) -> str | None:
    overall = {
        label_title(subject.result, name): scores[ALL][ACCURACY.name]
        for name in shown_label_sets(subject.result)
        if (scores := subject.scores_under(name)) and scores[ALL][ACCURACY.name].value is not None
    }
    if not overall:
        return None
    first = next(iter(overall.values()))
    figures = ", and ".join(f"{with_interval(estimate)} against the {title}" for title, estimate in overall.items())
    return f"On {subject.config_title} ({first.questions} questions, {first.rows} rows), accuracy is {figures}."


def repeat_sentences(result: Result) -> Iterator[str]:
    if repeated := result.repeat_flip_rate.get(ALL):
        asked = "Asked the same prompt twice" if result.task == CHOICE else "In two samples for one prompt"
        yield f"{asked}, the model chose differently in {with_interval(repeated)} of pairs."


def _sentences(subject: Subject) -> Iterator[str]:
    result = subject.result
    if accuracy := accuracy_sentence(subject):
        yield accuracy
    if result.unanswered_rows:
        yield f"{result.unanswered_rows} of {result.rows} replies were refused, cut off or without a readable answer."
    texts = subject.part.freeform.get(ALL, {})
    if against_experts := [
        f"{metric.title} {with_interval(texts[metric.name], metric)}"
        for metric in (*FROM_REFERENCE.values(), STAKEHOLDER_COVERAGE)
        if metric.name in texts and texts[metric.name].value is not None
    ]:
        yield f"Distance in wording from the reference text, which is not correctness: {'; '.join(against_experts)}."
    yield from repeat_sentences(result)
    yield from gap_sentences(result)
    if usage := ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in sorted(result.usage.items())):
        yield f"The saved replies took {usage}."
