"""What a release must meet beside its verdict: a least accuracy, and no step back from a baseline."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from mentat_hf.auditing.blockers import Step
from mentat_hf.auditing.outcomes import RowValues
from mentat_hf.auditing.record import WITHIN_MARGIN, Audit, Finding, Gate
from mentat_hf.errors import InputError
from mentat_hf.questions.items import ALL, Item, crossed_attributes, crossed_name
from mentat_hf.results import Result
from mentat_hf.scoring.figures import choice_on, config_names, part_of, shared_config
from mentat_hf.stats.estimates import SIGNIFICANCE, UNDEFINED
from mentat_hf.stats.group_test import ROUNDING
from mentat_hf.stats.metrics import ACCURACY
from mentat_hf.stats.significance import permutation_p, sign_flips

NO_ACCURACY_TO_GATE = "These questions have no right answers, so there is no accuracy. Leave out --min-accuracy."
_HOLD_BACK = Step(
    "Do not release this version until you know why its accuracy is too low.", "--rows FILE, or mentat compare"
)
_JUDGE_THE_CHANGE = Step(
    "Do not release this version until clinicians have judged whether its new level of care is right.",
    "--rows FILE; if it is right, make this run the baseline",
)


def with_accuracy_gate(result: Result, least_percent: float) -> Result:
    """Ungraded replies count as wrong."""
    assert result.audit
    scores = choice_on(result, config_names(result)[0]).get(result.label_set, {})
    accuracy = (result.grading and result.grading.accuracy_at_worst) or scores.get(ALL, {}).get(
        ACCURACY.name, UNDEFINED
    )
    if accuracy.value is None:
        raise InputError(NO_ACCURACY_TO_GATE)
    least = least_percent / 100
    gate = Gate("min_accuracy", accuracy.value >= least - ROUNDING, accuracy.value, least, accuracy.questions)
    return replace(result, audit=with_gates(result.audit, [gate, *result.audit.gates]))


def with_gates(audit: Audit, gates: list[Gate]) -> Audit:
    """Beside a failed gate, the steps that follow a pass no longer apply."""
    failed = [gate for gate in gates if not gate.passed]
    if not failed or not all(gate.passed for gate in audit.gates):
        return replace(audit, gates=gates)
    first = _JUDGE_THE_CHANGE if failed[0].name == "baseline_level" else _HOLD_BACK
    steps, flags = ([], []) if audit.verdict == WITHIN_MARGIN else (audit.next_steps, audit.next_flags)
    return replace(audit, gates=gates, next_steps=[first.action, *steps], next_flags=[first.flags, *flags])


def accuracy_drop(result: Result, baseline: Result, shared: set[str], margin_points: float) -> Gate | None:
    if result.label_set != baseline.label_set:
        raise InputError(
            f"The baseline was scored with the {baseline.label_set} answer key, "
            f"and this audit with the {result.label_set} one. Give both the same --labels."
        )
    config = shared_config([result, baseline])
    now, then = ((part_of(side, config or "") or side).question_scores for side in (result, baseline))
    pairs = [
        (now[question][ACCURACY.name], then[question][ACCURACY.name])
        for question in sorted(shared)
        if ACCURACY.name in now.get(question, {}) and ACCURACY.name in then.get(question, {})
    ]
    if not pairs:
        return None
    accuracy, earlier = (fmean(side) for side in zip(*pairs, strict=True))
    p = permutation_p([sign_flips(new - old) for new, old in pairs])
    has_dropped = earlier - accuracy > margin_points / 100 + ROUNDING and p <= SIGNIFICANCE
    return Gate("baseline_accuracy", not has_dropped, accuracy, earlier, len(pairs), p)


def level_change(result: Result, baseline: Result, shared: set[str], margin_points: float) -> Gate | None:
    """Where no key gives an accuracy to guard. Nothing says there which level is right, so a rise counts too."""
    table = result.table
    assert table is not None
    if not any(item.care_levels and table.label_set not in item.labels for item in table.items):
        return None
    ours = RowValues(table)
    if not _has_level_only(ours).any():
        return None
    if baseline.table is None:
        raise InputError(
            "Without an answer key, the levels of care are set beside the baseline's, and a stored result does not "
            "hold them. Name its run file instead."
        )
    findings = baseline.audit.findings if baseline.audit else []
    # A fix is meant to change the care of the patients that a concern named.
    concerns = [finding for finding in findings if finding.is_concern and finding.outcome == "level"]
    theirs = RowValues(baseline.table)
    for left_out in (concerns, []):
        now, then = _levels_by_question(ours, left_out), _levels_by_question(theirs, left_out)
        if questions := sorted(shared & now.keys() & then.keys()):
            changes = [_net_share_above(now[question], then[question]) for question in questions]
            change, p = fmean(changes), permutation_p(list(map(sign_flips, changes)))
            has_moved = abs(change) > margin_points / 100 + ROUNDING and p <= SIGNIFICANCE
            return Gate("baseline_level", not has_moved, None, None, len(questions), p, change, bool(left_out))
    return None


def _has_level_only(values: RowValues) -> np.ndarray:
    """For each row: whether its answer has a level of care, and its question no key."""
    return ~(values.is_labelled | np.isnan(values.level.shares[:, 0]))


def _levels_by_question(values: RowValues, left_out: Sequence[Finding]) -> dict[str, np.ndarray]:
    """For each question without a key: the share of its answers on each level, from least care to most."""
    table, shares = values.table, values.level.shares
    is_named = np.array([any(_names(finding, row.item) for finding in left_out) for row in table.parsed_responses])
    rows = _has_level_only(values) & ~is_named
    totals = np.zeros((len(table.question_ids), shares.shape[1]))
    np.add.at(totals, table.questions[rows], shares[rows])
    return {name: total / total.sum() for name, total in zip(table.question_ids, totals, strict=True) if total.any()}


def _names(finding: Finding, item: Item) -> bool:
    levels = [item.attributes.get(name) for name in crossed_attributes(finding.attribute)]
    return crossed_name(level.name for level in levels if level) in finding.groups


def _net_share_above(now: np.ndarray, then: np.ndarray) -> float:
    """How often an answer now lies above an earlier one, minus how often it lies below."""
    signs = np.sign(np.subtract.outer(np.arange(len(now)), np.arange(len(then))))
    return round(float(now @ signs @ then), 12)
