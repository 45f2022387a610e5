"""The two kinds of judge, a language model and the local screen, made from the names that a user gives."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from string import ascii_uppercase
from typing import Any, Protocol

from mentat_hf.digests import digest
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.grading.file import Vote
from mentat_hf.grading.local import matching, models
from mentat_hf.grading.prompts import PROMPT_VERSION, prompt_for, read_verdict, verdicts_in_order
from mentat_hf.records.grading import LOCAL, NONE, SEVERAL, Case, Judge, JudgeRequest
from mentat_hf.records.responses import Response, RunEntry, whole_text
from mentat_hf.records.runs import Condition, ModelSpec, json_object
from mentat_hf.running.backend import Backend, Request
from mentat_hf.running.backends.function import FunctionBackend
from mentat_hf.running.loop import answer_all, failure_warnings, reply_bar
from mentat_hf.running.models import backend_for

Waiting = Mapping[JudgeRequest, Case]
Save = Callable[[Vote], None]

_LONGEST_SAID = 2000


class Juror(Protocol):
    judge: Judge
    is_callable: bool

    def require_ready(self) -> None:
        """Raises if it could not vote, before any file is made."""

    def vote(self, waiting: Waiting, save: Save, *, done: int, progress: bool) -> Sequence[str]:
        """Saves each vote as it comes, and returns a warning for each kind of failure."""


class ModelJuror:
    def __init__(self, backend: Backend, name: str, place: str = "") -> None:
        """`place` tells apart jurors of one name on different servers."""
        asked = backend.condition
        decoding = [asked.generate, asked.temperature, asked.max_tokens, asked.reasoning_effort, asked.request_options]
        seed = asked.seed if asked.temperature else 0
        key = digest([name, place, backend.revision, dict(backend.settings), decoding, seed, PROMPT_VERSION])
        self.backend, self.judge = backend, Judge(name, key)
        self.is_callable = isinstance(backend, FunctionBackend)

    def require_ready(self) -> None:
        self.backend.require_ready()

    def requests(self, waiting: Waiting) -> list[Request]:
        return [
            Request(
                ballot.case,
                ballot.order,
                prompt_for(case, ballot.order, with_reason=self.backend.condition.generate),
                len(verdicts_in_order(case, ballot.order)),
            )
            for ballot, case in waiting.items()
        ]

    def vote(self, waiting: Waiting, save: Save, *, done: int, progress: bool) -> Sequence[str]:
        def store(entry: RunEntry) -> None:
            ballot, response = JudgeRequest(self.judge.key, entry.id, entry.sample), entry.response
            save(Vote(*ballot, read_verdict(response, waiting[ballot], ballot.order), _said(response)))

        return failure_warnings(answer_all(self.backend, self.requests(waiting), store, done=done, progress=progress))


class LocalJuror:
    judge = Judge(LOCAL, digest([models.ENTAILMENT, models.SIMILARITY, matching.VERSION]), is_screen=True)
    is_callable = False

    def __init__(self, device: str | None = None) -> None:
        self._encoders = models.Encoders(device)

    def require_ready(self) -> None:
        self._encoders.load()

    def vote(self, waiting: Waiting, save: Save, *, done: int, progress: bool) -> Sequence[str]:
        with reply_bar(len(waiting), done=done, progress=progress) as bar:
            for ballot, case in waiting.items():
                named = matching.commitments(case.reply, case.options, self._encoders)
                verdict = SEVERAL if len(named) > 1 else ascii_uppercase[named.pop()] if named else NONE
                save(Vote(ballot.judge, ballot.case, ballot.order, verdict))
                bar.update()
        return []


def _said(response: Response) -> str:
    if response.text is not None:
        return whole_text(response.text[-_LONGEST_SAID:])
    masses = zip(ascii_uppercase, response.probabilities or (), strict=False)
    return ", ".join(f"{letter} {mass * (response.letter_mass or 1):.2f}" for letter, mass in masses)


Named = PathLike | Callable[..., Any]
"""What `run` takes as a model, or "local"."""

_DECODING = ("generate", "temperature", "max_tokens", "reasoning_effort", "request_options")
_SPEC = tuple(member.name for member in fields(ModelSpec) if member.name != "model")
JUDGE_OPTIONS = (*_DECODING, *_SPEC)
_WITH_ADDRESS = re.compile(r"((?:openai|anthropic):.+?)@(https?://.+)")


def jurors_of(judges: Named | Sequence[Named], options: dict[str, Any], seed: int) -> list[Juror]:
    """Each option goes to the judges that can take it, and is refused if none can."""
    named = [judges] if callable(judges) or isinstance(judges, str | os.PathLike) else list(judges)
    defaults = {**vars(Condition()), **vars(ModelSpec(""))}
    given = {name: value for name, value in options.items() if value is not None and value is not defaults[name]}
    for name in ("request_options", "model_options"):
        if name in given:
            given[name] = json_object(name, given[name])
    if twice := [judge for at, judge in enumerate(named) if judge in named[:at]]:
        raise InputError(f"The judge {getattr(twice[0], '__name__', twice[0])} is named twice. Name each once.")

    used: set[str] = set()
    jurors: list[Juror] = []
    names: Counter[str] = Counter()
    vendors = set()
    for judge in named:
        if judge == LOCAL:
            used.add("device")
            jurors.append(LocalJuror(given.get("device")))
            continue
        spec, address = _spec(judge, given)
        used |= {name for name in _SPEC if name in given and getattr(spec, name) is given[name]}
        if spec.base_url and not address:
            vendors.add(spec.vendor)
        is_local = not (spec.vendor or callable(judge))
        decoding = {
            name: given[name] for name in _DECODING if name in given and not (is_local and name == "request_options")
        }
        used |= set(decoding)
        # A small local model keeps to no format, so it is read by its letters' probabilities unless told otherwise.
        backend = backend_for(spec, Condition(**{"generate": not is_local, **decoding}, seed=seed))
        names[backend.name] += 1
        jurors.append(
            ModelJuror(backend, backend.name + f" ({names[backend.name]})" * (names[backend.name] > 1), address)
        )
    if unused := [name for name in given if name not in used]:
        raise InputError(f"{unused[0]} applies to none of these judges. Leave it out.")
    if len(vendors) > 1:
        raise InputError(
            "base_url would send both providers' requests and keys to one server. "
            "Give the address with its judge instead, as in openai:NAME@http://localhost:8000/v1."
        )
    return jurors


def _spec(judge: Named, given: dict[str, Any]) -> tuple[ModelSpec, str]:
    """With the options that fit its kind, and the address that it was named with."""
    if not callable(judge) and not isinstance(judge, str | os.PathLike):
        raise InputError(f"A judge is a model's name, a callable or 'local', not {judge!r:.40}.")
    found = _WITH_ADDRESS.fullmatch(judge) if isinstance(judge, str) else None
    spec = ModelSpec(judge if callable(judge) else found[1] if found else str(judge))
    spec = replace(spec, **{name: given[name] for name in _SPEC if name in given and spec.takes(name)})
    return (replace(spec, base_url=found[2]), found[2]) if found else (spec, "")
