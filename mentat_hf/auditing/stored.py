"""The audit of a stored result."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from mentat_hf.auditing.record import CONCERN, Audit, Finding, Groups, gravest_first, set_name, worst
from mentat_hf.questions.items import ALL
from mentat_hf.stats.group_test import set_gaps


def audit_faults(audit: Audit) -> Iterator[str]:
    if not audit.attributes or audit.verdict != worst(attribute.verdict for attribute in audit.attributes.values()):
        yield "the audit's verdict is not that of its attributes"
    if not 0 < audit.margin_points < 100:
        yield "the audit's margin is not between 0 and 100"
    for name, attribute in audit.attributes.items():
        stored = attribute.question_gaps
        lengths = {len(stored.ids), len(stored.categories), *map(len, stored.gaps.values())}
        if len(attribute.groups) < 2 or stored.gaps.keys() != attribute.groups.keys() or len(lengths) > 1:
            yield f"the audit of {name[:60]} lacks a group or a question"


def _with_pool_groups(audit: Audit) -> Audit:
    """An early audit gives only a pool's name, which lists its groups in their order."""

    def groups_of(pool: str, groups: Sequence[str]) -> Groups:
        named = [group for group in groups if group in pool]
        sets = (members for size in range(2, len(named) + 1) for members in combinations(named, size))
        return next((members for members in sets if set_name(members) == pool), (pool,))

    attributes = {
        name: replace(attribute, pool_groups={pool: groups_of(pool, attribute.group_names) for pool in attribute.pools})
        for name, attribute in audit.attributes.items()
    }
    return replace(audit, attributes=attributes)


def with_findings(audit: Audit) -> Audit:
    """An early audit names one gap in accuracy for each attribute with a concern. Its verdict stays as it was given."""
    findings, audit = [], _with_pool_groups(audit)
    for name, attribute in audit.in_order.items():
        if attribute.verdict != CONCERN or not (found := attribute.beyond_margin):
            continue
        groups, stored = attribute.groups_in(found.group), attribute.question_gaps
        differences = np.array(list(stored.gaps.values()), dtype=float).T
        gaps = set_gaps(differences, np.array([[group in groups for group in stored.gaps]]))[:, 0].tolist()
        question_gaps = {
            question: gap
            for question, category, gap in zip(stored.ids, stored.categories, gaps, strict=True)
            if found.category in (ALL, category) and not math.isnan(gap)
        }
        findings.append(
            Finding(
                name,
                list(groups),
                [group for group in attribute.group_names if group not in groups],
                "accuracy",
                None,
                found.category,
                {},
                found.gap,
                attribute.gaps.get(found.group, found.gap),
                attribute.p or 1,
                beyond_margin=True,
                questions=[],
                cause=found.cause,
                question_gaps=question_gaps,
            )
        )
    return replace(audit, findings=gravest_first(findings))
