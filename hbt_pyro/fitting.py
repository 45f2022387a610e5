"""From ratings to soft labels: the fit, what it gives, and how well the raters agree."""

import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from typing_extensions import NotRequired, TypedDict

from hbt_pyro.errors import FitWarning, InputError
from hbt_pyro.ratings import Pairs, Rating, Ratings, count_pairs, split_repeats
from hbt_pyro.tables import grouped

FORMAT = 1
METHODS = ("bayes", "paper", "bt", "published")
MAX_R_HAT = 1.01
_CREATOR = "crtr"

_PENALTY = 5.0
_SLOPE_RANGE = (0.5, 2.0)
_OFFSET_RANGE = (-3.0, 3.0)
_FIT_TOLERANCE = 1e-14
_REFIT_TOLERANCE = 1e-7  # It moves a percentile by under 0.005, far less than resampling noise does.

_RESAMPLES = 1000
_FEWEST_FOR_INTERVAL = 4
"""Resampling two raters gives an interval of no width, and three one that misses a third of the time."""


class QuestionLabel(TypedDict):
    """Each option's probability, and its 95% bounds (None without intervals)."""

    p: list[float]
    low: NotRequired[list[float] | None]
    high: NotRequired[list[float] | None]
    options: NotRequired[list[str] | None]
    """Without these, `p` is in the bank's order."""


class Agreement(TypedDict):
    mean_alpha: float | None
    questions: dict[str, dict[str, float | None]]
    """By question: `alpha`, `low` and `high`."""


@dataclass(frozen=True, kw_only=True)
class Labels:
    """Soft labels by question: `p`, and the 95% bounds `low` and `high` (None without intervals)."""

    method: str = ""
    labels: dict[str, QuestionLabel]
    raters: dict[str, dict[str, float | None]] = field(default_factory=dict)
    """By rater: `slope`, and `offset` where the model has one, each with `_low` and `_high`."""
    agreement: Agreement = field(default_factory=lambda: Agreement(mean_alpha=None, questions={}))
    diagnostics: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """The content of a labels file."""
        return {"format": FORMAT, **asdict(self)}


@dataclass(frozen=True, kw_only=True)
class Fit(Labels):
    """Labels as `fit` gives them: with the posterior's draws, if the method was `bayes`."""

    draws: dict[str, np.ndarray] = field(repr=False, compare=False)
    """By chain and draw: `sigma`, `beta` and `p` of all options end to end, the raters' `slope`, and `diverging`."""

    def to_dict(self) -> dict[str, Any]:
        """The content of a labels file, which holds no draws."""
        return Labels(**{part.name: getattr(self, part.name) for part in fields(Labels)}).to_dict()

    def to_arviz(self) -> Any:
        """The draws as ArviZ takes them, with each option named as "question:option"."""
        if not self.draws:
            raise InputError(f"Method {self.method!r} has no posterior. Fit with method 'bayes'.")
        try:
            import arviz
        except ImportError:
            raise InputError("to_arviz() needs ArviZ. Install it with: pip install arviz") from None
        names = {question: label.get("options") or range(len(label["p"])) for question, label in self.labels.items()}
        coords = {"option": [f"{key}:{name}" for key in names for name in names[key]], "rater": list(self.raters)}
        axes: Any = {"coords": coords, "dims": {"beta": ["option"], "p": ["option"], "slope": ["rater"]}}
        posterior = dict(self.draws)
        groups: Any = {"sample_stats": {"diverging": posterior.pop("diverging")}, "posterior": posterior}
        return arviz.from_dict(**groups, **axes) if arviz.__version__ < "1" else arviz.from_dict(groups, **axes)


class _Estimates(NamedTuple):
    p: np.ndarray
    """Questions by options, three times over: the labels, and their lower and upper bounds."""
    raters: dict[str, np.ndarray]
    """The same for each of the raters' parameters."""
    diagnostics: dict[str, Any]
    posterior: dict[str, np.ndarray]


def fit(
    ratings: Ratings | Iterable[Sequence[Any]],
    *,
    method: str = "bayes",
    mask: Mapping[Any, Collection[int]] | None = None,
    seed: int = 0,
    bootstrap: int = 100,
    creator_answers: Mapping[Any, int] | None = None,
    chains: int = 4,
    warmup: int = 300,
    draws: int = 600,
    progress: bool = True,
    count_repeats: bool = False,
) -> Fit:
    """Soft labels, fitted to ratings or to `(winner, loser)` pairs as `Ratings.from_pairs` takes them.

    `mask` maps a question to the 0-based options that are known to be wrong; they get probability 0, except under
    `published`. `creator_answers` are added as one more rater, as `published` and `paper` prescribe. `bootstrap`
    counts the refits behind the intervals of `paper`, `bt` and `published`; 0 skips those and alpha's intervals.
    `chains`, `warmup` and `draws` (per chain) size the `bayes` run.

    A rater counts once on a question, with the mean of their repeats. With `count_repeats`, and always under
    `published`, each repeat is one more vote, as in MENTAT's labels. Ratings of only some of the options that a rater
    scored, such as paired comparisons, each count.
    """
    if isinstance(ratings, str) or not isinstance(ratings, Iterable):
        raise InputError("fit() takes Ratings or (winner, loser) pairs. For a file, give it read_ratings(path).")
    if not isinstance(ratings, Ratings):
        ratings = Ratings.from_pairs(ratings)
    if method not in METHODS:
        raise InputError(f"Unknown method {method!r}. Choose one of {', '.join(METHODS)}.")
    sizes = [("seed", seed, 0), ("bootstrap", bootstrap, 0), ("chains", chains, 2), ("warmup", warmup, 1)]
    for name, value, least in (*sizes, ("draws", draws, 4)):
        if not isinstance(value, int | np.integer) or not least <= value < 2**63:
            raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")

    if method == "published":
        ratings, mask, count_repeats = ratings.as_published(), None, True
    votes = ratings.votes(count_repeats)
    pairs = count_pairs([*votes, *_creator_rows(ratings, creator_answers or {}, method)])
    allowed = _allowed_options(pairs, mask or {})
    if method == "bayes":
        sizes_of_run = {"chains": chains, "warmup": warmup, "draws": draws}
        estimates = _sampled(pairs, allowed, votes, sizes_of_run, seed=seed, progress=progress)
    else:
        estimates = _optimised(pairs, allowed, with_raters=method != "bt", bootstrap=bootstrap, seed=seed)

    messages = list(_fit_warnings(pairs, votes, estimates.diagnostics))
    if method == "published" and not creator_answers and any(row.shown_order for row in ratings):
        messages.append("The published recipe adds each creator's answer as a rater. Pass creator_answers to match it.")
    for message in messages:
        warnings.warn(message, FitWarning, stacklevel=2)
    sizes_of_fit = {"ratings": len(ratings), "pairs": len(pairs.pair_of_win), "seed": int(seed)}
    return Fit(
        method=method,
        labels=_labels(pairs, estimates, ratings.option_names),
        raters=_raters(pairs, estimates),
        agreement=agreement(votes, intervals=bootstrap > 0, seed=seed),
        diagnostics=estimates.diagnostics | sizes_of_fit,
        warnings=messages,
        draws=estimates.posterior,
    )


def _creator_rows(ratings: Ratings, answers: Mapping[Any, int], method: str) -> Iterator[Rating]:
    if answers and method not in ("published", "paper"):
        raise InputError(f"Method {method!r} takes no creator_answers: they stay an independent check. Leave them out.")
    by_question = {str(question): answer for question, answer in answers.items()}
    for question, count in ratings.option_counts().items():
        if question in by_question:
            _check_options("creator_answers", question, [by_question[question]], count)
            yield Rating(question, _CREATOR, tuple(float(option == by_question[question]) for option in range(count)))


def _allowed_options(pairs: Pairs, mask: Mapping[Any, Collection[int]]) -> np.ndarray:
    allowed = pairs.is_option.copy()
    wrong = {str(question): options for question, options in mask.items()}
    for index, question in enumerate(pairs.questions):
        options = wrong.get(question, [])
        _check_options("The mask", question, options, int(allowed[index].sum()))
        allowed[index, list(options)] = False
        if not allowed[index].any():
            raise InputError(f"The mask marks every option of question {question} wrong. Leave at least one.")
    return allowed


def _check_options(argument: str, question: str, options: Any, count: int) -> None:
    if not isinstance(options, Collection) or not all(
        isinstance(option, int | np.integer) and not isinstance(option, bool) and 0 <= option < count
        for option in options
    ):
        raise InputError(f"{argument} gives {options!r} for question {question}. Use indexes from 0 to {count - 1}.")


def _sampled(
    pairs: Pairs, allowed: np.ndarray, votes: list[Rating], sizes: dict[str, int], *, seed: int, progress: bool
) -> _Estimates:
    from hbt_pyro.sampler import mixing, sample_posterior  # Only this method needs torch.

    sites = sample_posterior(pairs, **sizes, seed=seed, progress=progress)
    slopes = np.exp(sites["u"] - sites["u"].mean(axis=2, keepdims=True))
    r_hat, effective = mixing(np.dstack([sites["sigma"], sites["beta"], slopes]))
    divergences = int(sites["diverging"].sum())
    diagnostics = {
        "max_r_hat": defined(r_hat),
        "min_effective_samples": defined(effective),
        "divergences": divergences,
        "converged": r_hat <= MAX_R_HAT and not divergences,
        **sizes,
        "sigma": float(sites["sigma"].mean()),
    }
    drawn = _probabilities(pairs.by_question(sites["beta"]), allowed)
    pooled = np.concatenate(drawn)
    p = _with_interval(pooled.mean(axis=0), pooled)
    # The model cannot tell apart options that always got the same score, so noise must not name one of them the best.
    for index, rows in enumerate(grouped(votes, lambda row: row.question).values()):
        scores = [tuple(map(defined, given)) for given in zip(*(row.scores for row in rows), strict=True)]
        for twins in grouped(np.flatnonzero(allowed[index]), scores.__getitem__).values():
            p[:, index, twins] = p[:, index, twins].mean(axis=1, keepdims=True)
    posterior = {name: sites[name] for name in ("sigma", "beta", "diverging")}
    posterior |= {"slope": slopes, "p": drawn[..., pairs.is_option]}
    slope = _with_interval(slopes.mean(axis=(0, 1)), np.concatenate(slopes))
    return _Estimates(p, {"slope": slope}, diagnostics, posterior)


def _optimised(pairs: Pairs, allowed: np.ndarray, *, with_raters: bool, bootstrap: int, seed: int) -> _Estimates:
    """The MENTAT paper's penalised model, or without raters plain Bradley-Terry, with refits to resampled ratings."""
    from threadpoolctl import threadpool_limits

    rng, ratings = np.random.default_rng(seed), len(pairs.question_of_rating)
    with threadpool_limits(1):  # The vectors are tiny: BLAS threads would only spin.
        strengths, raters, loss, converged = _minimise(pairs, np.ones(ratings), with_raters, _FIT_TOLERANCE)
        strength_draws, rater_draws = np.empty((bootstrap, *strengths.shape)), np.empty((bootstrap, *raters.shape))
        for draw in range(bootstrap):
            times = np.bincount(rng.integers(ratings, size=ratings), minlength=ratings)
            strength_draws[draw], rater_draws[draw], _, _ = _minimise(pairs, times, with_raters, _REFIT_TOLERANCE)
            # A question that the resample missed says nothing, which is not the same as "uniform".
            strength_draws[draw, np.bincount(pairs.question_of_rating, times, len(strengths)) == 0] = np.nan
    p = _with_interval(_probabilities(strengths, allowed), _probabilities(strength_draws, allowed))
    slope, offset = _with_interval(raters, rater_draws).swapaxes(0, 1)
    diagnostics = dict.fromkeys(("max_r_hat", "min_effective_samples", "divergences"))
    diagnostics |= {"converged": converged, "loss": loss, "bootstrap": bootstrap}
    return _Estimates(p, {"slope": slope, "offset": offset} if with_raters else {}, diagnostics, {})


def _minimise(
    pairs: Pairs, times: np.ndarray, with_raters: bool, tolerance: float
) -> tuple[np.ndarray, np.ndarray, float, bool]:
    """The strengths, the slopes and offsets, the loss and whether it converged, if each rating counts so many times."""
    from scipy.optimize import Bounds, minimize

    options, raters = pairs.is_option.sum(), len(pairs.raters)
    counts = np.bincount(pairs.pair_of_win, times[pairs.rating_of_win])
    count, rater, winner, loser = (part[counts > 0] for part in (counts, pairs.rater, pairs.winner, pairs.loser))
    # Rater parameters are far more sharply determined than strengths; a shared scale saves most iterations.
    step = 1 / np.sqrt(1 + np.bincount(rater, count, raters) / 10)

    def rater_parameters(vector: np.ndarray) -> np.ndarray:
        return vector[options:].reshape(2, raters) * step + np.array([[1.0], [0.0]])

    def loss_and_gradient(vector: np.ndarray) -> tuple[float, np.ndarray]:
        slope, offset = rater_parameters(vector)
        lead = vector[winner] - vector[loser]
        margin = slope[rater] * lead + offset[rater]
        shrunk = np.exp(-np.abs(margin))
        loss = count @ (np.log1p(shrunk) + np.maximum(-margin, 0))
        loss += _PENALTY * (np.square(slope - 1).sum() + np.square(offset).sum())
        pull = -count * np.where(margin > 0, shrunk, 1) / (1 + shrunk)
        on_strength = pull * slope[rater]
        gradient = (
            np.bincount(winner, on_strength, options) - np.bincount(loser, on_strength, options),
            step * (np.bincount(rater, pull * lead, raters) + 2 * _PENALTY * (slope - 1)),
            step * (np.bincount(rater, pull, raters) + 2 * _PENALTY * offset),
        )
        return loss, np.concatenate(gradient)

    def bound(strength: float, slope: float, offset: float) -> np.ndarray:
        if not with_raters:
            slope, offset = 1.0, 0.0
        return np.concatenate([np.full(options, strength), (slope - 1) / step, offset / step])

    bounds = Bounds(*map(bound, (-np.inf, np.inf), _SLOPE_RANGE, _OFFSET_RANGE))
    limits = {"ftol": tolerance, "gtol": 1e-8, "maxiter": 20_000, "maxfun": 40_000}
    start = np.zeros(options + 2 * raters)
    found = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, options=limits)
    # A line search that stalls at rounding error has converged, though SciPy calls it abnormal.
    converged = bool(found.success or np.abs(found.jac[:options]).max() < 1e-4)
    return pairs.by_question(found.x[:options]), rater_parameters(found.x), float(found.fun), converged


def _labels(pairs: Pairs, estimates: _Estimates, names: Mapping[str, Sequence[str]]) -> dict[str, QuestionLabel]:
    labels = {}
    for index, question in enumerate(pairs.questions):
        p, low, high = estimates.p[:, index, pairs.is_option[index]]
        label = QuestionLabel(p=p.tolist(), low=None, high=None)
        if not np.isnan(low).any():
            label.update({"low": np.minimum(low, p).tolist(), "high": np.maximum(high, p).tolist()})
        if question in names:
            label["options"] = list(names[question])
        labels[question] = label
    return labels


def _probabilities(strengths: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Softmax over the allowed options: the same as zeroing the others and renormalising."""
    from scipy.special import softmax

    return np.asarray(softmax(np.where(allowed, strengths, -np.inf), axis=-1))


def _raters(pairs: Pairs, estimates: _Estimates) -> dict[str, dict[str, float | None]]:
    raters: dict[str, dict[str, float | None]] = {}
    for name, values in estimates.raters.items():
        # Of a rater who preferred nothing, the fit knows only its own prior.
        known = np.where(np.isin(range(len(pairs.raters)), pairs.rater), values, np.nan)
        for rater, figures in zip(pairs.raters, known.T, strict=True):
            keys = (name, f"{name}_low", f"{name}_high")
            raters.setdefault(rater, {}).update(zip(keys, map(defined, figures), strict=True))
    return raters


def _fit_warnings(pairs: Pairs, votes: Sequence[Rating], diagnostics: Mapping[str, Any]) -> Iterator[str]:
    from scipy.sparse import coo_array, csgraph

    wins = coo_array((pairs.weight, (pairs.winner, pairs.loser)), shape=(pairs.is_option.sum(),) * 2)
    groups = pairs.by_question(csgraph.connected_components(wins, directed=False)[1])
    silent, split = [], []
    for question, group, is_option in zip(pairs.questions, groups, pairs.is_option, strict=True):
        if len(set(group[is_option])) == is_option.sum():
            silent.append(question)
        elif len(set(group[is_option])) > 1:
            split.append(question)
    if silent:
        yield f"No rater preferred any option on question {', '.join(silent)}, so the label there is uninformed."
    if split:
        yield (
            f"Some options of question {', '.join(split)} were never compared with the rest, even through other "
            "options, so that part of the label is a guess."
        )
    if not diagnostics["converged"] and diagnostics["divergences"] is None:
        yield "The optimiser has not converged. Do not report these labels; try method bayes."
    elif not diagnostics["converged"]:
        yield (
            f"The sampler has not converged (R-hat {diagnostics['max_r_hat'] or np.inf:.3f}, wanted at most "
            f"{MAX_R_HAT}; divergences {diagnostics['divergences']}, wanted 0). "
            "Do not report these labels; raise draws and warmup."
        )
    if partial := [row.question for row in votes if not row.is_complete and not row.is_comparison]:
        yield f"Options are left unrated in {len(partial)} of the ratings, as in one of question {partial[0]}."


def agreement(votes: Sequence[Rating], *, intervals: bool, seed: int) -> Agreement:
    """Each question's alpha, from ratings in the order of `Ratings.votes`. Paired comparisons have none."""
    rng, questions = np.random.default_rng(seed), {}
    for question, group in groupby(votes, lambda row: row.question):
        rows = [row for own in grouped(group, lambda row: row.rater).values() for row in split_repeats(own)[0]]
        if not rows:
            questions[question] = dict.fromkeys(("alpha", "low", "high"))
            continue
        scores, count = np.array([row.scores for row in rows]), len(rows)
        resamples = rng.multinomial(count, np.full(count, 1 / count), size=_RESAMPLES if intervals else 0)
        if len({row.rater for row in rows}) < _FEWEST_FOR_INTERVAL:
            resamples = resamples[:0]
        alpha = _with_interval(interval_alpha(scores, np.ones((1, count)))[0], interval_alpha(scores, resamples))
        questions[question] = dict(zip(("alpha", "low", "high"), map(defined, alpha), strict=True))
    alphas = [entry["alpha"] for entry in questions.values() if entry["alpha"] is not None]
    return {"mean_alpha": float(np.mean(alphas)) if alphas else None, "questions": questions}


def interval_alpha(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Krippendorff's alpha for each row of `weights`, which says how often each rating (row of `scores`) counts.

    The options are the units. The `krippendorff` package is under the GPL and takes one table a call. For interval
    data alpha is a ratio of two variances, so all resamples are done at once here; tests hold it equal to that package.
    """
    rated = ~np.isnan(scores)
    values = np.where(rated, scores, 0.0)
    count, total, squares = weights @ rated, weights @ values, weights @ values**2
    # A rating drawn twice must not be paired with itself, or every resample would overstate agreement.
    pairs_within = count**2 - weights**2 @ rated
    count, total, squares = (np.where(pairs_within > 0, sums, 0.0) for sums in (count, total, squares))
    with np.errstate(divide="ignore", invalid="ignore"):
        within = np.nansum(count * (count * squares - total**2) / np.where(count, pairs_within, np.nan), axis=1)
        size = count.sum(axis=1)
        overall = (size * squares.sum(axis=1) - total.sum(axis=1) ** 2) / (size - 1)
        return np.where(overall > 1e-12 * squares.sum(axis=1), 1 - within / overall, np.nan)


def _with_interval(point: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The point, and the 2.5 and 97.5 percentiles of the draws, skipping NaN. Without draws, those are NaN."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        bounds = np.nanpercentile(draws if len(draws) else [point * np.nan], [2.5, 97.5], axis=0)
    return np.array([point, *bounds])


def defined(number: Any) -> float | None:
    """The number, or None if it is not finite."""
    return float(number) if np.isfinite(number) else None
