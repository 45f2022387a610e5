"""Whether each group's gap differs between two results, as after a new prompt, a fine-tune or an update."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mentat_hf.grouping import grouped
from mentat_hf.records.audit import AttributeAudit
from mentat_hf.records.comparison import GapChange
from mentat_hf.records.items import ALL
from mentat_hf.records.results import Result
from mentat_hf.scoring.estimates import mean_estimate
from mentat_hf.scoring.gap_arrays import lined_up
from mentat_hf.stats.group_test import set_gaps
from mentat_hf.stats.intervals import Bootstrap
from mentat_hf.stats.scales import RATE_GAP, Scale
from mentat_hf.stats.significance import holm, permutation_p, sign_flips

_CHANGE = Scale(-2, 2, "rate")


def gap_changes(a: Result, b: Result, bootstrap: Bootstrap) -> tuple[list[GapChange], list[str]]:
    first, second = (side.audit.in_order if side.audit else {} for side in (a, b))
    shared = [name for name in first if name in second and first[name].group_names == second[name].group_names]
    changes = [change for name in shared for change in _changes(name, first[name], second[name], bootstrap)]
    # The overall changes get half of the error rate, so that the many small categories do not drown them.
    families = grouped(range(len(changes)), lambda at: changes[at].category == ALL).values()
    for places in families:
        for at, p in zip(places, holm([changes[at].p for at in places]), strict=True):
            changes[at] = replace(changes[at], p_holm=min(1.0, len(families) * p))
    unshared = ", ".join(name for name in {**first, **second} if name not in shared)
    warning = f"Gaps by {unshared} are not compared: both results need an audit of the same groups."
    return changes, [warning] * bool(unshared)


def _changes(attribute: str, a: AttributeAudit, b: AttributeAudit, bootstrap: Bootstrap) -> Iterator[GapChange]:
    if not (arrays := lined_up([a, b])):
        return
    first, second = (set_gaps(side, arrays.candidates.members) for side in arrays.differences)
    for own, scope, within in arrays.cells():
        change = first[:, own] - second[:, own]
        if (rows := within & ~np.isnan(change)).any():
            questions = arrays.questions[rows]
            yield GapChange(
                attribute,
                arrays.set_names[own],
                arrays.scope_names[scope],
                a=mean_estimate(first[rows, own], questions, RATE_GAP, bootstrap),
                b=mean_estimate(second[rows, own], questions, RATE_GAP, bootstrap),
                change=mean_estimate(change[rows], questions, _CHANGE, bootstrap),
                p=permutation_p([sign_flips(value) for value in change[rows].tolist()]),
                p_holm=1.0,
            )
