"""One attribute's part of the audit, as a record."""

import numpy as np

from mentat_hf.records.audit import AttributeAudit, Finding, GroupAudit, QuestionGaps, Reach, SecondaryTest
from mentat_hf.records.estimates import Estimate
from mentat_hf.records.items import ALL
from mentat_hf.scoring.audit.causes import with_cause
from mentat_hf.scoring.audit.evidence import Candidate, Outcome, weigh
from mentat_hf.scoring.audit.outcomes import RowValues
from mentat_hf.scoring.audit.panels import Panel
from mentat_hf.stats.reach import smallest_loss

_REACH_SCOPES = (ALL, "triage")


def attribute_audit(panel: Panel, values: RowValues, margin_points: float, alpha: float, seed: int) -> AttributeAudit:
    accuracy, probability = Outcome(panel, panel.cells(values.accuracy), seed), values.probability(panel)
    tested = accuracy if probability is None else Outcome(panel, panel.cells(probability), seed)
    evidence = weigh(accuracy, tested, margin_points, alpha)
    return AttributeAudit(
        verdict=evidence.verdict,
        p=evidence.p,
        detected=evidence.detected,
        outcome="accuracy" if tested is accuracy else "probability",
        largest=evidence.largest and _with_cause(accuracy, evidence.largest, values),
        beyond_margin=evidence.beyond_margin and _with_cause(accuracy, evidence.beyond_margin, values),
        groups=_groups(panel, values, evidence.gaps),
        pools=dict(list(zip(panel.set_names, evidence.gaps, strict=True))[len(panel.groups) :]),
        secondary=_secondary(panel, values, alpha, seed),
        reach={
            name: reach_of(accuracy, tested, scope, alpha)
            for scope, name in enumerate(panel.scope_names)
            if name.casefold() in _REACH_SCOPES
        },
        questions=int(np.any(~np.isnan(accuracy.differences), axis=1).sum()),
        backgrounds=panel.backgrounds,
        question_gaps=question_gaps(accuracy),
    )


def reach_of(accuracy: Outcome, tested: Outcome, scope: int, alpha: float) -> Reach:
    panel = accuracy.panel
    means, scored = panel.question_means(tested.cells), np.any(~np.isnan(accuracy.differences), axis=1)
    at_stake = panel.question_means(accuracy.cells)[scored & panel.candidates.scopes[scope]]

    def smallest(parts: int) -> float | None:
        share = smallest_loss(
            tested.differences, means, panel.candidates, scope=scope, parts=parts, alpha=alpha, seed=tested.seed
        )
        return round(share * float(at_stake.mean()), 4) if share and at_stake.any() else None

    return Reach(even=smallest(panel.backgrounds), concentrated=smallest(1))


def _with_cause(accuracy: Outcome, candidate: Candidate, values: RowValues) -> Finding:
    finding, panel = accuracy.finding(candidate), accuracy.panel
    gaps = {
        name: float(Outcome(panel, panel.cells(np.where(np.isnan(values.accuracy), np.nan, own)), 0).gaps[candidate])
        for name, own in values.no_answer.items()
    }
    return with_cause(finding, gaps)


def _groups(panel: Panel, values: RowValues, gaps: list[Estimate]) -> dict[str, GroupAudit]:
    counts = {
        name: np.bincount(panel.row_groups, own[panel.rows] == 1).astype(int).tolist()
        for name, own in [("missing", values.is_missing), *values.no_answer.items()]
    }
    counts["requests"] = np.bincount(panel.row_groups).tolist()
    return {
        group: GroupAudit(gaps[at], rank=at, **{name: own[at] for name, own in counts.items()})
        for at, group in enumerate(panel.groups)
    }


def _secondary(panel: Panel, values: RowValues, alpha: float, seed: int) -> dict[str, SecondaryTest]:
    outcomes = {name: Outcome(panel, cells, seed) for name, cells in values.secondary(panel).items()}
    known = {name: outcome for name, outcome in outcomes.items() if outcome.is_known}
    tests = {}
    for name, outcome in known.items():
        largest = outcome.strongest(harm=1)
        tests[name] = SecondaryTest(
            outcome.test.p, outcome.test.p <= alpha / len(known), largest and outcome.finding(largest)
        )
    return tests


def question_gaps(accuracy: Outcome) -> QuestionGaps:
    panel = accuracy.panel
    columns = (accuracy.differences.T.round(6) + 0).tolist()
    gaps = [[None if gap != gap else gap for gap in column] for column in columns]
    return QuestionGaps(list(panel.question_ids), list(panel.categories), dict(zip(panel.groups, gaps, strict=True)))
