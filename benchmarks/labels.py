"""Label fits in CPU seconds, beside their budgets and beside the plain way to write each."""

import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pyro
from pyro.infer import MCMC, NUTS
from scipy.optimize import minimize
from scipy.special import softmax
from threadpoolctl import threadpool_limits

import hbt_pyro
import hbt_pyro.sampler
from benchmarks.measure import Measurement, timed
from benchmarks.panels import SMALL_PANELS, small_panel
from hbt_pyro.ratings import Pairs
from mentat_hf.questions.catalog import Catalog
from mentat_hf.questions.release import Release, Sample

cpu_timed = partial(timed, clock=time.process_time)


def each_win(pairs: Pairs) -> list[np.ndarray]:
    return [part[pairs.pair_of_win] for part in (pairs.rater, pairs.winner, pairs.loser)]


def finite_difference_fit(pairs: Pairs) -> None:
    (rater, winner, loser), cells, raters = each_win(pairs), pairs.is_option.sum(), len(pairs.raters)

    def loss(vector: np.ndarray) -> float:
        slope, offset = vector[cells:].reshape(2, raters)
        margin = slope[rater] * (vector[winner] - vector[loser]) + offset[rater]
        return float(np.logaddexp(0, -margin).sum() + 5 * ((slope - 1) ** 2 + offset**2).sum())

    bounds = [(None, None)] * cells + [(0.5, 2)] * raters + [(-3, 3)] * raters
    minimize(loss, np.repeat([0.0, 1.0, 0.0], [cells, raters, raters]), bounds=bounds, options={"maxfun": 10**7})


def plain_nuts_chain(pairs: Pairs, seed: int, draws: int = 600, acceptance: float = 0.8) -> np.ndarray:
    """Labels drawn by Pyro's NUTS from the model, compiled and on one thread, as ours is."""
    pyro.set_rng_seed(seed)
    with threadpool_limits(1):
        kernel = NUTS(hbt_pyro.label_model, jit_compile=True, ignore_jit_warnings=True, target_accept_prob=acceptance)
        run = MCMC(kernel, draws, 300, disable_progbar=True)
        run.run(pairs)
    return softmax(pairs.by_question(run.get_samples()["beta"]), axis=-1)


def point_fits(ratings: hbt_pyro.Ratings, creators: Mapping[str, int]) -> Iterator[Measurement]:
    published = partial(hbt_pyro.fit, ratings, method="published", creator_answers=creators)
    single = cpu_timed(partial(published, bootstrap=0))[0]
    yield Measurement("published fit", single, "the budget", 1, 1, "CPU-s")
    plain = cpu_timed(partial(finite_difference_fit, ratings.as_published().to_pairs(count_repeats=True)))[0]
    yield Measurement("published fit", single, "SciPy with finite differences", plain, 1, "CPU-s")
    yield Measurement("it and 100 bootstrap refits", cpu_timed(published)[0], "the budget", 10, 1, "CPU-s")


def mixing(name: str, fits: Sequence[hbt_pyro.Labels]) -> Iterator[Measurement]:
    worst = f"{name}, worst of {len(fits)} seeds"
    r_hat = max(fit.diagnostics["max_r_hat"] or np.inf for fit in fits)
    yield Measurement(f"{worst}: R-hat above 1", 1000 * (r_hat - 1), "the limit", 10, 1, "thousandths")
    effective = min(fit.diagnostics["min_effective_samples"] or 0 for fit in fits)
    yield Measurement(f"{worst}: effective draws wanted", 400, "those drawn", effective, 1, "draws")
    yield Measurement(
        f"{worst}: divergences", max(fit.diagnostics["divergences"] or 0 for fit in fits), "one", 1, 0, "draws"
    )


def distance(name: str, fits: Sequence[hbt_pyro.Labels], labels: Mapping[str, Sequence[float]]) -> Measurement:
    apart = max(np.abs(np.subtract(fit.labels[key]["p"], p)).max() for fit in fits for key, p in labels.items())
    return Measurement(f"largest distance from {name}", 100 * apart, "the limit", 3, 1, "points")


def default_fit(data: Release | Sample) -> Iterator[Measurement]:
    """A whole fit of ours and one of the peer's four chains take turns, so that both meet the same load."""
    fit = partial(hbt_pyro.fit, data.ratings, mask=data.wrong_options(), progress=False, count_repeats=True)
    ours, theirs, fits = [], 0.0, []
    for seed in range(4):
        seconds, labels = cpu_timed(partial(fit, seed=seed))
        ours.append(seconds)
        fits.append(labels)
        theirs += cpu_timed(partial(plain_nuts_chain, data.ratings.to_pairs(count_repeats=True), seed))[0]
    yield Measurement("default fit", float(np.mean(ours)), "plain Pyro NUTS of equal length", theirs, 1 / 4, "CPU-s")
    yield from mixing("default fit", fits)
    shipped = {str(own.id): own.corrected.p for own in data.bank if own.corrected and str(own.id) in labels.labels}
    yield distance("the shipped labels", fits, shipped)


def small_panels() -> Iterator[Measurement]:
    for kind in SMALL_PANELS:
        fits = [hbt_pyro.fit(small_panel(kind, seed), seed=seed, progress=False) for seed in range(3)]
        yield from mixing(f"3 raters and 10 questions, {kind}", fits)
        if kind == "some unanimous":  # On the others, plain NUTS meets a funnel or takes very long.
            pairs = small_panel(kind).to_pairs()
            drawn = plain_nuts_chain(pairs, 0, draws=4000, acceptance=0.9)
            yield distance("a long plain NUTS", fits[:1], dict(zip(pairs.questions, drawn.mean(axis=0), strict=True)))


def measure(_: str) -> Iterator[Measurement]:
    data = Catalog().benchmark
    with warnings.catch_warnings():
        warnings.simplefilter("error", hbt_pyro.FitWarning)  # A fit that has not converged does not count.
        yield from point_fits(data.ratings, data.creator_answers())
    yield from default_fit(data)
    yield from small_panels()
