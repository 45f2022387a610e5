"""A provider's reply or its error, whether it comes from a server or from a batch file."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import Any

from mentat_hf.answers.responses import Response, RunEntry, whole_text
from mentat_hf.digests import digest
from mentat_hf.tables import MAX_CELL_CHARACTERS, as_number

_AROUND_LETTER = " \t\n*()[].:\"'`ĠĊ▁"
_MALFORMED = (KeyError, IndexError, TypeError, AttributeError, OverflowError)
_COMPARED_LETTERS = 10
_DEEPEST = 4
_BLOCKED_CODE = re.compile(r"content_filter|invalid_prompt|_policy$|policy_?violation|moderation", re.I)
_BLOCKED = re.compile(
    r"content[ _](?:filter|(?:management )?polic)|requires moderation"
    r"|\b(?:input|prompt|content|message)\b[^.]{0,30}\bflagged|flagged (?:the |your )?(?:input|prompt|content)",
    re.I,
)
_STATUSES_OF_A_BLOCK = (200, 400, 403, 422, 451)
_NO_CREDIT_CODE = re.compile(r"insufficient_(?:quota|funds|credits?)|billing|budget_exceeded", re.I)
_NO_CREDIT = re.compile(
    r"credit balance|insufficient (?:credit|balance|funds)|out of credit"
    r"|spend(?:ing)? (?:limit|cap)|(?:specified|monthly)\b[^.]{0,30}\busage limit|budget has been exceeded",
    re.I,
)
_OVER_ALLOWANCE = re.compile(r"too large\b.{0,200}\btokens per min", re.I | re.S)
# Why a reply ended, in the words of many providers.
_WHOLE = ("", "stop", "end_turn", "stop_sequence", "eos", "eos_token", "end", "complete", "completed")
_CUT_OFF = (
    *("length", "model_length", "max_tokens", "max_output_tokens"),
    *("model_context_window_exceeded", "insufficient_system_resource"),
)
_FILTERED = ("content_filter", "content_filtered", "refusal", "guardrail_intervened", "safety", "prohibited_content")
_FAILED = ("error", "abort", "schema_enforcement_failed", "pause_turn")


@dataclass(frozen=True)
class ProviderError:
    status: int
    codes: tuple[str, ...]
    message: str
    parameter: str = ""

    @classmethod
    def of(cls, status: int, body: Any) -> "ProviderError":
        """Providers nest an error in different ways. A gateway's 200 may hold the status of the server behind it."""
        codes, messages, parameter = [], [], ""
        for _ in range(_DEEPEST):
            body = body[0] if isinstance(body, list) and body else body
            if not isinstance(body, Mapping):
                messages += [body] if isinstance(body, str) else []
                break
            code = body.get("code")
            status = code if status == 200 and isinstance(code, int) and 400 <= code < 600 else status
            codes += [body[name] for name in ("code", "type") if isinstance(body.get(name), str)]
            messages += [body[name] for name in ("message", "msg") if isinstance(body.get(name), str)]
            parameter = next((str(body[name]) for name in ("param", "loc") if body.get(name)), parameter)
            body = next((body[name] for name in ("error", "innererror", "detail", "choices") if body.get(name)), None)
        return cls(status, tuple(codes), " ".join(messages) or (codes[-1] if codes else ""), parameter)

    @property
    def is_blocked(self) -> bool:
        """A filter refused this one prompt, or its reply."""
        said = any(map(_BLOCKED_CODE.search, self.codes)) or _BLOCKED.search(self.message[:2000])
        return self.status in _STATUSES_OF_A_BLOCK and bool(said)

    @property
    def is_out_of_credit(self) -> bool:
        said = any(map(_NO_CREDIT_CODE.search, self.codes)) or _NO_CREDIT.search(self.message[:2000])
        return self.status == 402 or bool(said)

    @property
    def is_over_allowance(self) -> bool:
        """With its token limit, this one request is more than a minute allows, so waiting cannot help."""
        said = self.message[:2000]
        return (self.status == 413 and "token" in said.lower()) or bool(_OVER_ALLOWANCE.search(said))


def read_completion(body: Any, option_count: int) -> list[Response]:
    """From a chat completion, a `/v1/responses` body or Anthropic's message; one for each choice.

    There is none without a finished reply: that is a failed request, not a wrong answer.
    """
    letters = ascii_uppercase[:option_count]
    try:
        if "choices" in body:
            found = [_from_choice(choice, letters) for choice in body["choices"]]
        else:
            found = [_from_output(body, letters) if "output" in body else _from_message(body)]
    except _MALFORMED:
        return []
    return list(filter(None, found)) if all(found) else []


def usage_of(body: Any) -> tuple[int | None, int | None]:
    """Input and output tokens. Anthropic counts cached input apart, and some servers count thinking apart."""
    usage = body.get("usage") if isinstance(body, Mapping) else None

    def total(*names: str) -> int | None:
        given = (as_number(usage.get(name)) for name in names if isinstance(usage, Mapping))
        counts = [int(count) for count in given if count is not None]
        return sum(counts) if counts else None

    cached = total("cache_read_input_tokens", "cache_creation_input_tokens") or 0
    uncached, output_tokens = total("input_tokens"), total("completion_tokens")
    input_tokens = total("prompt_tokens") or (uncached + cached if uncached else uncached)
    if output_tokens is None:
        return input_tokens, total("output_tokens")
    details = usage.get("completion_tokens_details") if isinstance(usage, Mapping) else None
    thinking = int(as_number(details.get("reasoning_tokens")) or 0) if isinstance(details, Mapping) else 0
    thinking = thinking or total("reasoning_tokens") or 0
    if thinking > output_tokens:
        output_tokens += thinking
    return input_tokens, max(output_tokens, (total("total_tokens") or 0) - input_tokens if input_tokens else 0)


def version_of(body: Any) -> str | None:
    return _label(body, "model")


def with_server_facts(entry: RunEntry, body: Any, choice_index: int = 0) -> RunEntry:
    """Adds what the body says beside the reply. Its usage is counted with the first choice."""
    if not isinstance(body, Mapping):
        return entry
    choice, response = _choice(body, choice_index), entry.response
    input_tokens, output_tokens = usage_of(None if choice_index else body)
    ending, reply_id = _ending(choice), _label(body, "id")
    is_empty = not ((response.text or "").strip() or response.truncated or response.refused)
    return replace(
        entry,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        served_by=version_of(body),
        host=" ".join(filter(None, (_label(body, "provider"), _label(body, "system_fingerprint")))) or None,
        reply_id=digest([reply_id, _label(body, "created"), choice_index])[:10] if reply_id else None,
        unknown_ending=None if ending in (*_WHOLE, *_CUT_OFF, *_FILTERED) else ending,
        thinking=whole_text(_thinking(choice)[:MAX_CELL_CHARACTERS]) if is_empty else None,
    )


def why_no_reply(body: Any) -> str:
    ending = _ending(_choice(body, 0))
    return f"the server ended the reply with {ending}" if ending in _FAILED else "the server's answer held no reply"


def _label(body: Any, name: str) -> str | None:
    value = body.get(name) if isinstance(body, Mapping) else None
    return whole_text(str(value)[:200]) or None if isinstance(value, str | int) else None


def _choice(body: Any, index: int) -> Mapping[str, Any]:
    """One of a chat completion's choices, or any other kind of body itself."""
    choices = body.get("choices") if isinstance(body, Mapping) else None
    choice = choices[index] if isinstance(choices, list) and choices[index:] else body
    return choice if isinstance(choice, Mapping) else {}


def _ending(choice: Mapping[str, Any]) -> str:
    """Its first word: Gemini adds the filter's name."""
    said = choice.get("finish_reason" if "finish_reason" in choice or "message" in choice else "stop_reason")
    return next(iter(re.findall(r"[a-z0-9_-]{1,40}", str(said or "")[:200].lower())), "")


def _thinking(choice: Mapping[str, Any]) -> str:
    message, blocks = choice.get("message"), choice.get("content")
    holders = [message, *(blocks if isinstance(blocks, list) else ())]
    for holder in holders:
        for name in ("reasoning_content", "reasoning", "thinking"):
            if isinstance(holder, Mapping) and isinstance(text := holder.get(name), str) and text.strip():
                return text
    return ""


def _from_choice(choice: Mapping[str, Any], letters: str) -> Response | None:
    reason, message = _ending(choice), choice.get("message") or {}
    text = _text(message.get("content", choice.get("text")))
    is_refused = bool(message.get("refusal")) or reason in _FILTERED
    has_content = bool(message) or "text" in choice or reason in _CUT_OFF
    if reason in _FAILED or not (is_refused or text or (reason and has_content)):
        return None
    logprobs = choice.get("logprobs")
    positions = logprobs.get("content") if isinstance(logprobs, Mapping) else None
    masses = _letter_masses(positions, letters, message.get("reasoning_content") or message.get("reasoning"))
    return _response(text, masses, truncated=reason in _CUT_OFF, refused=is_refused)


def _from_output(body: Mapping[str, Any], letters: str) -> Response | None:
    if body.get("status", "completed") not in ("completed", "incomplete") or body.get("error"):
        return None
    parts = [part for item in body["output"] if item["type"] == "message" for part in item["content"]]
    is_filtered = (body.get("incomplete_details") or {}).get("reason") == "content_filter"
    return _response(
        _text(parts),
        _letter_masses(parts[0].get("logprobs") if parts else None, letters, None),
        truncated=body.get("status") == "incomplete" and not is_filtered,
        refused=is_filtered or any(part["type"] == "refusal" for part in parts),
    )


def _from_message(body: Mapping[str, Any]) -> Response | None:
    text, reason = _text(body["content"]), _ending(body)
    if reason in _FAILED or not (text or reason):
        return None
    return Response(text, truncated=reason in _CUT_OFF, refused=reason in _FILTERED)


def _response(text: str, masses: Sequence[float], *, truncated: bool, refused: bool) -> Response:
    if not any(masses):
        return Response(text, truncated=truncated, refused=refused)
    return Response(text, None, tuple(mass / sum(masses) for mass in masses), sum(masses), truncated, refused)


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") in ("text", "output_text"))
    if not isinstance(content, str | None):
        raise TypeError(type(content))
    return content or ""


def _letter_masses(positions: Any, letters: str, thinking: Any) -> list[float]:
    """Each letter's probability, over all its spellings, where the reply opens with a letter.

    There are none if they are in any way unsound, and the text then stands alone.
    """
    masses = dict.fromkeys(letters, 0.0)
    try:
        if not positions or (isinstance(thinking, str) and _are_about(thinking, positions)):
            return []
        for position in positions:
            token = position["token"].strip(_AROUND_LETTER)
            if token in masses:
                # Different tokens can print alike, so the alternatives are summed as listed.
                for other in position.get("top_logprobs") or ():
                    if (letter := other["token"].strip(_AROUND_LETTER)) in masses:
                        if not other["logprob"] <= 1e-3:  # NaN too.
                            return []
                        masses[letter] += math.exp(other["logprob"])
            if re.search(r"\w", token):
                break
    except _MALFORMED:
        return []
    return list(masses.values())


def _are_about(thinking: str, positions: Sequence[Mapping[str, Any]]) -> bool:
    """Some servers take the thinking out of the reply, and leave it in the log-probabilities."""
    tokens = "".join(position["token"] for position in positions[: 4 * _COMPARED_LETTERS])
    listed, thought = (re.sub(r"[^A-Za-z0-9]", "", text)[:_COMPARED_LETTERS] for text in (tokens, thinking[:400]))
    return bool(thought) and (listed.startswith(thought) or thought.startswith(listed))
