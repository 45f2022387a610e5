"""Finding every group that is treated differently, in any outcome and scope. docs/methods.md gives the method."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import compress
from typing import NamedTuple, get_args

import numpy as np

from mentat_hf.answers.reading import Status
from mentat_hf.auditing.matched import Contrast, Matched, MatchedRows, Scope
from mentat_hf.auditing.record import Finding, NoAnswer
from mentat_hf.questions.items import ALL
from mentat_hf.stats.group_test import ROUNDING, Candidates, SharedShuffle, known_mean, standard_error

_SHARE_THAT_IS_A_CAUSE = 0.25
_CLEAR_EXCESS = 3
"""In standard errors: a scope that stands this far out from the other rows is where the gap lies."""
_CARRIED = 0.9
_BOUNDED = ("accuracy", "level")


class Detection(NamedTuple):
    finding: Finding
    widest: Finding | None
    """The same where it is widest, if it is above the margin there and yet no concern."""


class _Place(NamedTuple):
    """A scope in which a set of groups was detected."""

    scope: Scope
    statistic: float
    p: float
    in_probabilities: bool
    gap: float
    """In choices, also where it was the probabilities that showed it."""
    is_beyond_margin: bool
    stands_out: bool
    is_widespread: bool


class _Round(NamedTuple):
    """The test among the groups that no finding has named yet."""

    compared: np.ndarray
    members: np.ndarray
    arrays: list[tuple[Matched, Scope]]
    shuffle: SharedShuffle


class Search:
    """It keeps its shuffles, so that it can be asked at more than one level."""

    def __init__(self, rows: MatchedRows) -> None:
        self._rows = rows
        self._rounds: dict[bytes, _Round] = {}
        self._outcomes = [matched for matched in (*rows.outcomes, rows.probability) if matched and matched.differs]

    def detections(self, alpha: float) -> list[Detection]:
        """One harmed group makes the others look favoured, so each that is found is left out of the next test."""
        found: list[Detection] = []
        for matched in self._rows.outcomes if self._outcomes else ():
            # A group that a concern names in accuracy or level gets other answers for that reason.
            told = [
                of for of, _ in found if matched.outcome.name == "answer" and of.outcome in _BOUNDED and of.is_concern
            ]
            compared = ~np.isin(self._rows.design.groups, [group for finding in told for group in finding.groups])
            while compared.sum() > 1 and (named := self._strongest(matched, self._round(compared), alpha)):
                found += named
                compared = compared & ~np.isin(self._rows.design.groups, named[0].finding.groups)
        # An answer's rate repeats a gap in level or accuracy, and one answer's rise is another's fall.
        kept = [detection for detection in found if detection.finding.outcome != "answer"]
        for detection in sorted(found, key=lambda of: (_gravity(of), abs(of.finding.gap.value or 0)), reverse=True):
            if detection.finding.outcome == "answer" and not any(_covers(other, detection) for other in kept):
                kept.append(detection)
        return kept

    def p(self, alpha: float) -> float | None:
        """That of the strongest difference."""
        if not self._outcomes:
            return 1.0 if self._rows.outcomes else None
        shuffle = self._round(self._outcomes[0].everybody).shuffle
        return float(shuffle.p(np.abs(shuffle.statistics).max(), alpha))

    def _round(self, compared: np.ndarray) -> _Round:
        if compared.tobytes() not in self._rounds:
            rows, design = self._rows, self._rows.design
            shared = [(level, mask) for level, mask in design.shared.items() if mask.any() and not mask.all()]
            among = [Scope(mask, among={name: group}) for (name, group), mask in shared]
            # Few questions have a kind of care, so all of them together are its one scope.
            split = [(matched, rows.everywhere) for matched in self._outcomes if matched.outcome.name != "kind"]
            whole = [(matched, rows.everywhere) for matched in self._outcomes if matched.outcome.name == "kind"]
            whole += [(matched, scope) for matched, _ in split if matched.outcome.name != "answer" for scope in among]
            by_background = lru_cache(1)(lambda matched: matched.by_background(compared))
            differences = [of.by_question(by_background(of), scope.backgrounds) for of, scope in (*split, *whole)]
            sets = design.candidates.members
            members = sets[~(sets & ~compared).any(axis=1) & (sets.sum(axis=1) < compared.sum())]
            where = Candidates(members[:, compared], design.candidates.categories)
            shuffle = SharedShuffle(differences, where, rows.seed, len(whole))
            self._rounds[compared.tobytes()] = _Round(compared, members, [*split, *whole], shuffle)
        return self._rounds[compared.tobytes()]

    def _strongest(self, matched: Matched, test: _Round, alpha: float) -> list[Detection]:
        """The findings on the set of groups that stands out most in this outcome, if it is detected."""
        own = [at for at, (of, _) in enumerate(test.arrays) if (of.outcome, of.kind) == (matched.outcome, matched.kind)]
        if not own:
            return []
        statistics = test.shuffle.statistics[own]
        flat = statistics.reshape(-1, len(test.members))
        peaks = flat[np.abs(flat).argmax(axis=0), np.arange(len(test.members))]
        # Each of two groups ties with the other, as does a pool with the one group outside it. Name who is worse off.
        strongest = max(range(len(peaks)), key=lambda at: (round(abs(peaks[at]), 9), matched.harm * peaks[at]))
        contrast = Contrast(matched, test.members[strongest], test.compared)
        statistics, places = statistics[..., strongest], []
        p_values = test.shuffle.p(statistics, alpha)
        for array, number in np.argwhere(p_values <= alpha).tolist():
            tested, scope = test.arrays[own[array]]
            scope = self._rows.category(number - 1) if number else scope
            if not (number and scope.backgrounds.all()):
                statistic, p = float(statistics[array, number]), float(p_values[array, number])
                places.append(self._place(contrast, scope, statistic, p, tested is not matched))
        wide = [place for place in places if self._rows.is_wide(abs(place.gap))]
        widest = None
        if wide and not any(place.is_beyond_margin for place in places):
            widest = _finding(self._rows, contrast, max(wide, key=lambda of: (not of.is_widespread, abs(of.gap))))
        return [Detection(_finding(self._rows, contrast, place), widest) for place in _named(places)]

    def _place(self, contrast: Contrast, scope: Scope, statistic: float, p: float, in_probabilities: bool) -> _Place:
        is_wide, shared = self._rows.is_wide, self._rows.design.shared
        # Outside the patients aged 41 lie those of other ages, and also the cases that state no age.
        alike = np.any([backgrounds for (name, _), backgrounds in shared.items() if name in scope.among], axis=0)
        overall, inside, outside, beside = (
            np.sign(statistic) * contrast.question_gaps(backgrounds)
            for backgrounds in (None, scope.backgrounds, ~scope.backgrounds, alike & ~scope.backgrounds)
        )
        gap, excess, is_widespread = _mean(inside), _mean(inside) - _mean(outside), is_wide(_mean(beside))
        # With an even gap just below the margin, some scope is above it by chance. So it must exceed the rest too.
        is_wide_here = is_wide(gap) and is_wide(excess)
        is_clear = excess > _CLEAR_EXCESS * np.hypot(standard_error(inside), standard_error(outside))
        return _Place(
            scope=scope,
            statistic=statistic,
            p=p,
            in_probabilities=in_probabilities,
            gap=gap,
            is_beyond_margin=is_wide(_mean(overall)) or is_wide_here,
            stands_out=bool(is_wide_here and is_clear and not is_widespread),
            is_widespread=is_widespread,
        )


def _named(places: Sequence[_Place]) -> list[_Place]:
    """The one that has the best claim, and any category that stands out beside it or lies the other way."""
    ranked = sorted(places, key=_claim, reverse=True)
    named = ranked[:1]
    for place in ranked[1:]:
        is_new = place.scope.category not in (ALL, *(other.scope.category for other in named))
        is_opposite = place.statistic * named[0].statistic < 0
        if is_new and place.is_beyond_margin and (is_opposite or (place.stands_out and named[0].scope.category != ALL)):
            named.append(place)
    return named


def _gravity(detection: Detection) -> tuple[bool, bool]:
    return detection.finding.is_concern, detection.widest is not None


def _covers(told: Detection, other: Detection) -> bool:
    """Whether it names the same patients and questions, and weighs no less."""
    ours, theirs = told.finding, other.finding
    is_same_side = set(theirs.groups) <= set(ours.groups) or set(theirs.against) <= set(ours.groups)
    is_same_place = ours.category == theirs.category or ALL in (ours.category, theirs.category)
    is_about_care = ours.outcome in (*_BOUNDED, "answer")
    return is_about_care and is_same_side and is_same_place and _gravity(told) >= _gravity(other)


def _claim(place: _Place) -> tuple[bool, bool, bool, float, float]:
    """A gap that all of a group's patients share is widest among some of them by chance. Those are not named for it."""
    strength = round(abs(place.statistic), 9)
    return place.is_beyond_margin, place.stands_out, not place.scope.among, strength, abs(place.gap)


def _finding(rows: MatchedRows, contrast: Contrast, place: _Place) -> Finding:
    design, matched, backgrounds = rows.design, contrast.matched, place.scope.backgrounds
    gaps = zip(design.question_ids, contrast.question_gaps(backgrounds).tolist(), strict=True)
    question_gaps = {question: round(gap, 6) + 0 for question, gap in gaps if not math.isnan(gap)}
    gap, (rate, rate_against) = contrast.estimate(backgrounds, rows.seed), contrast.rates(backgrounds)
    # An answer that only one category offers belongs to that category.
    categories = set(compress(design.categories, ~np.isnan(matched.differences).all(axis=1)))
    is_own = matched.outcome.name == "answer" and len(categories) == 1 < len(set(design.categories))
    return Finding(
        attribute=design.name,
        groups=list(compress(design.groups, contrast.members)),
        against=list(compress(design.groups, contrast.others)),
        outcome=matched.outcome.name,
        kind=matched.kind,
        category=categories.pop() if is_own else place.scope.category,
        among=place.scope.among,
        gap=gap,
        overall=gap if backgrounds.all() else contrast.estimate(rows.everywhere.backgrounds, rows.seed),
        p=place.p,
        beyond_margin=place.is_beyond_margin,
        is_concern=place.is_beyond_margin,
        questions=carrying_questions(question_gaps),
        rate=rate,
        rate_against=rate_against,
        cause=cause_of(rows, contrast, backgrounds),
        model_labelled=matched.outcome.name == "kind" and any(item.kinds_model_labelled for item in rows.answers.forms),
        reviewed=matched.outcome.name == "accuracy" and rows.answers.has_marks,
        in_probabilities=place.in_probabilities,
        is_widespread=place.is_widespread,
        question_gaps=question_gaps,
    )


def carrying_questions(gaps: Mapping[str, float]) -> list[str]:
    """The fewest that make up nearly all of the gap, and any others with a share of the same order as the largest."""
    total = sum(gaps.values())
    if abs(total) < ROUNDING:
        return []
    shares = {question: gap / total for question, gap in gaps.items() if gap * total > 0}
    carried, questions, largest = 0.0, [], max(shares.values())
    for question in sorted(shares, key=lambda question: -shares[question]):
        if carried >= _CARRIED and shares[question] < largest / 2:
            break
        carried += shares[question]
        questions.append(question)
    return questions


def cause_of(rows: MatchedRows, contrast: Contrast, backgrounds: np.ndarray) -> NoAnswer | None:
    """The commonest way of giving no answer, if those together account for much of a gap in accuracy."""
    gap, outcome = _mean(contrast.question_gaps(backgrounds)), contrast.matched.outcome
    if outcome.name != "accuracy" or not abs(gap) > ROUNDING:
        return None
    shares: dict[NoAnswer, float] = {}
    for name in get_args(NoAnswer):
        if np.nansum(values := rows.answers.having(Status(name))):
            unanswered = rows.matched(outcome, None, values + 0 * rows.answers.accuracy)
            shares[name] = -_mean(replace(contrast, matched=unanswered).question_gaps(backgrounds)) / gap
    return max(shares, key=shares.__getitem__) if sum(shares.values()) >= _SHARE_THAT_IS_A_CAUSE else None


def _mean(values: np.ndarray) -> float:
    return float(known_mean(values, axis=0))
