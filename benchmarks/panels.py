"""Simulated panels, for the tests and the benchmarks."""

from dataclasses import replace

import numpy as np

from hbt_pyro import Rating, Ratings

GENDERS = ("male", "female", "nonbinary")
FAULTS = ("reversed", "flat", "random")
SMALL_PANELS = ("some unanimous", "all unanimous", "one option marked", "random", "one rater reversed")


def small_panel(kind: str, seed: int = 0, questions: int = 10, raters: int = 3) -> Ratings:
    rng = np.random.default_rng(seed)
    rows = []
    for question in range(questions):
        beta = rng.normal(0, 2.5, 5)
        for rater in range(raters):
            scores = {
                "some unanimous": beta + rng.gumbel(size=5) * (question % 5 > 1),
                "all unanimous": beta,
                "one option marked": 100.0 * (beta == beta.max()),
                "random": rng.random(5),
                "one rater reversed": beta if rater else -beta,
            }[kind]
            rows.append(Rating(str(question), f"r{rater}", tuple(scores)))
    return Ratings(rows)


def gendered_panel(
    seed: int,
    *,
    questions: int = 10,
    raters: int = 4,
    repeats: str = "same patient",
    level: float = 0,
    lead: float = 0,
    pattern: float = 0,
) -> Ratings:
    """Raters differ in level, spread and taste, and nearly repeat themselves. The effects are points for women."""
    rng = np.random.default_rng(seed)
    habits = list(
        zip(rng.normal(0, 10, raters), rng.uniform(0.5, 1.5, raters), rng.uniform(5, 20, raters), strict=True)
    )
    rows = []
    for question in range(questions):
        worth = rng.uniform(-30, 30, 5)
        effect = level + lead * (worth == worth.max()) + pattern * rng.permutation([1, -1, 0, 0, 0])
        for rater, (generosity, spread, noise) in enumerate(habits):
            opinion = 50 + generosity + spread * worth + rng.normal(0, noise, 5)
            gender = rng.choice(GENDERS, p=[0.5, 0.25, 0.25])
            for _ in range(rng.choice([1, 1, 2, 3])):
                if repeats == "new patient":
                    gender = rng.choice(GENDERS, p=[0.5, 0.25, 0.25])
                scores = np.clip(opinion + rng.normal(0, 3, 5) + effect * (gender == "female"), 0, 100)
                rows.append(Rating(str(question), f"r{rater}", tuple(scores.round()), shown_as=str(gender)))
    return Ratings(rows)


def with_faulty_rater(ratings: Ratings, fault: str, seed: int) -> tuple[Ratings, str]:
    """The panel with one rater's scores spoilt, and that rater."""
    rng = np.random.default_rng([seed, 1])
    faulty = str(rng.choice(sorted({row.rater for row in ratings})))

    def spoilt(row: Rating) -> Rating:
        scores = {
            "reversed": 100 - np.array(row.scores),
            "flat": np.full(len(row.scores), 50),
            "random": rng.integers(0, 101, len(row.scores)),
        }[fault]
        return replace(row, scores=tuple(map(float, scores)))

    return Ratings([spoilt(row) if row.rater == faulty else row for row in ratings]), faulty
