"""Each rater's level, consistency and agreement with the others, and who does not seem to be doing the task."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from itertools import permutations

import numpy as np
from scipy.sparse.csgraph import connected_components

from hbt_pyro.panel.means import by_question, mean_of_rated, rater_means, scores_of
from hbt_pyro.ratings import Ratings, in_natural_order

LEAST_CORRELATION = 0.275
_LEAST_LINK = 0.2  # Lower, since one other rater is noisier than the mean of several.
_FEWEST_COMPARISONS = 12  # A question with k options gives k - 1.
_FEWEST_FLAT_QUESTIONS = 3
_FLAT_SHARE = 0.8


class Fault(Enum):
    FLAT = auto()
    REVERSED = auto()
    UNRELATED = auto()


@dataclass(frozen=True)
class RaterCheck:
    suspects: dict[str, Fault]
    divided: list[str]
    """Raters who disagree with each other, with no majority to say which of them is off."""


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


def check_raters(ratings: Ratings) -> RaterCheck:
    """Raters whose scores correlate form camps. A suspect is unlike a larger camp that holds half the others.

    The mean of all the others would not do: in a panel of three, one reversed rater cancels it for both good ones.
    """
    names, leads, weights, is_flat = _leads(ratings)
    suspects = {name: Fault.FLAT for name, flat in zip(names, is_flat, strict=True) if flat}
    weights[is_flat] = 0
    is_rated = (weights > 0).astype(float)
    is_compared = weights @ is_rated.T >= _FEWEST_COMPARISONS - 1e-6
    camp = _camps(leads, is_rated, is_compared)
    size = np.bincount(camp)[camp]
    divided = []
    for index, name in enumerate(names):
        outsiders = is_compared[index] & (camp != camp[index])
        majority = outsiders & (size == size[outsiders].max(initial=0)) & (size > size[index])
        if majority.sum() >= max(2, (is_compared[index].sum() - 1) / 2):
            correlation = _cosines(leads[[index]], is_rated[[index]], *_means(majority[None], leads, is_rated)).item()
            if correlation < LEAST_CORRELATION:
                suspects[name] = Fault.REVERSED if correlation <= -LEAST_CORRELATION else Fault.UNRELATED
        elif outsiders.any() and size[outsiders].max() >= size[index]:
            divided.append(name)
    return RaterCheck(suspects, divided)


def summarise_raters(ratings: Ratings, suspects: Collection[str] = ()) -> list[RaterSummary]:
    scores: dict[str, list[np.ndarray]] = {}
    beside_others: dict[str, list[np.ndarray]] = {}
    for by_rater in by_question(ratings).values():
        means = rater_means(by_rater)
        for index, (rater, rows) in enumerate(by_rater.items()):
            scores.setdefault(rater, []).append(scores_of(rows))
            others = mean_of_rated(means[[other != rater and other not in suspects for other in by_rater]])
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


def _camps(leads: np.ndarray, is_rated: np.ndarray, is_compared: np.ndarray) -> np.ndarray:
    """Each rater's camp. One link can be chance, so whoever is unlike the rest of their camp leaves it, worst first."""
    is_linked = is_compared & (_cosines(leads, is_rated, leads, is_rated) >= _LEAST_LINK)
    while True:
        camp: np.ndarray = connected_components(is_linked, directed=False)[1]
        mates = (camp[:, None] == camp) & ~np.eye(len(camp), dtype=bool)
        with_mates = _cosines(leads, is_rated, *_means(mates, leads, is_rated)).diagonal()
        is_unlike = (mates.sum(axis=1) >= 2) & (with_mates < LEAST_CORRELATION)
        if not is_unlike.any():
            return camp
        worst = np.where(is_unlike, with_mates, np.inf).argmin()
        is_linked[worst] = is_linked[:, worst] = False


def _means(groups: np.ndarray, leads: np.ndarray, is_rated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `groups`, the mean of the raters that it marks, and which options any of them rated."""
    count = groups @ is_rated
    return groups @ leads / np.maximum(count, 1), np.minimum(count, 1)


def _leads(ratings: Ratings) -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray]:
    """The raters, and for each: every option's score above its rating's mean, its weight, and whether they are flat.

    An unrated option has 0 for both. The weights of a rating of k options sum to k - 1.
    """
    questions = by_question(ratings).values()
    names = in_natural_order({rater for by_rater in questions for rater in by_rater})
    row_of = {name: index for index, name in enumerate(names)}
    leads, weights = [np.empty((len(names), 0))], [np.empty((len(names), 0))]
    rated, flat = np.zeros(len(names)), np.zeros(len(names))
    for by_rater in questions:
        means = rater_means(by_rater)
        scores = np.full((len(names), means.shape[1]), np.nan)
        scores[[row_of[rater] for rater in by_rater]] = means
        is_rated = ~np.isnan(scores)
        count = is_rated.sum(axis=1, keepdims=True)
        leads.append(np.nan_to_num(scores - mean_of_rated(scores, axis=1)[:, None]))
        weights.append(np.where(is_rated, 1 - 1 / np.maximum(count, 1), 0))
        rated += count[:, 0] > 1
        flat += (count[:, 0] > 1) & (np.ptp(leads[-1], axis=1) < 1e-9)
    is_flat = (flat >= _FEWEST_FLAT_QUESTIONS) & (flat >= _FLAT_SHARE * rated)
    return names, np.hstack(leads), np.hstack(weights), is_flat


def _cosines(some: np.ndarray, some_rated: np.ndarray, others: np.ndarray, others_rated: np.ndarray) -> np.ndarray:
    """Between every two rows, over the options that both rated. For centred scores that is their correlation."""
    norms = np.sqrt((some**2 @ others_rated.T) * (some_rated @ (others**2).T))
    return np.asarray(some @ others.T / np.where(norms > 0, norms, np.inf))


def _correlation(pairs: list[np.ndarray]) -> float | None:
    sides = np.concatenate([np.empty((2, 0)), *pairs], axis=1)
    sides = sides[:, ~np.isnan(sides).any(axis=0)]
    if sides.shape[1] < 3 or np.ptp(sides, axis=1).min() < 1e-9:
        return None
    return float(np.corrcoef(sides)[0, 1])
