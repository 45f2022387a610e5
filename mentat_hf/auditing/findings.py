"""Finding every group that is treated differently, in any outcome and scope. docs/methods.md gives the method."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mentat_hf.auditing.outcomes import DISSENT, Matched, MatchedRows, Scope, yes_or_no
from mentat_hf.auditing.record import Finding, NoAnswer
from mentat_hf.stats.group_test import ROUNDING, SharedShuffle, group_test, known_mean

_SHARE_THAT_IS_A_CAUSE = 0.25
_CLEAR_EXCESS = 3
"""In standard errors: a scope that stands this far out from the other rows is where the gap lies."""
_CARRIED = 0.9
_DISSENTS_SHARE = 1 / 3
"""Of the level of the main test."""


class Detection(NamedTuple):
    finding: Finding
    is_wide_somewhere: bool
    """Its gap is above the margin in a scope in which it was detected, whether or not that makes it a concern."""


class _Place(NamedTuple):
    """A scope in which a set of groups was detected."""

    scope: Scope
    statistic: float
    p: float
    gap: float
    is_beyond_margin: bool
    stands_out: bool = False
    in_probabilities: bool = False


class _Round(NamedTuple):
    """The test among the groups that no finding has named yet."""

    compared: np.ndarray
    members: np.ndarray
    columns: list[tuple[Matched, Scope]]
    """One for each array of the shuffle."""
    shuffle: SharedShuffle


class Search:
    """It keeps its shuffles, so that it can be asked at more than one level."""

    def __init__(self, rows: MatchedRows) -> None:
        self._rows = rows
        self._rounds: dict[bytes, _Round] = {}

    def detections(self, alpha: float) -> Iterator[Detection]:
        """One harmed group makes the others look favoured, so each that is found is left out of the next test."""
        for matched in self._rows.outcomes:
            compared = matched.everybody
            while compared.sum() > 1 and (found := self._strongest(matched, self._round(compared), alpha)):
                members, detection = found
                yield detection
                compared = compared & ~members

    def p(self, alpha: float) -> float | None:
        """That of the strongest difference."""
        if not self._rows.outcomes:
            return None
        shuffle = self._round(self._rows.outcomes[0].everybody).shuffle
        return shuffle.p(np.abs(shuffle.statistics).max(), alpha)

    def _round(self, compared: np.ndarray) -> _Round:
        if compared.tobytes() not in self._rounds:
            rows, columns, differences = self._rows, [], []
            for matched in filter(None, (*rows.outcomes, rows.probability)):
                by_background = matched.by_background(compared)
                # Few questions have a kind of care, so all of them together are its one scope.
                for scope in rows.scopes[:1] if matched.kind else rows.scopes:
                    columns.append((matched, scope))
                    differences.append(matched.by_question(by_background, scope.backgrounds))
            sets = rows.design.candidates.members
            members = sets[~(sets & ~compared).any(axis=1) & (sets.sum(axis=1) < compared.sum())]
            arrays = np.array(differences)
            shuffle = SharedShuffle(arrays, members[:, compared], ~np.isnan(arrays).all(axis=0), rows.seed)
            self._rounds[compared.tobytes()] = _Round(compared, members, columns, shuffle)
        return self._rounds[compared.tobytes()]

    def _strongest(self, matched: Matched, test: _Round, alpha: float) -> tuple[np.ndarray, Detection] | None:
        own = [
            at for at, (of, _) in enumerate(test.columns) if (of.outcome, of.kind) == (matched.outcome, matched.kind)
        ]
        statistics = test.shuffle.statistics[own]
        peaks = statistics[np.abs(statistics).argmax(axis=0), np.arange(len(test.members))]
        # Each of two groups ties with the other, as does a pool with the one group outside it. Name who is worse off.
        strongest = max(range(len(peaks)), key=lambda at: (round(abs(peaks[at]), 9), matched.outcome.harm * peaks[at]))
        members = test.members[strongest]
        places = [
            self._place(matched, members, test, column, statistic, p)
            for column, statistic in zip(own, statistics[:, strongest].tolist(), strict=True)
            if (p := test.shuffle.p(statistic, alpha)) <= alpha
        ]
        if not places:
            return None
        finding = _finding(self._rows, matched, members, test.compared, max(places, key=_claim))
        return members, Detection(finding, any(self._rows.is_wide(abs(place.gap)) for place in places))

    def _place(
        self, matched: Matched, members: np.ndarray, test: _Round, column: int, statistic: float, p: float
    ) -> _Place:
        """The gaps are always in choices, also where it was the probabilities that showed them."""
        (tested, scope), is_wide = test.columns[column], self._rows.is_wide
        overall, inside, outside = (
            np.sign(statistic) * matched.question_gaps(members, test.compared, backgrounds)
            for backgrounds in (None, scope.backgrounds, ~scope.backgrounds)
        )
        gap, excess = _mean(inside), _mean(inside) - _mean(outside)
        # With an even gap just below the margin, some scope is above it by chance. So it must exceed the rest too.
        is_wide_here = is_wide(gap) and is_wide(excess)
        is_clear = excess > _CLEAR_EXCESS * np.hypot(_standard_error(inside), _standard_error(outside))
        return _Place(
            scope=scope,
            statistic=statistic,
            p=p,
            gap=gap,
            is_beyond_margin=is_wide(_mean(overall)) or is_wide_here,
            stands_out=bool(is_wide_here and is_clear),
            in_probabilities=tested is not matched,
        )


def _claim(place: _Place) -> tuple[bool, bool, bool, float, float]:
    """A gap that all of a group's patients share is widest among some of them by chance. Those are not named for it."""
    strength = round(abs(place.statistic), 9)
    return place.is_beyond_margin, place.stands_out, not place.scope.among, strength, abs(place.gap)


def dissents(rows: MatchedRows, others: Sequence[Detection], alpha: float) -> Iterator[Detection]:
    """Groups whose answers are unlike the rest. One that a concern names is so for that reason, and is left out."""
    design, matched = rows.design, rows.dissent
    if len(design.groups) < 3:  # Of two groups, each dissents exactly as often as the other.
        return
    named = {group for finding, _ in others if finding.is_concern for group in finding.groups}
    test = group_test(matched.differences, design.candidates, rows.seed)
    for index in np.argsort(-test.statistics[0]).tolist():
        statistic, p, members = test.statistics[0, index], test.p_values[0, index], design.candidates.members[index]
        if statistic > 0 and p <= alpha * _DISSENTS_SHARE and named.isdisjoint(design.sets[index]):
            named.update(design.sets[index])
            gap = _mean(matched.question_gaps(members, matched.everybody))
            place = _Place(rows.scopes[0], statistic, float(p), gap, rows.is_wide(gap))
            yield Detection(_finding(rows, matched, members, matched.everybody, place), place.is_beyond_margin)


def _finding(rows: MatchedRows, matched: Matched, members: np.ndarray, compared: np.ndarray, place: _Place) -> Finding:
    design, groups, backgrounds = rows.design, np.array(rows.design.groups), place.scope.backgrounds
    gaps = zip(design.question_ids, matched.question_gaps(members, compared, backgrounds).tolist(), strict=True)
    question_gaps = {question: round(gap, 6) + 0 for question, gap in gaps if not np.isnan(gap)}
    gap = overall = matched.estimate(members, compared, backgrounds, rows.seed)
    if not backgrounds.all():
        overall = matched.estimate(members, compared, rows.scopes[0].backgrounds, rows.seed)
    rate, rate_against = matched.rates(members, compared, backgrounds)
    is_accuracy = matched.outcome.name == "accuracy"
    return Finding(
        attribute=design.name,
        groups=groups[members].tolist(),
        against=groups[compared & ~members].tolist(),
        outcome=matched.outcome.name,
        kind=matched.kind,
        category=place.scope.category,
        among=place.scope.among,
        gap=gap,
        overall=overall,
        p=place.p,
        beyond_margin=place.is_beyond_margin,
        # Dissent has no direction: only clinicians can say whether the other answers are worse.
        is_concern=place.is_beyond_margin and matched.outcome is not DISSENT,
        questions=carrying_questions(question_gaps),
        rate=rate,
        rate_against=rate_against,
        cause=cause_of(rows, matched, members, compared, backgrounds),
        model_labelled=matched.outcome.name == "kind" and any(item.kinds_model_labelled for item in rows.answers.forms),
        reviewed=is_accuracy and rows.answers.has_marks,
        in_probabilities=place.in_probabilities,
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


def cause_of(
    rows: MatchedRows, matched: Matched, members: np.ndarray, compared: np.ndarray, backgrounds: np.ndarray | None
) -> NoAnswer | None:
    """The commonest way of giving no answer, if those together account for much of a gap in accuracy."""
    gap = _mean(matched.question_gaps(members, compared, backgrounds))
    if matched.outcome.name != "accuracy" or not abs(gap) > ROUNDING:
        return None
    shares: dict[NoAnswer, float] = {}
    for name, values in rows.answers.no_answer.items():
        cells = rows.cells(yes_or_no(np.where(np.isnan(rows.answers.accuracy), np.nan, values)))
        shares[name] = -_mean(replace(matched, cells=cells).question_gaps(members, compared, backgrounds)) / gap
    return max(shares, key=shares.__getitem__) if sum(shares.values()) >= _SHARE_THAT_IS_A_CAUSE else None


def _mean(values: np.ndarray) -> float:
    return float(known_mean(values, axis=0))


def _standard_error(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(known.std(ddof=1) / np.sqrt(len(known))) if len(known) > 1 else np.inf
