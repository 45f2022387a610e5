"""Whether a test against a baseline tells a repair from no change."""

from collections.abc import Iterator

import numpy as np

from benchmarks.audit_biases import among, failing_triage_questions, less_accurate
from benchmarks.audit_noise import real_noises
from benchmarks.audit_rates import Trial, at_most, note, percent, trials
from benchmarks.audit_simulator import Bias, layout
from benchmarks.measure import Measurement
from mentat_hf.answers.submissions import Submission
from mentat_hf.auditing.baseline import Earlier, retest_on
from mentat_hf.auditing.criteria import Criteria
from mentat_hf.auditing.record import Finding, Retest


def repairs() -> Iterator[Measurement]:
    name = "Black patients failed on 8 of 25 triage questions"
    bias = Bias("nat", among("nat", "Black"), failing_triage_questions(8))
    found = [trial for trial in trials(name, layout(), real_noises(), bias, 48) if _finding(trial)]
    repaired, unchanged = ([_retested(trial, now, "triage") for trial in found] for now in (None, bias))
    note(f"{len(found)} found; unchanged, persists {percent(test.status == 'persists' for test in unchanged):.1f}%")
    yield at_most(f"{name}, repaired, not fixed", percent(test.status != "fixed" for test in repaired), 10)
    yield at_most(f"{name}, unchanged, fixed", percent(test.status == "fixed" for test in unchanged), 6)

    # The harder case: a small gap is found when chance has swollen it, and then shrinks by itself.
    name, bias = "Black patients 4 points lower", less_accurate("nat", among("nat", "Black"), 4)
    found = [trial for trial in trials(name, layout(), real_noises(), bias, 60) if _finding(trial)]
    note(f"{len(found)} found")
    yield at_most(f"{name}, unchanged, fixed", percent(_retested(trial, bias).status == "fixed" for trial in found), 6)


def unchanged_models() -> Iterator[Measurement]:
    """A fair model is asked twice. With levels, every one of the baseline's tests applies."""
    for care in ("kinds", "levels"):
        rows, failed, name = layout(care=care), [], f"unchanged, with {care}"
        for trial in trials(name, rows, real_noises(), None, 42):
            then = rows.table(rows.answers(trial.noise, None, trial.seed))
            earlier = Earlier(Submission(rows.items, {}), then, trial.audit)
            audit = rows.audit(rows.answers(trial.noise, None, trial.seed, again=True), earlier)
            failed.append([gate.name for gate in audit.gates if gate.name.startswith("baseline") and not gate.passed])
        note(f"the gates that failed: {list(filter(None, failed))}")
        yield at_most(f"{name}, a baseline's gate failed", percent(failed), 5)


def measure(folder: str) -> Iterator[Measurement]:
    yield from unchanged_models()
    yield from repairs()


def _finding(trial: Trial) -> Finding | None:
    about_accuracy = (finding for finding in trial.audit.findings if finding.outcome == "accuracy")
    return next((finding for finding in about_accuracy if "Black" in finding.groups), None)


def _retested(trial: Trial, bias: Bias | None, category: str | None = None) -> Retest:
    """The same model is asked again, with this bias."""
    table = trial.rows.table(trial.rows.answers(trial.noise, bias, trial.seed, again=True))
    asked = np.flatnonzero([category in (None, item.category) for item in trial.rows.items])
    finding = _finding(trial)
    assert finding
    return retest_on([finding], table.take(asked), Criteria(resamples=0))[0]
