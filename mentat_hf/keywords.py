"""Refusing a keyword that a public function does not have, with the nearest one that it has."""

import functools
import inspect
from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from typing import ParamSpec, TypeVar

from mentat_hf.errors import InputError

_Parameters = ParamSpec("_Parameters")
_Returned = TypeVar("_Returned")


class UnknownOptionError(InputError, TypeError):
    """Also a TypeError, which is what Python raises for an unknown keyword."""


def require_known_keywords(function: Callable[..., object], given: Iterable[str], more: Collection[str] = ()) -> None:
    """`more` are the keywords that the function takes through its ** parameter."""
    unknown = [name for name in given if name not in more]
    if not unknown:
        return
    parameters = inspect.signature(function).parameters.values()
    named = [part.name for part in parameters if part.kind not in (part.VAR_POSITIONAL, part.VAR_KEYWORD)]
    known = sorted({*named, *more})
    for name in unknown:
        if name == "label_set" and name not in known and "labels" in known:
            raise UnknownOptionError("Pick the labels with labels=. Only the metric calls it label_set.")
        if name not in known:
            raise UnknownOptionError(f"Unknown option {name!r}. {_advice(name, known)}")


def checks_keywords(function: Callable[_Parameters, _Returned]) -> Callable[_Parameters, _Returned]:
    """For a public function without a ** parameter. It adds a frame, which a warning's stacklevel must count."""

    @functools.wraps(function)
    def checked(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Returned:
        require_known_keywords(function, keywords)
        return function(*arguments, **keywords)

    return checked


def _advice(name: str, known: list[str]) -> str:
    if nearest := get_close_matches(name.lower(), known, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"The options are {', '.join(known)}." if known else "This function takes none."
