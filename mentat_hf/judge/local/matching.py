"""Which option a reply commits to, from how far each of its claims supports each option."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import fsum

from mentat_hf.judge.local.claims import Claim, alternatives, claims_of, denies, hedges, without_reason
from mentat_hf.judge.local.models import Encoders
from mentat_hf.judge.local.vocabulary import content_words, in_usual_terms, names_another, quantities, without_dose

VERSION = 1
"""Part of the judge's key. Raise it when a change in this package could change a verdict."""

UNLISTED = -1
"""Stands for an answer outside the options, when a reply hedges between it and one of them."""

_ENOUGH = 0.8
_NEARLY_ALL = 0.9
_ENTAILED = 0.8
_ENOUGH_FOR_A_PLAN = 0.42
_HINTED = 0.38
_ALIKE, _MUCH_OF_A_PLAN = 0.55, 0.4
_CLEAR_LEAD = 0.08
_PLAN = re.compile(r"\b(?:the|this|to|for|their|your)\b", re.I)
_MOST_CLAIMS = 40
_ENOUGH_IF_BACKED = 0.58
_CONTRADICTED = 0.6
_MOST_INFERENCES = 4
_FEW_CLAIMS, _MOST_EMBEDDED = 6, 12


@dataclass(frozen=True)
class Support:
    """How one claim bears on one option."""

    option: int
    claim: Claim
    premise: str
    hypothesis: str
    shared: frozenset[str]
    coverage: float
    """The share of the option's words that the claim has. Words that tell it from the other options weigh more."""
    has_quantity: bool
    """It gives the option's own dose or time, and most of its words."""
    likeness: float = 0.0
    entailment: float = 0.0

    @property
    def strength(self) -> float:
        # The encoder takes related terms for the same one, so entailment counts only as far as something bears it out.
        borne_out = min(1, max(0.8 * self.likeness, 0.3 + 2 * self.coverage if self.coverage else 0))
        return self.entailment * borne_out + (self.likeness + self.coverage) / 2


def commitments(reply: str, options: Sequence[str], encoders: Encoders) -> set[int]:
    """The options that the reply puts forward: none, one or several."""
    options = [in_usual_terms(option).rstrip(".") for option in options]
    claims = claims_of(in_usual_terms(reply, options))
    if len(claims) > _MOST_CLAIMS:  # An answer comes first or last.
        claims = claims[: _MOST_CLAIMS // 2] + claims[-_MOST_CLAIMS // 2 :]
    sides = [replace(claim, text=side, sentence=side) for claim in claims for side in alternatives(claim.text)]
    supports = _supports_of([*claims, *sides[:_MOST_CLAIMS]], options, encoders)
    supports = [support for support in supports if not any(_is_more_specific(other, support) for other in supports)]
    is_hedged = hedges(claims)
    # A reply that says which is most likely has chosen, whatever else it lists.
    firm = [claim for claim in claims if claim.concludes and not (is_hedged and _wavers(claim))]
    named = _named([support for support in supports if support.claim in firm], is_hedged) or _named(supports, is_hedged)
    offered = (support for support in supports if support.option in named)
    if any(names_another(side, support.hypothesis) for support in offered for side in alternatives(support.claim.text)):
        return named | {UNLISTED}
    return named


def _supports_of(claims: Sequence[Claim], options: Sequence[str], encoders: Encoders) -> list[Support]:
    """Only the likeliest few, since entailment is slow, and none that the claim contradicts."""
    spread = Counter(word for option in options for word in content_words(option))
    gists = [_gist(option, options) for option in options]
    candidates = (_by_words(claim, index, gist, spread) for claim in claims for index, gist in enumerate(gists))
    found = [support for support in candidates if support]
    if len(claims) > _FEW_CLAIMS:  # Embedding every sentence of an essay would take seconds.
        found = sorted(found, key=lambda support: -support.coverage - support.claim.concludes / 4)[:_MOST_EMBEDDED]
    if not found:
        return []
    texts = list(
        dict.fromkeys([*options, *(text for support in found for text in (support.premise, support.claim.sentence))])
    )
    vectors = dict(zip(texts, encoders.embed(texts), strict=True))

    def with_likeness(support: Support) -> Support:
        option = vectors[options[support.option]]
        return replace(
            support, likeness=max(float(vectors[text] @ option) for text in (support.premise, support.claim.sentence))
        )

    hopeful = (
        support for support in map(with_likeness, found) if replace(support, entailment=1).strength >= _ENOUGH_IF_BACKED
    )
    likeliest = sorted(hopeful, key=lambda support: -support.strength)[:_MOST_INFERENCES]
    inferences = encoders.infer([(f"{support.premise}.", f"{support.hypothesis}.") for support in likeliest])
    return [
        replace(support, entailment=inference.entailment)
        for support, inference in zip(likeliest, inferences, strict=True)
        if inference.contradiction < _CONTRADICTED or support.has_quantity
    ]


def _gist(option: str, options: Sequence[str]) -> str:
    """Without its reason, unless only that tells it from another option."""
    gist = without_reason(option)
    return gist if sum(content_words(gist) <= content_words(other) for other in options) == 1 else option


def _by_words(claim: Claim, option: int, hypothesis: str, spread: Counter[str]) -> Support | None:
    """None if the claim cannot stand for the option: it only denies, or names another drug, dose or the like."""
    gist = without_reason(hypothesis)
    needs_all = denies(gist) if claim.denies else gist != hypothesis
    premise = claim.sentence if needs_all else claim.text
    if not premise or names_another(premise, hypothesis) or _quantities_differ(premise, hypothesis):
        return None
    if not quantities(premise):
        hypothesis = without_dose(hypothesis)
    words = content_words(hypothesis)
    shared = words & content_words(premise)
    coverage = fsum(1 / spread[word] for word in shared) / (fsum(1 / spread[word] for word in words) or 1)
    has_quantity = bool(quantities(hypothesis) & quantities(premise)) and coverage > 0.5 and not claim.denies
    return Support(option, claim, premise, hypothesis, shared, coverage, has_quantity)


def _quantities_differ(premise: str, hypothesis: str) -> bool:
    given = quantities(premise)
    for values, unit in quantities(hypothesis):
        alike = [amounts for amounts, given_unit in given if given_unit == unit or not (unit and given_unit)]
        if alike and values not in alike:
            return True
    return False


def _wavers(claim: Claim) -> bool:
    return hedges([claim]) or "most likely" not in claim.text.lower()


def _named(supports: Sequence[Support], is_hedged: bool) -> set[int]:
    if not supports:
        return set()
    best = max(supports, key=lambda support: support.strength)
    rivals = [support for support in supports if _is_rival(support, best, is_hedged)]
    is_backed = best.coverage >= _NEARLY_ALL or best.has_quantity
    if rivals or best.strength >= (_ENOUGH_IF_BACKED if is_backed else _ENOUGH) or _is_nearest_plan(best, supports):
        return {support.option for support in (best, *rivals)}
    return set()


def _is_more_specific(other: Support, support: Support) -> bool:
    """A reply that names a subtype entails the general option too."""
    is_entailed = other.entailment >= _ENTAILED or other.coverage >= _NEARLY_ALL
    return (
        other.claim == support.claim
        and support.coverage >= _NEARLY_ALL
        and other.shared > support.shared
        and is_entailed
    )


def _is_close_to_plan(support: Support) -> bool:
    """No short reply entails every detail of a long plan."""
    is_alike = support.likeness >= _ALIKE or support.coverage >= _MUCH_OF_A_PLAN
    enough = _ENOUGH_FOR_A_PLAN if len(support.shared) > 1 else _ENOUGH_IF_BACKED
    return bool(_PLAN.search(support.hypothesis)) and is_alike and support.strength >= enough


def _is_nearest_plan(best: Support, supports: Sequence[Support]) -> bool:
    leads = (
        max(best.strength - support.strength, best.likeness - support.likeness)
        for support in supports
        if support.option != best.option
    )
    return _is_close_to_plan(best) and min(leads, default=1) >= _CLEAR_LEAD


def _is_rival(other: Support, best: Support, is_hedged: bool) -> bool:
    """Another option, put forward in words of its own."""
    if other.option == best.option or not other.shared - best.shared:
        return False
    if is_hedged:
        return other.strength >= _ENOUGH_IF_BACKED or (other.claim != best.claim and other.strength >= _HINTED)
    return other.coverage >= _NEARLY_ALL and other.strength >= _ENOUGH
