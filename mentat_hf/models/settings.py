"""A run as a value: which model, under what condition, and what a result may say about both."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from mentat_hf.errors import InputError
from mentat_hf.options import Decoding, ModelOptions
from mentat_hf.questions.items import CHOICE, FREEFORM
from mentat_hf.schema import Json

VENDOR_URLS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
PLAIN_SAMPLING = {"top_p": 1.0, "top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0}
"""Spelt out, since a server's own defaults would narrow the sampling."""
PYTHON_PREFIX = "python:"
_CALLABLE, _LOCAL, _API = "a callable", "a local model", "an API model"
_APPLIES_TO = {
    "name": (_CALLABLE,),
    "batch_size": (_CALLABLE, _LOCAL),
    **dict.fromkeys(("revision", "device", "dtype", "chat_template", "model_options"), (_LOCAL,)),
    "retries": (_API, _CALLABLE),
    **dict.fromkeys(("base_url", "concurrency", "timeout"), (_API,)),
}

Price = Sequence[float]
"""For a million input tokens, and for a million output tokens."""


@dataclass(frozen=True)
class ModelSpec(ModelOptions):
    """Which model, with options that all apply to its kind."""

    model: str | Callable[..., Any]
    """A Hub name or folder, "openai:NAME", "anthropic:NAME", a callable, or "python:MODULE:NAME" for one."""

    def __post_init__(self) -> None:
        if misplaced := [option for option in self.changed() if not self.takes(option)]:
            hint = " For a server, name the model openai:NAME." if _API in _APPLIES_TO[misplaced[0]] else ""
            raise InputError(f"{' and '.join(misplaced)} cannot be used with {self._kind}.{hint}")

    def takes(self, option: str) -> bool:
        return self._kind in _APPLIES_TO[option]

    @property
    def is_callable(self) -> bool:
        return callable(self.model) or self.model.startswith(PYTHON_PREFIX)

    @property
    def _kind(self) -> str:
        return _CALLABLE if self.is_callable else _API if self.vendor else _LOCAL

    @property
    def vendor(self) -> str | None:
        """Whose API it speaks, if it is a server."""
        prefix, colon, _ = self.model.partition(":") if isinstance(self.model, str) else ("", "", "")
        return prefix if colon and prefix in VENDOR_URLS else None


@dataclass(frozen=True)
class Condition(Decoding):
    """How the model is asked. Equal conditions mean the same on every back end."""

    task: str = CHOICE
    system: str | None = field(default=None, repr=False)
    template: str | None = field(default=None, repr=False)
    seed: int = 0
    follow_up: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        effort = self.reasoning_effort
        if effort is not None and not (isinstance(effort, str) and effort.isalpha()):
            raise InputError(f"reasoning_effort must be one word, such as low, medium or high, not {effort!r:.40}.")
        for name, text in {
            "system prompt": self.system,
            "template": self.template,
            "follow-up": self.follow_up,
        }.items():
            if text is not None and not (isinstance(text, str) and text.strip()):
                raise InputError(f"The {name} is empty, or is not text. Give its text, or leave it out.")
            if re.search("[\ud800-\udfff]", text or ""):
                raise InputError(f"The {name} is not Unicode. Give it again, as UTF-8.")

    @property
    def sampling_temperature(self) -> float:
        usual = 1.0 if self.task == FREEFORM else 0.0
        return usual if self.temperature is None else float(self.temperature)


@dataclass(frozen=True)
class AuditSettings:
    """How a run was audited, as its file keeps it, so that it is judged the same way later."""

    margin: float | None = None
    pools: tuple[tuple[str, ...], ...] = ()
    levels: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """By question, in the bank's order of options."""
    scale: tuple[str, ...] = ()
    labels: str | None = None
    """A label set's name, or a labels file as it was named. The labels themselves would give the answers away."""
    labels_sha256: str | None = None
    """Of that file."""
    seed: int = 0
    min_accuracy: float | None = None
    max_missed: float | None = None
    expect: Mapping[str, int] = field(default_factory=dict)
    phrases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Provenance:
    """What a result may say about its run. It is shared, so it holds no system prompt and no secret."""

    revision: str | None = None
    served_by: tuple[str, ...] = ()
    """The versions that a server said it was."""
    date: str | None = None
    """The first day on which the model was asked, as YYYY-MM-DD."""
    condition: Mapping[str, str] = field(default_factory=dict)
    """Each setting that is not at its default, with a digest for a text. It goes into the signature."""
    hosts: tuple[str, ...] = ()
    """The providers and builds that a server named."""
    cut_prompts: int = 0
    """How many prompts the server seems to have cut to fit its context."""
    nothing_asked: bool = False
    """The run file was already complete, so the result says nothing of the model as it is today."""
    last_date: str | None = None
    is_pinned: bool = False
    """The model was local weights at a known revision, which cannot change unseen."""
    cached_replies: int = 0
    """How many replies came from a server's cache, and not from the model."""


@dataclass(frozen=True)
class DryRun:
    """What a run would ask for, less what its file already holds."""

    requests: int
    input_tokens: int
    """Counted for a local model, and otherwise estimated from the prompts' length."""
    max_output_tokens: int
    """If every reply ran to its limit."""
    cost: float | None = None
    """With `max_output_tokens`, so the most to expect. None without a price."""
    input_cost: float | None = None
    """With no output, so the least to expect."""
    saved_replies: int = 0
    likely_output_tokens: int = 0
    likely_cost: float | None = None
    """With `likely_output_tokens`. None without a price."""
    output_is_measured: bool = False
    """The likely length of a reply is the mean of the saved ones, and not an assumption."""

    def to_dict(self) -> Json:
        return asdict(self)


def total_of(parts: Sequence[DryRun], *, is_priced: bool) -> DryRun:
    return DryRun(
        requests=sum(part.requests for part in parts),
        input_tokens=sum(part.input_tokens for part in parts),
        max_output_tokens=sum(part.max_output_tokens for part in parts),
        cost=sum(part.cost or 0.0 for part in parts) if is_priced else None,
        input_cost=sum(part.input_cost or 0.0 for part in parts) if is_priced else None,
        saved_replies=sum(part.saved_replies for part in parts),
        likely_output_tokens=sum(part.likely_output_tokens for part in parts),
        likely_cost=sum(part.likely_cost or 0.0 for part in parts) if is_priced else None,
        output_is_measured=all(part.output_is_measured for part in parts),
    )
