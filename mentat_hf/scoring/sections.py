"""Each model's figures: the summary, accuracy, calibration and wording."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from mentat_hf.answers.responses import NO_ANSWER
from mentat_hf.errors import counted, listed
from mentat_hf.judge.readings import ScoreRange, is_half_graded
from mentat_hf.questions.items import ALL, CHOICE, CORRECTED, CUSTOM, PUBLISHED, STORED
from mentat_hf.render.figures import Chart, Figure, Grid, Mark, Reliability, Section
from mentat_hf.render.wording import (
    as_fraction,
    config_title,
    in_order,
    label_title,
    percent,
    shown_label_sets,
    with_interval,
)
from mentat_hf.results import Result, config_names, part_of, range_on
from mentat_hf.scoring.follow_up_section import follow_up_sentences
from mentat_hf.scoring.gap_sections import gap_sentences
from mentat_hf.scoring.subjects import Subject, configs_title, model_names, with_model
from mentat_hf.stats.estimates import UNDEFINED, Scores
from mentat_hf.stats.metrics import (
    ACCURACY,
    BRIER,
    CEILING,
    CROSS_ENTROPY,
    ECE,
    FROM_REFERENCE,
    MAJORITY_BASELINE,
    SOFT_ACCURACY,
    STAKEHOLDER_COVERAGE,
    WORDING,
    WORDING_NOTE,
    Metric,
)

_ANSWER_KEYS = {
    CORRECTED: "the corrected answer key",
    CUSTOM: "the answer key that was fitted to clinicians' ratings",
    STORED: "the answer key that was stored with the replies",
}
_ACCURACY_NOTE = "Accuracy is how often the model chose the best answer in the answer key."
_BASELINE_NOTE = (
    ' "Commonest position" is what a model would score by always giving the one answer, or letter, that is most '
    "often right."
)
_SOFT_NOTE = (
    " Soft accuracy gives partial credit where clinicians disagreed, so the most that is possible can be under 100%."
)
_CALIBRATION_METRICS = (CROSS_ENTROPY, BRIER, ECE)
_CALIBRATION_NOTE = (
    "Lower is better. One confidently wrong answer can raise cross-entropy and the Brier score a long way."
)
_WORDING_NOTE = (
    "The MENTAT paper's scores are distances from the reference text, or between a model's own samples, "
    f"where 0 means identical. {WORDING_NOTE}"
)


def summary_section(subjects: Sequence[Subject]) -> Section:
    sentences = [with_model(sentence, subject, subjects) for subject in subjects for sentence in _sentences(subject)]
    return Section("Summary", sentences)


def accuracy_sentence(subject: Subject) -> str | None:
    """The figure to quote, or why not to quote it. None where there is no accuracy."""
    result = subject.result
    accuracy = subject.scores[ALL][ACCURACY.name] if subject.scores else UNDEFINED
    if accuracy.value is None:
        return None
    if possible := range_on(result, subject.config):
        accuracy = possible.at_least
        share = f"between {whole_percent(possible.lowest.value)} and {whole_percent(possible.highest.value)}"
    else:
        share = whole_percent(accuracy.value)
    chose = "The model chose" if result.task == CHOICE else "According to the judge, the model gave"
    asked, made_from = counted(accuracy.questions, "question"), ""
    if accuracy.rows > accuracy.questions:
        asked, made_from = counted(accuracy.rows, "prompt"), f", made from {asked}"
    interval = "" if accuracy.low is None else f" ({whole_percent(accuracy.low)} to {whole_percent(accuracy.high)})"
    by_labels = "" if result.label_set == PUBLISHED else f", going by {_ANSWER_KEYS[result.label_set]}"
    sentences = [f"{chose} the best answer for {share} of {asked}{interval}{made_from}{by_labels}."]
    if possible:
        sentences.append("The figure is a range because the judge gave no verdict on some replies.")
    if subject.part.missing_rows or is_half_graded(result.grading, result.task):
        sentences.append("This is a partial result, so do not quote it.")
    elif result.signature_parts.limit or result.signature_parts.categories:
        sentences.append("Only some of the questions were asked, so do not quote it.")
    elif result.benchmark.is_sample:
        sentences.append("These are only the sample's questions, so do not quote it.")
    return " ".join(sentences)


def whole_percent(share: float | None) -> str:
    """Only all is 100%, and only none is 0%."""
    if share is None:
        return "-"
    return f"{share:.1%}" if 0 < round(share, 9) < 0.005 or 0.995 <= round(share, 9) < 1 else f"{share:.0%}"


def unanswered_sentence(result: Result) -> str | None:
    if result.grading:
        statuses = result.grading.statuses
        count, among = sum(statuses.get(status.value, 0) for status in NO_ANSWER), sum(statuses.values())
    elif max((1, *result.signature_parts.samples)) > 1 and result.unanswered_rows:
        return f"For {result.unanswered_rows} of {counted(result.rows, 'prompt')}, no reply had a readable answer."
    else:
        count, among = result.unanswered_rows, result.rows
    if not count:
        return None
    verb = "was" if count == 1 else "were"
    return f"{count:,} of {counted(among, 'reply')} {verb} refused, cut off or without a readable answer."


def repeat_sentences(result: Result) -> Iterator[str]:
    if repeated := result.repeat_flip_rate.get(ALL):
        asked = "Asked the same prompt twice" if result.task == CHOICE else "In two samples for one prompt"
        yield f"{asked}, the model chose differently in {with_interval(repeated)} of pairs."


class _Series(NamedTuple):
    name: str
    scores: Scores
    ranges: Mapping[str, ScoreRange]
    """Of accuracy, in each category that has ungraded replies."""


def accuracy_section(subjects: Sequence[Subject]) -> Section:
    """One model: its label sets share a chart. Several: the models do, under the labels that were asked for."""
    first, where = subjects[0].result, f"on {configs_title(subjects)}"
    if len(subjects) > 1:
        series = [_Series(subject.result.model, subject.scores, _ranges(subject)) for subject in subjects]
        titles = dict.fromkeys(label_title(subject.result, subject.result.label_set) for subject in subjects)
        where = f"{where}, by the {' or '.join(titles)}"
    else:
        series = [_under_labels(subjects[0], name) for name in shown_label_sets(first)]
    has_ranges = any(one.ranges for one in series)
    accuracy = _accuracy(series, where)
    soft = _soft_accuracy(series, f"{where}, graded replies only" if has_ranges else where)
    note = _ACCURACY_NOTE
    if MAJORITY_BASELINE.title in accuracy.columns:
        note += _BASELINE_NOTE
    if soft:
        note += _SOFT_NOTE
    if has_ranges:
        note += " A range allows for the ungraded replies. Every other figure leaves them out, so do not quote it."
    return Section("Accuracy by category", figures=[accuracy, soft, _by_config(subjects)], note=note)


def _under_labels(subject: Subject, label_set: str) -> _Series:
    """A result keeps the range of its accuracy only under the labels that were asked for."""
    title, scores, ranges = label_title(subject.result, label_set), subject.scores_under(label_set), _ranges(subject)
    if ranges and label_set != subject.result.label_set:
        return _Series(f"{title}, graded only", scores, {})
    return _Series(title, scores, ranges)


def _ranges(subject: Subject) -> dict[str, ScoreRange]:
    categories = subject.scores if subject.result.grading else {}
    return {name: ends for name in categories if (ends := range_on(subject.result, subject.config, name))}


def calibration_section(subjects: Sequence[Subject]) -> Section:
    several = len(subjects) > 1
    rows = []
    for subject in subjects:
        if not subject.scores or subject.scores[ALL][ECE.name].value is None:
            continue
        for category in [ALL] if several else in_order(subject.scores):
            cells = [with_interval(subject.scores[category][metric.name], metric) for metric in _CALIBRATION_METRICS]
            rows.append([subject.result.model if several else category, *cells])
    where = configs_title(subjects)
    is_pooled = not all(part_of(subject.result, subject.config) for subject in subjects)
    figures: list[Figure] = [
        Grid(f"Probabilities on {where}", ["", *(metric.title for metric in _CALIBRATION_METRICS)], rows),
        Reliability(
            f"Confidence on {'all the question sets' if is_pooled else where}: points below the diagonal are "
            "overconfident, and larger ones hold more rows",
            [subject.part.calibration for subject in subjects],
            model_names(subjects),
        ),
    ]
    return Section("Calibration", figures=figures, note=_CALIBRATION_NOTE)


def texts_section(subjects: Sequence[Subject]) -> Section:
    return Section(
        "Wording of the open answers",
        figures=[_wording_chart(subjects, metric) for metric in WORDING],
        note=_WORDING_NOTE,
    )


def _sentences(subject: Subject) -> Iterator[str]:
    result = subject.result
    if accuracy := accuracy_sentence(subject):
        yield accuracy
    if unanswered := unanswered_sentence(result):
        yield unanswered
    yield from follow_up_sentences(result)
    texts = subject.part.freeform.get(ALL, {})
    if against_experts := [
        f"{metric.title} {with_interval(texts[metric.name], metric)}"
        for metric in (*FROM_REFERENCE.values(), STAKEHOLDER_COVERAGE)
        if metric.name in texts and texts[metric.name].value is not None
    ]:
        yield f"Distance in wording from the reference text, which is not correctness: {'; '.join(against_experts)}."
    yield from repeat_sentences(result)
    yield from gap_sentences(result)
    if usage := [counted(n, name.replace("_", " ").removesuffix("s")) for name, n in sorted(result.usage.items())]:
        yield f"The saved replies took {listed(usage)}."


def _accuracy(series: Sequence[_Series], where: str) -> Chart:
    has_baseline = any(MAJORITY_BASELINE.name in scores.get(ALL, {}) for _, scores, _ in series)
    marks = []
    for index, (_, scores, ranges) in enumerate(series):
        for category in in_order(scores):
            accuracy, baseline = scores[category][ACCURACY.name], scores[category].get(MAJORITY_BASELINE.name)
            shown = as_fraction(accuracy)
            if ends := ranges.get(category):
                accuracy = ends.at_least
                shown = f"{percent(accuracy.value)} to {with_interval(replace(accuracy, value=ends.highest.value))}"
            cells = [shown, with_interval(baseline)] if has_baseline else [shown]
            marks.append(Mark(category, index, accuracy, cells, baseline.value if baseline else None))
    columns = [ACCURACY.title, MAJORITY_BASELINE.title] if has_baseline else [ACCURACY.title]
    return Chart(f"Accuracy {where}", columns, marks, [name for name, *_ in series], "always the commonest position")


def _soft_accuracy(series: Sequence[_Series], where: str) -> Chart:
    marks = []
    for index, (_, scores, _) in enumerate(series):
        for category in in_order(scores):
            soft, ceiling = scores[category][SOFT_ACCURACY.name], scores[category][CEILING.name]
            shown = f"{with_interval(soft)} of a possible {percent(ceiling.value)}"
            marks.append(Mark(category, index, soft, [shown], ceiling.value))
    if all(mark.reference in (1, None) for mark in marks):  # Without partial credit, it only repeats accuracy.
        marks = []
    return Chart(f"Soft accuracy {where}", [SOFT_ACCURACY.title], marks, [name for name, *_ in series], CEILING.title)


def _by_config(subjects: Sequence[Subject]) -> Chart:
    marks = []
    for index, result in enumerate(subject.result for subject in subjects):
        if not result.choice_by_config:
            continue
        for config in config_names(result):
            accuracy = result.choice_by_config[config][result.label_set][ALL][ACCURACY.name]
            title = config_title(result, config)
            label = title if title.endswith(config) else f"{title} ({config})"
            marks.append(Mark(label, index, accuracy, [as_fraction(accuracy)]))
    return Chart("Accuracy on each question set", [ACCURACY.title], marks, model_names(subjects), is_detail=True)


def _wording_chart(subjects: Sequence[Subject], metric: Metric) -> Chart:
    marks = [
        Mark(category, index, estimate, [with_interval(estimate, metric)])
        for index, subject in enumerate(subjects)
        for category in in_order(subject.part.freeform)
        if (estimate := subject.part.freeform[category].get(metric.name)) and estimate.value is not None
    ]
    limit = math.ceil(max([1.0, *(mark.estimate.high or mark.estimate.value or 0 for mark in marks)]))
    return Chart(metric.title, ["mean"], marks, model_names(subjects), high=limit, unit=100 if metric.in_percent else 1)
