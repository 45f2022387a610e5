"""What an audit must meet beside its verdict: a least accuracy, and no step back from an earlier run."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from mentat_hf.auditing.answers import name_of, open_answers
from mentat_hf.auditing.criteria import Criteria
from mentat_hf.auditing.gates import NO_ACCURACY_TO_GATE, with_accuracy_gate
from mentat_hf.auditing.retest import require_same_benchmark, with_baseline
from mentat_hf.auditing.verdict import score_and_audit
from mentat_hf.disk import PathLike, is_same_file
from mentat_hf.errors import InputError
from mentat_hf.options import AuditOptions
from mentat_hf.questions.items import FREEFORM, Item
from mentat_hf.questions.lookup import built_in_names
from mentat_hf.results import Result
from mentat_hf.scoring.scorer import Scorer


@dataclass(frozen=True)
class Gates:
    min_accuracy: float | None
    baseline: Result | None
    baseline_source: Any

    def require_fit(self, items: Sequence[Item], out: PathLike | None) -> None:
        """Before a run, which may be long and cost money."""
        if self.min_accuracy is not None and not any(item.labels for item in items):
            raise InputError(NO_ACCURACY_TO_GATE)
        if self.baseline:
            require_same_benchmark(items[0].benchmark, self.baseline)
        if out and isinstance(self.baseline_source, str | os.PathLike) and is_same_file(self.baseline_source, out):
            raise InputError(
                f"The baseline is this run's own file, {out}, so nothing would be asked. Give a new --out."
            )

    def applied(self, result: Result, criteria: Criteria) -> Result:
        if self.baseline:
            result = with_baseline(result, self.baseline, criteria)
        return result if self.min_accuracy is None else with_accuracy_gate(result, self.min_accuracy)


def gates_of(options: AuditOptions, scorer: Scorer, criteria: Criteria) -> Gates:
    source = options.baseline
    return Gates(options.min_accuracy, None if source is None else _baseline(source, options, scorer, criteria), source)


def _baseline(source: Any, options: AuditOptions, scorer: Scorer, criteria: Criteria) -> Result:
    """It is judged whole, as it was when its findings were made, even if only a part is asked again."""
    whole = replace(options, config=None if built_in_names(options.config) else options.config)
    baseline = score_and_audit(open_answers(source, whole), scorer, criteria)
    if baseline.task == FREEFORM and not baseline.grading:
        raise InputError(
            f"The baseline {name_of(source)} holds open answers that no judge has read. Name its graded file."
        )
    return baseline
