"""Soft labels from raters' scores, by hierarchical Bradley-Terry models."""

from hbt_pyro.errors import FitWarning, InputError, ReadWarning
from hbt_pyro.fitting import fit
from hbt_pyro.labels import Labels
from hbt_pyro.ratings import Rating, Ratings
from hbt_pyro.reading import read_ratings

__all__ = ["FitWarning", "InputError", "Labels", "Rating", "Ratings", "ReadWarning", "fit", "read_ratings"]
