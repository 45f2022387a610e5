import warnings
from collections.abc import Collection, Iterator, Mapping
from itertools import groupby
from typing import Any, cast

import numpy as np

from hbt_pyro.agreement import agreement
from hbt_pyro.errors import FitWarning, InputError
from hbt_pyro.labels import (
    Convergence,
    Estimates,
    Labels,
    QuestionLabel,
    RaterParameters,
    central_interval,
    defined,
    probabilities,
)
from hbt_pyro.ratings import Pairs, Rating, Ratings, averaged, count_pairs

METHODS = ("bayes", "variational", "paper", "bt", "published")
_CREATOR = "crtr"


def fit(
    ratings: Ratings,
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
) -> Labels:
    """Fit soft labels to ratings.

    `mask` maps a question to the 0-based options that are known to be wrong; they get probability 0, except under
    `published`. `creator_answers` are added as one more rater, as `published` and `paper` prescribe. `bootstrap`
    counts the refits behind the intervals of `paper`, `bt` and `published`; 0 skips those and alpha's intervals.
    `chains`, `warmup` and `draws` (per chain) size the `bayes` run.

    A rater counts once on a question, with the mean of their repeats. With `count_repeats`, and always under
    `published`, each repeat is one more vote, as in MENTAT's labels.
    """
    if not isinstance(ratings, Ratings):
        raise InputError("fit() takes Ratings. Get them from read_ratings(path), or build Ratings([Rating(...)]).")
    if method not in METHODS:
        raise InputError(f"Unknown method {method!r}. Choose one of {', '.join(METHODS)}.")
    sizes = {
        "seed": (seed, 0),
        "bootstrap": (bootstrap, 0),
        "chains": (chains, 2),
        "warmup": (warmup, 1),
        "draws": (draws, 4),
    }
    for name, (value, least) in sizes.items():
        if not isinstance(value, int | np.integer) or not least <= value < 2**63:
            raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")

    # A fixed order makes the labels independent of the order of the file.
    position = {question: index for index, question in enumerate(ratings.option_counts())}
    rows = [row.as_published() if method == "published" else row for row in ratings]
    rows.sort(key=lambda row: (position[row.question], row.rater, repr(row.scores)))
    votes = rows
    if not count_repeats and method != "published":
        votes = [averaged(list(repeats)) for _, repeats in groupby(rows, lambda row: (row.question, row.rater))]
    pairs = count_pairs([*votes, *_creator_rows(ratings, creator_answers or {}, method)])
    allowed = _allowed_options(pairs, {} if method == "published" else mask or {})

    if method in ("bayes", "variational"):
        from hbt_pyro.posterior import approximate_posterior, sample_posterior

        if method == "bayes":
            estimates = sample_posterior(pairs, chains=chains, warmup=warmup, draws=draws, seed=seed, progress=progress)
        else:
            estimates = approximate_posterior(pairs, draws=draws, seed=seed, progress=progress)
    else:
        from hbt_pyro.optimum import fit_optimum

        estimates = fit_optimum(pairs, with_raters=method != "bt", bootstrap=bootstrap, seed=seed)

    messages = _fit_warnings(pairs, estimates.diagnostics)
    if partial := [row for row in votes if np.isnan(row.scores).any()]:
        question = partial[0].question
        messages.append(
            f"One rating of question {question} leaves options unrated."
            if len(partial) == 1
            else f"{len(partial)} ratings leave options unrated, such as one of question {question}."
        )
    if method == "published" and not creator_answers and any(row.shown_order for row in rows):
        messages.append("The published recipe adds each creator's answer as a rater. Pass creator_answers to match it.")
    for message in messages:
        warnings.warn(message, FitWarning, stacklevel=2)
    return Labels(
        method=method,
        labels=_labels(pairs, estimates, allowed, Ratings(votes, ratings.option_names)),
        raters=_raters(pairs, estimates),
        agreement=agreement(votes, intervals=bootstrap > 0, seed=seed),
        diagnostics={
            **estimates.diagnostics,
            "ratings": len(rows),
            "pairs": len(pairs.pair_of_win),
            "seed": int(seed),
        },
        warnings=messages,
    )


def _creator_rows(ratings: Ratings, answers: Mapping[Any, int], method: str) -> list[Rating]:
    if answers and method not in ("published", "paper"):
        raise InputError(f"Method {method!r} takes no creator_answers: they stay an independent check. Leave them out.")
    by_question = {str(question): answer for question, answer in answers.items()}
    rows = []
    for question, count in ratings.option_counts().items():
        if question in by_question:
            _check_options("creator_answers", question, [by_question[question]], count)
            scores = tuple(100.0 if option == by_question[question] else 0.0 for option in range(count))
            rows.append(Rating(question, _CREATOR, scores))
    return rows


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
        raise InputError(
            f"{argument} gives {options!r} for question {question}. Use option indexes from 0 to {count - 1}."
        )


def _labels(pairs: Pairs, estimates: Estimates, allowed: np.ndarray, ratings: Ratings) -> dict[str, QuestionLabel]:
    drawn = probabilities(estimates.draws, allowed)
    centre = drawn.mean(axis=0) if estimates.point is None else probabilities(estimates.point, allowed)
    low, high = central_interval(drawn)
    if estimates.point is None:
        # The model cannot tell such options apart, so the sampler's noise must not name one of them the best.
        for index, twins in _rated_alike(pairs, ratings, allowed):
            for part in (centre, low, high):
                part[index, twins] = part[index, twins].mean()
    labels: dict[str, QuestionLabel] = {}
    for index, question in enumerate(pairs.questions):
        p, lowest, highest = (part[index, pairs.is_option[index]] for part in (centre, low, high))
        labels[question] = {"p": p.tolist(), "low": None, "high": None}
        if not np.isnan([lowest, highest]).any():
            labels[question]["low"] = np.minimum(lowest, p).tolist()
            labels[question]["high"] = np.maximum(highest, p).tolist()
        if question in ratings.option_names:
            labels[question]["options"] = list(ratings.option_names[question])
    return labels


def _rated_alike(pairs: Pairs, ratings: Ratings, allowed: np.ndarray) -> Iterator[tuple[int, list[int]]]:
    """Each question's groups of options that got the same score in every rating."""
    scores: dict[str, list[tuple[float, ...]]] = {}
    for row in ratings:
        scores.setdefault(row.question, []).append(row.scores)
    for index, question in enumerate(pairs.questions):
        groups: dict[tuple[float | None, ...], list[int]] = {}
        for option, column in enumerate(zip(*scores[question], strict=True)):
            if allowed[index, option]:
                groups.setdefault(tuple(map(defined, column)), []).append(option)
        for group in groups.values():
            if len(group) > 1:
                yield index, group


def _raters(pairs: Pairs, estimates: Estimates) -> dict[str, RaterParameters]:
    raters: dict[str, dict[str, float | None]] = {}
    for name, (point, draws) in estimates.raters.items():
        for rater, value, low, high in zip(pairs.raters, point, *central_interval(draws), strict=True):
            raters.setdefault(rater, {}).update(
                {name: float(value), f"{name}_low": defined(low), f"{name}_high": defined(high)}
            )
    return cast(dict[str, RaterParameters], raters)


def _fit_warnings(pairs: Pairs, diagnostics: Convergence) -> list[str]:
    messages = []
    if silent := pairs.questions_without_wins():
        messages.append(
            f"No rater preferred any option on question {', '.join(silent)}, so the label there is uninformed."
        )
    if diagnostics["approximate"]:
        messages.append("These labels are approximate (variational fit). Use method bayes for numbers that you report.")
    elif not diagnostics["converged"] and diagnostics["divergences"] is not None:
        count = diagnostics["divergences"]
        messages.append(
            f"The sampler has not converged (R-hat {diagnostics['max_r_hat'] or float('inf'):.3f}, wanted "
            "at most 1.01; "
            f"{count} {'divergence' if count == 1 else 'divergences'}, wanted 0). "
            "Do not report these labels; raise draws and warmup."
        )
    elif not diagnostics["converged"]:
        messages.append("The optimiser has not converged. Do not report these labels; try method bayes.")
    return messages
