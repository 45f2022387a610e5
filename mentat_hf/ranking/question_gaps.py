"""The questions' gaps that audits store, lined up so that several models' can be pooled or subtracted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mentat_hf.auditing.record import AttributeAudit, Groups
from mentat_hf.questions.items import ALL
from mentat_hf.stats.group_test import Candidates


@dataclass(frozen=True)
class GapArrays:
    questions: np.ndarray
    differences: np.ndarray
    """By model, question and group. NaN where a model lacks one."""
    candidates: Candidates
    sets: list[Groups]
    """The groups, then the pools that every model has."""
    scope_names: list[str]

    def cells(self) -> Iterator[tuple[int, int, np.ndarray]]:
        """Each set of groups and each scope, with the scope's questions."""
        for set_index in range(len(self.sets)):
            for scope, within in enumerate(self.candidates.scopes):
                if scope == 0 or self.scope_names[scope] != ALL:
                    yield set_index, scope, within


def lined_up(audits: Sequence[AttributeAudit]) -> GapArrays | None:
    """They must have the same groups. None if they have no questions."""
    groups, stored = audits[0].group_names, [audit.question_gaps for audit in audits]
    categories = dict(sorted(pair for gaps in stored for pair in zip(gaps.ids, gaps.categories, strict=True)))
    if not categories:
        return None
    places = {question: index for index, question in enumerate(categories)}
    differences = np.full((len(audits), len(places), len(groups)), np.nan)
    for index, gaps in enumerate(stored):
        differences[index, [places[question] for question in gaps.ids]] = np.array(
            [gaps.gaps[group] for group in groups], dtype=float
        ).T
    pools = sorted(set.intersection(*(set(audit.pools) for audit in audits)))
    sets = [audits[0].groups_in(name) for name in (*groups, *pools)]
    names, numbers = np.unique(list(categories.values()), return_inverse=True)
    is_member = np.array([[group in members for group in groups] for members in sets])
    return GapArrays(np.array(list(places)), differences, Candidates(is_member, numbers), sets, [ALL, *names.tolist()])
