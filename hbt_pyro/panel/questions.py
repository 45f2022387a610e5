"""Each question's ratings in brief, what is wrong with it, and where the panel puts its writer's answer."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from hbt_pyro.fitting import Labels, defined, interval_alpha
from hbt_pyro.panel.means import ByRater, Mean, by_question, mean_of_rated, rater_means, share_of_questions
from hbt_pyro.ratings import Ratings, in_natural_order

# Rules of thumb. They point at questions to look at, and are not tests.
FEWEST_RATERS = 3
ENOUGH_RATERS = 5
"""From here on, a split is more likely to lie in the question than in the size of the panel."""
LOW_ALPHA = 0.4
MIDDLE = 50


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
    means: tuple[float | None, ...]
    alpha: float | None
    suspects: tuple[str, ...]
    """Those of its raters who count in the means and in alpha, but in nothing below."""
    raters: int
    """Those who scored the least-rated option."""
    best_mean: float | None
    top: int
    """The label's top option, or with suspects the others' favourite."""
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


def summarise_questions(
    ratings: Ratings, labels: Labels, answers: Mapping[str, int], suspects: Collection[str] = ()
) -> list[QuestionSummary]:
    """`answers` are the writers', as 0-based indexes. A question is not blamed for what `suspects` made of it."""
    questions, out_of_100 = by_question(ratings), is_out_of_100(ratings)
    return [
        _summary(question, questions[question], labels, answers.get(question), suspects, out_of_100)
        for question in in_natural_order(questions)
    ]


def is_out_of_100(ratings: Ratings) -> bool:
    """A table may use another scale, such as 1 to 5, whose middle is not known."""
    scores = _all_scores(ratings)
    return min(scores) == 0 and 10 < max(scores) <= 100


def score_range(ratings: Ratings) -> tuple[float, float]:
    scores = _all_scores(ratings)
    return (0, 100) if is_out_of_100(ratings) else (min(scores), max(scores))


def _all_scores(ratings: Ratings) -> list[float]:
    """With 0, which every scale is taken to include."""
    return [0, *(score for row in ratings for score in row.scores if not np.isnan(score))]


def _summary(
    question: str, by_rater: ByRater, labels: Labels, answer: int | None, suspects: Collection[str], out_of_100: bool
) -> QuestionSummary:
    all_scores, p = rater_means(by_rater), np.array(labels.labels[question]["p"])
    scores = all_scores[[rater not in suspects for rater in by_rater]]
    raters = int((~np.isnan(scores)).sum(axis=0).min())
    best_mean = float(np.nanmax(mean_of_rated(scores))) if len(scores) else None
    wins = (scores[:, :, None] > scores[:, None, :]).sum(axis=0)
    # An option that is known to be wrong has no mass, and is neither the top nor its rival.
    options = [option for option in range(len(p)) if p[option] > 0]
    top = int(p.argmax())
    if len(scores) < len(all_scores):
        top = max(options, key=lambda option: ((wins[option] > wins[:, option]).sum(), p[option]))
    lead = wins[top] - wins[:, top]
    rival = min(set(options) - {top}, key=lambda option: (lead[option], -p[option], option), default=None)

    problems = []
    if raters < FEWEST_RATERS:
        problems.append(Problem.FEW_RATERS)
    if wins.any():
        if answer is not None and lead[answer] > 1:
            problems.append(Problem.WRITER_OUTVOTED)
            rival = answer
        if len(scores) > 1 and interval_alpha(scores, np.ones((1, len(scores))))[0] < LOW_ALPHA:
            problems.append(Problem.DISAGREEMENT)
        if rival is not None and lead[rival] <= 1 and raters > 1:
            problems.append(Problem.CLOSE_CALL)
        if out_of_100 and best_mean is not None and best_mean < MIDDLE:
            problems.append(Problem.NO_GOOD_OPTION)
    elif len(scores):
        problems.append(Problem.NO_PREFERENCE)
    return QuestionSummary(
        question=question,
        by_rater=by_rater,
        means=tuple(map(defined, mean_of_rated(all_scores))),
        alpha=labels.agreement["questions"][question]["alpha"] if len(by_rater) > 1 else None,
        suspects=tuple(rater for rater in by_rater if rater in suspects),
        raters=raters,
        best_mean=best_mean,
        top=top,
        rival=rival,
        votes=(0, 0) if rival is None else (int(wins[top, rival]), int(wins[rival, top])),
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
