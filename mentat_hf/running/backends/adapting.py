"""Another shape of request, for a server that rejects one. What the user asked for is never given up."""

import re
from collections.abc import Collection
from dataclasses import replace

from mentat_hf.records.responses import DROPPED_LOGPROBS
from mentat_hf.running.backend import SYSTEM_IN_QUESTION
from mentat_hf.running.bodies import PLAIN_SAMPLING, TOP_LOGPROBS, RequestParameters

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
    shape: RequestParameters, complaint: str, given: Collection[str], *, needs_limit: bool
) -> RequestParameters | None:
    """`given` names the user's own settings. Each change removes or lowers something, so there are only so many."""
    ours = [name for name in shape.parameters if name not in given]
    named, is_unknown = named_in(complaint, ours), bool(_UNKNOWN.search(complaint))
    if "token" in complaint and re.search(r"\d{3}", complaint) and not is_unknown:
        return _shorter(shape, ours, needs_limit=needs_limit) if _is_about_limit(complaint) else None
    if _ABOUT_LENGTH.search(complaint) and "logprob" not in complaint:
        return None
    if "max_tokens" in shape.parameters and "max_tokens" in complaint and not needs_limit:
        limit = shape.parameters["max_tokens"]
        note = f"max_tokens became max_completion_tokens={limit}"
        return shape.without("max_tokens").setting(note, max_completion_tokens=limit)
    if harmless := [name for name in named if name in _WITHOUT_EFFECT]:
        return shape.without(*harmless)
    for name in ("temperature", "seed"):
        if name in named:
            return shape.without(name, note=f"dropped {name}" if name != "seed" or _samples(shape) else None)
    if "logprobs" in ours and re.search(r"log[ _-]?prob", complaint):
        if shape.parameters.get("top_logprobs") == TOP_LOGPROBS:
            return shape.setting(_LOWERED_LOGPROBS, top_logprobs=_FEWER_TOP_LOGPROBS)
        return _unnoted(shape, _LOWERED_LOGPROBS).without("logprobs", "top_logprobs", note=DROPPED_LOGPROBS)
    has_role = "system" in given and shape.system_role in ("system", "developer")
    if has_role and _ABOUT_ROLE.search(complaint) and _NOT_ALLOWED.search(complaint):
        # Only at OpenAI's own words, since a template that does not know the developer role may drop the message.
        if shape.system_role == "system" and re.search(r"developer|does not support 'system'", complaint):
            return shape.noting(_AS_DEVELOPER, system_role="developer")
        return _unnoted(shape, _AS_DEVELOPER).noting(SYSTEM_IN_QUESTION, system_role="user")
    extras = [name for name in ours if name in _WITHOUT_EFFECT]
    return shape.without(*extras) if extras and is_unknown and not named_in(complaint, given) else None


def _is_about_limit(complaint: str) -> bool:
    return bool(re.search(r"max_\w*tokens|output|completion|requested", complaint))


def _shorter(shape: RequestParameters, ours: Collection[str], *, needs_limit: bool) -> RequestParameters | None:
    """Our default limit is more than this model has room for."""
    if not (limits := [name for name in _LIMITS if name in ours]):
        return None
    if not needs_limit:
        return shape.without(*limits, note="the token limit left to the server")
    lower = shape.parameters["max_tokens"] // 2
    note = f"{_LOWERED_LIMIT} {lower}"
    return _unnoted(shape, _LOWERED_LIMIT).setting(note, max_tokens=lower) if lower >= _LEAST_TOKENS else None


def _samples(shape: RequestParameters) -> bool:
    return bool(shape.parameters.get("temperature", 1))


def _unnoted(shape: RequestParameters, opening: str) -> RequestParameters:
    return replace(shape, adapted=tuple(note for note in shape.adapted if not note.startswith(opening)))
