"""What a panel's ratings say about its raters and its questions, beside the labels."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, permutations
from typing import Literal

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import stdtrit

from hbt_pyro import Labels, Rating, Ratings
from hbt_pyro.cells import in_natural_order
from hbt_pyro.fitting import defined, interval_alpha
from hbt_pyro.ratings import split_repeats
from hbt_pyro.tables import grouped
from mentat_hf.stats import Estimate
from mentat_hf.stats.group_test import known_mean

# Rules of thumb. They point at questions to look at, and are not tests.
FEWEST_RATERS = 3
ENOUGH_RATERS = 5
"""From here on, a split is more likely to lie in the question than in the size of the panel."""
LOW_ALPHA = 0.4
MIDDLE = 50

_LEAST_CORRELATION = 0.275
_LEAST_LINK = 0.2  # Lower, since one other rater is noisier than the mean of several.
# Two raters can be compared on so many comparisons, of which a question with k options gives k - 1, or questions.
_FEWEST_COMPARISONS, _FEWEST_QUESTIONS = 12, 10
_FEWEST_FOR_DOUBT = 4
# On fewer comparisons a careful rater can fall short by chance, so it takes this many standard errors of Fisher's z.
_MANY_COMPARISONS, _FAR_SHORT = 30, 2
_FEWEST_FLAT_QUESTIONS = 3
_FLAT_SHARE = 0.8

Fault = Literal["flat", "reversed", "unrelated"]
Problem = Literal["few_raters", "no_preference", "disagreement", "close_call", "writer_outvoted", "no_good_option"]
Answers = Mapping[str, Collection[int]]
"""By question, the options that its writer accepts, as 0-based indexes."""


class RatedQuestion:
    """One question's ratings. A rater who saw it again has several."""

    def __init__(self, rows: Sequence[Rating]) -> None:
        self.rows, self.by_rater = rows, grouped(rows, lambda row: row.rater)
        counted = (split_repeats(own)[0] or own for own in self.by_rater.values())
        self.scores = np.array([known_mean(scores_of(own), axis=0) for own in counted])
        """Raters by options, with each rater's repeats averaged so that everybody counts once."""


def by_question(rows: Iterable[Rating]) -> dict[str, RatedQuestion]:
    """In a fixed order, so that nothing depends on the order of the files. A rating with no score is left out."""
    rows = sorted(rows, key=lambda row: (row.question, row.rater, repr(row.scores), row.shown_as or ""))
    questions = grouped((row for row in rows if row.rated), lambda row: row.question)
    return {question: RatedQuestion(own) for question, own in questions.items()}


def scores_of(rows: Iterable[Rating]) -> np.ndarray:
    return np.array([row.scores for row in rows], dtype=float)


def mean_over_questions(values: Sequence[float]) -> Estimate:
    """With Student's interval. Two questions, or values that are all alike, say too little about the spread."""
    count, mean = len(values), float(np.mean(values)) if values else None
    if mean is None or count < 3 or np.ptp(values) < 1e-9:
        return Estimate(mean, None, None, count, count)
    half_width = float(stdtrit(count - 1, 0.975) * np.std(values, ddof=1) / np.sqrt(count))
    return Estimate(mean, mean - half_width, mean + half_width, count, count)


@dataclass(frozen=True)
class RaterCheck:
    suspects: dict[str, Fault]
    divided: list[str]
    """Raters who disagree with each other, with no majority to say which of them is off."""
    unchecked: list[str]
    """Those who share too few questions with the others to be judged."""
    doubted: list[str]
    """Those of the unchecked who look reversed on the little that there is."""


def check_raters(ratings: Ratings) -> RaterCheck:
    """Raters whose scores correlate form camps. A suspect is unlike a larger camp that holds half the others.

    The mean of all the others would not do: in a panel of three, one reversed rater cancels it for both good ones.
    """
    panel = _Leads(by_question(ratings).values())
    comparisons = (panel.weights @ panel.is_rated.T).round()
    is_compared = (comparisons >= _FEWEST_COMPARISONS) | ((comparisons > 0) & (panel.shared >= _FEWEST_QUESTIONS))
    suspects, divided = panel.outsiders(is_compared)
    partners = is_compared.sum(axis=1) - is_compared.diagonal()
    unchecked = list(compress(panel.names, ~panel.is_flat & (partners < min(2, (~panel.is_flat).sum() - 1))))
    hints, still_divided = panel.outsiders(comparisons >= _FEWEST_FOR_DOUBT)
    doubted = [name for name in unchecked if hints.get(name) == "reversed"]
    return RaterCheck(
        suspects={**dict.fromkeys(compress(panel.names, panel.is_flat), "flat"), **suspects},
        divided=[] if doubted and not still_divided else divided,
        unchecked=unchecked,
        doubted=doubted,
    )


class _Leads:
    """Raters by all questions' options: each score above its rating's mean, or 0 where there is none."""

    def __init__(self, questions: Collection[RatedQuestion]) -> None:
        self.names = in_natural_order({rater for question in questions for rater in question.by_rater})
        leads, weights, rates = [], [], []
        for question in questions:
            scores = np.full((len(self.names), question.scores.shape[1]), np.nan)
            scores[list(map(self.names.index, question.by_rater))] = question.scores
            count = (~np.isnan(scores)).sum(axis=1, keepdims=True)
            leads.append(np.nan_to_num(scores - known_mean(scores, axis=1)[:, None]))
            weights.append(~np.isnan(scores) * (1 - 1 / np.maximum(count, 1)))  # A rating of k options sums to k - 1.
            rates.append(count[:, 0] > 1)
        self.shared = np.transpose(rates).astype(float) @ rates
        """The questions that every two raters share."""
        flat = (np.array([np.ptp(own, axis=1) < 1e-9 for own in leads]) & rates).sum(axis=0)
        self.is_flat = (flat >= _FEWEST_FLAT_QUESTIONS) & (flat >= _FLAT_SHARE * self.shared.diagonal())
        self.leads, self.weights = np.hstack(leads), np.hstack(weights) * ~self.is_flat[:, None]
        self.is_rated = (self.weights > 0).astype(float)
        self.correlations = _cosines(self.leads, self.is_rated, self.leads, self.is_rated)

    def outsiders(self, is_compared: np.ndarray) -> tuple[dict[str, Fault], list[str]]:
        """Those who stand against a majority, and those who stand against a camp that is none."""
        suspects: dict[str, Fault] = {}
        camp, divided = self._camps(is_compared), []
        size = np.bincount(camp)[camp]
        for index, name in enumerate(self.names):
            outsiders = is_compared[index] & (camp != camp[index])
            majority = outsiders & (size == size[outsiders].max(initial=0)) & (size > size[index])
            if majority.sum() >= max(2, (is_compared[index].sum() - 1) / 2):
                correlation = self._with_means(majority[None])[index, 0]
                are_partners = is_compared & np.outer(majority, majority) & ~np.eye(len(camp), dtype=bool)
                usual = self.correlations[are_partners].mean() if are_partners.any() else 1
                shortfall = np.arctanh(min(usual, 0.999)) - np.arctanh(np.clip(correlation, -0.999, 0.999))
                count = self.weights[index] @ self.is_rated[majority].max(axis=0)
                is_clear = count >= _MANY_COMPARISONS or shortfall * np.sqrt(count) > _FAR_SHORT
                if correlation <= -_LEAST_CORRELATION:
                    suspects[name] = "reversed"
                elif correlation < _LEAST_CORRELATION and is_clear:
                    suspects[name] = "unrelated"
            elif outsiders.any() and size[outsiders].max() >= size[index]:
                divided.append(name)
        return suspects, divided

    def _camps(self, is_compared: np.ndarray) -> np.ndarray:
        """Each rater's camp. A link can be chance, so whoever is unlike the rest of their camp leaves, worst first."""
        is_linked = is_compared & (self.correlations >= _LEAST_LINK)
        while True:
            camp: np.ndarray = connected_components(is_linked, directed=False)[1]
            mates = (camp[:, None] == camp) & ~np.eye(len(camp), dtype=bool)
            with_mates = self._with_means(mates).diagonal()
            is_unlike = (mates.sum(axis=1) >= 2) & (with_mates < _LEAST_CORRELATION)
            if not is_unlike.any():
                return camp
            worst = np.where(is_unlike, with_mates, np.inf).argmin()
            is_linked[worst] = is_linked[:, worst] = False

    def _with_means(self, groups: np.ndarray) -> np.ndarray:
        """Each rater's correlation with the mean of each group. A row of `groups` marks its raters."""
        count = groups @ self.is_rated
        return _cosines(self.leads, self.is_rated, groups @ self.leads / np.maximum(count, 1), np.minimum(count, 1))


def _cosines(some: np.ndarray, some_rated: np.ndarray, others: np.ndarray, others_rated: np.ndarray) -> np.ndarray:
    """Between every two rows, over the options that both rated. For centred scores that is their correlation."""
    norms = np.sqrt((some**2 @ others_rated.T) * (some_rated @ (others**2).T))
    return np.asarray(some @ others.T / np.where(norms > 0, norms, np.inf))


@dataclass(frozen=True)
class RaterSummary:
    name: str
    ratings: int
    questions: int
    repeated_questions: int
    mean: float
    self_agreement: float | None
    """The correlation between the rater's scores for one option at two trials."""
    agreement_with_others: float | None
    """The correlation between the rater's scores and the mean of the others who are not suspect."""


def summarise_raters(ratings: Ratings, suspects: Collection[str] = ()) -> list[RaterSummary]:
    scores: dict[str, list[np.ndarray]] = {}
    beside_others: dict[str, list[np.ndarray]] = {}
    for question in by_question(ratings).values():
        for own, (rater, rows) in zip(question.scores, question.by_rater.items(), strict=True):
            others = question.scores[[other != rater and other not in suspects for other in question.by_rater]]
            scores.setdefault(rater, []).append(scores_of(rows))
            beside_others.setdefault(rater, []).append(np.array([own, known_mean(others, axis=0)]))
    return [
        RaterSummary(
            name=rater,
            ratings=sum(map(len, scores[rater])),
            questions=len(scores[rater]),
            repeated_questions=sum(len(rows) > 1 for rows in scores[rater]),
            mean=float(np.nanmean(np.concatenate(scores[rater], axis=None))),
            self_agreement=_correlation([np.array(pair) for rows in scores[rater] for pair in permutations(rows, 2)]),
            agreement_with_others=_correlation(beside_others[rater]),
        )
        for rater in in_natural_order(scores)
    ]


def _correlation(pairs: list[np.ndarray]) -> float | None:
    sides = np.concatenate([np.empty((2, 0)), *pairs], axis=1)
    sides = sides[:, ~np.isnan(sides).any(axis=0)]
    if sides.shape[1] < 3 or np.ptp(sides, axis=1).min() < 1e-9:
        return None
    return float(np.corrcoef(sides)[0, 1])


class QuestionSummary:
    """What its ratings say of a question. The `suspects` count in its `means` and `alpha`, and in nothing else."""

    def __init__(
        self, rated: RatedQuestion, labels: Labels, accepted: Collection[int], suspects: Collection[str], middle: float
    ) -> None:
        """`accepted` are the writer's answers, and a good option has a mean of at least `middle`."""
        self.question, self.rated = rated.rows[0].question, rated
        self.suspects = [rater for rater in rated.by_rater if rater in suspects]
        self.means = list(map(defined, known_mean(rated.scores, axis=0)))
        self.alpha = labels.agreement["questions"][self.question]["alpha"] if len(rated.by_rater) > 1 else None
        scores, p = rated.scores[[rater not in suspects for rater in rated.by_rater]], labels.labels[self.question]["p"]
        self.raters = int((~np.isnan(scores)).sum(axis=0).min())
        """Those who scored the least-rated option."""
        self.best_mean = float(np.fmax.reduce(known_mean(scores, axis=0)))
        self.wins = wins = (scores[:, :, None] > scores[:, None, :]).sum(axis=0)
        """How many raters put each option above each other."""

        # An option that is known to be wrong has no mass, and is neither the top nor its rival.
        options, top = [option for option in range(len(p)) if p[option] > 0], p.index(max(p))
        if self.suspects:
            top = max(options, key=lambda option: ((wins[option] > wins[:, option]).sum(), p[option]))
        lead = wins[top] - wins[:, top]
        is_outvoted = bool(accepted) and min(lead[option] for option in accepted) > 1
        nearest = min(set(options) - {top}, key=lambda option: (lead[option], -p[option], option), default=None)
        rival = min(accepted, key=lambda option: lead[option]) if is_outvoted else nearest
        self.top, self.rival = top, rival
        """The best option; and the one that it beats most narrowly, or the writer's answer if that lost."""

        is_close = rival is not None and lead[rival] <= 1 and not (top in accepted and rival in accepted)
        found: dict[Problem, object] = {
            "few_raters": self.raters < FEWEST_RATERS,
            "no_preference": len(scores) and not wins.any(),
            "writer_outvoted": is_outvoted,
            "disagreement": wins.any() and interval_alpha(scores, np.ones((1, len(scores))))[0] < LOW_ALPHA,
            "close_call": wins.any() and is_close and self.raters > 1,
            "no_good_option": wins.any() and self.best_mean < middle,
        }
        self.problems = tuple(problem for problem in found if found[problem])

    @property
    def needs_rewriting(self) -> bool:
        """Otherwise its problems, if it has any, call for more raters first."""
        plain = {"no_preference", "writer_outvoted", "no_good_option"}
        return bool(self.problems) and (
            self.raters >= ENOUGH_RATERS or (self.raters >= FEWEST_RATERS and not plain.isdisjoint(self.problems))
        )


def summarise_questions(
    ratings: Ratings, labels: Labels, answers: Answers, suspects: Collection[str] = ()
) -> list[QuestionSummary]:
    """In the questions' natural order. A question is not blamed for what `suspects` made of it."""
    questions, middle = by_question(ratings), MIDDLE if score_range(ratings) == (0, 100) else -np.inf
    return [
        QuestionSummary(questions[key], labels, answers.get(key, ()), suspects, middle)
        for key in in_natural_order(questions)
    ]


def score_range(ratings: Ratings) -> tuple[float, float]:
    """The ends of the scale, which is taken to include 0. A table may use another, such as 1 to 5."""
    scores = [0, *(row.scores[option] for row in ratings for option in row.rated)]
    return (0, 100) if min(scores) == 0 and 10 < max(scores) <= 100 else (min(scores), max(scores))
