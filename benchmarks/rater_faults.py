"""How often the panel's report names a rater who reverses the scale, gives one score throughout, or rates at random.

One rater in each panel is spoiled, among MENTAT's clinicians or simulated ones. The report's thresholds were chosen on
other seeds. A random rater is named less often on few questions.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from benchmarks.measure import Measurement
from benchmarks.panels import FAULTS, gendered_panel, with_faulty_rater
from hbt_pyro import Ratings
from mentat_hf.panel.checks import check_raters
from mentat_hf.questions.catalog import Catalog

_PANELS = 400


def real_panels(ratings: Ratings, raters: int, questions: int) -> Callable[[int], Ratings]:
    """Draws some of the clinicians, and questions that all of those rated."""
    rated: dict[str, set[str]] = {}
    for row in ratings:
        rated.setdefault(row.rater, set()).add(row.question)
    shared = {team: sorted(set.intersection(*map(rated.__getitem__, team))) for team in combinations(rated, raters)}
    teams = [team for team, common in shared.items() if len(common) >= questions]

    def draw(seed: int) -> Ratings:
        rng = np.random.default_rng(seed)
        team = teams[rng.integers(len(teams))]
        asked = set(rng.choice(shared[team], questions, replace=False))
        return Ratings([row for row in ratings if row.rater in team and row.question in asked])

    return draw


def with_fewer_options(draw: Callable[[int], Ratings], options: int) -> Callable[[int], Ratings]:
    """Keeps so many of each question's options: the best-rated one, and others at random."""

    def narrowed(seed: int) -> Ratings:
        ratings, rng = draw(seed), np.random.default_rng([seed, 2])
        kept = {}
        for question in ratings.option_counts():
            best = np.mean([row.scores for row in ratings if row.question == question], axis=0).argmax()
            kept[question] = [best, *rng.permutation(np.delete(range(5), best))[: options - 1]]
        return Ratings([replace(row, scores=tuple(np.take(row.scores, kept[row.question]))) for row in ratings])

    return narrowed


def rates(draw: Callable[[int], Ratings], fault: str | None) -> tuple[float, float]:
    """The per cent of panels in which the faulty rater is missed, and in which any good one is named."""
    missed = accused = 0
    for seed in range(_PANELS):
        ratings, faulty = with_faulty_rater(draw(seed), fault, seed) if fault else (draw(seed), None)
        suspects = check_raters(ratings).suspects.keys()
        missed += faulty not in suspects
        accused += bool(suspects - {faulty})
    return 100 * missed / _PANELS, 100 * accused / _PANELS


def measure(_: str) -> Iterator[Measurement]:
    real = Catalog().benchmark.ratings
    for raters in (3, 5):
        sources: dict[str, Callable[[int], Ratings]] = {
            "MENTAT's clinicians": real_panels(real, raters, 10),
            "simulated raters": partial(gendered_panel, raters=raters),
        }
        for source, draw in sources.items():
            for fault in (None, *FAULTS):
                missed, accused = rates(draw, fault)
                panel = f"{raters} of {source}, {f'one {fault}' if fault else 'all good'}"
                if fault:
                    yield Measurement(f"{panel}: missed", missed, "the limit", 10, 1, "%")
                yield Measurement(f"{panel}: a good one named", accused, "the limit", 5, 1, "%")
            for options in (2, 3):
                narrow, panel = with_fewer_options(draw, options), f"{raters} of {source}, {options} options"
                yield Measurement(f"{panel}: reversed is missed", rates(narrow, "reversed")[0], "the limit", 10, 1, "%")
                yield Measurement(f"{panel}: a good one named", rates(narrow, None)[1], "the limit", 5, 1, "%")
        few = real_panels(real, raters, 4)
        print(
            f"       (on 4 questions and {raters} clinicians, random is missed in {rates(few, 'random')[0]:.1f}%, "
            f"and a good one named in {rates(few, None)[1]:.1f}%)"
        )
