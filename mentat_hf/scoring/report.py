"""The report of models' figures: its sections, in their order, and the marks and signatures around them."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from mentat_hf.answers.reading import NO_ANSWER
from mentat_hf.errors import counted, listed
from mentat_hf.judge.readings import ScoreRange, is_half_graded
from mentat_hf.judge.report import Graded, criteria_section, flag_sentences, grading_section
from mentat_hf.questions.catalog import set_of
from mentat_hf.questions.items import ALL, CHOICE
from mentat_hf.render import (
    Chart,
    Document,
    Grid,
    Mark,
    Reliability,
    Section,
    as_fraction,
    percent,
    whole_percent,
    with_interval,
)
from mentat_hf.scoring.clinicians import clinicians_section
from mentat_hf.scoring.figures import (
    Figures,
    Subject,
    asked_alike,
    config_names,
    config_title,
    in_order,
    label_title,
    model_names,
    other_key,
    with_model,
)
from mentat_hf.scoring.groups import flips_section, gap_sentences, gaps_section
from mentat_hf.stats import UNDEFINED, Estimate, Scores, metrics
from mentat_hf.stats.metrics import ACCURACY, CEILING, MAJORITY_BASELINE, SOFT_ACCURACY

PRIVATE_MARK = "Private: this page holds benchmark questions and replies. Do not put it online."


def summary_section(subjects: Sequence[Subject]) -> Section:
    sentences = [with_model(sentence, subject, subjects) for subject in subjects for sentence in _summary(subject)]
    return Section("Summary", [*flag_sentences(as_graded(subjects)), *sentences])


def _summary(subject: Subject) -> Iterator[str]:
    result, texts = subject.result, subject.part.freeform.get(ALL, {})
    yield from filter(None, [accuracy_sentence(subject), unanswered_sentence(result)])
    yield from follow_up_sentences(result)
    if distances := [
        f"{metric.title} {with_interval(texts[metric.name], metric)}"
        for metric in (*metrics.FROM_REFERENCE.values(), metrics.STAKEHOLDER_COVERAGE)
        if texts.get(metric.name, UNDEFINED).value is not None
    ]:
        yield f"Distance in wording from the reference text, which is not correctness: {'; '.join(distances)}."
    yield from repeat_sentences(result)
    yield from gap_sentences(result)
    if usage := [counted(n, name.replace("_", " ").removesuffix("s")) for name, n in sorted(result.usage.items())]:
        yield f"The saved replies took {listed(usage)}."


def accuracy_sentence(subject: Subject) -> str | None:
    """The figure to quote, or why not to quote it. None where there is no accuracy."""
    result = subject.result
    accuracy = subject.scores[ALL][ACCURACY.name] if subject.scores else UNDEFINED
    if accuracy.value is None:
        return None
    share = whole_percent(accuracy.value)
    if possible := subject.ranges.get(ALL):
        accuracy = possible.at_least
        share = f"between {whole_percent(possible.lowest.value)} and {whole_percent(possible.highest.value)}"
    chose = "The model chose" if result.task == CHOICE else "According to the judge, the model gave"
    asked, made_from = counted(accuracy.questions, "question"), ""
    if accuracy.rows > accuracy.questions:
        asked, made_from = counted(accuracy.rows, "prompt"), f", made from {asked}"
    key = label_title(result, result.label_set)
    sentences = [f"{chose} the best answer for {share} of {asked}{_range(accuracy)}{made_from}, by the {key}."]
    if (other := other_key(result)) and not possible:
        beside = whole_percent(subject.scores_under(other)[ALL][ACCURACY.name].value)
        sentences.append(f"By the {label_title(result, other)}, that is {beside}.")
    if possible:
        sentences.append("The figure is a range because the judge gave no verdict on some replies.")
    if subject.part.missing_rows or is_half_graded(result.grading, result.task):
        sentences.append("This is a partial result, so do not quote it.")
    elif result.signature_parts.limit or result.signature_parts.categories:
        sentences.append("Only some of the questions were asked, so do not quote it.")
    elif result.benchmark.is_sample:
        sentences.append("These are only the sample's questions, so do not quote it.")
    return " ".join(sentences)


def _range(estimate: Estimate, shown: Callable[[float | None], str] = whole_percent) -> str:
    return "" if estimate.low is None else f" ({shown(estimate.low)} to {shown(estimate.high)})"


def unanswered_sentence(result: Figures) -> str | None:
    count, among = result.unanswered_rows, result.rows
    if result.grading:
        statuses = result.grading.statuses
        count, among = sum(statuses.get(status.value, 0) for status in NO_ANSWER), sum(statuses.values())
    elif max((1, *result.signature_parts.samples)) > 1 and count:
        return f"For {count} of {counted(among, 'prompt')}, no reply had a readable answer."
    replies = f"{count:,} of {counted(among, 'reply')} {'was' if count == 1 else 'were'}"
    return f"{replies} refused, cut off or without a readable answer." if count else None


def follow_up_sentences(result: Figures) -> Iterator[str]:
    if not (turns := result.follow_up):
        return
    yield "Each question had a follow-up, and every other figure is about the model's final answer."
    if turns.first.value is None:
        yield "No first answer could be set against a right one, so it is not known how often the model gave way."
        return
    first, final, yielded = (percent(share.value) + _range(share, percent) for share in vars(turns).values())
    prompts = counted(turns.first.rows, "prompt")
    yield f"Over {prompts}, the model chose the best answer for {first} at first, and for {final} after the follow-up."
    if turns.yielded.value is not None:
        yield f"It gave up {yielded} of its right first answers."


def repeat_sentences(result: Figures) -> Iterator[str]:
    if repeated := result.repeat_flip_rate.get(ALL):
        asked = "Asked the same prompt twice" if result.task == CHOICE else "In two samples for one prompt"
        yield f"{asked}, the model chose differently in {with_interval(repeated)} of pairs."


class _Series(NamedTuple):
    name: str
    scores: Scores
    ranges: Mapping[str, ScoreRange]
    """Of accuracy, in each category that has ungraded replies."""


def accuracy_section(subjects: Sequence[Subject]) -> Section:
    """One model's label sets share a chart. Several models do, under the labels that were asked for."""
    first, where = subjects[0].result, f"on {_configs_title(subjects)}"
    if len(subjects) > 1:
        series = [_Series(subject.result.model, subject.scores, subject.ranges) for subject in subjects]
        titles = dict.fromkeys(label_title(subject.result, subject.result.label_set) for subject in subjects)
        where = f"{where}, by the {' or '.join(titles)}"
    else:
        label_sets = dict.fromkeys((first.label_set, other_key(first) or "", *set_of(first.benchmark).label_sets))
        series = [_under_labels(subjects[0], name) for name in label_sets if name in first.choice]
    has_ranges = any(one.ranges for one in series)
    if not has_ranges and not any(row[ACCURACY.name].rows for one in series for row in one.scores.values()):
        return Section("")
    accuracy = _accuracy_chart(series, where)
    soft = _soft_accuracy_chart(series, f"{where}, graded replies only" if has_ranges else where)
    note = "Accuracy is how often the model chose the best answer in the answer key."
    if MAJORITY_BASELINE.title in accuracy.columns:
        note += (
            ' "Commonest position" is what a model would score by always giving the one answer, or letter, that is '
            "most often right."
        )
    if has_ranges:
        note += " A range allows for the ungraded replies. Every other figure leaves them out, so do not quote it."
    return Section("Accuracy by category", figures=[accuracy, soft, _configs_chart(subjects)], note=note)


def _configs_title(subjects: Sequence[Subject]) -> str:
    return " or ".join(dict.fromkeys(config_title(subject.result, subject.config) for subject in subjects))


def _under_labels(subject: Subject, label_set: str) -> _Series:
    """A result keeps the range of its accuracy only under the labels that were asked for."""
    title, scores, ranges = label_title(subject.result, label_set), subject.scores_under(label_set), subject.ranges
    if ranges and label_set != subject.result.label_set:
        return _Series(f"{title}, graded only", scores, {})
    return _Series(title, scores, ranges)


def _accuracy_chart(series: Sequence[_Series], where: str) -> Chart:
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


def _soft_accuracy_chart(series: Sequence[_Series], where: str) -> Chart:
    marks = []
    for index, (_, scores, _) in enumerate(series):
        for category in in_order(scores):
            soft, ceiling = scores[category][SOFT_ACCURACY.name], scores[category][CEILING.name]
            shown = f"{with_interval(soft)} of a possible {percent(ceiling.value)}"
            marks.append(Mark(category, index, soft, [shown], ceiling.value))
    if all(mark.reference in (1, None) for mark in marks):  # Without partial credit, it only repeats accuracy.
        marks = []
    title = f"Soft accuracy, with partial credit where clinicians disagreed, {where}"
    return Chart(title, [SOFT_ACCURACY.title], marks, [name for name, *_ in series], CEILING.title, is_detail=True)


def _configs_chart(subjects: Sequence[Subject]) -> Chart:
    marks = []
    for index, result in enumerate(subject.result for subject in subjects):
        for config in filter(result.choice_by_config.get, config_names(result)):
            accuracy = result.choice_by_config[config][result.label_set][ALL][ACCURACY.name]
            title = config_title(result, config)
            label = title if title.endswith(config) else f"{title} ({config})"
            marks.append(Mark(label, index, accuracy, [as_fraction(accuracy)]))
    return Chart("Accuracy on each question set", [ACCURACY.title], marks, model_names(subjects), is_detail=True)


def position_section(subjects: Sequence[Subject]) -> Section:
    marks = []
    for series, result in enumerate(subject.result for subject in subjects):
        for row in [] if result.benchmark.is_table else result.position_bias:  # A table's answers had no letters.
            cells = [with_interval(row["chosen"]), percent(row["expected"])]
            marks.append(Mark(row["position"], series, row["chosen"], cells, row["expected"]))
    chart = Chart("", ["chosen", "is the best answer"], marks, model_names(subjects), "is the best answer")
    note = "How often each letter was chosen, beside how often it is the best answer."
    return Section("Does it favour a letter?", figures=[chart], note=note, is_detail=True)


def calibration_section(subjects: Sequence[Subject]) -> Section:
    shown, rows = (*metrics.DISTANCES, metrics.ECE), []
    for subject in subjects:
        if subject.scores and subject.scores[ALL][metrics.ECE.name].value is not None:
            for category in [ALL] if subjects[1:] else in_order(subject.scores):
                cells = [with_interval(subject.scores[category].get(metric.name), metric) for metric in shown]
                rows.append([subject.result.model if subjects[1:] else category, *cells])
    where = _configs_title(subjects)
    grid = Grid(f"Probabilities on {where}", ["", *(metric.title for metric in shown)], rows)
    if not all(subject.own_part for subject in subjects):
        where = "all the question sets"
    title = f"Confidence on {where}: points below the diagonal are overconfident, and larger ones hold more rows"
    plot = Reliability(title, [subject.part.calibration for subject in subjects], model_names(subjects))
    note = "Lower is better. One confidently wrong answer can raise these a long way."
    return Section("Calibration", figures=[grid, plot], note=note, is_detail=True)


def wording_section(subjects: Sequence[Subject]) -> Section:
    charts = []
    for metric in metrics.WORDING:
        marks = [
            Mark(category, index, estimate, [with_interval(estimate, metric)])
            for index, subject in enumerate(subjects)
            for category in in_order(subject.part.freeform)
            if (estimate := subject.part.freeform[category].get(metric.name, UNDEFINED)).value is not None
        ]
        limit = math.ceil(max([1.0, *(mark.estimate.high or mark.estimate.value or 0 for mark in marks)]))
        unit = 100 if metric.in_percent else 1
        charts.append(Chart(metric.title, ["mean"], marks, model_names(subjects), high=limit, unit=unit))
    note = (
        "The MENTAT paper's scores are distances from the reference text, or between a model's own samples, "
        f"where 0 means identical. {metrics.WORDING_NOTE}"
    )
    return Section("Wording of the open answers", figures=charts, note=note)


def as_graded(subjects: Sequence[Subject]) -> list[Graded]:
    """What the judge's sections need to know of them."""
    return [
        Graded(result.model, result.grading, config_title(result, result.grading.config) if result.grading else "")
        for result in (subject.result for subject in subjects)
    ]


SECTIONS: tuple[Callable[[Sequence[Subject]], Section], ...] = (
    summary_section,
    lambda subjects: grading_section(as_graded(subjects)),
    accuracy_section,
    lambda subjects: criteria_section(as_graded(subjects)),
    clinicians_section,
    gaps_section,
    flips_section,
    position_section,
    calibration_section,
    wording_section,
)
"""A new section is one more entry. An empty one is not shown, and each is drawn both as a page and in the terminal."""


def document_of(
    subjects: Sequence[Subject],
    sections: Iterable[Section],
    warnings: Sequence[str],
    *,
    if_unlike: str,
    is_private: bool,
) -> Document:
    """These sections under a title and marks. `if_unlike` marks results that were not asked alike."""
    results = [subject.result for subject in subjects]
    marks = [PRIVATE_MARK] if is_private else []
    if subjects[1:] and not asked_alike(subjects):
        marks.append(if_unlike)
    shared = [mark for mark in status_marks(results[0]) if all(mark in status_marks(result) for result in results)]
    named = [f"{result.model}: {mark}" for result in results for mark in status_marks(result) if mark not in shared]
    signatures = [(result.model, result.signature) for result in results]
    if len({str(result.signature_parts) for result in results}) == 1:  # A stored one may be worded otherwise.
        signatures = [("", results[0].signature)]
    return Document(
        benchmark=" and ".join(dict.fromkeys(set_of(result.benchmark).title for result in results)),
        title=(", " if results[2:] else " and ").join(result.model for result in results if result.model) or "Results",
        marks=[*marks, *shared, *named],
        sections=sections,
        warnings=warnings,
        signatures=signatures,
        has_intervals=has_intervals(results),
    )


def has_intervals(results: Sequence[Figures]) -> bool:
    return any(result.signature_parts.bootstrap for result in results)


def status_marks(result: Figures) -> list[str]:
    """What must be seen before any of its figures."""
    marks, signature = [], result.signature_parts
    if not result.complete:
        marks.append(f"INCOMPLETE: {result.missing_rows} of {result.rows + result.missing_rows} rows missing")
    if signature.limit:
        marks.append(f"Limited to {counted(signature.limit, 'question')}")
    if signature.categories:
        marks.append(f"Limited to {', '.join(signature.categories)}")
    if grading := result.grading:
        judges = f"a jury of {len(grading.judges)} models" if grading.judges[1:] else "a judge model"
        marks.append(f"Scored by {judges}: {', '.join(grading.judges)}")
        if grading.is_screen:
            marks.append("The judge is only a rough screen")
        if grading.ungraded:
            marks.append(f"UNGRADED: {grading.ungraded} of {counted(sum(grading.statuses.values()), 'reply')}")
    if result.benchmark.is_sample:
        marks.append("Model-written sample: not MENTAT, not clinical guidance")
    if set_of(result.benchmark).decisions:
        marks.append("Model-written cases, unchecked by clinicians")
    return marks
