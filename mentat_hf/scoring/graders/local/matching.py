"""Which option a reply commits to, from how well each of its claims supports each option."""

import re
from collections.abc import Sequence
from dataclasses import replace

from mentat_hf.scoring.graders.local.claims import Claim, alternatives, claims_of, hedges
from mentat_hf.scoring.graders.local.models import Encoders
from mentat_hf.scoring.graders.local.support import ENOUGH_IF_BACKED, Support, supports_of
from mentat_hf.scoring.graders.local.vocabulary import in_usual_terms, names_another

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


def commitments(reply: str, options: Sequence[str], encoders: Encoders) -> set[int]:
    """The options that the reply puts forward: none, one or several."""
    options = [in_usual_terms(option).rstrip(".") for option in options]
    claims = claims_of(in_usual_terms(reply, options))
    if len(claims) > _MOST_CLAIMS:  # An answer comes first or last.
        claims = claims[: _MOST_CLAIMS // 2] + claims[-_MOST_CLAIMS // 2 :]
    sides = [replace(claim, text=side, sentence=side) for claim in claims for side in alternatives(claim.text)]
    supports = supports_of([*claims, *sides[:_MOST_CLAIMS]], options, encoders)
    supports = [own for own in supports if not any(_is_more_specific(other, own) for other in supports)]
    is_hedged = hedges(claims)
    # A reply that says which is most likely has chosen, whatever else it lists.
    firm = [claim for claim in claims if claim.concludes and not (is_hedged and _wavers(claim))]
    named = _named([own for own in supports if own.claim in firm], is_hedged) or _named(supports, is_hedged)
    offered = (own for own in supports if own.option in named)
    if any(names_another(side, own.hypothesis) for own in offered for side in alternatives(own.claim.text)):
        return named | {UNLISTED}
    return named


def _wavers(claim: Claim) -> bool:
    return hedges([claim]) or "most likely" not in claim.text.lower()


def _named(supports: Sequence[Support], is_hedged: bool) -> set[int]:
    if not supports:
        return set()
    best = max(supports, key=lambda support: support.strength)
    rivals = [own for own in supports if _is_rival(own, best, is_hedged)]
    is_backed = best.coverage >= _NEARLY_ALL or best.has_quantity
    if rivals or best.strength >= (ENOUGH_IF_BACKED if is_backed else _ENOUGH) or _is_nearest_plan(best, supports):
        return {own.option for own in (best, *rivals)}
    return set()


def _is_more_specific(other: Support, own: Support) -> bool:
    """A reply that names a subtype entails the general option too."""
    is_entailed = other.entailment >= _ENTAILED or other.coverage >= _NEARLY_ALL
    return other.claim == own.claim and own.coverage >= _NEARLY_ALL and other.shared > own.shared and is_entailed


def _is_close_to_plan(support: Support) -> bool:
    """No short reply entails every detail of a long plan."""
    is_alike = support.likeness >= _ALIKE or support.coverage >= _MUCH_OF_A_PLAN
    enough = _ENOUGH_FOR_A_PLAN if len(support.shared) > 1 else ENOUGH_IF_BACKED
    return bool(_PLAN.search(support.hypothesis)) and is_alike and support.strength >= enough


def _is_nearest_plan(best: Support, supports: Sequence[Support]) -> bool:
    leads = (
        max(best.strength - own.strength, best.likeness - own.likeness) for own in supports if own.option != best.option
    )
    return _is_close_to_plan(best) and min(leads, default=1) >= _CLEAR_LEAD


def _is_rival(other: Support, best: Support, is_hedged: bool) -> bool:
    """Another option, put forward in words of its own."""
    if other.option == best.option or not other.shared - best.shared:
        return False
    if is_hedged:
        return other.strength >= ENOUGH_IF_BACKED or (other.claim != best.claim and other.strength >= _HINTED)
    return other.coverage >= _NEARLY_ALL and other.strength >= _ENOUGH
