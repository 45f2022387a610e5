"""A run file's first line, and what derives from it: the file's default name, and the signature's condition."""

import re
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields, replace
from typing import Any

from mentat_hf.digests import digest
from mentat_hf.models.audit_settings import AuditSettings
from mentat_hf.models.settings import VENDORS, Condition, default_temperature
from mentat_hf.questions.items import CHOICE

MOST_SAMPLES = 100_000
_PRIVATE = ("system", "template", "follow_up", "request_options", "model_options")
_SECRET_NAME = re.compile(r"(?:key|token|secret|password|authorization|auth|credentials?|cookie|signature)$", re.I)
_HIDDEN = "[hidden]"
_PLAIN_IN_A_PATH = re.compile(r"|api|v\d(?:beta\d?)?|openai|anthropic|chat|completions|messages|#[0-9a-f]{8}")


@dataclass(frozen=True)
class RunSettings:
    """A setting that has a default here is left out of the file while it is at that default."""

    task: str
    shots: int
    samples: int
    """Replies to each prompt: samples of the free-form task, or repeats of the choice task."""
    generate: bool
    temperature: float
    max_tokens: int | None
    seed: int
    backend: str
    dtype: str | None = None
    chat_template: bool | None = None
    base_url: str | None = None
    system: str | None = field(default=None, repr=False)
    template: str | None = field(default=None, repr=False)
    reasoning_effort: str | None = None
    request_options: dict[str, Any] | None = field(default=None, repr=False)
    model_options: dict[str, Any] | None = field(default=None, repr=False)
    parameters: dict[str, Any] | None = None
    """Every other setting that was given, so that a new one needs no field here."""
    follow_up: str | None = field(default=None, repr=False)

    @classmethod
    def of(cls, condition: Condition, backend: Mapping[str, Any], *, shots: int = 0, samples: int = 1) -> "RunSettings":
        return cls(
            task=condition.task,
            shots=int(shots),
            samples=int(samples),
            generate=bool(condition.generate),
            temperature=condition.sampling_temperature,
            max_tokens=condition.max_tokens and int(condition.max_tokens),
            seed=int(condition.seed),
            system=condition.system,
            template=condition.template,
            follow_up=condition.follow_up,
            reasoning_effort=condition.reasoning_effort,
            request_options=without_secrets(condition.request_options),
            parameters=condition.parameters or None,
            **backend,
        )


@dataclass(frozen=True)
class RunData:
    configs: list[str]
    sample: bool
    questions: list[str] | None
    """Those kept by a limit."""
    rows: int
    digest: str
    examples_digest: str
    left_out: list[str] | None = None
    """The categories that were not asked."""


@dataclass(frozen=True)
class Begun:
    """How the run began. None of it is in the default name, and none of it stops the run from going on."""

    date: str
    bare_prompts: bool = False
    """The model has a chat template, which was not used."""
    server_temperature: bool = False
    """The requests of a batch set no temperature."""


@dataclass(frozen=True)
class Header:
    model: str
    revision: str | None
    settings: RunSettings
    data: RunData
    begun: Begun | None = None
    """None in a file of version 0.1, which sent a server each prompt with its trailing space, and no seed."""
    audit: AuditSettings | None = None
    """Like `begun`, it is not in the default name, and does not stop the run from going on."""

    def stored(self) -> dict[str, Any]:
        return _stored(self)

    @property
    def default_name(self) -> str:
        return f"{self.name_prefix}{self.stamp}.jsonl"

    @property
    def stamp(self) -> str:
        return digest(_stored(replace(self, begun=None, audit=None)))[:6]

    @property
    def name_prefix(self) -> str:
        return f"mentat-{re.sub(r'[^A-Za-z0-9.]+', '-', self.model).strip('-.')[-60:]}-"

    @property
    def condition(self) -> dict[str, str]:
        """All that changes the prompts or the decoding, and nothing that names the model or its back end."""
        settings = self.settings
        terms = {name: fingerprint(getattr(settings, name)) for name in _PRIVATE}
        if settings.shots:
            terms["examples"] = f"#{self.data.examples_digest[:8]}"
        if settings.task == CHOICE and settings.generate:
            terms["generate"] = "true"
        if settings.temperature != default_temperature(settings.task):
            terms["temperature"] = f"{settings.temperature:.12g}"
        if settings.temperature and settings.seed:
            terms["seed"] = str(settings.seed)
        if settings.max_tokens:
            terms["max_tokens"] = str(settings.max_tokens)
        terms["reasoning_effort"] = settings.reasoning_effort
        if self.begun and self.begun.bare_prompts:
            terms["chat_template"] = "off"
        if not self.begun and settings.backend in VENDORS and settings.task == CHOICE:
            terms["trailing_space"] = "kept"
        for name, value in (settings.parameters or {}).items():
            # A signature is shared, and a text may be private.
            terms[name] = str(value) if isinstance(value, int | float) else fingerprint([value])
        return {name: term for name, term in terms.items() if term}

    def changes_since(self, earlier: "Header") -> dict[str, str]:
        """Each setting that differs, in words that hold nothing private."""
        before, now = earlier._flat(), self._flat()
        return {
            name: f"{name} was {_shown(name, before.get(name))}, now {_shown(name, now.get(name))}"
            for name in {**before, **now}
            if before.get(name) != now.get(name)
        }

    def _flat(self) -> dict[str, Any]:
        data = {f"data {name}": value for name, value in _stored(self.data).items()}
        # Version 0.1 kept the whole path.
        settings = replace(self.settings, base_url=self.settings.base_url and with_private_path(self.settings.base_url))
        flat = _stored(replace(settings, parameters=None)) | (settings.parameters or {})
        return {"model": self.model, "revision": self.revision, **flat, **data}


def fingerprint(private: Any) -> str | None:
    return f"#{digest(private)[:8]}" if private else None


def without_secrets(options: Any) -> Any:
    """A key or a token changes no reply, so a run can go on with a new one."""
    if isinstance(options, Mapping):
        return {name: _HIDDEN if _is_secret(name, value) else without_secrets(value) for name, value in options.items()}
    return [without_secrets(value) for value in options] if isinstance(options, list) else options


def with_private_path(url: str) -> str:
    """A part of a path may be a key, or may choose the model. Its digest hides the one and tells the other apart."""
    parts = url.split("/")
    return "/".join([*parts[:3], *(str(fingerprint(part)) if may_be_secret(part) else part for part in parts[3:])])


def may_be_secret(part_of_path: str) -> bool:
    return not _PLAIN_IN_A_PATH.fullmatch(part_of_path)


def secrets_in(options: Any) -> list[str]:
    if isinstance(options, list):
        return [secret for value in options for secret in secrets_in(value)]
    return [
        secret
        for name, value in (options.items() if isinstance(options, Mapping) else ())
        for secret in ([value] if _is_secret(name, value) else secrets_in(value))
    ]


def _is_secret(name: str, value: Any) -> bool:
    return isinstance(value, str) and bool(_SECRET_NAME.search(name))


def _shown(name: str, value: Any) -> str:
    return "not set" if value is None else f"{fingerprint(value) if name in _PRIVATE else value!s:.80}"


def _stored(record: Any) -> dict[str, Any]:
    values = {member.name: (getattr(record, member.name), member.default) for member in fields(record)}
    return {
        name: _stored(value) if isinstance(value, RunSettings | RunData | Begun | AuditSettings) else value
        for name, (value, default) in values.items()
        if default is MISSING or value != default
    }
