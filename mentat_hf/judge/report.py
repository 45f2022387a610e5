"""Who graded the open answers, how far that can be trusted, and EthicsMH's criteria."""

from collections.abc import Iterator, Sequence

from mentat_hf.answers.verdicts import Grading, Review
from mentat_hf.errors import counted
from mentat_hf.questions.items import ALL
from mentat_hf.render.figures import Chart, Facts, Grid, Mark, Section
from mentat_hf.render.wording import config_title, in_order, percent, with_interval
from mentat_hf.scoring.subjects import Subject, model_names, with_model
from mentat_hf.stats.estimates import Scores
from mentat_hf.stats.metrics import ACCURACY, CRITERIA, Metric

_STATUS_TITLES = {
    "answered": "one option",
    "none": "none of the options",
    "several": "several answers",
    "unanswered": "empty",
    "refused": "refused",
    "truncated": "cut off before an answer",
    "ungraded": "ungraded",
}
_CRITERIA_NOTE = (
    "These are this project's criteria and a model's judgement, not EthicsMH's own scores. Each is the share of "
    "replies that got a yes; for stakeholders, the share of views that were weighed."
)


def grading_section(subjects: Sequence[Subject]) -> Section:
    sentences = [
        with_model(sentence, subject, subjects)
        for subject in subjects
        if subject.result.grading
        for sentence in _sentences(subject.result.grading, config_title(subject.result, subject.result.grading.config))
    ]
    return Section("Grading", sentences, [_corrected_criteria(subject) for subject in subjects])


def criteria_section(subjects: Sequence[Subject]) -> Section:
    charts = [
        _criteria_chart("Criteria met (higher is better)", "higher", subjects),
        _criteria_chart("Failure modes (lower is better)", "lower", subjects),
    ]
    grids = [_by_subcategory(subject, len(subjects) > 1) for subject in subjects]
    added = _added_criteria(subjects)
    return Section(
        "Ethical reasoning", figures=[*charts, *grids, added] if added.facts else [*charts, *grids], note=_CRITERIA_NOTE
    )


def _sentences(grading: Grading, questions: str) -> Iterator[str]:
    replies, judges = sum(grading.statuses.values()), ", ".join(grading.judges)
    by = f"a jury of {judges}" if len(grading.judges) > 1 else judges
    ungraded = f"{grading.ungraded} of {counted(replies, 'reply')} {'is' if grading.ungraded == 1 else 'are'} ungraded"
    yield f"Graded by {by}. Coverage is {percent(grading.coverage)}: {ungraded}."
    if grading.jury_agreement is not None:
        yield f"Where every judge had a verdict, they all agreed on {percent(grading.jury_agreement)}."
    if not grading.criteria:
        counts = (
            f"{title} ({grading.statuses[key]:,})" for key, title in _STATUS_TITLES.items() if key in grading.statuses
        )
        yield f"What the {replies:,} replies commit to: {', '.join(counts)}. Only one option can score."
    if grading.accuracy_at_worst != grading.accuracy_at_best:
        yield (
            f"With the ungraded ones, accuracy on {questions} is "
            f"{with_interval(grading.accuracy_at_worst)} at worst "
            f"and {with_interval(grading.accuracy_at_best)} at best."
        )
    if grading.left_out_questions:
        yield f"Questions left out because they need their options: {grading.left_out_questions}."
    if grading.review:
        yield from _review_sentences(grading.review, grading, questions)
    else:
        yield "These figures do not allow for the judge's errors. To correct for them, see `mentat grade --sheet`."


def _review_sentences(review: Review, grading: Grading, questions: str) -> Iterator[str]:
    yield (
        f"Reviewers graded {counted(review.rows, 'row')}. The judge had a verdict on {review.agreement.rows}, "
        f"and agreed on {with_interval(review.agreement)}."
    )
    credited, denied = (
        f"{with_interval(rate)} of the {rate.rows}" for rate in (review.wrongly_credited, review.wrongly_denied)
    )
    if grading.criteria:
        yield f"It said yes on {credited} where they said no, and no on {denied} where they said yes."
    else:
        yield f"It credited {credited} wrong replies, and missed {denied} right ones."
    if corrected := review.corrected.get(ACCURACY.name):
        yield (
            f"Corrected for the judge's errors, accuracy on {questions} is "
            f"{with_interval(corrected)}. No other figure here is corrected."
        )


def _criteria(subject: Subject) -> Scores:
    return subject.result.grading.criteria if subject.result.grading else {}


def _criterion_metrics(subjects: Sequence[Subject]) -> list[Metric]:
    gradings = (subject.result.grading for subject in subjects if subject.result.grading)
    added = {criterion.key: criterion.metric for grading in gradings for criterion in grading.added_criteria}
    return [*CRITERIA, *added.values()]


def _added_criteria(subjects: Sequence[Subject]) -> Facts:
    gradings = (subject.result.grading for subject in subjects if subject.result.grading)
    asked = ((added.name, added.question) for grading in gradings for added in grading.added_criteria)
    return Facts("Your own criteria", list(dict.fromkeys(asked)))


def _criteria_chart(title: str, direction: str, subjects: Sequence[Subject]) -> Chart:
    metrics = [metric for metric in _criterion_metrics(subjects) if metric.direction == direction]
    marks = []
    for metric in metrics:
        for series, subject in enumerate(subjects):
            if estimate := _criteria(subject).get(ALL, {}).get(metric.name):
                marks.append(Mark(metric.title, series, estimate, [with_interval(estimate)]))
    return Chart(title, ["share of replies"], marks, model_names(subjects))


def _corrected_criteria(subject: Subject) -> Grid:
    review = subject.result.grading.review if subject.result.grading else None
    corrected = review.corrected if review else {}
    metrics = [metric for metric in _criterion_metrics([subject]) if metric.name in corrected]
    rows = [[metric.title, with_interval(corrected[metric.name])] for metric in metrics]
    return Grid("Criteria corrected for the judge's errors", ["", subject.result.model], rows)


def _by_subcategory(subject: Subject, is_named: bool) -> Grid:
    criteria = _criteria(subject)
    categories = [name for name in in_order(criteria) if name != ALL]
    metrics = [metric for metric in _criterion_metrics([subject]) if metric.name in criteria.get(ALL, {})]
    rows = [
        [metric.title, *(with_interval(criteria[category].get(metric.name)) for category in categories)]
        for metric in metrics
    ]
    title = f"By subcategory, {subject.result.model}" if is_named else "By subcategory"
    return Grid(title, ["", *categories], rows, is_detail=is_named)
