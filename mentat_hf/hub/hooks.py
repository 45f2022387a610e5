"""Makes the bare names "mentat" and "mentat_metric" resolve. All use of the libraries' private API is in this file."""

import functools
import sys
import warnings
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from mentat_hf.errors import MentatWarning
from mentat_hf.version import VERSION

_LIBRARIES = ("datasets", "evaluate")


def arm() -> None:
    """Patch each library when it is imported, or now if it has been."""
    if any(name in sys.modules for name in _LIBRARIES):
        _register()
    else:
        sys.meta_path.insert(0, _RegisterWhenNeeded())


class _RegisterWhenNeeded:
    """wrapt imports asyncio, which would be most of our import time. Most commands need neither library."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _LIBRARIES:
            return None
        sys.meta_path.remove(self)
        _register()
        return import_module("importlib.util").find_spec(name)


def _register() -> None:
    from wrapt import register_post_import_hook

    register_post_import_hook(_hook_datasets, "datasets")
    register_post_import_hook(_hook_evaluate, "evaluate")


def _hook_datasets(_: ModuleType) -> None:
    def ours(path: Any) -> Any:
        if path != "mentat":
            return None
        from mentat_hf.questions.source import checked_manifest

        export = checked_manifest(Path(path))
        # A dataset in ./mentat is what the user means, unless it is our export without the answer key. The authors'
        # clone has a mentat/ folder too, with no README.
        if Path("mentat/README.md").exists() and (not export or export.with_labels):
            return None
        folder = path if export and not export.sample else None
        return module_type("mentat_hf.hub.builder", VERSION, {"dataset_name": "mentat", "export": folder})

    try:
        module_type = import_module("datasets.load").DatasetModule
        for name in ("datasets.load", "datasets.inspect"):
            _answer_first(import_module(name), "dataset_module_factory", ours)
    except (ImportError, AttributeError):
        _warn('datasets.load_dataset("mentat")', "mentat_hf.load()")


def _hook_evaluate(_: ModuleType) -> None:
    def ours(path: Any) -> Any:
        return module_type("mentat_hf.hub.metric", VERSION) if path == "mentat_metric" else None

    try:
        loading = import_module("evaluate.loading")
        module_type = loading.ImportableModule
        _answer_first(loading, "evaluation_module_factory", ours)
    except (ImportError, AttributeError):
        _warn('evaluate.load("mentat_metric")', "mentat_hf.score(), or load metrics/mentat_metric by path")


def _answer_first(module: ModuleType, name: str, ours: Callable[[Any], Any]) -> None:
    theirs = getattr(module, name)

    @functools.wraps(theirs)
    def factory(path: Any, *args: Any, **kwargs: Any) -> Any:
        return ours(path) or theirs(path, *args, **kwargs)

    setattr(module, name, factory)


def _warn(broken: str, instead: str) -> None:
    warnings.warn(f"{broken} does not work with the installed version. Use {instead}.", MentatWarning, stacklevel=2)
