"""A model's reply: one record for memory, a run file's line and a graded file's copy."""

import re
from dataclasses import dataclass, field, fields
from typing import Any

from hbt_pyro.tables import MAX_CELL_CHARACTERS
from mentat_hf.errors import InputError
from mentat_hf.questions.items import FREEFORM

DROPPED_LOGPROBS, DROPPED_TEMPERATURE = "dropped logprobs", "dropped temperature"
SYSTEM_IN_QUESTION = "the system prompt put before the question"
"""Among `Response.adapted`. Run files hold these words, so they must not change."""

SMALLEST_CONTEXT = 128
"""A lower count of input tokens is a server's placeholder."""

THINKING_PAIRS = (
    *((f"<{tag}>", f"</{tag}>") for tag in ("think", "thinking", "thought", "reasoning", "scratchpad")),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),  # Magistral
    ("◁think▷", "◁/think▷"),  # Kimi
    ("<unused94>", "<unused95>"),  # MedGemma
    ("<|channel>", "<channel|>"),  # Gemma 4
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),  # Command A
)
# gpt-oss names a channel between these two. With its special tokens dropped, only the names are left.
_CHANNEL_TOKENS = ("<|channel|>", "<|message|>")
THINKING_MARKERS = (*(marker for pair in THINKING_PAIRS for marker in pair), *_CHANNEL_TOKENS)
_THOUGHT_START = re.compile(
    "|".join(
        [*(re.escape(start) for start, _ in THINKING_PAIRS), r"<\|channel\|>analysis", r"\Aanalysis(?-i:(?=[A-Z]))"]
    ),
    re.I,
)
_THOUGHT_END = re.compile(
    "|".join(
        [
            *(re.escape(end) for _, end in THINKING_PAIRS),
            r"<\|channel\|>final(?: ?<\|constrain\|>\w{1,12})?<\|message\|>",
            "assistantfinal",
        ]
    ),
    re.I,
)


def _record(default: Any = None) -> Any:
    """A field on how the reply came about. Two replies that say the same are equal, whatever these hold."""
    return field(default=default, kw_only=True, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Response:
    """One reply to one item: text, an index, probabilities, or nothing readable."""

    id: str = _record("")
    sample: int = _record(0)
    prompt_sha256: str = _record("")
    text: str | None = None
    index: int | None = None
    probabilities: tuple[float, ...] | None = None
    letter_mass: float | None = None
    truncated: bool = False
    refused: bool = False
    first: "Response | None" = None
    """After a follow-up, the reply of the first turn. A run file has a line for each turn instead."""
    hidden_at_most: float | None = field(default=None, kw_only=True)
    """Where a server did not list every letter, the most that one with probability 0 may really have."""
    date: str | None = _record()
    """The day on which it was asked, as YYYY-MM-DD."""
    extension: int = _record(0)
    """How often the run had been given more backgrounds by then."""
    input_tokens: int | None = _record()
    output_tokens: int | None = _record()
    served_by: str | None = _record()
    adapted: tuple[str, ...] = _record(())
    """How the request was changed to suit the server."""
    host: str | None = _record()
    """The provider behind a router, and the server's build."""
    reply_id: str | None = _record()
    """A digest of the server's own id for this reply."""
    cached: bool = _record(False)
    may_be_cut: bool = _record(False)
    """Its prompt was long, and no trial could show that the server reads such a prompt whole."""
    unknown_ending: str | None = _record()
    """Why it ended, if not in a way that we know. It is missing, and is asked for again."""
    thinking: str | None = _record()
    """Only for a finished reply that has no text: all that came in its place, if anything. It is asked for again."""
    is_follow_up: bool = _record(False)

    @property
    def is_silent(self) -> bool:
        """Whether nothing was said that a user could reply to."""
        return self.refused or not ((self.text or "").strip() or self.probabilities or self.index is not None)

    def stored(self) -> dict[str, Any]:
        """It as JSON data, without what is at its default."""
        given = {name: getattr(self, name) for name, default in _DEFAULTS if getattr(self, name) != default}
        return {**given, "first": self.first.stored()} if self.first else given


_DEFAULTS = [(member.name, member.default) for member in fields(Response)]
BLOCKED = Response("", refused=True)


def without_thoughts(reply: str) -> str:
    """The visible part of a reasoning model's reply. Thinking that was cut off leaves nothing."""
    parts = _THOUGHT_END.split(reply)
    after = _THOUGHT_START.split(parts[-1], maxsplit=1)[0].strip()
    # Asked for tags, a model may answer first and reason afterwards.
    before, *opened = _THOUGHT_START.split(parts[0], maxsplit=1)
    return after or (before.strip() if opened else "")


def whole_text(text: str) -> str:
    """The text with "?" for half of a surrogate pair. A reply can end in one, which JSON allows and UTF-8 does not."""
    return text.encode(errors="replace").decode()


def responses_from(prediction: Any, task: str, row: str) -> list[Response]:
    """One response, or one for each sample of a free-form answer."""
    if isinstance(prediction, Response):
        return [prediction]
    value = prediction.tolist() if hasattr(prediction, "tolist") else prediction
    if value is None:
        return [Response()]
    parts = list(value) if isinstance(value, list | tuple) else [value]
    if any(isinstance(part, str) and len(part) > MAX_CELL_CHARACTERS for part in parts):
        raise InputError(f"Prediction for {row}: a reply is over the limit of {MAX_CELL_CHARACTERS:,} characters.")
    if isinstance(value, str):
        return [Response(value)]
    if task == FREEFORM:
        if all(isinstance(part, str | None) for part in parts):
            return [Response(part or "") for part in parts] or [Response()]
        raise InputError(f"Prediction for {row}: a free-form prediction must be text or a list of texts.")
    numbers = [part.tolist() if hasattr(part, "tolist") else part for part in parts]
    if all(isinstance(number, int | float) and not isinstance(number, bool) for number in numbers):
        if isinstance(value, list | tuple):
            return [Response(probabilities=tuple(map(float, numbers)))]
        if isinstance(value, int) or value.is_integer():
            return [Response(index=int(value))]
    shown = "NaN" if value != value else value if isinstance(value, int | float) else f"a {type(value).__name__}"
    raise InputError(
        f"Prediction for {row} is {shown}. Give a letter, a reply, a 0-based index, a list of probabilities, or None. "
        "For samples of a free-form answer, set the task to freeform."
    )
