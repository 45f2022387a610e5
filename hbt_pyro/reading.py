# MOVED
from hbt_pyro.ratings import ENDINGS, holds_ratings, parse_ratings  # noqa: F401
