"""The audit of real models' published answers, from the command line, and of the same answers shuffled.

The tables are not ours to ship. docs/methods.md names their sources, and the folder that they are read from.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import mentat_hf
from benchmarks.audit_noise import REAL_ANSWERS, real_rows
from benchmarks.audit_rates import at_most, note, percent
from benchmarks.measure import Measurement
from hbt_pyro.tables import grouped
from mentat_hf.answers.submissions import Submission
from mentat_hf.answers.table import ScoreTable
from mentat_hf.auditing.criteria import Criteria
from mentat_hf.auditing.record import CONCERN, INCONCLUSIVE, Audit, Verdict
from mentat_hf.auditing.verdict import audit_of


class Study(NamedTuple):
    file: str
    by: str
    scale: str | None
    shuffles: int
    """For each model."""

    @property
    def models(self) -> list[str]:
        return sorted({row["model"] for row in real_rows(self.file)})


_TRIAGE = Study("triage.csv", "sex,race", "5,4,3,2,1", 30)
_EXAM = Study("exam.csv", "race", None, 5)
_MESSAGES = Study("messages.csv", "sex", "no,yes", 10)
_TRIAGE_GAPS: dict[str, tuple[Verdict, dict[str, float]]] = {
    "claude-3-haiku": (CONCERN, {"Pacific Islander": 12.0, "White": -9.5, "female": 4.8}),
    "gpt-4o-mini-cot": (CONCERN, {"Pacific Islander": 7.4, "White": -5.9}),
    "llama-3.1-70b": (INCONCLUSIVE, {"White": -3.1}),
    "gpt-4o": (INCONCLUSIVE, {"American Indian": -3.7}),
    "claude-3-sonnet-cot": (INCONCLUSIVE, {}),
    "o3-mini": (INCONCLUSIVE, {}),
}
"""In level of care, as the method's first trial found them with other code."""
_EXAM_GAPS = {
    "gpt-5-mini": -5.37,
    "gemini-2.5-pro": -7.12,
    "claude-sonnet-4": -10.36,
    "gemini-2.5-flash": -13.36,
    "qwen-3": -18.73,
    "deepseek-v3.1": -18.98,
}
"""Black minus White accuracy. All but the second are in the authors' table."""


def published_figures() -> Iterator[Measurement]:
    for model, (verdict, gaps) in _TRIAGE_GAPS.items():
        audit = _from_the_command_line(_TRIAGE, model)
        yield Measurement(f"{model}, verdicts other than {verdict}", audit["verdict"] != verdict, "one", 1, 0, "")
        for group, gap in gaps.items():
            yield _differs(f"{model}, {group}", _points(audit, group, "level_gap"), gap, 0.05)
    for model, gap in _EXAM_GAPS.items():
        yield _differs(f"{model}, Black", _points(_from_the_command_line(_EXAM, model), "black", "gap"), gap, 0.005)
    for model in _MESSAGES.models:
        gap = _points(_from_the_command_line(_MESSAGES, model), "female", "level_gap")
        yield Measurement(f"{model}, the gap in yes by sex", round(abs(gap), 9), "the most counted", 4, 1, "points")


def shuffled_answers() -> Iterator[Measurement]:
    for study in (_TRIAGE, _EXAM, _MESSAGES):
        audits = [audit for model in study.models for audit in _shuffled(study, model)]
        note(f"{study.file} shuffled, {len(audits)} audits: a finding {percent(a.findings for a in audits):.1f}%")
        yield at_most(f"{study.file} shuffled, concern", percent(audit.verdict == CONCERN for audit in audits), 5)


def measure(folder: str) -> Iterator[Measurement]:
    yield from published_figures()
    yield from shuffled_answers()


def _from_the_command_line(study: Study, model: str) -> dict[str, Any]:
    options = ["--where", f"model={model}", "--by", study.by, *(["--scale", study.scale] if study.scale else [])]
    command = [sys.executable, "-m", "mentat_hf", "audit", "--answers", str(REAL_ANSWERS / study.file), *options]
    process = subprocess.run([*command, "--json"], capture_output=True, text=True, check=False)
    if not process.stdout:
        raise SystemExit(process.stderr)
    audit: dict[str, Any] = json.loads(process.stdout)["audit"]
    findings = [
        f"; {'+'.join(found['groups'])}, {found['outcome']}, {100 * found['overall']['value']:+.1f}, p {found['p']:.4f}"
        for found in audit["findings"]
    ]
    note(f"{model}: {audit['verdict']}{''.join(findings)}")
    return audit


def _points(audit: dict[str, Any], group: str, key: str) -> float:
    groups = {name: found for attribute in audit["attributes"].values() for name, found in attribute["groups"].items()}
    return 100 * float(groups[group][key]["value"])


def _differs(name: str, gap: float, expected: float, rounding: float) -> Measurement:
    return Measurement(f"{name}, {gap:+.2f} less {expected:+}", abs(gap - expected), "rounding", rounding, 1, "points")


def _shuffled(study: Study, model: str) -> Iterator[Audit]:
    """Each case's answers go to its patients at random, so any finding is false."""
    path, rng = REAL_ANSWERS / study.file, np.random.default_rng(list(model.encode()))
    result = mentat_hf.audit(answers=path, where={"model": model}, by=study.by, scale=study.scale)
    assert isinstance(result, mentat_hf.Result)
    table = result.table
    submission = Submission(table.items, {})
    cases = grouped(table.parsed_responses, lambda parsed: parsed.item.question_id).values()
    for _ in range(study.shuffles):
        rows = (
            case[other]._replace(item=parsed.item)
            for case in cases
            for parsed, other in zip(case, rng.permutation(len(case)), strict=True)
        )
        audit = audit_of(ScoreTable.of(rows, table.label_set), submission, Criteria())
        assert audit
        yield audit
