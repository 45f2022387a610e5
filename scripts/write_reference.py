"""Rewrite the generated parts of docs/reference.md from the source: `python scripts/write_reference.py`."""

import argparse
import dataclasses
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import hbt_pyro
import mentat_hf
from mentat_hf.cli.commands import COMMANDS
from mentat_hf.cli.main import build_parser

PAGE = Path(__file__).parent.parent / "docs/reference.md"
_MOST_LISTED = 10
_GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def commands() -> Iterator[str]:
    parser: Any = build_parser([command.name for command in COMMANDS])
    parsers = parser._subparsers._group_actions[0].choices
    yield "| Command | What it does |\n|---|---|"
    for name, command in parsers.items():
        operands = [_operand(action) for action in command._actions if _is_operand(action)]
        yield f"| `{' '.join(['mentat', name, *operands])}` | {_cell(command.description)} |"


def functions() -> Iterator[str]:
    for name, public in _public():
        if inspect.isfunction(public):
            signature = inspect.signature(public)
            bare = [part.replace(annotation=part.empty) for part in signature.parameters.values()]
            if len(bare) > _MOST_LISTED:
                bare = [part for part in bare if part.kind is not part.KEYWORD_ONLY]
                bare.append(inspect.Parameter("options", inspect.Parameter.VAR_KEYWORD))
            summary = (inspect.getdoc(public) or "").split("\n\n")[0].replace("\n", " ")
            yield f"- `{name}{signature.replace(parameters=bare, return_annotation=signature.empty)}`\n  {summary}"


def classes() -> Iterator[str]:
    yield "| Class | Fields | Methods |\n|---|---|---|"
    for name, public in _public():
        if dataclasses.is_dataclass(public):
            fields = [f"`{field.name}`" for field in dataclasses.fields(public) if field.name[0] != "_"]
            routines = inspect.getmembers(public, inspect.isroutine)
            methods = [f"`{method}()`" for method, _ in routines if method[0] != "_"]
            yield f"| `{name}` | {', '.join(fields)} | {', '.join(methods)} |"


def rewritten(page: str) -> str:
    parts = {"commands": commands, "functions": functions, "classes": classes}
    return _GENERATED.sub(lambda found: found[1] + "\n".join(parts[found[2]]()) + "\n" + found[3], page)


def _public() -> Iterator[tuple[str, Any]]:
    for package in (mentat_hf, hbt_pyro):
        yield from ((f"{package.__name__}.{name}", getattr(package, name)) for name in package.__all__)


def _is_operand(action: argparse.Action) -> bool:
    return not action.option_strings


def _operand(action: argparse.Action) -> str:
    return {"+": "{}...", "?": "[{}]"}.get(str(action.nargs), "{}").format(action.metavar)


def _cell(text: str) -> str:
    return re.sub(r"([|<*])", r"\\\1", text)


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
