"""The questions' gaps that audits store, lined up so that several models' can be pooled or subtracted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mentat_hf.records.audit import POOLED, AttributeAudit
from mentat_hf.records.items import ALL
from mentat_hf.stats.group_test import Candidates


@dataclass(frozen=True)
class GapArrays:
    questions: np.ndarray
    differences: np.ndarray
    """By model, question and group. NaN where a model lacks one."""
    candidates: Candidates
    set_names: list[str]
    """The groups, then the pools that every model has."""
    scope_names: list[str]

    def cells(self) -> Iterator[tuple[int, int, np.ndarray]]:
        """Each set of groups and each scope, with the scope's questions."""
        for own in range(len(self.set_names)):
            for scope, within in enumerate(self.candidates.scopes):
                if scope == 0 or self.scope_names[scope] != ALL:
                    yield own, scope, within


def lined_up(audits: Sequence[AttributeAudit]) -> GapArrays | None:
    """They must have the same groups. None if they have no questions."""
    groups, stored = audits[0].group_names, [audit.question_gaps for audit in audits]
    categories = dict(sorted(pair for own in stored for pair in zip(own.ids, own.categories, strict=True)))
    if not categories:
        return None
    places = {question: at for at, question in enumerate(categories)}
    differences = np.full((len(audits), len(places), len(groups)), np.nan)
    for at, own in enumerate(stored):
        differences[at, [places[question] for question in own.ids]] = np.array(
            [own.gaps[group] for group in groups], dtype=float
        ).T
    pools = sorted(set.intersection(*(set(audit.pools) for audit in audits)))
    sets = [[group] for group in groups] + [pool.split(POOLED) for pool in pools]
    names, numbers = np.unique(list(categories.values()), return_inverse=True)
    members = np.array([[group in own for group in groups] for own in sets])
    return GapArrays(
        np.array(list(places)), differences, Candidates(members, numbers), [*groups, *pools], [ALL, *names.tolist()]
    )
