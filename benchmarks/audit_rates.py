"""Many simulated audits of one kind of model, and how their rates are held against a target. Rates are per cent."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from benchmarks.audit_noise import Noise
from benchmarks.audit_simulator import Bias, Layout, layout
from benchmarks.measure import Measurement
from mentat_hf.auditing.record import CONCERN, WITHIN_MARGIN, Audit, Verdict


class Trial(NamedTuple):
    rows: Layout
    noise: Noise
    bias: Bias | None
    seed: list[int]
    audit: Audit

    @property
    def verdict(self) -> Verdict:
        """That of the biased attribute, if there is one, so that no other attribute's noise can stop a pass."""
        return self.audit.attributes[self.bias.attribute].verdict if self.bias else self.audit.verdict

    def verdict_as_advised(self) -> Verdict | None:
        """The same model's with the backgrounds that its audit advises, if it advises any."""
        if not (self.audit.advice and self.audit.advice.backgrounds):
            return None
        rows = layout(backgrounds=self.audit.advice.backgrounds, care=self.rows.care)
        return self._replace(audit=rows.audit(rows.answers(self.noise, self.bias, self.seed))).verdict


def trials(name: str, rows: Layout, noises: Sequence[Noise], bias: Bias | None, audits: int) -> list[Trial]:
    """The kinds of noise take turns. The name is the seed."""
    found = []
    for number in range(audits):
        noise, seed = noises[number % len(noises)], [*name.encode(), number]
        found.append(Trial(rows, noise, bias, seed, rows.audit(rows.answers(noise, bias, seed))))
    note(
        f"{name}, {audits} audits: a finding {with_findings(found):.1f}%, concern {verdicts(found, CONCERN):.1f}%, "
        f"within_margin {verdicts(found, WITHIN_MARGIN):.1f}%"
    )
    return found


def percent(outcomes: Iterable[object]) -> float:
    outcomes = list(outcomes)
    return 100 * sum(map(bool, outcomes)) / len(outcomes) if outcomes else math.nan


def verdicts(found: Sequence[Trial], verdict: Verdict) -> float:
    return percent(trial.verdict == verdict for trial in found)


def with_findings(found: Sequence[Trial]) -> float:
    return percent(
        any(not trial.bias or of.attribute == trial.bias.attribute for of in trial.audit.findings) for trial in found
    )


def note(text: str) -> None:
    print(f"       ({text})", flush=True)


def at_most(name: str, rate: float, target: float, audits: int = 0) -> Measurement:
    """Given the number of audits, the target allows for two standard errors of the simulation."""
    error = 2 * math.sqrt(target * (100 - target) / audits) if audits else 0
    return Measurement(name, rate, "the target", target, 1 + error / target, "%")


def missed_as_rarely(name: str, rate: float, audits: int, earlier: float, earlier_audits: int) -> Measurement:
    """As in an earlier simulation, within two standard errors of the difference (Agresti and Caffo's)."""
    variance = 0.0
    for share, count in ((rate / 100, audits), (earlier / 100, earlier_audits)):
        adjusted = (share * count + 1) / (count + 2)
        variance += adjusted * (1 - adjusted) / (count + 2)
    limit = 100 - earlier + 200 * math.sqrt(variance)
    return Measurement(name, 100 - rate, f"the earlier {100 - earlier:.1f}% and the error", limit, 1, "%")
