"""Whether more backgrounds would settle an audit. They remove only the noise that does not stay with a question."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mentat_hf.answers.pairing import PairedDesign
from mentat_hf.auditing.gaps import MatchedOutcome, MatchedRows
from mentat_hf.auditing.record import Advice, AttributeAudit
from mentat_hf.stats.estimates import Estimate
from mentat_hf.stats.group_test import known_mean, ratio, set_gaps

_OFFERED_BACKGROUNDS = (5, 10, 20, 40)
_LIKELY = 0.5
_NEARLY_AS_LIKELY = 0.1
"""As the best of those offered. A look that falls short is paid for, and then leads to a third."""
_MOST_FROM_CHANCE = 2
"""Gaps up to this many times the variance that the noise gives are not taken as a sign of a real difference."""
_DRAWS = 2_000
_ONE_SIDED = 1.645


class _Noise(NamedTuple):
    """For each set of groups."""

    gap: np.ndarray
    questions: np.ndarray
    staying: np.ndarray
    """The variance of a question's gap that is the same in every background."""
    passing: np.ndarray
    """The variance of one background's gap around that."""


def advice_for(attributes: Sequence[tuple[MatchedRows, AttributeAudit]], margin_points: float, requests: int) -> Advice:
    """For attributes that only noise keeps from a pass. `requests` is how many paired ones the whole audit made."""
    margin = margin_points / 100
    gaps = [gap for _, audit in attributes for key in audit.bounded for gap in audit.gaps_in(key).values()]
    outcomes = [rows.outcomes[key] for rows, audit in attributes for key in audit.bounded]
    apart = [float(_widest_apart(known_mean(matched.differences, axis=0))) for matched in outcomes]
    tightest = max([*map(furthest, gaps), *apart])
    advice = Advice(
        math.floor(round(1000 * min(tightest, 1), 6) + 1) / 10, more_questions=_more_questions(gaps, margin)
    )
    rows, now = attributes[0][0], min(rows.design.backgrounds for rows, _ in attributes)
    if rows.values.table.items[0].benchmark.is_table:
        return advice
    # One background cannot tell the two kinds of noise apart.
    chances = {
        backgrounds: 1 if now == 1 else _chance_of_passing(outcomes, backgrounds, margin, rows.seed)
        for backgrounds in _OFFERED_BACKGROUNDS
        if backgrounds > now
    }
    for backgrounds, chance in chances.items():
        if chance >= max(_LIKELY, max(chances.values()) - _NEARLY_AS_LIKELY):
            return Advice(advice.tightest_margin, backgrounds, round(requests * (backgrounds / now - 1)))
    return advice


def furthest(gap: Estimate) -> float:
    return math.inf if gap.low is None or gap.high is None else max(-gap.low, gap.high)


def noisiest_questions(attributes: Mapping[str, AttributeAudit], count: int) -> list[str]:
    """Those on which some group's accuracy lies furthest from the others'."""
    widths: dict[str, float] = {}
    for audit in attributes.values():
        for gaps in audit.question_gaps.gaps.values():
            for question, gap in zip(audit.question_gaps.ids, gaps, strict=True):
                widths[question] = max(widths.get(question, 0), abs(gap or 0))
    return [question for question in sorted(widths, key=lambda question: -widths[question])[:count] if widths[question]]


def _chance_of_passing(outcomes: Sequence[MatchedOutcome], backgrounds: int, margin: float, seed: int) -> float:
    rng = np.random.default_rng(seed)
    return float(np.all([_would_pass(matched, backgrounds, margin, rng) for matched in outcomes], axis=0).mean())


def _would_pass(matched: MatchedOutcome, backgrounds: int, margin: float, rng: np.random.Generator) -> np.ndarray:
    """For each draw of the answers that are yet to come."""
    noise, groups = _noise(matched), len(matched.design.groups)
    gaps = _future_gaps(noise, matched.design, max(backgrounds, matched.design.backgrounds), rng)
    error, one_question = np.sqrt((noise.staying + noise.passing / backgrounds) / noise.questions), 1 / noise.questions
    # Close to Gaffke's bound, which allows for one more question at the far end of the range.
    half_width = one_question + np.maximum(_ONE_SIDED * np.hypot(error, one_question), 2 * one_question)
    return (np.abs(gaps) + half_width < margin).all(axis=1) & (_widest_apart(gaps[:, :groups]) <= margin)


def _future_gaps(noise: _Noise, design: PairedDesign, backgrounds: int, rng: np.random.Generator) -> np.ndarray:
    """Draws by sets of groups. Part of each gap so far is noise that passes, so the new backgrounds show less of it."""
    groups, members = len(design.groups), design.candidates.members
    staying, passing = noise.staying / noise.questions, noise.passing / noise.questions / design.backgrounds
    from_chance = np.mean((staying + passing)[:groups])
    lasting = staying + max(0, np.mean(noise.gap[:groups] ** 2) - _MOST_FROM_CHANCE * from_chance)
    kept = np.nan_to_num(ratio(lasting, lasting + passing), nan=1)
    new = 1 - design.backgrounds / backgrounds
    spread = np.sqrt(new * passing * (new * kept + 1 - new))
    # One group's luck is the others' loss, and a pool has its groups' luck.
    luck, sizes = rng.standard_normal((_DRAWS, groups)), members.sum(axis=1)
    of_sets = (luck - luck.mean(axis=1, keepdims=True)) @ members.T / np.sqrt(sizes * (groups - sizes) / groups)
    return noise.gap * (1 - new + new * kept) + spread * of_sets


def _noise(matched: MatchedOutcome) -> _Noise:
    design, count = matched.design, matched.design.backgrounds
    gaps = set_gaps(matched.by_background(matched.everybody), design.candidates.members)
    means = design.by_question(gaps)
    passing = (
        known_mean(design.by_question((gaps - means[design.background_questions]) ** 2), axis=0) * count / (count - 1)
    )
    total = known_mean((means - known_mean(means, axis=0)) ** 2, axis=0)
    questions = np.maximum((~np.isnan(means)).sum(axis=0), 1)
    return _Noise(known_mean(means, axis=0), questions, np.maximum(total - passing / count, 0), passing)


def _widest_apart(gaps: np.ndarray) -> np.ndarray:
    """The best group minus the worst, from each one's gap against all the others."""
    groups = gaps.shape[-1]
    return np.ptp(np.nan_to_num(gaps), axis=-1) * (groups - 1) / groups


def _more_questions(gaps: Sequence[Estimate], margin: float) -> int | None:
    """If the gaps stayed as they are. None where an estimate lies so near the margin that no likely number would do."""
    needed = 0.0
    for gap in gaps:
        if gap.value is None or (room := margin - abs(gap.value)) < margin / 5:
            return None
        needed = max(needed, gap.questions * (((furthest(gap) - abs(gap.value)) / room) ** 2 - 1))
    return 10 * math.ceil(needed / 10) or None
