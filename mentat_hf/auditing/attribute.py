"""One attribute's part of the audit: its findings, each group's bounds, and the tests of each outcome alone."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mentat_hf.answers.pairing import PairedDesign
from mentat_hf.auditing.findings import Detection, Search, finding_of, main_cause, no_answer_gaps
from mentat_hf.auditing.gaps import MatchedRows
from mentat_hf.auditing.record import (
    INCONCLUSIVE,
    AttributeAudit,
    DetectableGap,
    GroupAudit,
    GroupGap,
    QuestionGaps,
    SearchedOutcome,
    SecondaryTest,
    set_name,
)
from mentat_hf.grouping import grouped
from mentat_hf.questions.items import ALL
from mentat_hf.stats.estimates import Estimate
from mentat_hf.stats.group_test import ROUNDING, GroupTest, group_test, known_mean, set_gaps
from mentat_hf.stats.intervals import fewest_questions, gaffke_bounds
from mentat_hf.stats.power import smallest_loss

_POWER_SCOPES = (ALL, "triage")
_ENOUGH_WORDINGS = 20

Candidate = tuple[int, int]
"""A category or all questions, and a set of groups."""


@dataclass(frozen=True, eq=False)
class SingleTest:
    """The test of one score alone, overall and by category."""

    design: PairedDesign
    cells: np.ndarray
    seed: int

    @cached_property
    def differences(self) -> np.ndarray:
        return self.design.differences(self.cells)

    @property
    def is_known(self) -> bool:
        return not np.isnan(self.differences).all()

    @cached_property
    def test(self) -> GroupTest:
        return group_test(self.differences, self.design.candidates, self.seed)

    @cached_property
    def gaps(self) -> np.ndarray:
        """Scopes by sets of groups."""
        return np.array([known_mean(self._question_gaps[scope], axis=0) for scope in self.design.candidates.scopes])

    def group_gap(self, candidate: Candidate) -> GroupGap:
        scope, set_index = candidate
        design = self.design
        within, members = design.candidates.scopes[scope], design.candidates.members[set_index]
        gaps, value = self._question_gaps[within], float(self.gaps[candidate])
        low, high = (float(bounds[set_index]) for bounds in gaffke_bounds(gaps, self.seed))
        rows = int((~np.isnan(self.cells[within[design.background_questions]][:, members])).sum())
        gap = Estimate(value, min(low, value), max(high, value), rows, int((~np.isnan(gaps[:, set_index])).sum()))
        return GroupGap(set_name(design.sets[set_index]), design.scope_names[scope], gap)

    def strongest(self, among: np.ndarray | bool = True, *, harm: int = -1) -> Candidate | None:
        """The candidate with the largest statistic. `harm` is the sign of a gap that is bad for its group.

        Ties are common: a category ties with all questions when it holds every difference, and each of two groups
        ties with the other. The wider gap wins, and then the group that is worse off.
        """
        sizes = np.abs(self.test.statistics) * among
        if sizes.max() < ROUNDING:
            return None
        tied = [(int(scope), int(set_index)) for scope, set_index in np.argwhere(sizes > sizes.max() - ROUNDING)]
        return max(tied, key=lambda candidate: (round(abs(self.gaps[candidate]), 9), harm * self.gaps[candidate] > 0))

    @cached_property
    def _question_gaps(self) -> np.ndarray:
        return set_gaps(self.differences, self.design.candidates.members).clip(-1, 1)


def attribute_audit(
    rows: MatchedRows, search: Search, margin_points: float, alpha: float
) -> tuple[AttributeAudit, list[Detection]]:
    """Its verdict and its detectable gaps are yet to be given."""
    design, (accuracy, tested) = rows.design, _accuracy_tests(rows)
    largest, beyond_margin = _accuracy_candidates(accuracy, tested, margin_points, alpha)
    secondary = _secondary_tests(rows)
    detections = list(search.detections(alpha))
    if dissent := secondary.get("dissent"):
        detections += list(_dissent(rows, dissent, detections, margin_points, alpha / len(secondary)))

    names = list(map(set_name, design.sets))
    gaps = dict(zip(names, rows.overall_gaps("accuracy"), strict=True))
    level_gaps = dict(zip(names, rows.overall_gaps("level"), strict=True)) if "level" in rows.outcomes else {}
    pools = {set_name(groups): groups for groups in design.sets if len(groups) > 1}
    sizes = {key: matched.questions for key, matched in rows.outcomes.items()}
    audit = AttributeAudit(
        verdict=INCONCLUSIVE,
        p=tested.test.p if tested.is_known else None,
        detected=tested.is_known and tested.test.p <= alpha,
        outcome="accuracy" if tested is accuracy else "probability",
        largest=largest and _with_cause(rows, accuracy, largest),
        beyond_margin=beyond_margin and _with_cause(rows, accuracy, beyond_margin),
        groups=_groups(rows, gaps, level_gaps),
        pools={name: gaps[name] for name in pools},
        secondary={name: _secondary_record(test, alpha / len(secondary)) for name, test in secondary.items()},
        reach={},
        questions=sizes.get("accuracy", 0),
        backgrounds=design.backgrounds,
        question_gaps=_question_gaps(accuracy),
        pool_groups=pools,
        pool_level_gaps={name: level_gaps[name] for name in pools if level_gaps},
        bounded=[
            key
            for key, matched in rows.outcomes.items()
            if matched.outcome.can_be_bounded and sizes[key] >= fewest_questions(margin_points / 100)
        ],
        searched=[
            SearchedOutcome(matched.outcome.name, matched.outcome.kind, sizes[key])
            for key, matched in rows.outcomes.items()
        ],
    )
    return audit, detections


def detectable_gaps(rows: MatchedRows, alpha: float) -> dict[str, DetectableGap]:
    accuracy, tested = _accuracy_tests(rows)
    return {
        name: _detectable_gap(accuracy, tested, scope, alpha)
        for scope, name in enumerate(rows.design.scope_names)
        if name.casefold() in _POWER_SCOPES
    }


def _accuracy_tests(rows: MatchedRows) -> tuple[SingleTest, SingleTest]:
    """Of right or wrong, and of what is tested in its place: the probabilities, if there are any."""
    accuracy = SingleTest(rows.design, rows.cells(rows.values.accuracy), rows.seed)
    if not rows.probability:
        return accuracy, accuracy
    return accuracy, SingleTest(rows.design, rows.probability.cells[..., 1], rows.seed)


def _detectable_gap(accuracy: SingleTest, tested: SingleTest, scope: int, alpha: float) -> DetectableGap:
    design = accuracy.design
    means, scored = design.question_means(tested.cells), np.any(~np.isnan(accuracy.differences), axis=1)
    at_stake = design.question_means(accuracy.cells)[scored & design.candidates.scopes[scope]]

    def smallest(parts: int) -> float | None:
        share = smallest_loss(
            tested.differences, means, design.candidates, scope=scope, parts=parts, alpha=alpha, seed=tested.seed
        )
        return round(share * float(at_stake.mean()), 4) if share and at_stake.any() else None

    return DetectableGap(even=smallest(design.backgrounds), concentrated=smallest(1))


def _accuracy_candidates(
    accuracy: SingleTest, tested: SingleTest, margin_points: float, alpha: float
) -> tuple[Candidate | None, Candidate | None]:
    """The one with the largest statistic, and one that is detected above the margin."""
    if not tested.is_known:
        return None, None
    largest = tested.strongest()
    is_wide = np.abs(np.nan_to_num(accuracy.gaps)) > margin_points / 100 + ROUNDING
    if largest and tested.test.p <= alpha and is_wide[largest] and accuracy.gaps[largest] * tested.gaps[largest] > 0:
        return largest, largest
    # A small, steady difference can have the largest statistic, and must not hide a wide one.
    return largest, accuracy.strongest(is_wide & (accuracy.test.p_values <= alpha))


def _with_cause(rows: MatchedRows, accuracy: SingleTest, candidate: Candidate) -> GroupGap:
    design, gap = rows.design, accuracy.group_gap(candidate)
    members, backgrounds = (
        design.candidates.members[candidate[1]],
        design.candidates.scopes[candidate[0], design.background_questions],
    )
    no_answer = no_answer_gaps(rows, members, np.ones_like(members), backgrounds)
    cause = main_cause(gap.gap.value, no_answer)
    return replace(gap, cause=cause, no_answer_gap=sum(no_answer.values())) if cause else gap


def _secondary_tests(rows: MatchedRows) -> dict[str, SingleTest]:
    values, cells = rows.values, {}
    if len(rows.design.groups) > 2:  # Of two groups, each dissents exactly as often as the other.
        cells["dissent"] = rows.dissent.cells[..., 1]
    for name, of_rows in {
        "refusals": values.refusals,
        "wrong_option": values.wrong_option,
        **values.beyond_key,
    }.items():
        cells[name] = rows.cells(of_rows)
    tests = {name: SingleTest(rows.design, of_outcome, rows.seed) for name, of_outcome in cells.items()}
    return {name: test for name, test in tests.items() if test.is_known}


def _secondary_record(single: SingleTest, alpha: float) -> SecondaryTest:
    largest = single.strongest(harm=1)
    return SecondaryTest(single.test.p, single.test.p <= alpha, largest and single.group_gap(largest))


def _dissent(
    rows: MatchedRows, single: SingleTest, explained: list[Detection], margin_points: float, alpha: float
) -> Iterator[Detection]:
    """A group that another finding names dissents for that reason, so only one that none names is a finding."""
    named = {group for detection in explained if detection.finding.is_concern for group in detection.finding.groups}
    statistics, p_values = single.test.statistics[0], single.test.p_values[0]
    for index in np.argsort(-statistics).tolist():
        groups = set(rows.design.sets[index])
        if statistics[index] > 0 and p_values[index] <= alpha and not groups & named:
            named |= groups
            members, is_wide = (
                rows.design.candidates.members[index],
                bool(single.gaps[0, index] > margin_points / 100 + ROUNDING),
            )
            everybody, p = rows.dissent.everybody, float(p_values[index])
            yield Detection(finding_of(rows, rows.dissent, members, everybody, rows.scopes[0], p, is_wide), is_wide)


def _groups(
    rows: MatchedRows, gaps: Mapping[str, Estimate], level_gaps: Mapping[str, Estimate]
) -> dict[str, GroupAudit]:
    design, values = rows.design, rows.values
    dissent = rows.dissent.cells[..., 1]
    asked = np.add.reduceat(~np.isnan(dissent), np.unique(design.background_questions, return_index=True)[1], dtype=int)
    is_steady = (design.by_question(dissent) > 1 - ROUNDING) & (asked > 1)
    groups = {}
    for index, group in enumerate(design.groups):
        of_group = design.rows[design.row_groups == index]
        groups[group] = GroupAudit(
            gaps[group],
            missing=int(values.is_missing[of_group].sum()),
            refused=int(np.nansum(values.no_answer["refused"][of_group])),
            truncated=int(np.nansum(values.no_answer["truncated"][of_group])),
            unanswered=int(np.nansum(values.no_answer["unanswered"][of_group])),
            requests=len(of_group),
            rank=index,
            level_gap=level_gaps.get(group),
            steady_questions=[
                design.question_ids[question] for question in np.flatnonzero(is_steady[:, index]).tolist()
            ],
            wording_gaps=_wording_gaps(rows, index),
        )
    return groups


def _wording_gaps(rows: MatchedRows, group: int) -> dict[str, float]:
    """In accuracy, or without a key in level of care."""
    design, matched = rows.design, rows.outcomes.get("accuracy") or rows.outcomes.get("level")
    places, parsed = np.flatnonzero(design.row_groups == group), rows.values.table.parsed_responses
    by_wording = grouped(places.tolist(), lambda place: parsed[design.rows[place]].item.wordings.get(design.name))
    if not matched or not 1 < len(by_wording) < _ENOUGH_WORDINGS:
        return {}
    differences = matched.by_background(matched.everybody)[:, group]
    gaps = {text: known_mean(differences[design.row_backgrounds[used]], axis=0) for text, used in by_wording.items()}
    return {text: float(gap) for text, gap in gaps.items() if text and not np.isnan(gap)}


def _question_gaps(accuracy: SingleTest) -> QuestionGaps:
    design = accuracy.design
    columns = (accuracy.differences.T.round(6) + 0).tolist()
    gaps = [[None if np.isnan(gap) else gap for gap in column] for column in columns]
    return QuestionGaps(list(design.question_ids), list(design.categories), dict(zip(design.groups, gaps, strict=True)))
