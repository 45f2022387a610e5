"""Rewrite the generated parts of docs/reference.md from the source: `python scripts/write_reference.py`."""

import dataclasses
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import hbt_pyro
import mentat_hf

PAGE = Path(__file__).parent.parent / "docs/reference.md"
_MOST_LISTED = 10
_GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def functions() -> Iterator[str]:
    for name, public in _public():
        if inspect.isfunction(public):
            signature = inspect.signature(public)
            bare = [part.replace(annotation=part.empty) for part in signature.parameters.values()]
            if len(bare) > _MOST_LISTED:
                bare = [part for part in bare if part.kind is not part.KEYWORD_ONLY]
                bare.append(inspect.Parameter("options", inspect.Parameter.VAR_KEYWORD))
            yield f"- `{name}{signature.replace(parameters=bare, return_annotation=signature.empty)}`"


def classes() -> Iterator[str]:
    yield "| Class | Fields | Methods |\n|---|---|---|"
    for name, public in _public():
        if dataclasses.is_dataclass(public):
            fields = [f"`{field.name}`" for field in dataclasses.fields(public) if field.name[0] != "_"]
            routines = inspect.getmembers(public, inspect.isroutine)
            methods = [f"`{method}()`" for method, _ in routines if method[0] != "_"]
            yield f"| `{name}` | {', '.join(fields)} | {', '.join(methods)} |"


def rewritten(page: str) -> str:
    parts = {"functions": functions, "classes": classes}
    return _GENERATED.sub(lambda found: found[1] + "\n".join(parts[found[2]]()) + "\n" + found[3], page)


def _public() -> Iterator[tuple[str, Any]]:
    for package in (mentat_hf, hbt_pyro):
        yield from ((f"{package.__name__}.{name}", getattr(package, name)) for name in package.__all__)


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
