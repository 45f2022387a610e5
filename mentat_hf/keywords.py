"""How an option is declared, checked and made a keyword. The declarations themselves are in options.py."""

import functools
import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import MISSING, Field, dataclass, field, fields
from difflib import get_close_matches
from typing import Annotated, Any, Literal, NamedTuple, ParamSpec, TypeVar, get_origin

from mentat_hf.errors import InputError

_Parameters = ParamSpec("_Parameters")
_Returned = TypeVar("_Returned")
_Options = TypeVar("_Options", bound="Options")


class Declaration(NamedTuple):
    help: str | None
    """None for a keyword that has no flag."""
    value: str | None
    """What stands for its value in --help."""
    repeated: bool
    as_flag: bool
    """It is a flag, though Python also takes it by position."""
    convert: Callable[[Any], Any] | None
    limits: Mapping[str, float]
    """As pydantic names them: ge, gt, le and lt."""


def option(
    default: Any,
    help: str | None = None,
    value: str | None = None,
    *,
    repeated: bool = False,
    as_flag: bool = False,
    convert: Callable[[Any], Any] | None = None,
    **limits: float,
) -> Any:
    """A field that is an option. It is left out of the repr, since it may hold a secret."""
    declaration = Declaration(help, value, repeated, as_flag, convert, limits)
    return field(default=default, repr=False, metadata={"option": declaration})


def operand(value: str, help: str) -> Any:
    """A field that must be given, and is given without a flag."""
    return option(MISSING, help, value)


class UnknownOptionError(InputError, TypeError):
    """Also a TypeError, which is what Python raises for an unknown keyword."""


@dataclass(frozen=True)
class Options:
    @classmethod
    def checked(cls: type[_Options], keywords: Mapping[str, Any]) -> _Options:
        """The options that a user gave. None stands for one that was not given."""
        declared = {member.name: member for member in fields(cls)}
        require_known(keywords, declared)
        given = {name: value for name, value in keywords.items() if value is not None or not declared[name].kw_only}
        return cls(**{name: _checked(declared[name], value) for name, value in given.items()})

    def only(self, group: type[_Options], **changes: Any) -> _Options:
        """Those of these options that `group` has."""
        shared = {member.name: getattr(self, member.name) for member in fields(group) if hasattr(self, member.name)}
        return group(**shared | changes)

    def changed(self) -> dict[str, Any]:
        """Those that have a default, and are not at it."""
        values = {member: getattr(self, member.name) for member in fields(self) if member.default is not MISSING}
        return {
            member.name: value
            for member, value in values.items()
            if value is not member.default and not (isinstance(value, int | float | str) and value == member.default)
        }

    def others(self, output: str) -> list[Any]:
        """Every value but that of one output, which must not take the place of any of them."""
        return [value for name, value in vars(self).items() if name != output]


def takes(
    options: Callable[_Parameters, _Options],
) -> Callable[[Callable[[_Options], _Returned]], Callable[_Parameters, _Returned]]:
    """Turns a function of one set of options into a public function that has each of them as a parameter."""
    declared: Any = options
    operands = [member for member in fields(declared) if not member.kw_only]

    def decorate(function: Callable[[_Options], _Returned]) -> Callable[_Parameters, _Returned]:
        @functools.wraps(function)
        def public(*arguments: Any, **keywords: Any) -> _Returned:
            require_known(keywords, signature.parameters)
            if operands[0].metadata["option"].repeated and operands[0].name not in keywords:
                arguments = (arguments,)
            return function(declared.checked(signature.bind(*arguments, **keywords).arguments))

        signature = inspect.signature(options).replace(return_annotation=function.__annotations__["return"])
        public.__signature__ = signature  # type: ignore[attr-defined]
        return public

    return decorate


def checks_keywords(function: Callable[_Parameters, _Returned]) -> Callable[_Parameters, _Returned]:
    """For a public function that is no command. It adds a frame, which a warning's stacklevel must count."""
    known = inspect.signature(function).parameters

    @functools.wraps(function)
    def checked(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Returned:
        require_known(keywords, known)
        return function(*arguments, **keywords)

    return checked


def require_known(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name in known:
            continue
        if nearest := get_close_matches(name.lower(), known, n=1):
            advice = f"Did you mean {nearest[0]!r}?"
        else:
            advice = f"The options are {', '.join(sorted(known))}." if known else "This function takes none."
        raise UnknownOptionError(f"Unknown option {name!r}. {advice}")


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _checked(member: Field[Any], value: Any) -> Any:
    """The value in its type, from Python or from the text of a flag."""
    declaration = member.metadata["option"]
    if declaration.convert:
        value = declaration.convert(value)
    if value is None or not (declaration.limits or get_origin(member.type) is Literal):
        return value

    import pydantic  # Not at the top: it takes as long as all the rest of --help.

    limits: Any = {**declaration.limits, "allow_inf_nan": False} if declaration.limits else {}
    kind: Any = Annotated[member.type, pydantic.Field(**limits)]
    try:
        return pydantic.TypeAdapter(kind).validate_python(str(value) if isinstance(value, bool) else value)
    except pydantic.ValidationError as error:
        rule = error.errors()[0]["msg"].removeprefix("Input").partition(", unable")[0].partition(", got")[0]
        raise InputError(f"{member.name} is {value!r:.40}. It{rule}.") from None
