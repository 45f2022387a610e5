"""A provider's reply or its error, whether it comes from a server or from a batch file."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from string import ascii_uppercase
from typing import Any, NamedTuple

from hbt_pyro.cells import as_number
from hbt_pyro.tables import MAX_CELL_CHARACTERS
from mentat_hf.digests import digest
from mentat_hf.models.replies import Response, whole_text

_AROUND_LETTER = " \t\n*()[].:\"'`ĠĊ▁"
_MALFORMED = (KeyError, IndexError, TypeError, AttributeError, OverflowError)
_COMPARED_LETTERS, _ROUNDING = 10, 1e-4
_DEEPEST = 12
_NO_REPLY = "the server's answer held no reply in the form of a chat"
_NOT_THE_CAUSE = re.compile(r"(?:\w+_)?(?:id|input|messages|content|logprobs|reasoning|thinking)|model|object|role")
"""The keys under which an error repeats the request or the reply."""
_TEXT = r"(?:content|input|prompt|output|response|message|text|data)"
_FILTER = r"(?:filter|polic|flagged|violat|inspection|blocked|prohibit|inappropriate|sensitive|unsafe|risk|harmful)"
_BLOCKED = re.compile(
    rf"{_TEXT}[^.;]{{0,40}}{_FILTER}|{_FILTER}[^.;]{{0,40}}{_TEXT}|moderation|guardrail|invalid_prompt|_policy\b"
    r"|(?:safety|policy).?(?:check|filter|system|violation)",
    re.I,
)
_STATUSES_OF_A_BLOCK = (200, 400, 403, 406, 422, 446, 451)
_NO_CREDIT = re.compile(
    r"insufficient.(?:quota|credit|balance|funds)|credit balance|out of credit|billing_|spend(?:ing)? (?:limit|cap)"
    r"|(?:specified|monthly)\b[^.]{0,30}\busage limit|budget.(?:has been )?exceeded",
    re.I,
)
_OVER_ALLOWANCE = re.compile(r"too large\b.{0,200}\btokens per min", re.I | re.S)
TOO_BUSY = re.compile(r"\b429\b|rate.?limit|too many requests|overloaded", re.I)
# The endings that we know. After any other, or null, the reply may not be whole, so it is missing.
_WHOLE = ("stop", "end_turn", "stop_sequence", "eos", "eos_token", "end", "complete", "completed")
_CUT_OFF = ("length", "model_length", "max_tokens", "max_output_tokens", "model_context_window_exceeded")
_FILTERED = ("content_filter", "content_filtered", "refusal", "guardrail_intervened", "safety", "prohibited_content")


class ProviderError(NamedTuple):
    status: int
    text: str
    """All that its body says, however deep the cause is nested."""

    @classmethod
    def of(cls, status: int, body: Any) -> "ProviderError":
        """The error. A gateway's 200 may hold the status of the server behind it, or only its words."""
        values = list(_values_in(body))
        text = "; ".join(dict.fromkeys(value for _, value in values if isinstance(value, str)))[:4000]
        codes = (as_number(value) or 0 for name, value in values if name in ("code", "status", "status_code"))
        inner = next((int(code) for code in codes if 400 <= code < 600), 429 if TOO_BUSY.search(text) else 200)
        return cls(inner if status == 200 else status, text)

    @property
    def is_blocked(self) -> bool:
        """Whether a filter refused this one prompt, or its reply."""
        is_of_account = re.search(r"\baccount\b|suspended|deactivated|banned", self.text, re.I)
        return self.status in _STATUSES_OF_A_BLOCK and bool(_BLOCKED.search(self.text)) and not is_of_account

    @property
    def is_out_of_credit(self) -> bool:
        return self.status == 402 or bool(_NO_CREDIT.search(self.text))

    @property
    def is_over_allowance(self) -> bool:
        """Whether, with its token limit, this one request is more than a minute allows, so waiting cannot help."""
        return (self.status == 413 and "token" in self.text.lower()) or bool(_OVER_ALLOWANCE.search(self.text))


def _values_in(body: Any, name: str = "", depth: int = _DEEPEST) -> Iterator[tuple[str, Any]]:
    """Each plain value with its key, also from JSON that is held as text."""
    if isinstance(body, str) and body.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            body = json.loads(body)
    if not isinstance(body, Mapping | list):
        yield name, body
    elif depth:
        for key, value in body.items() if isinstance(body, Mapping) else ((name, part) for part in body):
            if not _NOT_THE_CAUSE.fullmatch(str(key)):
                yield from _values_in(value, key, depth - 1)


def read_completion(body: Any) -> list[Response] | str:
    """A reply for each choice of a chat completion, a `/v1/responses` body or Anthropic's message.

    Without a finished reply it gives the reason instead: that is a failed request, not a wrong answer. Each reply
    holds the raw probabilities of all the letters, until `among_options` has said how many there are.
    """
    try:
        choices = body["choices"] if "choices" in body else [_as_choice(body)]
        replies = [_reply(choice, body, index) for index, choice in enumerate(choices)]
    except _MALFORMED:
        return _NO_REPLY
    if not replies or body.get("error"):
        return _NO_REPLY
    responses = [reply for reply in replies if isinstance(reply, Response)]
    return next((reason for reason in replies if isinstance(reason, str)), responses)


def among_options(reply: Response, count: int) -> Response:
    """The reply with the probabilities of so many letters, if it opens with one of them."""
    masses, opening = (reply.probabilities or ())[:count], re.search(r"\w", reply.text or "")
    total = sum(masses) if opening and opening[0] in ascii_uppercase[:count] else 0
    if not total:
        return replace(reply, probabilities=None, hidden_at_most=None)
    hidden = None if all(masses) else (reply.hidden_at_most or 0) / total
    return replace(
        reply, probabilities=tuple(mass / total for mass in masses), letter_mass=total, hidden_at_most=hidden
    )


def _as_choice(body: Mapping[str, Any]) -> dict[str, Any]:
    """Anthropic's message or a `/v1/responses` body, in the shape of a chat's choice."""
    if "output" not in body:
        return {"message": body} | ({"finish_reason": body["stop_reason"]} if "stop_reason" in body else {})
    parts = [part for item in body["output"] if item["type"] == "message" for part in item["content"]]
    return {
        "message": {"content": parts, "refusal": any(part["type"] == "refusal" for part in parts)},
        "finish_reason": (body.get("incomplete_details") or {}).get("reason") or body.get("status"),
        "logprobs": {"content": parts[0].get("logprobs")} if parts else None,
    }


def _reply(choice: Mapping[str, Any], body: Mapping[str, Any], index: int) -> Response | str:
    """One choice's reply, or why it is none."""
    message = choice.get("message") or ({"content": choice["text"]} if "text" in choice else {})
    text, thinking = _text(message.get("content")), _thinking(message)
    # A simple gateway never says how a reply ended. A server that gives null has not finished this one.
    ending = "refusal" if message.get("refusal") else _word(choice.get("finish_reason", "stop" if text else None))
    if choice.get("error") or not (text or ending) or (ending in _WHOLE and not message):
        return _NO_REPLY
    if ending not in (*_WHOLE, *_CUT_OFF, *_FILTERED):
        return f"the server ended the reply with {ending or 'no reason given, so it may not be whole'}"
    labels = {name: _label(body.get(name)) for name in ("id", "created", "model", "provider", "system_fingerprint")}
    input_tokens, output_tokens = _usage(None if index else body.get("usage"))  # It is counted with the first choice.
    listed = _listed_tokens(choice.get("logprobs"), thinking)
    created = as_number(body.get("created", body.get("created_at"))) or 0
    return Response(
        text=text,
        probabilities=tuple(listed[letter] for letter in ascii_uppercase) if listed else None,
        hidden_at_most=min([*filter(None, listed.values()), max(1 - sum(listed.values()), _ROUNDING)]),
        date=date.fromtimestamp(created).isoformat() if 1e9 < created < 1e10 else None,
        truncated=ending in _CUT_OFF,
        refused=ending in _FILTERED,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        served_by=labels["model"],
        host=" ".join(filter(None, (labels["provider"], labels["system_fingerprint"]))) or None,
        reply_id=labels["id"] and digest([labels["id"], labels["created"], index])[:10],
        thinking=whole_text(thinking[:MAX_CELL_CHARACTERS]) if ending in _WHOLE and not text.strip() else None,
    )


def _usage(usage: Any) -> tuple[int | None, int | None]:
    """Input and output tokens. Anthropic counts cached input apart, and some servers count thinking apart."""
    if not isinstance(usage, Mapping):
        return None, None
    details = usage.get("completion_tokens_details")
    given = {**usage, **details} if isinstance(details, Mapping) else usage
    counts = Counter({name: int(as_number(value) or 0) for name, value in given.items()})
    cached = counts["cache_read_input_tokens"] + counts["cache_creation_input_tokens"]
    input_tokens = counts["prompt_tokens"] or counts["input_tokens"] + cached
    output_tokens = counts["completion_tokens"] or counts["output_tokens"]
    if counts["reasoning_tokens"] > output_tokens:
        output_tokens += counts["reasoning_tokens"]
    return input_tokens or None, max(output_tokens, input_tokens and counts["total_tokens"] - input_tokens) or None


def _label(value: Any) -> str | None:
    return whole_text(str(value)[:200]) or None if isinstance(value, str | int) else None


def _word(ending: Any) -> str:
    """The first word of why a reply ended: Gemini adds the filter's name."""
    return next(iter(re.findall(r"[a-z0-9_-]{1,40}", str(ending or "")[:200].lower())), "")


def _thinking(message: Mapping[str, Any]) -> str:
    parts = message["content"] if isinstance(message.get("content"), list) else ()
    texts = (part.get(name) for part in (message, *parts) for name in ("reasoning_content", "reasoning", "thinking"))
    return next((text for text in texts if isinstance(text, str) and text.strip()), "")


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") in ("text", "output_text"))
    if not isinstance(content, str | None):
        raise TypeError(type(content))
    return content or ""


def _listed_tokens(logprobs: Any, thinking: str) -> dict[str, float]:
    """The probability of each token that could have opened the reply, with a letter's spellings summed.

    There are none if they are in any way unsound, and the text then stands alone.
    """
    masses: dict[str, float] = defaultdict(float)
    try:
        positions = logprobs["content"]
        opening = next(each for each in positions if re.search(r"\w", each["token"].strip(_AROUND_LETTER)))
        for other in opening["top_logprobs"] if len(opening["token"].strip(_AROUND_LETTER)) == 1 else ():
            if not other["logprob"] <= 1e-3:  # NaN too.
                return {}
            masses[other["token"].strip(_AROUND_LETTER)] += math.exp(other["logprob"])
        return {} if _are_about(thinking, positions) else masses
    except (*_MALFORMED, StopIteration):
        return {}


def _are_about(thinking: str, positions: Sequence[Mapping[str, Any]]) -> bool:
    """Some servers take the thinking out of the reply, and leave it in the log-probabilities."""
    tokens = "".join(position["token"] for position in positions[: 4 * _COMPARED_LETTERS])
    listed, thought = (re.sub(r"[^A-Za-z0-9]", "", text)[:_COMPARED_LETTERS] for text in (tokens, thinking[:400]))
    return bool(thought) and (listed.startswith(thought) or thought.startswith(listed))
