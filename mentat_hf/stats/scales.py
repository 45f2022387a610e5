"""The range of a quantity, and how its values tend to lie in it. That decides which interval covers."""

import math
from typing import Literal, NamedTuple


class Scale(NamedTuple):
    low: float = -math.inf
    high: float = math.inf
    shape: Literal["plain", "rate", "loss"] = "plain"
    """A rate piles up on both bounds. A loss is mostly small, and now and then near its upper bound."""


RATE, RATE_GAP = Scale(0, 1, "rate"), Scale(-1, 1, "rate")
NON_NEGATIVE, UNIT, UNIT_GAP, UNBOUNDED = Scale(0), Scale(0, 1), Scale(-1, 1), Scale()
