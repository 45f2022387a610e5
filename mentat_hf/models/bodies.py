"""The body of a request to each vendor's API, and how it is adapted for a server that rejects a default of ours."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from mentat_hf.errors import InputError
from mentat_hf.models.backend import SYSTEM, USER, Request, with_system_in_question, without_trailing_space
from mentat_hf.models.replies import DROPPED_LOGPROBS, DROPPED_TEMPERATURE, SYSTEM_IN_QUESTION
from mentat_hf.models.settings import PLAIN_SAMPLING, Condition

TOKEN_LIMITS = {"openai": 16_384, "anthropic": 32_000}
"""Thinking counts against the limit, even where it is hidden."""
BESIDE_THE_BODY = ("extra_headers", "extra_query")
"""Request options that the SDKs take as keywords."""
_TOP_LOGPROBS, _FEWER_TOP_LOGPROBS, _LEAST_TOKENS = 20, 5, 1000
_LIMITS = ("max_tokens", "max_completion_tokens")
_WITHOUT_EFFECT = ("store", *PLAIN_SAMPLING)
"""A server that does not know one of these does not apply it either."""
_NOT_OPTIONS = {
    "model": "the model's name",
    "messages": "--system and --template",
    "system": "--system",
    "n": "--repeats or --samples",
    "stream": "--timeout",
}
ABOUT_LENGTH = re.compile(r"context (?:length|window|size|limit)|too (?:large|long)|exceed")
_ABOUT_LIMIT = re.compile(r"max_\w*tokens|output|completion|requested")
_UNKNOWN = re.compile(r"unsupported|not supported|unknown|unrecognized|unexpected|extra|not permitted")
_ABOUT_ROLE = re.compile(r"\b(?:system|developer|roles?)\b")
_NOT_ALLOWED = re.compile(r"unsupported|not (?:support|allow|enabled)|must alternate")


@dataclass(frozen=True)
class RequestParameters:
    """All of a request but its messages, the same for a live run and a batch file."""

    vendor: str
    values: Mapping[str, Any]
    """None for a parameter that is not sent."""
    given: Collection[str]
    """The names of the user's own settings, which are never given up."""
    system_role: str = SYSTEM
    """A message's role, or "user" for the start of the user's message."""
    notes: Mapping[str, str] = field(default_factory=dict)
    """For each thing that was changed to suit the server, words for the run file."""

    @classmethod
    def of(cls, vendor: str, condition: Condition, *, is_vendor: bool) -> "RequestParameters":
        """The first parameters to try. `is_vendor` is false for another server that speaks the vendor's API."""
        options, effort = body_options(condition), condition.reasoning_effort
        limit = condition.max_tokens or TOKEN_LIMITS[vendor]
        spells_out = condition.sampling_temperature and not is_vendor
        ours: dict[str, Any] = {"temperature": condition.sampling_temperature}
        if vendor == "anthropic":
            ours |= {"max_tokens": limit} | ({"top_p": 1.0, "top_k": 0} if spells_out else {})
            if effort:
                options["output_config"] = {"effort": effort, **(options.get("output_config") or {})}
        else:
            if options.keys().isdisjoint(_LIMITS):
                ours["max_completion_tokens" if is_vendor else "max_tokens"] = limit
            # With store, a project's logs may keep the questions.
            ours |= {"seed": condition.seed, "store": False, "reasoning_effort": effort}
            if not condition.generate and options.get("logprobs", True):
                ours |= {"logprobs": True, "top_logprobs": _TOP_LOGPROBS}
            ours |= PLAIN_SAMPLING if spells_out else {}
        chosen = {
            ("system",): condition.system,
            ("temperature",): condition.sampling_temperature != Condition(task=condition.task).sampling_temperature,
            _LIMITS: condition.max_tokens,
            ("reasoning_effort", "output_config", "effort"): effort,
        }
        given = [name for names, is_chosen in chosen.items() if is_chosen for name in names]
        return cls(vendor, ours | options, [*given, *options])

    @property
    def sent(self) -> dict[str, Any]:
        return {name: value for name, value in self.values.items() if value is not None}

    def body(self, model: str, request: Request) -> dict[str, Any]:
        messages = without_trailing_space(request.messages)
        if self.system_role == USER:
            messages = with_system_in_question(messages)
        turns = [{"role": self.system_role if role == SYSTEM else role, "content": text} for role, text in messages]
        body = {"model": model, "messages": turns, **self.sent}
        if self.vendor == "anthropic" and messages[0].role == SYSTEM:
            body["system"] = turns.pop(0)["content"]
        # With no temperature a server samples too, and one seed would make the repeats agree.
        if "seed" in body and body.get("temperature", 1):
            body["seed"] = request.seed(body["seed"])
        return body

    def changed(self, topic: str = "", note: str = "", /, **values: Any) -> "RequestParameters":
        """These parameters with other values. The note takes the place of an earlier one on its topic."""
        return replace(
            self, values={**self.values, **values}, notes={**self.notes, topic: note} if note else self.notes
        )

    def adapted(self, complaint: str) -> "RequestParameters | None":
        """What to try after this complaint, if anything. Each change removes or lowers something, so they end."""
        sent, is_openai = self.sent, self.vendor == "openai"
        ours = [name for name in sent if name not in self.given]
        named, is_unknown = named_in(complaint, ours), _UNKNOWN.search(complaint)
        if "token" in complaint and re.search(r"\d{3}", complaint) and not is_unknown:
            return self.with_lower_limit(or_none=is_openai) if _ABOUT_LIMIT.search(complaint) else None
        if ABOUT_LENGTH.search(complaint) and "logprob" not in complaint:
            return None
        if "max_tokens" in sent and "max_tokens" in complaint and is_openai:
            note = f"max_tokens became max_completion_tokens={sent['max_tokens']}"
            return self.changed("limit's name", note, max_tokens=None, max_completion_tokens=sent["max_tokens"])
        if harmless := [name for name in named if name in _WITHOUT_EFFECT]:
            return self.changed(**dict.fromkeys(harmless))
        if "temperature" in named:
            return self.changed("temperature", DROPPED_TEMPERATURE, temperature=None)
        if "seed" in named:
            return self.changed("seed", "dropped seed" if sent.get("temperature", 1) else "", seed=None)
        if "logprobs" in ours and re.search(r"log[ _-]?prob", complaint):
            if sent.get("top_logprobs") != _TOP_LOGPROBS:
                return self.changed("logprobs", DROPPED_LOGPROBS, logprobs=None, top_logprobs=None)
            note = f"top_logprobs lowered to {_FEWER_TOP_LOGPROBS}"
            return self.changed("logprobs", note, top_logprobs=_FEWER_TOP_LOGPROBS)
        has_role = is_openai and "system" in self.given and self.system_role != USER
        if has_role and _ABOUT_ROLE.search(complaint) and _NOT_ALLOWED.search(complaint):
            # Only at OpenAI's own words, since a template that does not know the developer role may drop the message.
            if self.system_role == SYSTEM and re.search(r"developer|does not support 'system'", complaint):
                note = "the system prompt sent in the developer role"
                return replace(self.changed("system", note), system_role="developer")
            return replace(self.changed("system", SYSTEM_IN_QUESTION), system_role=USER)
        extras = [name for name in ours if name in _WITHOUT_EFFECT]
        is_about_extras = extras and is_unknown and not named_in(complaint, self.given)
        return self.changed(**dict.fromkeys(extras)) if is_about_extras else None

    def with_lower_limit(self, *, or_none: bool = False) -> "RequestParameters | None":
        """These parameters with half of our token limit, or with none. None if it cannot be lowered."""
        for name in {*_LIMITS} & self.sent.keys() - {*self.given}:
            lower = self.sent[name] // 2
            if or_none:
                return self.changed("limit", "the token limit left to the server", **{name: None})
            if lower >= _LEAST_TOKENS:
                return self.changed("limit", f"the token limit lowered to {lower}", **{name: lower})
        return None


def named_in(complaint: str, names: Collection[str]) -> list[str]:
    return [name for name in names if re.search(rf"(?<![a-z_]){re.escape(name.lower())}(?![a-z_])", complaint)]


def body_options(condition: Condition) -> dict[str, Any]:
    """What the user adds to the body. It replaces our defaults, and None takes one out."""
    given = dict(condition.request_options or {})
    for name in (*BESIDE_THE_BODY, "extra_body", "output_config"):
        if not isinstance(given.get(name, {}), Mapping):
            raise InputError(f"The request option {name} must be a JSON object.")
    inner = given.pop("extra_body", {})
    options = {name: value for name, value in {**given, **inner}.items() if name not in BESIDE_THE_BODY}
    for name in options.keys() & _NOT_OPTIONS.keys():
        raise InputError(f"{name} cannot be a request option. Use {_NOT_OPTIONS[name]}.")
    for name in ("temperature", "max_tokens", "reasoning_effort"):
        if options.get(name) is not None and getattr(condition, name) is not None:
            raise InputError(f"{name} is given both by itself and in the request options. Give it once.")
    return options
