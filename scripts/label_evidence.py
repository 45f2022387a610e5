"""Recompute the figures and pictures of docs/methods.md from the release. It prints no question or answer.

python scripts/label_evidence.py [--held-out] [--picture docs/images/labels.png]
"""

import argparse
import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, permutations
from typing import Any

import numpy as np

import hbt_pyro
from hbt_pyro import Rating, Ratings
from hbt_pyro.fitting import Agreement, agreement
from mentat_hf.questions.catalog import Catalog
from mentat_hf.questions.release import CORRECTED_FILE, Release
from mentat_hf.questions.source import PACKAGED

FOLDS = 5


def pair_losses(rows: Iterable[Rating], labels: Mapping[str, Sequence[float]]) -> list[float]:
    losses = []
    for row in rows:
        p = np.maximum(labels[row.question], 1e-6)
        losses += [
            -np.log(p[a] / (p[a] + p[b])) for a, b in permutations(range(len(p)), 2) if row.scores[a] > row.scores[b]
        ]
    return losses


def log_loss(rows: Iterable[Rating], labels: Mapping[str, Sequence[float]]) -> float:
    """The mean over the ratings' wins, by `p_i / (p_i + p_j)`, of labels in which no option is zeroed."""
    return float(np.mean(pair_losses(rows, labels)))


def held_out_log_loss(ratings: Ratings, method: str = "bayes", **options: Any) -> float:
    losses = []
    for fold in range(FOLDS):
        kept = Ratings([row for index, row in enumerate(ratings) if index % FOLDS != fold])
        fitted = hbt_pyro.fit(kept, method=method, progress=False, count_repeats=True, **options).labels
        losses += pair_losses(ratings.rows[fold::FOLDS], {question: label["p"] for question, label in fitted.items()})
    return float(np.mean(losses))


def agreement_of(rows: Sequence[Rating]) -> Agreement:
    return agreement(Ratings(rows).votes(count_repeats=True), intervals=False, seed=0)


def reading_evidence(rows: Sequence[Rating], release: Release) -> dict[str, float]:
    creators, wrong = release.creator_answers(), release.wrong_options()
    repeats = [(a.scores, b.scores) for a, b in combinations(rows, 2) if (a.question, a.rater) == (b.question, b.rater)]

    def creator_on_top(self_inverse: bool) -> float:
        chosen = [row for row in rows if row.question in creators and is_self_inverse(row) == self_inverse]
        return float(np.mean([np.argmax(row.scores) == creators[row.question] for row in chosen]))

    return {
        "mean alpha": agreement_of(rows)["mean_alpha"],
        "correlation of repeat ratings": np.corrcoef([np.ravel(side) for side in zip(*repeats, strict=True)])[0, 1],
        "creator's answer on top, self-inverse orders": creator_on_top(True),
        "creator's answer on top, other orders": creator_on_top(False),
        "mean rating of wrong options": float(
            np.mean([row.scores[option] for row in rows for option in wrong.get(row.question, ())])
        ),
    }


def is_self_inverse(row: Rating) -> bool:
    order = row.shown_order or ()
    return all(order[option] == position for position, option in enumerate(order))


def label_evidence(release: Release) -> dict[str, float]:
    published, corrected = (
        {question: np.array(label.p) for question, label in labels.items()}
        for labels in (release.published, release.corrected)
    )
    creators, wrong = release.creator_answers(), release.wrong_options()
    return {
        "ratings whose order is not its own inverse": sum(not is_self_inverse(row) for row in release.ratings),
        "ratings that the reading changes": sum(row.scores != row.as_published().scores for row in release.ratings),
        "mean total variation": np.mean(
            [np.abs(published[question] - p).sum() / 2 for question, p in corrected.items()]
        ),
        "top answers that move, of 61": sum(
            published[question].argmax() != p.argmax() for question, p in corrected.items()
        ),
        "corrected top is the creator's, of 58": sum(
            corrected[question].argmax() == top for question, top in creators.items()
        ),
        "published mass on wrong options, where there are any": np.mean(
            [published[question][options].sum() for question, options in wrong.items()]
        ),
        "log loss of the published labels": log_loss(
            release.ratings, {question: label.p for question, label in release.published.items()}
        ),
    }


def repeat_evidence(release: Release) -> dict[str, float]:
    """How far the shipped labels would move if each rater counted once on a question."""
    fitted = hbt_pyro.fit(release.ratings, mask=release.wrong_options(), draws=2500, progress=False).labels
    pairs = [(np.array(fitted[question]["p"]), np.array(label.p)) for question, label in release.corrected.items()]
    moves = [np.abs(once - shipped).sum() / 2 for once, shipped in pairs]
    return {
        "each rater once: mean total variation": np.mean(moves),
        "each rater once: largest total variation": max(moves),
        "each rater once: top answers that move, of 61": sum(
            once.argmax() != shipped.argmax() for once, shipped in pairs
        ),
    }


def draw(release: Release, readings: Mapping[str, Sequence[Rating]], path: str) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"font.size": 9, "axes.spines.top": False, "axes.spines.right": False})
    figure, (alphas, masses, slopes) = plt.subplots(1, 3, figsize=(11, 3.4), layout="constrained")
    for (name, rows), colour in zip(readings.items(), ("#c8560a", "#0b62a4"), strict=True):
        values = [question["alpha"] for question in agreement_of(rows)["questions"].values()]
        alphas.hist(values, np.linspace(-0.2, 1, 25).tolist(), color=colour, alpha=0.8, label=name)
    alphas.set(title="Agreement under both readings", xlabel="Krippendorff's alpha", ylabel="questions")
    alphas.legend(frameon=False)
    sides = (
        [mass for question in release.corrected for mass in labels[question].p]
        for labels in (release.published, release.corrected)
    )
    masses.scatter(*sides, s=9, color="#0b62a4", alpha=0.6, linewidths=0)
    masses.axline((0, 0), slope=1, color="grey", linewidth=0.8)
    masses.set(title="Each option's probability", xlabel="published", ylabel="corrected")
    sealed = (PACKAGED / CORRECTED_FILE).read_bytes()
    raters = json.loads(release.source.password.decrypt(sealed, CORRECTED_FILE))["raters"]
    low, slope, high = ([rater[key] for rater in raters.values()] for key in ("slope_low", "slope", "slope_high"))
    slopes.hlines(list(raters), low, high, color="#0b62a4")
    slopes.plot(slope, list(raters), "o", color="#0b62a4")
    slopes.axvline(1, color="grey", linewidth=0.8)
    slopes.set(title="Rater slopes, with 95% intervals", xlabel="slope", ylabel="rater")
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--held-out", action="store_true", help="add the refits, which take a few minutes")
    parser.add_argument("--picture", metavar="PNG")
    options = parser.parse_args()
    release = Catalog().benchmark
    if not isinstance(release, Release):
        parser.error("this needs the real release")
    readings = {"as published": [row.as_published() for row in release.ratings], "corrected": release.ratings.rows}
    figures = {
        f"{what} ({name})": value
        for name, rows in readings.items()
        for what, value in reading_evidence(rows, release).items()
    }
    figures |= label_evidence(release)
    if options.held_out:
        figures |= repeat_evidence(release)
        figures |= {
            f"held-out log loss, {method}": held_out_log_loss(release.ratings, method=method, bootstrap=0)
            for method in ("bayes", "paper", "bt")
        }
    for name, value in figures.items():
        print(f"{value:8.4g}  {name}")
    if options.picture:
        draw(release, readings, options.picture)


if __name__ == "__main__":
    main()
