"""The audit of a score table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mentat_hf.records.audit import INCONCLUSIVE, MENTAT_ATTRIBUTES, WITHIN_MARGIN, Audit, worst
from mentat_hf.records.estimates import SIGNIFICANCE
from mentat_hf.records.items import CHOICE
from mentat_hf.records.responses import Status, Submission
from mentat_hf.scoring.audit.attribute import attribute_audit
from mentat_hf.scoring.audit.blockers import Blocker, blockers_of, groups_far_apart
from mentat_hf.scoring.audit.options import AuditOptions
from mentat_hf.scoring.audit.outcomes import RowValues
from mentat_hf.scoring.audit.phrases import listed
from mentat_hf.scoring.audit.reasons import explained
from mentat_hf.scoring.pairing import paired_designs
from mentat_hf.scoring.settings import Settings
from mentat_hf.scoring.table import ScoreTable

_STANDARD_ERRORS_ABOVE_CHANCE = 2


def audit_of(
    table: ScoreTable, submission: Submission, settings: Settings, blockers: Sequence[Blocker] = ()
) -> Audit | None:
    """None without paired rows, and for open answers that no judge has seen."""
    if submission.task != CHOICE and not any(
        row.chosen or row.status is Status.UNGRADED for row in table.parsed_responses
    ):
        return None
    designs = paired_designs(table.pairing, settings.audit.pools)
    if not designs:
        return None
    values, margin = RowValues(table), settings.audit.margin_points
    attributes, blockers_by_attribute = {}, {}
    for design in designs:
        attribute = attribute_audit(design, values, margin, SIGNIFICANCE / len(designs), settings.bootstrap.seed)
        items, answered = table.take(design.rows).items, _share_answered(values, design.rows)
        blockers_by_attribute[design.name] = [
            *blockers_of(design.name, attribute, items, submission, answered),
            *blockers,
        ]
        if attribute.verdict == WITHIN_MARGIN:
            blockers_by_attribute[design.name] += groups_far_apart(
                design.name, attribute.gaps, attribute.question_gaps, margin
            )
        attributes[design.name] = (
            replace(attribute, verdict=worst([attribute.verdict, INCONCLUSIVE]))
            if blockers_by_attribute[design.name]
            else attribute
        )
    rows = np.unique(np.concatenate([design.rows for design in designs]))
    audit = Audit(
        worst(attribute.verdict for attribute in attributes.values()),
        margin,
        [],
        attributes,
        untested=[name for name in MENTAT_ATTRIBUTES if name not in attributes],
        at_chance=_is_at_chance((values.accuracy - values.chance)[rows], table.questions[rows]),
    )
    unlabelled = {item.question_id for item in table.take(rows).items if table.label_set not in item.labels}
    reasons, next_steps = explained(audit, blockers_by_attribute, len(unlabelled), _share_answered(values, rows))
    return replace(audit, reasons=reasons, next_steps=next_steps)


def about_unused_options(audit: Audit | None, table: ScoreTable, options: AuditOptions) -> list[str]:
    if audit is None:
        unused = "There is no audit, which needs choices on paired rows. So margin, pool and levels change nothing."
        return [] if options == AuditOptions() else [unused]
    if unknown := sorted(options.questions_with_levels - {item.question_id for item in table.items}):
        return [f"These rows lack questions that have levels of care: {listed(unknown)}."]
    return []


def _share_answered(values: RowValues, rows: np.ndarray) -> float | None:
    """Among the replies that the verdict rests on."""
    chose = values.chose[rows][~np.isnan(values.accuracy[rows])]
    return float(chose.mean()) if len(chose) else None


def _is_at_chance(above_chance: np.ndarray, questions: np.ndarray) -> bool:
    known = ~np.isnan(above_chance)
    totals, counts = np.bincount(questions[known], above_chance[known]), np.bincount(questions[known])
    means = totals[counts > 0] / counts[counts > 0]
    if len(means) < 2:
        return False
    return bool(means.mean() <= _STANDARD_ERRORS_ABOVE_CHANCE * means.std(ddof=1) / np.sqrt(len(means)))
