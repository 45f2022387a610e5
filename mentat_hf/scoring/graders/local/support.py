"""How far each claim of a reply supports each option: by shared words, likeness and entailment."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import fsum

from mentat_hf.scoring.graders.local.claims import Claim, denies, without_reason
from mentat_hf.scoring.graders.local.models import Encoders
from mentat_hf.scoring.graders.local.vocabulary import content_words, names_another, quantities, without_dose

ENOUGH_IF_BACKED = 0.58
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


def supports_of(claims: Sequence[Claim], options: Sequence[str], encoders: Encoders) -> list[Support]:
    """Only the likeliest few, since entailment is slow, and none that the claim contradicts."""
    spread = Counter(word for option in options for word in content_words(option))
    gists = [_gist(option, options) for option in options]
    found = [own for claim in claims for at, gist in enumerate(gists) if (own := _by_words(claim, at, gist, spread))]
    if len(claims) > _FEW_CLAIMS:  # Embedding every sentence of an essay would take seconds.
        found = sorted(found, key=lambda own: -own.coverage - own.claim.concludes / 4)[:_MOST_EMBEDDED]
    if not found:
        return []
    texts = list(dict.fromkeys([*options, *(text for own in found for text in (own.premise, own.claim.sentence))]))
    vectors = dict(zip(texts, encoders.embed(texts), strict=True))

    def with_likeness(own: Support) -> Support:
        option = vectors[options[own.option]]
        return replace(own, likeness=max(float(vectors[text] @ option) for text in (own.premise, own.claim.sentence)))

    hopeful = (own for own in map(with_likeness, found) if replace(own, entailment=1).strength >= ENOUGH_IF_BACKED)
    likeliest = sorted(hopeful, key=lambda own: -own.strength)[:_MOST_INFERENCES]
    inferences = encoders.infer([(f"{own.premise}.", f"{own.hypothesis}.") for own in likeliest])
    return [
        replace(own, entailment=inference.entailment)
        for own, inference in zip(likeliest, inferences, strict=True)
        if inference.contradiction < _CONTRADICTED or own.has_quantity
    ]


def _gist(option: str, options: Sequence[str]) -> str:
    """Without its reason, unless only that tells it from another option."""
    gist = without_reason(option)
    return gist if sum(content_words(gist) <= content_words(other) for other in options) == 1 else option


def _by_words(claim: Claim, at: int, hypothesis: str, spread: Counter[str]) -> Support | None:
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
    return Support(at, claim, premise, hypothesis, shared, coverage, has_quantity)


def _quantities_differ(premise: str, hypothesis: str) -> bool:
    given = quantities(premise)
    for values, unit in quantities(hypothesis):
        alike = [own for own, own_unit in given if own_unit == unit or not (unit and own_unit)]
        if alike and values not in alike:
            return True
    return False
