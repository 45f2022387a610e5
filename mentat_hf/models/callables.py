"""A Python callable from a list of prompts to a list of replies, given as itself or as `python:MODULE:NAME`."""

import ast
import functools
import hashlib
import importlib.util
import inspect
import sys
import sysconfig
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, redirect_stdout, suppress
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from mentat_hf.digests import digest
from mentat_hf.errors import InputError, RunError
from mentat_hf.models.backend import (
    SECONDS_BEFORE_RETRIES,
    SYSTEM,
    Backend,
    Failure,
    Messages,
    Queue,
    Request,
    as_text,
    say_wait,
    with_system_in_question,
)
from mentat_hf.models.completions import TOO_BUSY
from mentat_hf.models.privacy import safe_error, secrets_in
from mentat_hf.models.replies import Response, responses_from
from mentat_hf.models.settings import PYTHON_PREFIX, Condition, ModelSpec

_BATCH_SIZE, _RETRIES, _DEEPEST = 8, 2, 6
_PASSED_ON = ("system", "temperature", "reasoning_effort", "request_options")
"""The settings that go to the callable's keywords of the same names."""

_digests_when_imported: dict[ModuleType, str] = {}

Check = Callable[[Request, Response], object]
"""Raises for a reply that cannot be scored, which must not reach the run file."""


class CallableBackend(Backend):
    def __init__(self, spec: ModelSpec, condition: Condition, check: Check | None) -> None:
        if callable(spec.model):
            self._function, name = spec.model, getattr(spec.model, "__name__", type(spec.model).__name__)
        else:
            self._function, name, self.revision = _imported(spec.model)
        self.name, self.condition, self.settings = spec.name or name, condition, {"backend": "function"}
        self._spec, self._check, self._waits = spec, check, iter(SECONDS_BEFORE_RETRIES)
        taken, given = _keywords_of(self._function), [name for name in _PASSED_ON if name in condition.changed()]
        if untaken := [name for name in given if name != "system" and name not in taken]:
            raise InputError(
                f"{self.name} has no keyword {untaken[0]}, so that setting would be recorded but not used. "
                "Add the keyword to the callable, or leave the setting out."
            )
        self._keywords = {name: getattr(condition, name) for name in given if name in taken}

    def sent(self, messages: Messages) -> str:
        return as_text(messages)

    def answer(self, queue: Queue) -> None:
        while batch := queue.take(self._spec.batch_size or _BATCH_SIZE):
            # An error does not say which prompt it is about, so each is then asked alone.
            if len(batch) == 1 or self._ask(batch, queue):
                for request in batch:
                    self._ask_alone(request, queue)

    def _ask_alone(self, request: Request, queue: Queue) -> None:
        retries = _RETRIES if self._spec.retries is None else self._spec.retries
        while not queue.is_stopped and (error := self._ask([request], queue)):
            if retries and TOO_BUSY.search(str(error)[:1000]) and (seconds := next(self._waits, 0)):
                say_wait(self.name, seconds)
                time.sleep(seconds)
            elif retries:
                retries -= 1
            else:
                said = safe_error(error, secrets_in(self.condition.request_options), request.messages)
                queue.fail(request, Failure(said))
                return

    def _ask(self, batch: Sequence[Request], queue: Queue) -> BaseException | None:
        """The error that the callable raised or returned; or None, once its replies are saved."""
        try:
            # What a wrapper prints must not land in the JSON that a command writes.
            with nullcontext() if callable(self._spec.model) else redirect_stdout(sys.stderr):
                returned = self._function(list(map(self._prompt, batch)), **self._keywords)
                replies = (
                    list(returned) if isinstance(returned, Iterable) and not isinstance(returned, str | Mapping) else []
                )
        except (Exception, SystemExit) as error:  # Its own sys.exit(0) must not become an audit's pass.
            return error
        for reply in replies:
            if isinstance(reply, Exception):  # As from asyncio.gather(return_exceptions=True).
                return reply
        if len(replies) != len(batch):
            raise RunError(
                f"{self.name} was given a list of {len(batch)} prompts and must return as many replies. "
                "For a function of one prompt, pass lambda prompts: [function(prompt) for prompt in prompts]."
            )
        self._waits = iter(SECONDS_BEFORE_RETRIES)
        for request, reply in zip(batch, replies, strict=True):
            queue.save(request, self._read(reply, request))
        return None

    def _prompt(self, request: Request) -> str | list[dict[str, str]]:
        messages = request.messages if "system" in self._keywords else with_system_in_question(request.messages)
        turns = tuple(message for message in messages if message.role != SYSTEM)
        return [turn._asdict() for turn in turns] if request.is_follow_up else as_text(turns)

    def _read(self, reply: Any, request: Request) -> Response:
        response, *more = responses_from(reply, self.condition.task, request.id)
        if more:
            raise InputError(f"The reply for {request.id} must be one text: each sample is asked for separately.")
        if self._check:
            self._check(request, response)
        return response


def _keywords_of(function: Callable[..., Any]) -> Collection[str]:
    try:
        return list(inspect.signature(function).parameters)[1:]
    except (TypeError, ValueError):  # Some built-in callables have no signature.
        return ()


def _imported(given: str) -> tuple[Callable[..., Any], str, str]:
    """The callable; its name, without the folder, since a result is shared; and a digest of its source."""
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
            module = _run_file(file.resolve()) if file else importlib.import_module(place)
    except (Exception, SystemExit) as error:  # The user's own code.
        raise InputError(f"{place} could not be imported ({safe_error(error, ())}). Mend that.") from None
    function: Any = module
    for name in attribute.split("."):
        function = getattr(function, name, None)
    if not callable(function):
        raise InputError(f"{place} has no callable {attribute}. Name a function from a list of prompts to replies.")
    digests = _source_digests(module, inspect.getmodule(inspect.unwrap(function)) or module)
    return function, f"{PYTHON_PREFIX}{file.name if file else place}:{attribute}", digest(sorted(digests))[:12]


def _run_file(file: Path) -> ModuleType:
    """The module, from its source: Python's cached bytecode misses an edit of the same length within a second."""
    module = ModuleType(f"mentat_callable_{digest(str(file))}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module


def _source_digests(named: ModuleType, defining: ModuleType) -> list[str]:
    """Of both modules, and of each file of the user's own that the first imports, however indirectly or late."""
    waiting, files = [Path(vars(named).get("__file__") or "")], set()
    while waiting:
        file = waiting.pop()
        if file not in files and file.is_file():
            files.add(file)
            with suppress(SyntaxError, ValueError):  # A compiled module, or one that nothing really imports.
                waiting += _imported_by(file)
    digests = {
        str(file): hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
        for file in files | {Path(vars(defining).get("__file__") or "")}
        if file.is_file()
    }
    for module in list(sys.modules.values()):
        now = digests.get(inspect.getattr_static(module, "__file__", ""))
        if now and _digests_when_imported.setdefault(module, now) != now:
            name = module.__name__
            raise InputError(f"{name} was edited after Python imported it, so its old code would run. Restart Python.")
    return list(digests.values())


def _imported_by(file: Path) -> Iterator[Path]:
    """The files that its imports may mean. By its source, since a constant does not say where it came from."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            origin, level = getattr(node, "module", None), getattr(node, "level", 0)
            for alias in node.names:
                parts = (f"{origin}.{alias.name}" if origin else alias.name).split(".")
                for folder in file.parents[level - 1 : level] if level else _own_folders(parts[0], file):
                    for path in (folder.joinpath(*parts[: depth + 1]) for depth in range(len(parts))):
                        yield from (path.with_suffix(".py"), path / "__init__.py")


def _own_folders(package: str, importer: Path) -> list[Path]:
    """Where Python would find this package or module, unless it is a library other than the importer's own."""
    try:
        spec = importlib.util.find_spec(package)
    except (ImportError, ValueError):
        return []
    found = spec and (spec.submodule_search_locations or (spec.has_location and [str(spec.origin)]))
    places = [Path(place) for place in found or ()]
    return [place.parent for place in places if importer.is_relative_to(place) or not _is_library(place)]


def _is_library(place: Path) -> bool:
    folders = (sysconfig.get_path("stdlib"), Path(__file__).parents[1])
    return "-packages" in str(place) or any(place.is_relative_to(folder) for folder in folders)


def code_digest(function: Callable[..., Any]) -> str:
    """A digest of a callable's code and settings. Without it, one unnamed judge would get another's saved verdicts."""
    return digest(_described(function, _DEEPEST))


def _described(value: Any, depth: int) -> Any:
    if isinstance(value, str | bytes | int | float | None):
        return repr(value)
    if isinstance(value, ModuleType | type) or not depth:
        return getattr(value, "__name__", "")
    parts: list[Any]
    if isinstance(value, frozenset | set):
        return sorted(map(repr, value))
    if isinstance(value, tuple | list):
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
