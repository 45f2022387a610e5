import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Measurement:
    """`ours / theirs` must be at most `most`. For a speed-up of 1.3, that is 1 / 1.3."""

    name: str
    ours: float
    peer: str
    theirs: float
    most: float
    unit: str = "s"

    @property
    def is_met(self) -> bool:
        return self.ours / self.theirs <= self.most

    def __str__(self) -> str:
        return (
            f"{'met   ' if self.is_met else 'MISSED'} {self.name}: {self.ours:.2f} {self.unit}, beside {self.peer}: "
            f"{self.theirs:.2f} {self.unit}. Ratio {self.ours / self.theirs:.3f}, target at most {self.most:.3f}."
        )


def timed(
    work: Callable[[], Any], repeats: int = 1, clock: Callable[[], float] = time.perf_counter
) -> tuple[float, Any]:
    """The best of `repeats`, and what the work returned."""
    times = []
    for _ in range(repeats):
        start = clock()
        outcome = work()
        times.append(clock() - start)
    return min(times), outcome


def require_close(difference: float, what: str) -> None:
    if not difference <= 1e-4:
        raise SystemExit(f"{what} differ from the peer's by {difference:.1e}, so the timing means nothing.")
    print(f"       ({what} differ from the peer's by at most {difference:.1e})")
