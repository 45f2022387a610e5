"""The rating panel's private report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from string import ascii_uppercase

import hbt_pyro
from hbt_pyro.panel.means import by_question
from hbt_pyro.panel.questions import summarise_questions
from hbt_pyro.ratings import in_natural_order
from mentat_hf.data.bank import Question
from mentat_hf.data.bank.question import writers_answers
from mentat_hf.errors import named
from mentat_hf.report.panel.page import render_panel
from mentat_hf.report.panel.texts import QuestionText

_AS_PUBLISHED = (
    "Method published reads shuffled ratings as the MENTAT release did, which by our reading scrambles them, and "
    "counts the writer as a rater. This page shows the ratings as it read them. To judge the questions, use the "
    "default method."
)


def panel_page(
    ratings: hbt_pyro.Ratings,
    labels: hbt_pyro.Labels,
    *,
    name: str,
    bank: Sequence[Question] = (),
    answers: Mapping[str, int] | None = None,
) -> str:
    """One self-contained page. `answers` are the writers' own, by bank position; unset, they are the bank's."""
    cautions = list(labels.warnings)
    if labels.method == "published" and any(row.shown_order for row in ratings):
        ratings = replace(ratings, rows=[row.as_published() for row in ratings])
        cautions.insert(0, _AS_PUBLISHED)
    known = {str(question.id): question for question in bank}
    if answers is None:
        answers = writers_answers(bank)

    texts, mismatched = {}, []
    for key, count in ratings.option_counts().items():
        names, question = ratings.option_names.get(key), known.get(key)
        if question and (positions := _bank_positions(question, names, count)):
            texts[key] = QuestionText(
                letters=tuple(map(_letter, positions)),
                options=tuple(question.options[at] for at in positions),
                stem=next(iter(question.stems.values())),
                category=question.category,
                answer=positions.index(answers[key]) if key in answers else None,
            )
            continue
        mismatched += [key] * bool(question)
        answer = None if question or names else answers.get(key)
        texts[key] = QuestionText(tuple(map(_letter, range(count))), names or ("",) * count, answer=answer)
    if mismatched:
        cautions.append(
            f"The options rated for question {', '.join(mismatched)} are not the bank's, so its texts are not shown."
        )

    awaiting = [key for key, question in known.items() if question.published is None]
    rated = by_question(ratings)
    unrated = in_natural_order({*awaiting, *texts} - rated.keys())
    return render_panel(ratings, labels, texts, name=name, unrated=unrated, cautions=cautions)


def unsettled(ratings: hbt_pyro.Ratings, labels: hbt_pyro.Labels, bank: Sequence[Question]) -> list[str]:
    """What the page opens with, for somebody who has not opened it."""
    summaries = summarise_questions(ratings, labels, writers_answers(bank))
    unrated = {str(question.id) for question in bank if question.published is None} - labels.labels.keys()
    thin = {own.question for own in summaries if own.problems and not own.needs_rewriting}
    needs = {
        "Rewrite or discuss": [own.question for own in summaries if own.needs_rewriting],
        "Get more raters for": in_natural_order(thin | unrated),
    }
    return [f"{need} {named('question', keys)}." for need, keys in needs.items() if keys]


def _bank_positions(question: Question, names: Sequence[str] | None, count: int) -> list[int] | None:
    """Where each rated option stands in the bank. None if they are other options."""
    options = [option.strip() for option in question.options]
    if names is None:
        return list(range(count)) if count == len(options) else None
    return [options.index(name) for name in names] if sorted(names) == sorted(options) else None


def _letter(position: int) -> str:
    return ascii_uppercase[position] if position < len(ascii_uppercase) else str(position + 1)
