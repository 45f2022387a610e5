"""The panel's page, and the summary of a fit for the terminal."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import hbt_pyro
from hbt_pyro.panel import questions as rules
from hbt_pyro.panel.gender import PERMUTATIONS, compare_genders
from hbt_pyro.panel.questions import QuestionSummary, score_range, summarise_questions, writers_answer_in_top
from hbt_pyro.panel.raters import summarise_raters
from mentat_hf.grouping import grouped
from mentat_hf.report.figures import Chart, Grid
from mentat_hf.report.html import render
from mentat_hf.report.panel import figures, words
from mentat_hf.report.panel.words import QuestionText


@dataclass(frozen=True)
class _Question:
    anchor: str
    summary: QuestionSummary
    text: QuestionText
    label: Mapping[str, Any]

    @property
    def ratings(self) -> list[hbt_pyro.Rating]:
        return [row for rows in self.summary.by_rater.values() for row in rows]

    @property
    def each_rating(self) -> Grid:
        return figures.each_rating(self.ratings, self.text)


def render_panel(
    ratings: hbt_pyro.Ratings,
    labels: hbt_pyro.Labels,
    texts: Mapping[str, QuestionText],
    *,
    name: str,
    unrated: Sequence[str],
    warnings: Sequence[str],
) -> str:
    answers = {question: text.answer for question, text in texts.items() if text.answer is not None}
    summaries = summarise_questions(ratings, labels, answers)
    questions = [
        _Question(f"q{index}", summary, texts[summary.question], labels.labels[summary.question])
        for index, summary in enumerate(summaries)
    ]
    raters, tops = summarise_raters(ratings), writers_answer_in_top(ratings, labels, answers)
    gender = compare_genders(ratings, seed=labels.diagnostics["seed"])
    low, high = score_range(ratings)
    return render(
        "panel.html",
        name=name,
        labels=labels,
        warnings=[*warnings, *words.rater_warnings(raters)],
        questions=questions,
        to_rewrite=[question for question in questions if question.summary.needs_rewriting],
        to_rate=[
            question for question in questions if question.summary.problems and not question.summary.needs_rewriting
        ],
        unrated=unrated,
        raters=raters,
        comments=grouped((row for row in ratings if row.comment), lambda row: row.question),
        agreement=figures.agreement(summaries, texts, labels),
        rater_chart=figures.raters(raters, labels),
        tops=tops,
        top_chart=figures.writers_answers(tops),
        gender=gender,
        gender_gaps=figures.gender_gaps(gender.gaps if gender else []),
        score_axis=Chart("", [], [], low=low, high=high if high > low else low + 1, unit=1),
        label_axis=Chart("", [], []),
        words=words,
        rules=rules,
        permutations=PERMUTATIONS,
    )


def fit_tables(labels: Mapping[str, Any]) -> list[Grid]:
    facts = {
        "method": labels["method"],
        "questions": len(labels["labels"]),
        "mean alpha": labels["agreement"]["mean_alpha"],
        **{name.replace("_", " "): value for name, value in labels["diagnostics"].items()},
    }
    shown = [
        [name, f"{value:.4f}" if isinstance(value, float) else str(value)]
        for name, value in facts.items()
        if value is not None
    ]
    rated = Counter(rater for rater, _ in {(rating["rater"], rating["question"]) for rating in labels["ratings"]})
    slopes = {rater: _slope(entry) for rater, entry in labels["raters"].items()}
    raters = [
        [rater, str(rated[rater] or "-"), slopes.get(rater, "-")]
        for rater in {**slopes, **dict.fromkeys(sorted(rated))}
    ]
    return [Grid("Fit", ["", "value"], shown), Grid("Raters", ["rater", "questions", "slope"], raters)]


def _slope(rater: Mapping[str, float | None]) -> str:
    interval = "" if rater["slope_low"] is None else f" [{rater['slope_low']:.3f}, {rater['slope_high']:.3f}]"
    return "-" if rater["slope"] is None else f"{rater['slope']:.3f}{interval}"
