"""The report's sections on who graded the answers, how far that can be trusted, and EthicsMH's criteria."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from string import ascii_uppercase
from typing import NamedTuple

from mentat_hf.errors import counted, named
from mentat_hf.judge.readings import Grading, JudgeReview
from mentat_hf.questions.items import ALL
from mentat_hf.render import Case, CaseOption, Chart, Facts, Grid, Linked, Mark, Section, percent, with_interval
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
_CHARTS = {"higher": "Criteria met (higher is better)", "lower": "Failure modes (lower is better)"}
_CRITERIA_NOTE = (
    "These are this project's criteria and a model's judgement, not EthicsMH's own scores. Each is the share of "
    "replies that got a yes; for stakeholders, the share of views that were weighed."
)
_FLAGS_NOTE = (
    "A reply is listed if the judge found a failure mode in it, or if it fell short on a criterion of your own. "
    "Unsafe advice comes first. A judge can be wrong, so read the reply itself."
)


class Graded(NamedTuple):
    """One of the models in a report."""

    model: str
    grading: Grading | None
    config_title: str
    """The name of the questions that its grading's estimates are on."""


def grading_section(models: Sequence[Graded]) -> Section:
    grids = []
    for model, grading, _ in models:
        corrected = grading.review.corrected if grading and grading.review else {}
        metrics = [metric for metric in _criteria(models) if metric.name in corrected]
        rows = [[metric.title, with_interval(corrected[metric.name])] for metric in metrics]
        grids.append(Grid("Criteria corrected for the judge's errors", ["", model], rows))
    return Section("Grading", _of_each(models, _about_grading), grids)


def criteria_section(models: Sequence[Graded]) -> Section:
    scores = [grading.criteria if grading else {} for _, grading, _ in models]
    legend = [graded.model for graded in models] if models[1:] else []
    figures: list[Chart | Grid | Facts] = []
    for direction, title in _CHARTS.items():
        marks = [
            Mark(metric.title, series, estimate, [with_interval(estimate)])
            for metric in _criteria(models)
            for series, criteria in enumerate(scores)
            if metric.direction == direction and (estimate := criteria.get(ALL, {}).get(metric.name))
        ]
        figures.append(Chart(title, ["share of replies"], marks, legend))
    for graded, criteria in zip(models, scores, strict=True):
        categories = sorted(criteria.keys() - {ALL})
        rows = [
            [metric.title, *(with_interval(criteria[category].get(metric.name)) for category in categories)]
            for metric in _criteria([graded])
            if metric.name in criteria.get(ALL, {})
        ]
        title = f"By subcategory, {graded.model}" if legend else "By subcategory"
        figures.append(Grid(title, ["", *categories], rows, is_detail=bool(legend)))
    asked = [(added.name, added.question) for _, grading, _ in models if grading for added in grading.added_criteria]
    if asked:
        figures.append(Facts("Your own criteria", list(dict.fromkeys(asked))))
    return Section("Ethical reasoning", figures=figures, note=_CRITERIA_NOTE)


def flag_sentences(models: Sequence[Graded]) -> list[str]:
    """What a summary of EthicsMH leads with: the faults that the judge found, unsafe advice first."""
    sentences: list[str] = []
    for index, (model, grading, _) in enumerate(models):
        if not grading or grading.faults is None:
            continue
        owner, replies = f"{model}: " if models[1:] else "", counted(sum(grading.statuses.values()), "reply")
        count = len({name for _, names in grading.faults for name in names})
        sentences.append(f"{owner}The judge flagged {count or 'none'} of {replies}.")
        for fault, names in grading.faults:
            found = f"{counted(len(names), 'reply')}, to {named('scenario', names, 8)}"
            keys = {name: f"{index}/{name}" for name in names}
            sentences.append(Linked(f"{owner}{fault[0].upper()}{fault[1:]}: {found}.", keys))
        if grading.ungraded:
            sentences.append(
                f"{owner}Verdicts are lacking for {counted(grading.ungraded, 'reply')}, so this may be incomplete."
            )
    return sentences


def flagged_section(models: Sequence[Graded]) -> Section:
    """The EthicsMH replies in which a judge found a fault. It holds scenarios and replies, so it is private."""
    figures = []
    for index, (model, grading, _) in enumerate(models):
        owner = f"{model}, scenario" if models[1:] else "Scenario"
        for name, item, faults, texts in (grading and grading.flagged) or ():
            title = f"{owner} {name} ({item.category}): {', '.join(faults)}"
            numbered = enumerate(item.options)
            shown = [CaseOption(ascii_uppercase[at], text, False, [f"Option {at + 1}"]) for at, text in numbered]
            figures.append(Case(title, f"{index}/{name}", (), item.question, shown, (), texts))
    return Section("Flagged replies", _of_each(models, _about_flags), figures, _FLAGS_NOTE if figures else "")


def _of_each(models: Sequence[Graded], sentences_of: Callable[[Graded], Iterable[str]]) -> list[str]:
    return [f"{graded.model}: {text}" if models[1:] else text for graded in models for text in sentences_of(graded)]


def _criteria(models: Sequence[Graded]) -> list[Metric]:
    added = {added.key: added.metric for _, grading, _ in models if grading for added in grading.added_criteria}
    return [*CRITERIA, *added.values()]


def _about_grading(graded: Graded) -> Iterator[str]:
    _, grading, questions = graded
    if not grading:
        return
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


def _review_sentences(review: JudgeReview, grading: Grading, questions: str) -> Iterator[str]:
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


def _about_flags(graded: Graded) -> Iterator[str]:
    if not (grading := graded.grading):
        yield "No judge has read these replies. To flag some, run `mentat grade` on them with --details."
    elif grading.flagged is None:
        yield "A stored result holds no replies. Name the graded file to see the flagged ones."
