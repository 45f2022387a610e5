"""From the judges that a user names, and one set of options, to jurors."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Any

from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.records.grading import LOCAL
from mentat_hf.records.runs import Condition, ModelSpec, json_object
from mentat_hf.running.models import backend_for
from mentat_hf.scoring.graders.judges import Juror, LocalJuror, ModelJuror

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
