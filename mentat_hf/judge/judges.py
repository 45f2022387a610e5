"""The two kinds of judge, a language model and the local screen, made from the names that a user gives."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from string import ascii_uppercase
from typing import Any, Protocol

from mentat_hf.answers.graded_files import Vote
from mentat_hf.answers.responses import Response, RunEntry, whole_text
from mentat_hf.answers.server_warnings import PromptSize, about_cut_prompts, cut_prompts
from mentat_hf.answers.verdicts import LOCAL, NONE, SEVERAL, Case, JudgeIdentity, JudgeRequest
from mentat_hf.digests import digest
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.judge import local
from mentat_hf.judge.prompts import PROMPT_VERSION, prompt_for, read_verdict, verdicts_in_order
from mentat_hf.models.backend import Backend, Request
from mentat_hf.models.callables import code_digest
from mentat_hf.models.choosing import backend_for
from mentat_hf.models.keys import ServedModel, assign_keys
from mentat_hf.models.loop import answer_all, failure_warnings, reply_bar
from mentat_hf.models.messages import as_text, first_turn
from mentat_hf.models.remote import RemoteBackend
from mentat_hf.models.settings import Condition, ModelSpec
from mentat_hf.options import Decoding, ModelOptions

Named = PathLike | Callable[..., Any]
"""What `run` takes as a model, or "local"."""
Waiting = Mapping[JudgeRequest, Case]
Save = Callable[[Vote], None]

_LONGEST_SAID = 2000


@dataclass(frozen=True)
class JudgeOptions:
    """For a whole jury. Each option goes to the judges that can take it, and is refused if none can."""

    decoding: Decoding = field(default_factory=Decoding)
    model: ModelOptions = field(default_factory=ModelOptions)
    seed: int = 0


class Judge(Protocol):
    identity: JudgeIdentity
    is_callable: bool
    """It was given as an object, and so has no name under which to save its verdicts."""

    def require_ready(self) -> None:
        """Raises if it could not vote, before any file is made."""

    def vote(self, waiting: Waiting, save: Save, *, done: int, progress: bool) -> Sequence[str]:
        """Saves each vote as it comes, and returns a warning for each kind of failure."""


class ModelJudge:
    def __init__(self, backend: Backend, name: str, address: str = "", *, is_callable: bool = False) -> None:
        """`address` tells apart judges of one name: it is a server's address, or a digest of a callable's code."""
        self.backend, self.identity = backend, JudgeIdentity(name, _cache_key(backend, name, address))
        self.is_callable = is_callable

    def require_ready(self) -> None:
        self.backend.require_ready()

    def requests(self, waiting: Waiting) -> list[Request]:
        requests = []
        for (_, key, order), case in waiting.items():
            prompt = prompt_for(case, order, with_reason=self.backend.condition.generate)
            requests.append(Request(key, order, first_turn(prompt), len(verdicts_in_order(case, order))))
        return requests

    def vote(self, waiting: Waiting, save: Save, *, done: int, progress: bool) -> Sequence[str]:
        requests, sizes = self.requests(waiting), []
        prompts = {(request.id, request.sample): as_text(request.messages) for request in requests}

        def store(entry: RunEntry) -> None:
            sizes.append(PromptSize.of(entry.id, prompts[entry.id, entry.sample], entry))
            request, response = JudgeRequest(self.identity.key, entry.id, entry.sample), entry.response
            save(Vote(*request, read_verdict(response, waiting[request], request.order), _said(response)))

        failures = answer_all(self.backend, requests, store, done=done, progress=progress)
        return [*about_cut_prompts(cut_prompts(sizes)), *failure_warnings(failures)]


class LocalJudge:
    identity = JudgeIdentity(LOCAL, digest([local.ENTAILMENT, local.SIMILARITY, local.VERSION]), is_screen=True)
    is_callable = False

    def __init__(self, device: str | None = None) -> None:
        self._encoders = local.Encoders(device)

    def require_ready(self) -> None:
        self._encoders.load()

    def vote(self, waiting: Waiting, save: Save, *, done: int, progress: bool) -> Sequence[str]:
        with reply_bar(len(waiting), done=done, progress=progress) as bar:
            for request, case in waiting.items():
                named = local.commitments(case.reply, case.options, self._encoders)
                if len(named) == 1:
                    save(Vote(*request, ascii_uppercase[named.pop()]))
                else:
                    save(Vote(*request, SEVERAL if named else NONE))
                bar.update()
        return []


def make_judges(given: Named | Sequence[Named], options: JudgeOptions) -> list[Judge]:
    judges: list[Judge] = []
    used: set[str] = set()
    name_counts: Counter[str] = Counter()
    vendors_at_base_url = set()
    for named in _distinct(given):
        if named == LOCAL:
            judges.append(LocalJudge(options.model.device))
            used.add("device")
            continue
        spec, address = _model_spec(named, options.model)
        condition = _condition(spec, options)
        used.update(spec.changed(), condition.changed())
        if spec.base_url:
            vendors_at_base_url.add(spec.vendor)
        backend = backend_for(spec, condition)
        name_counts[backend.name] += 1
        count = name_counts[backend.name]
        name = f"{backend.name} ({count})" if count > 1 else backend.name
        if callable(spec.model) and spec.name is None:
            address = code_digest(spec.model)
        judges.append(ModelJudge(backend, name, address, is_callable=callable(spec.model)))
    for option in options.decoding.changed() | options.model.changed():
        if option not in used:
            raise InputError(f"{option} applies to none of these judges. Leave it out.")
    if len(vendors_at_base_url) > 1:
        raise InputError(
            "base_url would send both providers' requests and keys to one server. "
            "Give the address with its judge instead, as in openai:NAME@http://localhost:8000/v1."
        )
    keep_keys_apart(judges)
    return judges


def keep_keys_apart(judges: Sequence[Judge], *others: Backend) -> None:
    """`others` are the other back ends that this call reaches, such as an audited model's."""
    backends = [*others, *(judge.backend for judge in judges if isinstance(judge, ModelJudge))]
    assign_keys([backend for backend in backends if isinstance(backend, RemoteBackend)])


def _distinct(given: Named | Sequence[Named]) -> list[Named]:
    judges = [given] if callable(given) or isinstance(given, str | os.PathLike) else list(given)
    for index, judge in enumerate(judges):
        if judge in judges[:index]:
            name = ServedModel.of(judge).name if isinstance(judge, str) else getattr(judge, "__name__", judge)
            raise InputError(f"The judge {name} is named twice. Name each once.")
    return judges


def _model_spec(named: Named, options: ModelOptions) -> tuple[ModelSpec, str]:
    """With the options that fit its kind, and the address that it was named with, which stands in for `base_url`."""
    if not callable(named) and not isinstance(named, str | os.PathLike):
        raise InputError(f"A judge is a model's name, a callable or 'local', not {named!r:.40}.")
    spec = ModelSpec(named if callable(named) else str(named))
    address = ServedModel.of(str(named)).url if spec.vendor else ""
    if address:
        options = replace(options, base_url=None)
    fitting = {name: value for name, value in options.changed().items() if spec.takes(name)}
    return replace(spec, **fitting), address


def _condition(spec: ModelSpec, options: JudgeOptions) -> Condition:
    condition = Condition(seed=options.seed, **options.decoding.changed())
    if spec.vendor or spec.is_callable:
        return replace(condition, generate=True)
    # A small local model keeps to no format, so it is read by its letters' probabilities unless told otherwise.
    return replace(condition, request_options=None)


def _cache_key(backend: Backend, name: str, address: str) -> str:
    """Saved verdicts are found by it, so a setting at its default must leave it as it was."""
    asked = backend.condition
    decoding = [asked.generate, asked.temperature, asked.max_tokens, asked.reasoning_effort, asked.request_options]
    seed = asked.seed if asked.temperature else 0
    parts = [name, address, backend.revision, dict(backend.settings), decoding, seed, PROMPT_VERSION]
    return digest([*parts, asked.parameters] if asked.parameters else parts)


def _said(response: Response) -> str:
    if response.text is not None:
        return whole_text(response.text[-_LONGEST_SAID:])
    masses = zip(ascii_uppercase, response.probabilities or (), strict=False)
    return ", ".join(f"{letter} {mass * (response.letter_mass or 1):.2f}" for letter, mass in masses)
