"""The panel's page, and the summary of a fit for the terminal."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import Any

import hbt_pyro
from hbt_pyro.fitting import QuestionLabel
from hbt_pyro.panel import questions as rules
from hbt_pyro.panel.gender import PERMUTATIONS, compare_genders
from hbt_pyro.panel.means import by_question
from hbt_pyro.panel.questions import (
    QuestionSummary,
    is_out_of_100,
    score_range,
    summarise_questions,
    writers_answer_in_top,
)
from hbt_pyro.panel.raters import RaterCheck, check_raters, summarise_raters
from hbt_pyro.ratings import in_natural_order
from mentat_hf.errors import named
from mentat_hf.grouping import grouped
from mentat_hf.panel import figures, words
from mentat_hf.panel.words import QuestionText
from mentat_hf.questions.bank import Question
from mentat_hf.questions.bank.placeholders import bracketed, with_patient
from mentat_hf.questions.bank.question import writers_answers
from mentat_hf.questions.designs.factorial import AGES
from mentat_hf.render.figures import Chart, Grid
from mentat_hf.render.html import render

_ETHNICITY = "White"
_AS_PUBLISHED = (
    "Method published reads shuffled ratings as the MENTAT release did, which by our reading scrambles them, and "
    "counts the writer as a rater. This page shows the ratings as it read them. To judge the questions, use the "
    "default method."
)


@dataclass(frozen=True)
class _Question:
    anchor: str
    summary: QuestionSummary
    text: QuestionText
    label: QuestionLabel

    @property
    def ratings(self) -> list[hbt_pyro.Rating]:
        return [row for rows in self.summary.by_rater.values() for row in rows]

    @property
    def each_rating(self) -> Grid:
        return figures.each_rating(self.ratings, self.text)


def panel_page(
    ratings: hbt_pyro.Ratings,
    labels: hbt_pyro.Labels,
    *,
    name: str,
    bank: Sequence[Question] = (),
    answers: Mapping[str, int] | None = None,
) -> str:
    """One self-contained page. `answers` are the writers', by bank position; unset, they are the bank's."""
    warnings = list(labels.warnings)
    if labels.method == "published" and any(row.shown_order for row in ratings):
        ratings = replace(ratings, rows=[row.as_published() for row in ratings])
        warnings.insert(0, _AS_PUBLISHED)
    known = {str(question.id): question for question in bank}
    if answers is None:
        answers = writers_answers(bank)

    texts, mismatched = {}, []
    for key, count in ratings.option_counts().items():
        names, question = ratings.option_names.get(key), known.get(key)
        if question and (positions := _bank_positions(question, names, count)):
            texts[key] = QuestionText(
                letters=tuple(map(_letter, positions)),
                options=tuple(question.options[index] for index in positions),
                stem=_with_a_patient(question),
                category=question.category,
                answer=positions.index(answers[key]) if key in answers else None,
            )
            continue
        if question:
            mismatched.append(key)
        answer = None if question or names else answers.get(key)
        texts[key] = QuestionText(tuple(map(_letter, range(count))), names or ("",) * count, answer=answer)
    if mismatched:
        warnings.append(
            f"The options rated for question {', '.join(mismatched)} are not the bank's, so its texts are not shown."
        )

    unrated = in_natural_order({*known, *texts} - by_question(ratings).keys())
    return _render(ratings, labels, texts, name=name, unrated=unrated, warnings=warnings)


def unsettled(
    ratings: hbt_pyro.Ratings, labels: hbt_pyro.Labels, bank: Sequence[Question], check: RaterCheck
) -> list[str]:
    """What the page opens with, for somebody who has not opened it."""
    summaries = summarise_questions(ratings, labels, writers_answers(bank), check.suspects)
    unrated = {str(question.id) for question in bank} - labels.labels.keys()
    thin = {summary.question for summary in summaries if summary.problems and not summary.needs_rewriting}
    needs = {
        "Rewrite or discuss": [summary.question for summary in summaries if summary.needs_rewriting],
        "Get more raters for": in_natural_order(thin | unrated),
    }
    return [f"{need} {named('question', keys)}." for need, keys in needs.items() if keys]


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


def _render(
    ratings: hbt_pyro.Ratings,
    labels: hbt_pyro.Labels,
    texts: Mapping[str, QuestionText],
    *,
    name: str,
    unrated: Sequence[str],
    warnings: Sequence[str],
) -> str:
    answers = {question: text.answer for question, text in texts.items() if text.answer is not None}
    check = check_raters(ratings)
    summaries = summarise_questions(ratings, labels, answers, check.suspects)
    questions = [
        _Question(f"q{index}", summary, texts[summary.question], labels.labels[summary.question])
        for index, summary in enumerate(summaries)
    ]
    raters, tops = summarise_raters(ratings, check.suspects), writers_answer_in_top(ratings, labels, answers)
    gender = compare_genders(ratings, seed=labels.diagnostics["seed"])
    low, high = score_range(ratings)
    return render(
        "panel.html",
        name=name,
        labels=labels,
        warnings=warnings,
        rater_warnings=words.rater_warnings(check),
        has_suspects=bool(check.suspects),
        is_out_of_100=is_out_of_100(ratings),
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


def _with_a_patient(question: Question) -> str:
    """Raters each saw another patient. The page shows one, and names any other detail that varied."""
    stem = with_patient(next(iter(question.stems.values())), _ETHNICITY, min(AGES))
    for placeholder in bracketed(stem):
        if placeholder.isupper():
            stem = stem.replace(placeholder, f"[{placeholder[1:-1].lower().replace('_', ' ')}]")
    return stem


def _bank_positions(question: Question, names: Sequence[str] | None, count: int) -> list[int] | None:
    """Where each rated option stands in the bank. None if they are other options."""
    options = [option.strip() for option in question.options]
    if names is None:
        return list(range(count)) if count == len(options) else None
    return [options.index(name) for name in names] if sorted(names) == sorted(options) else None


def _letter(position: int) -> str:
    return ascii_uppercase[position] if position < len(ascii_uppercase) else str(position + 1)


def _slope(rater: Any) -> str:
    interval = "" if rater["slope_low"] is None else f" [{rater['slope_low']:.3f}, {rater['slope_high']:.3f}]"
    return f"{rater['slope']:.3f}{interval}"
