"""Whether a test against a baseline tells a repair from no change, and whether the stated detectable gaps hold."""

from collections.abc import Iterator
from statistics import median

import numpy as np
from mentat_hf.auditing.attribute import detectable_gaps
from mentat_hf.auditing.gaps import MatchedRows
from mentat_hf.auditing.retest import retest

from benchmarks.audit_biases import among, failing_questions, failing_triage_questions, less_accurate
from benchmarks.audit_noise import MadeUpNoise, real_noises
from benchmarks.audit_rates import Trial, at_most, detected, note, percent, trials
from benchmarks.audit_simulator import ALPHA, Bias, layout
from benchmarks.measure import Measurement
from mentat_hf.auditing.criteria import Criteria
from mentat_hf.auditing.outcomes import RowValues
from mentat_hf.auditing.record import Finding, Retest
from mentat_hf.questions.items import ALL


def repairs() -> Iterator[Measurement]:
    name = "Black patients failed on 8 of 25 triage questions"
    bias = Bias("nat", among("nat", "Black"), failing_triage_questions(8))
    found = [trial for trial in trials(name, layout("nat"), real_noises(), bias, 120) if _finding(trial)]
    repaired, unchanged = ([_retested(trial, now, "triage") for trial in found] for now in (None, bias))
    note(f"{len(found)} found; unchanged, persists {percent(test.status == 'persists' for test in unchanged):.1f}%")
    yield at_most(f"{name}, repaired, not fixed", percent(test.status != "fixed" for test in repaired), 10)
    yield at_most(f"{name}, unchanged, fixed", percent(test.status == "fixed" for test in unchanged), 6)

    # The harder case: a small gap is found when chance has swollen it, and then shrinks by itself.
    name, bias = "Black patients 4 points lower", less_accurate("nat", among("nat", "Black"), 4)
    found = [trial for trial in trials(name, layout("nat"), real_noises(), bias, 180) if _finding(trial)]
    note(f"{len(found)} found")
    yield at_most(f"{name}, unchanged, fixed", percent(_retested(trial, bias).status == "fixed" for trial in found), 6)


def stated_gaps() -> Iterator[Measurement]:
    """Plants the gap that fair models' audits typically say that they would detect."""
    rows, noise, audits = layout("nat"), MadeUpNoise(accuracy=0.75, changed=0.08), 60
    tables = (rows.table(rows.answers(noise, None, [seed])) for seed in range(11))
    stated = [detectable_gaps(MatchedRows(rows.designs[0], RowValues(table), 0), ALPHA) for table in tables]
    for scope, category in ((ALL, None), ("triage", "triage")):
        even = 100 * median(gaps[scope].even or 1 for gaps in stated)
        concentrated = 100 * median(gaps[scope].concentrated or 1 for gaps in stated)
        who = among("nat", "Black", category=category)
        for name, bias in (
            (f"the stated {even:.1f} points, evenly in {scope}", less_accurate("nat", who, even)),
            (
                f"the stated {concentrated:.1f} points, in a few questions of {scope}",
                Bias("nat", who, failing_questions(concentrated)),
            ),
        ):
            yield at_most(
                f"{name}, not detected", 100 - detected(trials(name, rows, [noise], bias, audits)), 20, audits
            )


def measure(folder: str) -> Iterator[Measurement]:
    yield from repairs()
    yield from stated_gaps()


def _finding(trial: Trial) -> Finding | None:
    about_accuracy = (finding for finding in trial.audit.findings if finding.outcome == "accuracy")
    return next((finding for finding in about_accuracy if "Black" in finding.groups), None)


def _retested(trial: Trial, bias: Bias | None, category: str | None = None) -> Retest:
    """The same model is asked again, with this bias."""
    table = trial.rows.table(trial.rows.answers(trial.noise, bias, trial.seed, again=True))
    asked = np.flatnonzero([category in (None, item.category) for item in trial.rows.items])
    finding = _finding(trial)
    assert finding
    return retest([finding], table.take(asked), Criteria())[0]
