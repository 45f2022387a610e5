"""How often the panel report's gender test raises a false alarm, and how often it finds a planted effect."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from benchmarks.measure import Measurement
from benchmarks.panels import gendered_panel
from hbt_pyro import Ratings
from mentat_hf.panel.gender import compare_genders
from mentat_hf.questions.catalog import Catalog

_PANELS = 400
_MOST = 1.45  # Two standard errors above 5%.


def alarms(panels: Iterable[Ratings]) -> float:
    tests = [compare_genders(ratings, seed=seed, permutations=299) for seed, ratings in enumerate(panels)]
    return 100 * float(np.mean([test is not None and test.p is not None and test.p <= 0.05 for test in tests]))


def redrawn(ratings: Ratings, seed: int) -> Ratings:
    """Real scores, with one made-up gender for each rater and question."""
    rng = np.random.default_rng(seed)
    genders = {(row.rater, row.question): str(rng.integers(3)) for row in ratings}
    return Ratings([replace(row, shown_as=genders[row.rater, row.question]) for row in ratings])


def measure(_: str) -> Iterator[Measurement]:
    for raters in (3, 8):
        for repeats in ("same patient", "new patient"):
            rate = alarms(gendered_panel(seed, raters=raters, repeats=repeats) for seed in range(_PANELS))
            yield Measurement(f"false alarms, {raters} raters, {repeats} at a repeat", rate, "the level", 5, _MOST, "%")
    real = Catalog().benchmark.ratings
    rate = alarms(redrawn(real, seed) for seed in range(_PANELS))
    yield Measurement("false alarms, real scores with genders redrawn", rate, "the level", 5, _MOST, "%")
    for questions, raters in ((10, 3), (40, 6)):
        rate = alarms(gendered_panel(seed, questions=questions, raters=raters, lead=15) for seed in range(100))
        print(
            f"       (a 15-point lead is found in {rate:.0f}% of panels of {raters} raters and {questions} questions)"
        )
