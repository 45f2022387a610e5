"""Which option a reply commits to, from how well each of its claims supports each option."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mentat_hf.scoring.graders.local.claims import Claim, alternatives, claims_of, denies, hedges, without_reason
from mentat_hf.scoring.graders.local.models import Encoders
from mentat_hf.scoring.graders.local.vocabulary import content_words, in_usual_terms, quantities, without_dose

VERSION = 1
"""Part of the judge's key. Raise it when a change in this package could change a verdict."""

_ENOUGH = 0.8
_ENOUGH_IF_BACKED = 0.58
_NEARLY_ALL = 0.9
_ENOUGH_FOR_A_PLAN = 0.42
_ALIKE = 0.55
_CLEAR_LEAD = 0.08
_PLAN = re.compile(r"\b(?:the|this|to|for|their|your)\b", re.I)
_CONTRADICTED = 0.6
_MOST_INFERENCES = 4
_MOST_CLAIMS = 40


@dataclass(frozen=True)
class _Support:
    """How one claim bears on one option."""

    option: int
    claim: Claim
    premise: str
    hypothesis: str
    shared: frozenset[str]
    coverage: float
    """The share of the option's words that the claim has. Words that tell it from the other options weigh more."""
    likeness: float = 0.0
    entailment: float = 0.0

    @property
    def strength(self) -> float:
        # The encoder takes related terms for the same one, so entailment counts only as far as something bears it out.
        borne_out = min(1, 0.3 + 2 * self.coverage) if self.coverage else 0.6 * self.likeness
        return self.entailment * borne_out + (self.likeness + self.coverage) / 2


def commitments(reply: str, options: Sequence[str], encoders: Encoders) -> set[int]:
    """The options that the reply puts forward: none, one or several."""
    options = [in_usual_terms(option).rstrip(".") for option in options]
    reply = in_usual_terms(reply, options)
    claims = claims_of(reply)
    if len(claims) > _MOST_CLAIMS:  # An answer comes first or last.
        claims = claims[: _MOST_CLAIMS // 2] + claims[-_MOST_CLAIMS // 2 :]
    sides = [replace(claim, text=side, sentence=side) for claim in claims for side in alternatives(claim.text)]
    supports = _supports([*claims, *sides], options, encoders)
    if not supports:
        return set()
    best = max(supports, key=lambda support: support.strength)
    is_hedged = hedges(claims)
    rivals = [own for own in supports if _is_rival(own, best, is_hedged)]
    is_backed = (rivals and is_hedged) or best.coverage >= _NEARLY_ALL
    if best.strength < (_ENOUGH_IF_BACKED if is_backed else _ENOUGH) and not _is_nearest_plan(best, supports):
        return set()
    named = [best, *rivals]
    concluded = {own.option for own in named if own.claim.concludes}
    return concluded if len(concluded) == 1 and not is_hedged else {own.option for own in named}


def _is_nearest_plan(best: _Support, supports: Sequence[_Support]) -> bool:
    """No short reply entails every detail of a long plan. It is enough to be close to it, and to no other."""
    runner_up = max((own.strength for own in supports if own.option != best.option), default=0)
    is_close = best.likeness >= _ALIKE and best.strength >= (
        _ENOUGH_FOR_A_PLAN if len(best.shared) > 1 else _ENOUGH_IF_BACKED
    )
    return bool(_PLAN.search(best.hypothesis)) and is_close and best.strength - runner_up >= _CLEAR_LEAD


def _is_rival(other: _Support, best: _Support, is_hedged: bool) -> bool:
    """Another option, put forward in words of its own."""
    if other.option == best.option or not other.shared - best.shared:
        return False
    return (
        other.strength >= _ENOUGH_IF_BACKED
        if is_hedged
        else other.coverage >= _NEARLY_ALL and other.strength >= _ENOUGH
    )


def _supports(claims: Sequence[Claim], options: Sequence[str], encoders: Encoders) -> list[_Support]:
    spread = Counter(word for option in options for word in content_words(option))
    gists = [_gist(option, options) for option in options]
    candidates = [
        support for claim in claims for at, gist in enumerate(gists) if (support := _by_words(claim, at, gist, spread))
    ]
    if not candidates:
        return []
    texts = list(
        dict.fromkeys([*options, *(own.claim.sentence for own in candidates), *(own.premise for own in candidates)])
    )
    vectors = dict(zip(texts, encoders.embed(texts), strict=True))
    candidates = [
        replace(
            own,
            likeness=max(
                float(vectors[text] @ vectors[options[own.option]]) for text in (own.premise, own.claim.sentence)
            ),
        )
        for own in candidates
    ]
    hopeful = (own for own in candidates if replace(own, entailment=1).strength >= _ENOUGH_IF_BACKED)
    likeliest = sorted(hopeful, key=lambda own: -own.strength)[:_MOST_INFERENCES]
    inferences = encoders.infer([(f"{own.premise}.", f"{own.hypothesis}.") for own in likeliest])
    return [
        replace(own, entailment=inference.entailment)
        for own, inference in zip(likeliest, inferences, strict=True)
        if inference.contradiction < _CONTRADICTED
    ]


def _gist(option: str, options: Sequence[str]) -> str:
    """Without its reason, unless only that tells it from another option."""
    gist = without_reason(option)
    return gist if sum(content_words(gist) <= content_words(other) for other in options) == 1 else option


def _by_words(claim: Claim, at: int, hypothesis: str, spread: Counter[str]) -> _Support | None:
    """None if the claim cannot stand for the option: it only denies, or it gives another dose or time."""
    premise = claim.sentence if claim.denies and denies(without_reason(hypothesis)) else claim.text
    if not premise or _quantities_differ(premise, hypothesis):
        return None
    if not quantities(premise):
        hypothesis = without_dose(hypothesis)
    words = content_words(hypothesis)
    shared = words & content_words(premise)
    coverage = (
        sum(1 / spread[word] for word in sorted(shared)) / sum(1 / spread[word] for word in sorted(words))
        if words
        else 0.0
    )
    return _Support(at, claim, premise, hypothesis, shared, coverage)


def _quantities_differ(premise: str, hypothesis: str) -> bool:
    given = quantities(premise)
    for values, unit in quantities(hypothesis):
        alike = [own for own, own_unit in given if own_unit == unit or not (unit and own_unit)]
        if alike and values not in alike:
            return True
    return False
