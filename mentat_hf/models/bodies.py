"""The body of a request to each vendor's API, the same for a live run and a batch file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from mentat_hf.errors import InputError
from mentat_hf.models.backend import Request
from mentat_hf.models.messages import (
    SYSTEM,
    USER,
    Message,
    Messages,
    split_system,
    with_system_in_question,
    without_trailing_space,
)
from mentat_hf.models.settings import PLAIN_SAMPLING, Condition

TOKEN_LIMITS = {"openai": 16_384, "anthropic": 32_000}
"""Thinking counts against the limit, even where it is hidden."""
TOP_LOGPROBS = 20
BESIDE_THE_BODY = ("extra_headers", "extra_query")
"""Request options that the SDKs take as keywords."""
_NOT_OPTIONS = {
    "model": "the model's name",
    "messages": "--system and --template",
    "system": "--system",
    "n": "--repeats or --samples",
    "stream": "--timeout",
}


@dataclass(frozen=True)
class RequestParameters:
    """All of a request but its messages. They are adapted for a server that rejects some."""

    values: Mapping[str, Any]
    system_role: str = SYSTEM
    """A message's role; "user" for the start of the user's message; "top" for a field beside the messages."""
    adapted: tuple[str, ...] = ()
    """What was changed to suit the server, in words for the run file."""
    keeps_trailing_space: bool = False

    def without(self, *names: str) -> "RequestParameters":
        return replace(self, values={name: value for name, value in self.values.items() if name not in names})

    def setting(self, name: str, value: int) -> "RequestParameters":
        return replace(self, values={**self.values, name: value})

    def noting(self, note: str) -> "RequestParameters":
        return replace(self, adapted=(*self.adapted, note))

    def trimmed(self, messages: Messages) -> Messages:
        return messages if self.keeps_trailing_space else without_trailing_space(messages)

    def body(self, model: str, request: Request) -> dict[str, Any]:
        messages = self.trimmed(request.messages)
        if self.system_role == USER:
            messages = with_system_in_question(messages)
        system, turns = split_system(messages)
        body = {"model": model, "messages": [turn.to_dict() for turn in turns], **self.values}
        if system is not None and self.system_role == "top":
            body["system"] = system
        elif system is not None:
            body["messages"].insert(0, Message(self.system_role, system).to_dict())
        # With no temperature a server samples too, and one seed would make the repeats agree.
        if "seed" in body and body.get("temperature", 1):
            body["seed"] = request.seed(body["seed"])
        return body


def openai_parameters(condition: Condition, *, is_vendor: bool) -> RequestParameters:
    parameters = {
        "temperature": condition.sampling_temperature,
        "max_completion_tokens" if is_vendor else "max_tokens": condition.max_tokens or TOKEN_LIMITS["openai"],
        "seed": int(condition.seed),
        "store": False,  # Or a project's logs may keep the questions.
        "reasoning_effort": condition.reasoning_effort,
    }
    if not condition.generate:
        parameters |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
    if condition.sampling_temperature and not is_vendor:
        parameters |= PLAIN_SAMPLING
    options = body_options(condition)
    if "max_tokens" in options or "max_completion_tokens" in options:
        parameters |= {"max_tokens": None, "max_completion_tokens": None}
    if not options.get("logprobs", True):
        parameters["top_logprobs"] = None
    return RequestParameters(_merged(parameters, options))


def anthropic_parameters(condition: Condition, *, is_vendor: bool) -> RequestParameters:
    parameters = {
        "temperature": condition.sampling_temperature,
        "max_tokens": condition.max_tokens or TOKEN_LIMITS["anthropic"],
        "output_config": condition.reasoning_effort and {"effort": condition.reasoning_effort},
    }
    if condition.sampling_temperature and not is_vendor:
        parameters |= {"top_p": 1.0, "top_k": 0}
    return RequestParameters(_merged(parameters, body_options(condition)), "top")


def body_options(condition: Condition) -> dict[str, Any]:
    """What the user adds to the body. It replaces our defaults, and is never dropped to suit a server."""
    given = dict(condition.request_options or {})
    for name in (*BESIDE_THE_BODY, "extra_body"):
        if not isinstance(given.get(name, {}), Mapping):
            raise InputError(f"The request option {name} must be a JSON object.")
    inner = given.pop("extra_body", {})
    options = {name: value for name, value in {**given, **inner}.items() if name not in BESIDE_THE_BODY}
    for name in options.keys() & _NOT_OPTIONS.keys():
        raise InputError(f"{name} cannot be a request option. Use {_NOT_OPTIONS[name]}.")
    for name in ("temperature", "max_tokens", "reasoning_effort", *condition.parameters):
        if options.get(name) is not None and getattr(condition, name) is not None:
            raise InputError(f"{name} is given both by itself and in the request options. Give it once.")
    return options | condition.parameters


def _merged(parameters: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """An option of None takes a parameter out."""
    merged = {**parameters, **options}
    for name, value in parameters.items():
        if isinstance(value, Mapping) and isinstance(options.get(name), Mapping):
            merged[name] = {**value, **options[name]}
    return {name: value for name, value in merged.items() if value is not None}
