"""Each question's ratings in brief, and what is wrong with it."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from hbt_pyro.labels import Labels, defined
from hbt_pyro.panel.means import Sittings, by_question, mean_of_rated, rater_means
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
    sittings: Sittings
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
    """`answers` are the writers' own, as 0-based indexes, for the questions that have one."""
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


def _summary(question: str, sittings: Sittings, labels: Labels, answer: int | None, middle: float) -> QuestionSummary:
    scores, p = rater_means(sittings), np.array(labels.labels[question]["p"])
    means, raters, top = mean_of_rated(scores), int((~np.isnan(scores)).sum(axis=0).min()), int(p.argmax())
    alpha = labels.agreement["questions"][question]["alpha"] if len(sittings) > 1 else None
    above, below = (scores[:, [top]] > scores).sum(axis=0), (scores[:, [top]] < scores).sum(axis=0)
    # An option that is known to be wrong has no mass, and is nobody's rival.
    rivals = [at for at in range(len(p)) if at != top and p[at] > 0]
    rival = min(rivals, key=lambda at: (above[at] - below[at], -p[at]), default=None)
    is_outvoted = answer is not None and above[answer] - below[answer] > 1
    is_close = rival is not None and above[rival] - below[rival] <= 1
    if is_outvoted:
        rival = answer
    is_flat = all(np.nanmax(row.scores) == np.nanmin(row.scores) for own in sittings.values() for row in own)
    found = {
        Problem.FEW_RATERS: raters < FEWEST_RATERS,
        Problem.NO_PREFERENCE: is_flat,
        Problem.WRITER_OUTVOTED: is_outvoted,
        Problem.DISAGREEMENT: not is_flat and alpha is not None and alpha < LOW_ALPHA,
        Problem.CLOSE_CALL: not is_flat and not is_outvoted and is_close and raters > 1,
        Problem.NO_GOOD_OPTION: not is_flat and np.nanmax(means) < middle,
    }
    return QuestionSummary(
        question=question,
        sittings=sittings,
        raters=raters,
        means=tuple(map(defined, means)),
        alpha=alpha,
        top=top,
        rival=rival,
        votes=(0, 0) if rival is None else (int(above[rival]), int(below[rival])),
        problems=tuple(problem for problem, holds in found.items() if holds),
    )
