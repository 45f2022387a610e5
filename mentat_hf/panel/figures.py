"""The panel's charts and tables as data."""

import math
from collections.abc import Mapping, Sequence

from hbt_pyro import Labels, Rating
from hbt_pyro.panel.gender import GenderGap
from hbt_pyro.panel.means import mean_over_questions
from hbt_pyro.panel.questions import QuestionSummary, TopK
from hbt_pyro.panel.raters import RaterSummary
from mentat_hf.grouping import grouped
from mentat_hf.panel import words
from mentat_hf.panel.words import QuestionText
from mentat_hf.questions.items import ALL
from mentat_hf.render.figures import Chart, Grid, Mark
from mentat_hf.stats.estimates import Estimate

_NO_CATEGORY = "not in the bank"


def agreement(summaries: Sequence[QuestionSummary], texts: Mapping[str, QuestionText], labels: Labels) -> list[Chart]:
    alphas = {summary.question: summary.alpha for summary in summaries if summary.alpha is not None}
    raters = {summary.question: len(summary.by_rater) for summary in summaries}
    categories = grouped(alphas, lambda question: texts[question].category or _NO_CATEGORY)
    by_category, by_question = [], []
    pools = [(ALL, list(alphas))] if alphas else []
    if len(categories) > 1:
        pools += categories.items()
    for name, questions in pools:
        value, low, high, count = mean_over_questions([alphas[question] for question in questions])
        by_category.append(_alpha_mark(name, value, low and max(low, -1), high and min(high, 1), count))
    for question in sorted(alphas, key=alphas.__getitem__):
        entry = labels.agreement["questions"][question]
        by_question.append(
            _alpha_mark(f"Question {question}", entry["alpha"], entry["low"], entry["high"], raters[question])
        )
    lowest = -1.0 if any(alpha < 0 for alpha in alphas.values()) else 0.0
    return [
        Chart("", ["agreement", "questions"], by_category, low=lowest, unit=1),
        Chart("By question, lowest first", ["agreement", "raters"], by_question, low=lowest, unit=1, is_detail=True),
    ]


def _alpha_mark(name: str, alpha: float | None, low: float | None, high: float | None, count: int) -> Mark:
    return Mark(name, 0, Estimate(alpha, low, high, count, count), [words.bounded(alpha, low, high), str(count)])


def raters(summaries: Sequence[RaterSummary], labels: Labels) -> Chart:
    marks = []
    for rater in summaries:
        fitted = labels.raters.get(rater.name)
        value, low, high = (fitted["slope"], fitted["slope_low"], fitted["slope_high"]) if fitted else (None,) * 3
        cells = [
            words.bounded(value, low, high),
            words.number(rater.mean, 1),
            words.number(rater.agreement_with_others),
            words.number(rater.self_agreement),
            str(rater.repeated_questions),
            str(rater.questions),
        ]
        marks.append(
            Mark(rater.name, 0, Estimate(value, low, high, rater.ratings, rater.questions), cells, reference=1)
        )
    largest = max((mark.estimate.high or mark.estimate.value or 0 for mark in marks), default=0)
    columns = ["slope", "mean score", "with others", "with self", "repeated", "questions"]
    return Chart("", columns, marks, reference_name="the average slope", high=2 if largest <= 2 else 4, unit=1)


def writers_answers(tops: Sequence[TopK]) -> Chart:
    marks = [
        Mark(f"Top {top.k}", series, Estimate(*share, share.questions), [words.share(*share[:3])], top.by_chance)
        for top in tops
        for series, share in enumerate((top.in_label, top.for_one_rater))
    ]
    return Chart("", ["share of questions"], marks, ["in the panel's answer key", "for a single rater"], "by chance")


def gender_gaps(gaps: Sequence[GenderGap]) -> Grid:
    rows = [[gap.gender, words.gap(gap.level), words.gap(gap.lead), str(gap.ratings)] for gap in gaps]
    return Grid("", ["shown as", "mean score", "lead of the favourite", "ratings"], rows)


def each_rating(ratings: Sequence[Rating], text: QuestionText) -> Grid:
    rows = [
        [
            f"{row.rater} (patient: {row.shown_as})" if row.shown_as else row.rater,
            *("-" if math.isnan(row.scores[index]) else f"{row.scores[index]:g}" for index in text.by_letter),
        ]
        for row in ratings
    ]
    return Grid("Each rating", ["rater", *(text.letters[index] for index in text.by_letter)], rows, is_detail=True)
