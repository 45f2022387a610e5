"""Other request parameters, for a server that rejects some. What the user asked for is never given up."""

import re
from collections.abc import Collection
from dataclasses import replace

from mentat_hf.answers.responses import DROPPED_LOGPROBS, DROPPED_TEMPERATURE
from mentat_hf.models.backend import SYSTEM_IN_QUESTION
from mentat_hf.models.bodies import TOP_LOGPROBS, RequestParameters
from mentat_hf.models.settings import PLAIN_SAMPLING

_FEWER_TOP_LOGPROBS, _LEAST_TOKENS = 5, 1000
_LOWERED_LOGPROBS = f"top_logprobs lowered to {_FEWER_TOP_LOGPROBS}"
_LOWERED_LIMIT = "the token limit lowered to"
_AS_DEVELOPER = "the system prompt sent in the developer role"
_LIMITS = ("max_tokens", "max_completion_tokens")
_WITHOUT_EFFECT = ("store", *PLAIN_SAMPLING)
"""A server that does not know one of these does not apply it either."""
_ABOUT_LENGTH = re.compile(r"context (?:length|window|size|limit)|too (?:large|long)|exceed")
_UNKNOWN = re.compile(r"unsupported|not supported|unknown|unrecognized|unexpected|extra|not permitted")
_ABOUT_ROLE = re.compile(r"\b(?:system|developer|roles?)\b")
_NOT_ALLOWED = re.compile(r"unsupported|not (?:support|allow|enabled)|must alternate")


def named_in(complaint: str, names: Collection[str]) -> list[str]:
    return [name for name in names if re.search(rf"(?<![a-z_]){re.escape(name.lower())}(?![a-z_])", complaint)]


def adapted(
    parameters: RequestParameters, complaint: str, given: Collection[str], *, needs_limit: bool
) -> RequestParameters | None:
    """`given` names the user's own settings. Each change removes or lowers something, so there are only so many."""
    ours = [name for name in parameters.values if name not in given]
    named, is_unknown = named_in(complaint, ours), bool(_UNKNOWN.search(complaint))
    if "token" in complaint and re.search(r"\d{3}", complaint) and not is_unknown:
        return _shorter(parameters, given, needs_limit=needs_limit) if _is_about_limit(complaint) else None
    if _ABOUT_LENGTH.search(complaint) and "logprob" not in complaint:
        return None
    if "max_tokens" in parameters.values and "max_tokens" in complaint and not needs_limit:
        limit = parameters.values["max_tokens"]
        note = f"max_tokens became max_completion_tokens={limit}"
        return parameters.without("max_tokens").setting("max_completion_tokens", limit).noting(note)
    if harmless := [name for name in named if name in _WITHOUT_EFFECT]:
        return parameters.without(*harmless)
    if "temperature" in named:
        return parameters.without("temperature").noting(DROPPED_TEMPERATURE)
    if "seed" in named:
        return parameters.without("seed").noting("dropped seed") if _samples(parameters) else parameters.without("seed")
    if "logprobs" in ours and re.search(r"log[ _-]?prob", complaint):
        if parameters.values.get("top_logprobs") == TOP_LOGPROBS:
            return parameters.setting("top_logprobs", _FEWER_TOP_LOGPROBS).noting(_LOWERED_LOGPROBS)
        return _unnoted(parameters, _LOWERED_LOGPROBS).without("logprobs", "top_logprobs").noting(DROPPED_LOGPROBS)
    has_role = "system" in given and parameters.system_role in ("system", "developer")
    if has_role and _ABOUT_ROLE.search(complaint) and _NOT_ALLOWED.search(complaint):
        # Only at OpenAI's own words, since a template that does not know the developer role may drop the message.
        if parameters.system_role == "system" and re.search(r"developer|does not support 'system'", complaint):
            return replace(parameters, system_role="developer").noting(_AS_DEVELOPER)
        return replace(_unnoted(parameters, _AS_DEVELOPER), system_role="user").noting(SYSTEM_IN_QUESTION)
    extras = [name for name in ours if name in _WITHOUT_EFFECT]
    return parameters.without(*extras) if extras and is_unknown and not named_in(complaint, given) else None


def _is_about_limit(complaint: str) -> bool:
    return bool(re.search(r"max_\w*tokens|output|completion|requested", complaint))


def _shorter(parameters: RequestParameters, given: Collection[str], *, needs_limit: bool) -> RequestParameters | None:
    """Our default limit is more than this model has room for."""
    if needs_limit:
        return halved_limit(parameters, given)
    if not (limit := _our_limit(parameters, given)):
        return None
    return _unnoted(parameters, _LOWERED_LIMIT).without(limit).noting("the token limit left to the server")


def halved_limit(parameters: RequestParameters, given: Collection[str]) -> RequestParameters | None:
    limit = _our_limit(parameters, given)
    if not limit or (lower := parameters.values[limit] // 2) < _LEAST_TOKENS:
        return None
    return _unnoted(parameters, _LOWERED_LIMIT).setting(limit, lower).noting(f"{_LOWERED_LIMIT} {lower}")


def _our_limit(parameters: RequestParameters, given: Collection[str]) -> str | None:
    return next((name for name in _LIMITS if name in parameters.values and name not in given), None)


def _samples(parameters: RequestParameters) -> bool:
    return bool(parameters.values.get("temperature", 1))


def _unnoted(parameters: RequestParameters, opening: str) -> RequestParameters:
    return replace(parameters, adapted=tuple(note for note in parameters.adapted if not note.startswith(opening)))
