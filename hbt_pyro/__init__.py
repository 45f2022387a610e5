"""Soft labels from raters' scores, by hierarchical Bradley-Terry models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hbt_pyro.errors import FitWarning, InputError, ReadWarning

if TYPE_CHECKING:
    from hbt_pyro.fitting import fit
    from hbt_pyro.labels import Labels
    from hbt_pyro.ratings import Rating, Ratings
    from hbt_pyro.reading import read_ratings

__all__ = ["FitWarning", "InputError", "Labels", "Rating", "Ratings", "ReadWarning", "fit", "read_ratings"]

# Loaded when first used: they bring numpy, and `import mentat_hf` needs only the errors.
_HOMES = {"fit": "fitting", "Labels": "labels", "Rating": "ratings", "Ratings": "ratings", "read_ratings": "reading"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
