"""A user's callable: the one that `python:MODULE:NAME` names, and what tells one callable from another."""

import ast
import functools
import hashlib
import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from mentat_hf.digests import digest
from mentat_hf.errors import InputError
from mentat_hf.models.settings import PYTHON_PREFIX

_DEEPEST = 6
_digests_when_imported: dict[str, str] = {}


@dataclass(frozen=True)
class Imported:
    function: Callable[..., Any]
    name: str
    """Without the folder, since a result is shared."""
    revision: str
    """A digest of its source, so that an edited file is another model."""


def import_callable(given: str) -> Imported:
    place, _, attribute = given.removeprefix(PYTHON_PREFIX).rpartition(":")
    if not place or not attribute:
        raise InputError(f"{given} names no callable. Write python:FILE.py:NAME or python:MODULE:NAME.")
    file = Path(place).expanduser() if place.endswith(".py") else None
    if file and not file.is_file():
        raise InputError(f"There is no file {place}. Give its path from the folder in which you run this.")
    # As Python itself does for a script and for -m, so that the code can import what lies beside it.
    folder = str(file.resolve().parent if file else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    importlib.invalidate_caches()
    try:
        with redirect_stdout(sys.stderr):
            module = _run_file(file) if file else importlib.import_module(place)
    except (Exception, SystemExit) as error:  # The user's own code.
        raise InputError(f"{place} could not be imported ({type(error).__name__}: {error}). Mend that.") from error
    function: Any = module
    for name in attribute.split("."):
        function = getattr(function, name, None)
    if not callable(function):
        raise InputError(f"{place} has no callable {attribute}. Name a function from a list of prompts to replies.")
    modules = _with_neighbours(module)
    modules.add(inspect.getmodule(inspect.unwrap(function)) or module)
    digests = [_source_digest(each, is_fresh=bool(file) and each is module) for each in modules]
    return Imported(
        function, f"{PYTHON_PREFIX}{file.name if file else place}:{attribute}", digest(sorted(digests))[:12]
    )


def _run_file(file: Path) -> ModuleType:
    """From its source: Python's cached bytecode misses an edit of the same length within a second."""
    module = ModuleType(f"mentat_callable_{digest(str(file.resolve()))}")
    module.__file__ = str(file.resolve())
    sys.modules[module.__name__] = module
    exec(compile(file.read_bytes(), module.__file__, "exec"), vars(module))
    return module


def _with_neighbours(first: ModuleType) -> set[ModuleType]:
    """The module, and those that it imports from its folder or its package."""

    def is_neighbour(module: ModuleType) -> bool:
        file, first_file = vars(module).get("__file__"), vars(first).get("__file__")
        is_beside = bool(file and first_file) and Path(str(file)).parent == Path(str(first_file)).parent
        return is_beside or module.__name__.partition(".")[0] == first.__name__.partition(".")[0]

    found, waiting = {first}, [first]
    while waiting:
        for module in _imported_by(waiting.pop()):
            if module not in found and is_neighbour(module):
                found.add(module)
                waiting.append(module)
    return found


def _imported_by(module: ModuleType) -> Iterator[ModuleType]:
    """By its source, since a constant that was imported does not say where it came from."""
    file = vars(module).get("__file__") or ""
    for node in ast.walk(ast.parse(Path(file).read_bytes())) if file.endswith(".py") else ():
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (module.__package__ or not node.level):
            origin = importlib.util.resolve_name("." * node.level + (node.module or ""), module.__package__)
            names = [origin, *(f"{origin}.{alias.name}" for alias in node.names)]
        yield from (sys.modules[name] for name in names if name in sys.modules)


def _source_digest(module: ModuleType, *, is_fresh: bool) -> str:
    file = vars(module).get("__file__")
    if not file or not Path(file).is_file():
        return ""
    found = hashlib.sha256(Path(file).read_bytes().replace(b"\r\n", b"\n")).hexdigest()
    if not is_fresh and _digests_when_imported.setdefault(file, found) != found:
        raise InputError(f"{file} was edited after Python imported it, so its old code would run. Restart Python.")
    return found


def code_digest(function: Callable[..., Any]) -> str:
    """Of a callable's code and the settings that it holds. It is the same in the next process."""
    return digest(_described(function, _DEEPEST))


def _described(value: Any, depth: int) -> Any:
    """A list is left out: it is more often a log of calls, which grows, than a setting."""
    if isinstance(value, str | bytes | int | float | None):
        return repr(value)
    if isinstance(value, ModuleType | type) or not depth:
        return getattr(value, "__name__", "")
    parts: list[Any]
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    if isinstance(value, tuple):
        parts = list(value)
    elif isinstance(value, Mapping):
        parts = [part for pair in value.items() for part in pair]
    elif isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, [_described(constant, depth) for constant in value.co_consts]]
    elif isinstance(value, functools.partial):
        parts = [value.func, value.args, value.keywords]
    elif inspect.ismethod(value):
        parts = [value.__func__, value.__self__]
    elif inspect.isfunction(value):
        parts = [value.__code__, value.__defaults__, value.__kwdefaults__]
        parts += [value.__globals__.get(name) for name in _names_in(value.__code__)]
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # A variable that has no value yet.
                parts.append(cell.cell_contents)
    else:
        public = [part for name, part in getattr(value, "__dict__", {}).items() if not name.startswith("__")]
        parts = [type(value).__name__, type(value).__call__ if callable(value) else None, *public]
    return [_described(part, depth - 1) for part in parts]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
