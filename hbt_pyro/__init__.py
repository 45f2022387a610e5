"""Soft labels from raters' scores, by hierarchical Bradley-Terry models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hbt_pyro.errors import FitWarning, InputError, ReadWarning

if TYPE_CHECKING:
    from hbt_pyro.fitting import Fit, Labels, fit
    from hbt_pyro.model import label_model
    from hbt_pyro.ratings import Rating, Ratings, read_ratings

__all__ = [
    "Fit",
    "FitWarning",
    "InputError",
    "Labels",
    "Rating",
    "Ratings",
    "ReadWarning",
    "fit",
    "label_model",
    "read_ratings",
]

# Loaded when first used: they bring numpy or torch, and `import mentat_hf` needs only the errors.
_HOMES = {
    "fitting": ("Fit", "Labels", "fit"),
    "model": ("label_model",),
    "ratings": ("Rating", "Ratings", "read_ratings"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
