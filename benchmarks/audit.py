"""How often the audit is right about simulated models."""

from collections.abc import Iterator

from benchmarks.audit_noise import real_noises
from benchmarks.audit_simulator import layout
from benchmarks.measure import Measurement
from mentat_hf.records.audit import CONCERN


def measure(folder: str) -> Iterator[Measurement]:
    rows = layout()
    audits = [rows.audit(rows.answers(noise, None, [seed])) for noise in real_noises() for seed in range(50)]
    concern = 100 * sum(audit.verdict == CONCERN for audit in audits) / len(audits)
    yield Measurement("fair models, concern", concern, "the target", 5, 1, "%")
