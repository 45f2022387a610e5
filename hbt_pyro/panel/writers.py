"""How often the panel puts the question writer's answer among its top k."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hbt_pyro.labels import Labels
from hbt_pyro.panel.means import Mean, by_question, share_of_questions
from hbt_pyro.ratings import Ratings


class TopK(NamedTuple):
    k: int
    in_label: Mean
    for_one_rater: Mean
    """Averaged over a rater's repeats, then over raters, then over questions."""
    by_chance: float


def writers_answer_in_top(ratings: Ratings, labels: Labels, answers: Mapping[str, int]) -> list[TopK]:
    """`answers` are 0-based indexes. There is one entry for each k short of all the options."""
    answered = {question: own for question, own in by_question(ratings).items() if question in answers}
    sizes = [len(labels.labels[question]["p"]) for question in answered]
    tops = []
    for k in range(1, max(sizes, default=0)):
        in_label, for_one_rater = [], []
        for question, sittings in answered.items():
            in_label.append(credit(labels.labels[question]["p"], answers[question], k))
            whole = [[row for row in own if not np.isnan(row.scores).any()] for own in sittings.values()]
            if raters := [np.mean([credit(row.scores, answers[question], k) for row in own]) for own in whole if own]:
                for_one_rater.append(float(np.mean(raters)))
        by_chance = float(np.mean([min(k / size, 1) for size in sizes]))
        tops.append(TopK(k, share_of_questions(in_label), share_of_questions(for_one_rater), by_chance))
    return tops


def credit(scores: Sequence[float], answer: int, k: int) -> float:
    """The chance that the answer is in the top k, if ties are broken at random."""
    above = sum(score > scores[answer] for score in scores)
    level = sum(score == scores[answer] for score in scores)
    return min(max((k - above) / level, 0), 1)
