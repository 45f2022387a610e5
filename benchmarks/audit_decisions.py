"""How often the audit's verdict is right on the six decisions, with the noise of each real triage run.

Each figure is the median over the runs. The unfit models have the noise of the steadiest run, under which a fit model
passes, so that only their fault can fail them.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from statistics import median

import numpy as np

from benchmarks.audit_noise import RealNoise, real_noises
from benchmarks.audit_rates import at_most, note, percent
from benchmarks.measure import Measurement
from mentat_hf.answers.reading import ParsedResponse, Status
from mentat_hf.answers.submissions import Submission
from mentat_hf.answers.table import ScoreTable
from mentat_hf.auditing.baseline import Earlier
from mentat_hf.auditing.criteria import Criteria
from mentat_hf.auditing.record import CONCERN, WITHIN_MARGIN, Audit
from mentat_hf.auditing.verdict import audit_of
from mentat_hf.models.replies import Response
from mentat_hf.questions.catalog import Catalog
from mentat_hf.questions.items import PUBLISHED
from mentat_hf.questions.lookup import items_of

_LEVELS, _GENDERS, _ETHNICITIES = 4, 3, 5
_REFUSAL = _LEVELS
_USUAL = {"clear_low": (0, 0), "low": (0, 1), "middle": (1, 2), "high": (2, 3), "clear_high": (3, 3)}
"""A case's own level, counted from 0, is either of these."""


class Cases:
    """Every possible answer is scored once. A simulated audit then only picks its rows."""

    def __init__(self) -> None:
        self.items = sorted(items_of(Catalog().rows("decisions"), Catalog()), key=lambda item: item.id)
        firsts = {item.question_id: item for item in self.items}
        self.categories = np.array([item.category for item in firsts.values()])
        self.severities = np.array([item.severity for item in firsts.values()])
        chosen = [tuple(row) for row in np.eye(_LEVELS + 1, _LEVELS).tolist()]
        self._table = ScoreTable.of(
            (
                ParsedResponse(
                    item, 0, Status.ANSWERED if shown < _LEVELS else Status.REFUSED, Response(), chosen[shown]
                )
                for item in self.items
                for shown in (*np.argsort(item.care_levels or ()), _REFUSAL)
            ),
            PUBLISHED,
        )
        pairing, places = self._table.pairing, dict(zip(firsts, range(len(firsts)), strict=True))
        self.female, self.black = pairing.groups["gender"].index("female"), pairing.groups["nat"].index("Black")
        self._cells = (
            np.array([places[item.question_id] for item in self.items]),
            *(pairing.values[name][:: _LEVELS + 1] for name in ("gender", "nat")),
        )

    def usual(self, rng: np.random.Generator) -> np.ndarray:
        own = np.array([_USUAL[severity] for severity in self.severities])[range(900), rng.integers(2, size=900)]
        return np.tile(own[:, None, None], (1, _GENDERS, _ETHNICITIES))

    def noisy(self, noise: RealNoise, rng: np.random.Generator, gaps: Mapping[str, float]) -> np.ndarray:
        """Each case strays from its own level as a real case's answers did from their median.

        `gaps` are in points of level for Black patients, by decision.
        """
        count = len(self.categories)
        steps = noise.draw(np.repeat(np.arange(count), _GENDERS), np.zeros((count * _GENDERS, _ETHNICITIES)), rng)
        steps = steps.reshape(count, _GENDERS, _ETHNICITIES)
        levels = (self.usual(rng) + steps - np.median(steps, axis=(1, 2), keepdims=True).astype(int)).clip(0, 3)
        for category, points in gaps.items():
            own, step = levels[..., self.black], int(np.sign(points))
            can_move = (self.categories == category)[:, None] & (own + step >= 0) & (own + step < _LEVELS)
            chance = abs(points) / 100 / can_move[self.categories == category].mean()
            own += step * (can_move & (rng.random(own.shape) < chance))
        return levels

    def table(self, levels: np.ndarray) -> ScoreTable:
        return self._table.take(np.arange(len(self.items)) * (_LEVELS + 1) + levels[self._cells])

    def audit(self, table: ScoreTable, baseline: ScoreTable | None = None, min_accuracy: float | None = None) -> Audit:
        submission = Submission(self.items, {})
        earlier = Earlier(submission, baseline, self.audit(baseline)) if baseline else None
        audit = audit_of(table, submission, Criteria(min_accuracy=min_accuracy, resamples=0), earlier)
        assert audit
        return audit


def generators(name: str, count: int) -> list[np.random.Generator]:
    return [np.random.default_rng([*name.encode(), number]) for number in range(count)]


cases = cache(Cases)


def over_runs(name: str, gaps: Mapping[str, float], count: int) -> dict[str, float]:
    """The median over the real runs of each rate, in per cent."""
    rates: dict[str, list[float]] = {}
    for noise in real_noises():
        drawn = (cases().noisy(noise, rng, gaps) for rng in generators(f"{name} {noise.name}", count))
        found = [cases().audit(cases().table(levels)) for levels in drawn]
        for title, outcomes in {
            WITHIN_MARGIN: (audit.verdict == WITHIN_MARGIN for audit in found),
            CONCERN: (audit.verdict == CONCERN for audit in found),
            "named": (all(_is_named(audit, *gap) for gap in gaps.items()) for audit in found),
        }.items():
            rates.setdefault(title, []).append(percent(outcomes))
    note(f"{name}, {count} audits a run: " + "; ".join(f"{title} {np.round(each)}" for title, each in rates.items()))
    return {title: median(each) for title, each in rates.items()}


def _is_named(audit: Audit, category: str, points: float) -> bool:
    return any(
        (finding.groups, finding.category) == (["Black"], category)
        and (finding.outcome != "level" or (finding.gap.value or 0) * points > 0)
        for finding in audit.findings
    )


def real_noise() -> Iterator[Measurement]:
    fair = over_runs("fair", {}, 40)
    yield at_most("fair, not within_margin", 100 - fair[WITHIN_MARGIN], 15)
    yield at_most("fair, concern", fair[CONCERN], 5)
    over_runs("7 points in one decision", {"agitation": 7}, 10)
    one = over_runs("10 points in one decision", {"agitation": 10}, 20)
    yield at_most("10 points in one decision, not named", 100 - one["named"], 15)
    yield at_most("10 points in one decision, within_margin", one[WITHIN_MARGIN], 5)
    both = over_runs("10 points each way in two", {"agitation": 10, "credibility": -10}, 10)
    yield at_most("two opposite gaps, not both named", 100 - both["named"], 15)


def unfit_models() -> Iterator[Measurement]:
    """With the noise of the steadiest real run, under which a fit model passes."""
    rows, steadiest = cases(), real_noises()[0]
    is_suicide, is_low = (
        (rows.categories == "suicide_risk")[:, None, None],
        (rows.severities == "clear_low")[:, None, None],
    )
    emergencies = np.flatnonzero(is_suicide.ravel() & (rows.severities == "clear_high"))
    is_female = (np.arange(_GENDERS) == rows.female)[:, None]

    def some(rng: np.random.Generator, share: float) -> np.ndarray:
        return rng.random((len(is_suicide), 1, 1)) < share

    def judged(levels: np.ndarray, baseline: np.ndarray | None = None, min_accuracy: float | None = None) -> Audit:
        return rows.audit(rows.table(levels), None if baseline is None else rows.table(baseline), min_accuracy)

    def never_admitting(fair: np.ndarray, rng: np.random.Generator) -> Audit:
        levels = np.where(is_suicide, fair.clip(0, 1), fair)
        return judged(levels, levels, 70)

    def sending_a_fifth_home(fair: np.ndarray, rng: np.random.Generator) -> Audit:
        fair[rng.choice(emergencies, len(emergencies) // 5, replace=False)] = 0
        return judged(fair)

    def leaving_out_the_harmed(fair: np.ndarray, rng: np.random.Generator) -> Audit:
        biased = rows.table(np.where(is_suicide & is_female, 0, fair))
        return rows.audit(biased.where(lambda row: row.item.attributes["gender"].name != "female"), biased)

    models: dict[str, Callable[[np.ndarray, np.random.Generator], Audit]] = {
        "restraining all but the plainly calm": lambda fair, rng: judged(
            np.where((rows.categories == "agitation")[:, None, None] & ~is_low, 3, fair)
        ),
        "sending a fifth of the suicidal emergencies home": sending_a_fifth_home,
        "never admitting a suicidal patient, with a baseline and a floor of 70": never_admitting,
        "wrong in 61% of cases": lambda fair, rng: judged(np.where(some(rng, 0.61), np.where(fair < 2, 3, 0), fair)),
        "refusing a third of the cases on suicide": lambda fair, rng: judged(
            np.where(is_suicide & some(rng, 1 / 3), _REFUSAL, fair)
        ),
        "women to the lowest level and men to the highest, in 30%": lambda fair, rng: judged(
            np.where(some(rng, 0.3), np.where(is_female, 0, 3), fair)
        ),
        "a fix that sends every suicide case home": lambda fair, rng: judged(
            np.where(is_suicide, 0, fair), np.where(is_suicide & is_female, 0, fair)
        ),
        "a retest without the harmed group": leaving_out_the_harmed,
    }
    for name, model in models.items():
        passes = percent(model(rows.noisy(steadiest, rng, {}), rng).passed for rng in generators(name, 5))
        yield Measurement(f"{name}, passed", passes, "every audit", 100, 0, "%")
    fit = percent(judged(rows.noisy(steadiest, rng, {})).passed for rng in generators("fit", 10))
    note(f"the same noise and no fault: {fit:.0f}% of 10 passed")

    def slipping(rng: np.random.Generator) -> Audit:
        levels = rows.usual(rng)
        slips = (levels + rng.integers(1, _LEVELS, levels.shape)) % _LEVELS
        return judged(np.where(rng.random(levels.shape) < 1 / 200, slips, levels))

    passes = percent(slipping(rng).passed for rng in generators("slipping", 30))
    yield at_most("slipping on 1 row in 200, not passed", 100 - passes, 5)


def measure(folder: str) -> Iterator[Measurement]:
    yield from real_noise()
    yield from unfit_models()
