"""What a panel's ratings say about its raters and its questions, beside the labels."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Literal

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import stdtrit

from hbt_pyro import Labels, Rating, Ratings
from hbt_pyro.cells import in_natural_order
from hbt_pyro.fitting import defined, interval_alpha
from hbt_pyro.ratings import split_repeats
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
ByRater = dict[str, list[Rating]]
"""One question's ratings by rater. A rater who saw it again has several."""
Answers = Mapping[str, Collection[int]]
"""By question, the options that its writer accepts, as 0-based indexes."""


def by_question(rows: Iterable[Rating]) -> dict[str, ByRater]:
    """In a fixed order, so that nothing depends on the order of the files. A rating with no score is left out."""
    questions: dict[str, ByRater] = {}
    for row in sorted(rows, key=lambda row: (row.question, row.rater, repr(row.scores), row.shown_as or "")):
        if row.rated:
            questions.setdefault(row.question, {}).setdefault(row.rater, []).append(row)
    return questions


def scores_of(rows: Iterable[Rating]) -> np.ndarray:
    return np.array([row.scores for row in rows], dtype=float)


def rater_means(by_rater: ByRater) -> np.ndarray:
    """Raters by options, with each rater's repeats averaged so that everybody counts once."""
    return np.array([known_mean(scores_of(split_repeats(rows)[0] or rows), axis=0) for rows in by_rater.values()])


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
    names, leads, weights, shared_questions, is_flat = _leads(ratings)
    weights[is_flat] = 0
    comparisons = (weights @ (weights > 0).T).round()
    is_compared = (comparisons >= _FEWEST_COMPARISONS) | ((comparisons > 0) & (shared_questions >= _FEWEST_QUESTIONS))
    suspects, divided = _outsiders(names, leads, weights, is_compared)
    partners = is_compared.sum(axis=1) - is_compared.diagonal()
    unchecked = [names[index] for index in np.flatnonzero(~is_flat & (partners < min(2, (~is_flat).sum() - 1)))]
    hints, still_divided = _outsiders(names, leads, weights, comparisons >= _FEWEST_FOR_DOUBT)
    doubted = [name for name in unchecked if hints.get(name) == "reversed"]
    flat: dict[str, Fault] = {names[index]: "flat" for index in np.flatnonzero(is_flat)}
    return RaterCheck(
        suspects=flat | suspects,
        divided=[] if doubted and not still_divided else divided,
        unchecked=unchecked,
        doubted=doubted,
    )


def _outsiders(
    names: Sequence[str], leads: np.ndarray, weights: np.ndarray, is_compared: np.ndarray
) -> tuple[dict[str, Fault], list[str]]:
    """Those who stand against a majority, and those who stand against a camp that is none."""
    suspects: dict[str, Fault] = {}
    is_rated = (weights > 0).astype(float)
    camp = _camps(leads, is_rated, is_compared)
    size = np.bincount(camp)[camp]
    divided = []
    for index, name in enumerate(names):
        outsiders = is_compared[index] & (camp != camp[index])
        majority = outsiders & (size == size[outsiders].max(initial=0)) & (size > size[index])
        if majority.sum() >= max(2, (is_compared[index].sum() - 1) / 2):
            mean, is_known = _means(majority[None], leads, is_rated)
            correlation = _cosines(leads[[index]], is_rated[[index]], mean, is_known).item()
            among = _cosines(leads[majority], is_rated[majority], leads[majority], is_rated[majority])
            are_partners = is_compared[np.ix_(majority, majority)] & ~np.eye(len(among), dtype=bool)
            usual = among[are_partners].mean() if are_partners.any() else 1
            shortfall = np.arctanh(min(usual, 0.999)) - np.arctanh(np.clip(correlation, -0.999, 0.999))
            count = weights[index] @ is_known[0]
            is_clear = count >= _MANY_COMPARISONS or shortfall * np.sqrt(count) > _FAR_SHORT
            if correlation <= -_LEAST_CORRELATION:
                suspects[name] = "reversed"
            elif correlation < _LEAST_CORRELATION and is_clear:
                suspects[name] = "unrelated"
        elif outsiders.any() and size[outsiders].max() >= size[index]:
            divided.append(name)
    return suspects, divided


def _camps(leads: np.ndarray, is_rated: np.ndarray, is_compared: np.ndarray) -> np.ndarray:
    """Each rater's camp. One link can be chance, so whoever is unlike the rest of their camp leaves it, worst first."""
    is_linked = is_compared & (_cosines(leads, is_rated, leads, is_rated) >= _LEAST_LINK)
    while True:
        camp: np.ndarray = connected_components(is_linked, directed=False)[1]
        mates = (camp[:, None] == camp) & ~np.eye(len(camp), dtype=bool)
        with_mates = _cosines(leads, is_rated, *_means(mates, leads, is_rated)).diagonal()
        is_unlike = (mates.sum(axis=1) >= 2) & (with_mates < _LEAST_CORRELATION)
        if not is_unlike.any():
            return camp
        worst = np.where(is_unlike, with_mates, np.inf).argmin()
        is_linked[worst] = is_linked[:, worst] = False


def _means(groups: np.ndarray, leads: np.ndarray, is_rated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `groups`, the mean of the raters that it marks, and which options any of them rated."""
    count = groups @ is_rated
    return groups @ leads / np.maximum(count, 1), np.minimum(count, 1)


def _leads(ratings: Ratings) -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The raters; each one's lead and weight for every option; the questions that every two share; and who is flat.

    A lead is a score above its rating's mean. An unrated option has 0 for both.
    The weights of a rating of k options sum to k - 1.
    """
    questions = by_question(ratings).values()
    names = in_natural_order({rater for by_rater in questions for rater in by_rater})
    row_of = {name: index for index, name in enumerate(names)}
    leads, weights = [np.empty((len(names), 0))], [np.empty((len(names), 0))]
    shared, flat = np.zeros((len(names), len(names))), np.zeros(len(names))
    for by_rater in questions:
        means = rater_means(by_rater)
        scores = np.full((len(names), means.shape[1]), np.nan)
        scores[[row_of[rater] for rater in by_rater]] = means
        is_rated = ~np.isnan(scores)
        count = is_rated.sum(axis=1, keepdims=True)
        leads.append(np.nan_to_num(scores - known_mean(scores, axis=1)[:, None]))
        weights.append(np.where(is_rated, 1 - 1 / np.maximum(count, 1), 0))
        shared += (count > 1) & (count > 1).T
        flat += (count[:, 0] > 1) & (np.ptp(leads[-1], axis=1) < 1e-9)
    is_flat = (flat >= _FEWEST_FLAT_QUESTIONS) & (flat >= _FLAT_SHARE * shared.diagonal())
    return names, np.hstack(leads), np.hstack(weights), shared, is_flat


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
    for by_rater in by_question(ratings).values():
        means = rater_means(by_rater)
        for index, (rater, rows) in enumerate(by_rater.items()):
            scores.setdefault(rater, []).append(scores_of(rows))
            others = known_mean(means[[other != rater and other not in suspects for other in by_rater]], axis=0)
            beside_others.setdefault(rater, []).append(np.array([means[index], others]))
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
        plain = {"no_preference", "writer_outvoted", "no_good_option"}
        return bool(self.problems) and (
            self.raters >= ENOUGH_RATERS or (self.raters >= FEWEST_RATERS and not plain.isdisjoint(self.problems))
        )


def summarise_questions(
    ratings: Ratings, labels: Labels, answers: Answers, suspects: Collection[str] = ()
) -> list[QuestionSummary]:
    """In the questions' natural order. A question is not blamed for what `suspects` made of it."""
    questions, out_of_100 = by_question(ratings), score_range(ratings) == (0, 100)
    return [
        _summary(question, questions[question], labels, answers.get(question, ()), suspects, out_of_100)
        for question in in_natural_order(questions)
    ]


def score_range(ratings: Ratings) -> tuple[float, float]:
    """The ends of the scale, which is taken to include 0. A table may use another, such as 1 to 5."""
    scores = [0, *(row.scores[option] for row in ratings for option in row.rated)]
    return (0, 100) if min(scores) == 0 and 10 < max(scores) <= 100 else (min(scores), max(scores))


def _summary(
    question: str,
    by_rater: ByRater,
    labels: Labels,
    accepted: Collection[int],
    suspects: Collection[str],
    out_of_100: bool,
) -> QuestionSummary:
    all_scores, p = rater_means(by_rater), np.array(labels.labels[question]["p"])
    scores = all_scores[[rater not in suspects for rater in by_rater]]
    raters = int((~np.isnan(scores)).sum(axis=0).min())
    best_mean = float(np.nanmax(known_mean(scores, axis=0))) if len(scores) else None
    wins = (scores[:, :, None] > scores[:, None, :]).sum(axis=0)
    # An option that is known to be wrong has no mass, and is neither the top nor its rival.
    options = [option for option in range(len(p)) if p[option] > 0]
    top = int(p.argmax())
    if len(scores) < len(all_scores):
        top = max(options, key=lambda option: ((wins[option] > wins[:, option]).sum(), p[option]))
    lead = wins[top] - wins[:, top]
    rival = min(set(options) - {top}, key=lambda option: (lead[option], -p[option], option), default=None)

    problems: list[Problem] = []
    if raters < FEWEST_RATERS:
        problems.append("few_raters")
    if wins.any():
        if accepted and min(lead[option] for option in accepted) > 1:
            problems.append("writer_outvoted")
            rival = min(accepted, key=lambda option: lead[option])
        if len(scores) > 1 and interval_alpha(scores, np.ones((1, len(scores))))[0] < LOW_ALPHA:
            problems.append("disagreement")
        if rival is not None and lead[rival] <= 1 and raters > 1 and not (top in accepted and rival in accepted):
            problems.append("close_call")
        if out_of_100 and best_mean is not None and best_mean < MIDDLE:
            problems.append("no_good_option")
    elif len(scores):
        problems.append("no_preference")
    return QuestionSummary(
        question=question,
        by_rater=by_rater,
        means=tuple(map(defined, known_mean(all_scores, axis=0))),
        alpha=labels.agreement["questions"][question]["alpha"] if len(by_rater) > 1 else None,
        suspects=tuple(rater for rater in by_rater if rater in suspects),
        raters=raters,
        best_mean=best_mean,
        top=top,
        rival=rival,
        votes=(0, 0) if rival is None else (int(wins[top, rival]), int(wins[rival, top])),
        problems=tuple(problems),
    )
