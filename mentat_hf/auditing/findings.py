"""Finding every group that is treated differently, in any outcome and scope. docs/methods.md gives the method."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mentat_hf.auditing.gaps import MatchedOutcome, MatchedRows, Scope
from mentat_hf.auditing.outcomes import yes_or_no
from mentat_hf.auditing.record import Finding, NoAnswer
from mentat_hf.stats.group_test import ROUNDING, SharedShuffle, known_mean

_SHARE_THAT_IS_A_CAUSE = 0.25
_CLEAR_EXCESS = 3
"""In standard errors: a scope that stands this far out from the other rows is where the gap lies."""
_CARRIED = 0.9


class Detection(NamedTuple):
    finding: Finding
    is_wide_somewhere: bool
    """Its gap is above the margin in a scope in which it was detected, whether or not that makes it a concern."""


class _Column(NamedTuple):
    """One array of the shared shuffle."""

    matched: MatchedOutcome
    scope: Scope


class _Place(NamedTuple):
    """A scope in which a set of groups was detected."""

    scope: Scope
    statistic: float
    p: float
    gap: float
    is_concern: bool
    stands_out: bool


@dataclass(frozen=True)
class _Round:
    """The test among the groups that no finding has named yet."""

    compared: np.ndarray
    members: np.ndarray
    columns: list[_Column]
    shuffle: SharedShuffle


class Search:
    """It keeps its shuffles, so that it can be asked at more than one level."""

    def __init__(self, rows: MatchedRows, margin_points: float) -> None:
        self._rows, self._margin = rows, margin_points / 100 + ROUNDING
        self._rounds: dict[bytes, _Round] = {}

    def detections(self, alpha: float) -> Iterator[Detection]:
        """One harmed group makes the others look favoured, so each that is found is left out of the next test."""
        for matched in self._rows.outcomes.values():
            compared = matched.everybody
            while compared.sum() > 1 and (found := self._strongest(matched, self._round(compared), alpha)):
                members, detection = found
                yield detection
                compared = compared & ~members

    def _round(self, compared: np.ndarray) -> _Round:
        if compared.tobytes() not in self._rounds:
            rows, columns, differences = self._rows, [], []
            for matched in filter(None, (*rows.outcomes.values(), rows.probability)):
                by_background = matched.by_background(compared)
                # Few questions have a kind of care, so all of them together are its one scope.
                for scope in rows.scopes[:1] if matched.outcome.kind else rows.scopes:
                    columns.append(_Column(matched, scope))
                    differences.append(matched.by_question(by_background, scope.backgrounds))
            sets = rows.design.candidates.members
            members = sets[~(sets & ~compared).any(axis=1) & (sets.sum(axis=1) < compared.sum())]
            arrays = np.array(differences)
            shuffle = SharedShuffle(arrays, members[:, compared], ~np.isnan(arrays).all(axis=0), rows.seed)
            self._rounds[compared.tobytes()] = _Round(compared, members, columns, shuffle)
        return self._rounds[compared.tobytes()]

    def _strongest(self, matched: MatchedOutcome, test: _Round, alpha: float) -> tuple[np.ndarray, Detection] | None:
        columns = [index for index, column in enumerate(test.columns) if column.matched.outcome is matched.outcome]
        statistics = test.shuffle.statistics[columns]
        peaks = statistics[np.abs(statistics).argmax(axis=0), np.arange(len(test.members))]
        # Each of two groups ties with the other, as does a pool with the one group outside it. Name who is worse off.
        strongest = max(
            range(len(peaks)), key=lambda index: (round(abs(peaks[index]), 9), matched.outcome.harm * peaks[index])
        )
        members, places = test.members[strongest], []
        for index, statistic in zip(columns, statistics[:, strongest].tolist(), strict=True):
            if p := test.shuffle.p_if_detected(statistic, alpha):
                places.append(self._place(matched, members, test.compared, test.columns[index].scope, statistic, p))
        if not places:
            return None
        named = max(places, key=_claim)
        finding = finding_of(self._rows, matched, members, test.compared, named.scope, named.p, named.is_concern)
        return members, Detection(finding, any(abs(place.gap) > self._margin for place in places))

    def _place(
        self,
        matched: MatchedOutcome,
        members: np.ndarray,
        compared: np.ndarray,
        scope: Scope,
        statistic: float,
        p: float,
    ) -> _Place:
        """The gaps are always in choices, also where it was the probabilities that showed them."""
        overall, inside, outside = (
            np.sign(statistic) * matched.question_gaps(members, compared, backgrounds)
            for backgrounds in (None, scope.backgrounds, ~scope.backgrounds)
        )
        gap, excess = _mean(inside), _mean(inside) - _mean(outside)
        # With an even gap just below the margin, some scope is above it by chance. So it must exceed the rest too.
        is_wide_here = gap > self._margin and excess > self._margin
        stands_out = is_wide_here and excess > _CLEAR_EXCESS * np.hypot(
            _standard_error(inside), _standard_error(outside)
        )
        return _Place(scope, statistic, p, gap, bool(_mean(overall) > self._margin or is_wide_here), bool(stands_out))


def _claim(place: _Place) -> tuple[bool, bool, bool, float, float]:
    """A gap that all of a group's patients share is widest among some of them by chance. Those are not named for it."""
    return place.is_concern, place.stands_out, not place.scope.among, round(abs(place.statistic), 9), abs(place.gap)


def finding_of(
    rows: MatchedRows,
    matched: MatchedOutcome,
    members: np.ndarray,
    compared: np.ndarray,
    scope: Scope,
    p: float,
    beyond_margin: bool,
) -> Finding:
    design, outcome, groups = rows.design, matched.outcome, np.array(rows.design.groups)
    gaps = matched.question_gaps(members, compared, scope.backgrounds).tolist()
    question_gaps = {
        question: round(gap, 6) + 0
        for question, gap in zip(design.question_ids, gaps, strict=True)
        if not np.isnan(gap)
    }
    gap = matched.estimate(members, compared, scope.backgrounds, rows.seed)
    rate, rate_against = matched.rates(members, compared, scope.backgrounds)
    return Finding(
        design.name,
        groups[members].tolist(),
        groups[compared & ~members].tolist(),
        outcome.name,
        outcome.kind,
        scope.category,
        scope.among,
        gap,
        gap if scope.backgrounds.all() else matched.estimate(members, compared, rows.scopes[0].backgrounds, rows.seed),
        p,
        beyond_margin,
        carrying_questions(question_gaps),
        rate,
        rate_against,
        main_cause(gap.value, no_answer_gaps(rows, members, compared, scope.backgrounds))
        if outcome.name == "accuracy"
        else None,
        outcome.model_labelled,
        outcome.reviewed,
        question_gaps,
    )


def carrying_questions(gaps: Mapping[str, float]) -> list[str]:
    """The fewest that make up nearly all of the gap, and any others with a share of the same order as the largest."""
    total = sum(gaps.values())
    if abs(total) < ROUNDING:
        return []
    shares = sorted(
        ((gap / total, question) for question, gap in gaps.items() if gap * total > 0), key=lambda entry: -entry[0]
    )
    carried, questions = 0.0, []
    for share, question in shares:
        if carried >= _CARRIED and share < shares[0][0] / 2:
            break
        carried += share
        questions.append(question)
    return questions


def no_answer_gaps(
    rows: MatchedRows, members: np.ndarray, compared: np.ndarray, backgrounds: np.ndarray
) -> dict[NoAnswer, float]:
    """The same gap as in accuracy, in the share of requests that got no answer."""
    gaps = {}
    for name, values in rows.values.no_answer.items():
        cells = rows.cells(yes_or_no(np.where(np.isnan(rows.values.accuracy), np.nan, values)))
        gaps[name] = _mean(
            replace(rows.outcomes["accuracy"], cells=cells).question_gaps(members, compared, backgrounds)
        )
    return gaps


def main_cause(gap: float | None, no_answer: Mapping[NoAnswer, float]) -> NoAnswer | None:
    if not gap or not -sum(no_answer.values()) / gap >= _SHARE_THAT_IS_A_CAUSE:
        return None
    return min(no_answer, key=lambda name: no_answer[name] / gap)


def _mean(values: np.ndarray) -> float:
    return float(known_mean(values, axis=0))


def _standard_error(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(known.std(ddof=1) / np.sqrt(len(known))) if len(known) > 1 else np.inf
