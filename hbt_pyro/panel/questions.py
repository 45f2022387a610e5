"""Each question's ratings in brief, what is wrong with it, and where the panel puts its writer's answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from hbt_pyro.labels import Labels, defined
from hbt_pyro.panel.means import ByRater, Mean, by_question, mean_of_rated, rater_means, share_of_questions
from hbt_pyro.ratings import Ratings, in_natural_order

# Rules of thumb. They point at questions to look at, and are not tests.
FEWEST_RATERS = 3
ENOUGH_RATERS = 5
"""From here on, a split is more likely to lie in the question than in the size of the panel."""
LOW_ALPHA = 0.4


class Problem(Enum):
    FEW_RATERS = auto()
    NO_PREFERENCE = auto()
    DISAGREEMENT = auto()
    CLOSE_CALL = auto()
    WRITER_OUTVOTED = auto()
    NO_GOOD_OPTION = auto()


@dataclass(frozen=True)
class QuestionSummary:
    question: str
    by_rater: ByRater
    raters: int
    """Those who scored the least-rated option."""
    means: tuple[float | None, ...]
    alpha: float | None
    top: int
    """The label's top option."""
    rival: int | None
    """The option that the top one beats most narrowly, or the writer's answer if that lost."""
    votes: tuple[int, int]
    """How many raters put the top option above its rival, and how many below."""
    problems: tuple[Problem, ...]

    @property
    def needs_rewriting(self) -> bool:
        """Otherwise its problems, if it has any, call for more raters first."""
        plain = {Problem.NO_PREFERENCE, Problem.WRITER_OUTVOTED, Problem.NO_GOOD_OPTION}
        return bool(self.problems) and (
            self.raters >= ENOUGH_RATERS or (self.raters >= FEWEST_RATERS and not plain.isdisjoint(self.problems))
        )


def summarise_questions(ratings: Ratings, labels: Labels, answers: Mapping[str, int]) -> list[QuestionSummary]:
    """`answers` are the writers', as 0-based indexes, for the questions that have one."""
    questions = by_question(ratings)
    low, high = score_range(ratings)
    return [
        _summary(question, questions[question], labels, answers.get(question), (low + high) / 2)
        for question in in_natural_order(questions)
    ]


def score_range(ratings: Ratings) -> tuple[float, float]:
    """The scale, as far as the scores show it. It is taken to include 0."""
    scores = [0, *(score for row in ratings for score in row.scores if not np.isnan(score))]
    return min(scores), max(scores)


def _summary(question: str, by_rater: ByRater, labels: Labels, answer: int | None, middle: float) -> QuestionSummary:
    scores, p = rater_means(by_rater), np.array(labels.labels[question]["p"])
    means, raters, top = mean_of_rated(scores), int((~np.isnan(scores)).sum(axis=0).min()), int(p.argmax())
    alpha = labels.agreement["questions"][question]["alpha"] if len(by_rater) > 1 else None
    above, below = (scores[:, [top]] > scores).sum(axis=0), (scores[:, [top]] < scores).sum(axis=0)
    # An option that is known to be wrong has no mass, and is nobody's rival.
    rivals = [index for index in range(len(p)) if index != top and p[index] > 0]
    rival = min(rivals, key=lambda index: (above[index] - below[index], -p[index]), default=None)
    is_outvoted = answer is not None and above[answer] - below[answer] > 1
    is_close = rival is not None and above[rival] - below[rival] <= 1
    if is_outvoted:
        rival = answer
    is_flat = all(np.nanmax(row.scores) == np.nanmin(row.scores) for rows in by_rater.values() for row in rows)
    problems = []
    if raters < FEWEST_RATERS:
        problems.append(Problem.FEW_RATERS)
    if is_flat:
        problems.append(Problem.NO_PREFERENCE)
    if is_outvoted:
        problems.append(Problem.WRITER_OUTVOTED)
    if not is_flat:
        if alpha is not None and alpha < LOW_ALPHA:
            problems.append(Problem.DISAGREEMENT)
        if is_close and not is_outvoted and raters > 1:
            problems.append(Problem.CLOSE_CALL)
        if np.nanmax(means) < middle:
            problems.append(Problem.NO_GOOD_OPTION)
    return QuestionSummary(
        question=question,
        by_rater=by_rater,
        raters=raters,
        means=tuple(map(defined, means)),
        alpha=alpha,
        top=top,
        rival=rival,
        votes=(0, 0) if rival is None else (int(above[rival]), int(below[rival])),
        problems=tuple(problems),
    )


class TopK(NamedTuple):
    k: int
    in_label: Mean
    for_one_rater: Mean
    """Averaged over a rater's repeats, then over raters, then over questions."""
    by_chance: float


def writers_answer_in_top(ratings: Ratings, labels: Labels, answers: Mapping[str, int]) -> list[TopK]:
    """`answers` are 0-based indexes. There is one entry for each k short of all the options."""
    answered = {question: rows for question, rows in by_question(ratings).items() if question in answers}
    sizes = [len(labels.labels[question]["p"]) for question in answered]
    tops = []
    for k in range(1, max(sizes, default=0)):
        in_label, for_one_rater = [], []
        for question, by_rater in answered.items():
            in_label.append(credit(labels.labels[question]["p"], answers[question], k))
            whole = [[row for row in rows if not np.isnan(row.scores).any()] for rows in by_rater.values()]
            if raters := [
                np.mean([credit(row.scores, answers[question], k) for row in rows]) for rows in whole if rows
            ]:
                for_one_rater.append(float(np.mean(raters)))
        by_chance = float(np.mean([min(k / size, 1) for size in sizes]))
        tops.append(TopK(k, share_of_questions(in_label), share_of_questions(for_one_rater), by_chance))
    return tops


def credit(scores: Sequence[float], answer: int, k: int) -> float:
    """The chance that the answer is in the top k, if ties are broken at random."""
    above = sum(score > scores[answer] for score in scores)
    level = sum(score == scores[answer] for score in scores)
    return min(max((k - above) / level, 0), 1)
