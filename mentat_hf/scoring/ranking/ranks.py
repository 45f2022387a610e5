"""From results to a Ranking."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hbt_pyro.ratings import in_natural_order
from mentat_hf.errors import InputError
from mentat_hf.records.configs import asked_alike, choice_on, config_names, pooled_name, shared_config, signature_on
from mentat_hf.records.estimates import UNDEFINED
from mentat_hf.records.items import ALL
from mentat_hf.records.metrics import ACCURACY
from mentat_hf.records.ranking import Rank, RankedModel, Ranking
from mentat_hf.records.results import ConfigScores, Result
from mentat_hf.scoring.comparison import comparable_parts, merged_warnings
from mentat_hf.scoring.ranking.pooled import pooled_gaps
from mentat_hf.scoring.ranking.questions import question_standings
from mentat_hf.stats.intervals import Bootstrap
from mentat_hf.stats.ranks import rank_ranges

_BESIDE = "To show it without ranking it, pass it as --beside."


def rank_results(
    results: Sequence[Result], beside: Sequence[Result], bootstrap: Bootstrap, config: str | None
) -> Ranking:
    """Their names must already differ."""
    complete = [result for result in results if result.complete]
    config = _config_to_rank(complete, config)
    complete.sort(key=lambda result: (-_accuracy(result, config), result.model))
    try:
        parts = comparable_parts(complete, config)
    except InputError as error:
        raise InputError(f"{error} {_BESIDE}") from None
    partial = [result for result in results if not result.complete]
    for result in partial:
        _require_same_benchmark(result, complete[0])

    first = parts[0].question_scores
    questions = in_natural_order(first)
    scores = np.array([[_score(part, question) for question in questions] for part in parts])
    # Weighted by rows, so that a difference is that of the two reported scores.
    best, worst = rank_ranges(scores * [first[question]["rows"] for question in questions], bootstrap.seed)
    accuracies = [_accuracy(result, config) for result in complete]
    values = [1 + accuracies.index(accuracy) for accuracy in accuracies]
    ranks = [
        Rank(value, min(value, int(low)), max(value, int(high)))
        for value, low, high in zip(values, best, worst, strict=True)
    ]
    models = [*map(_row, complete, [config] * len(complete), ranks), *(_row(result, config) for result in partial)]
    missed, separating = question_standings(scores, {question: first[question]["category"] for question in questions})
    gaps, about_gaps = pooled_gaps(complete, bootstrap)
    shown = [*complete, *partial, *beside]
    return Ranking(
        config,
        complete[0].label_set,
        models,
        [_row(result, config) for result in beside],
        next((model.clinicians.clinicians for model in models if model.rank and model.clinicians), None),
        gaps,
        missed,
        separating,
        [*_about_ranking(complete, partial, beside, config), *about_gaps, *merged_warnings(shown)],
        shown,
    )


def _config_to_rank(complete: Sequence[Result], wanted: str | None) -> str:
    if not complete:
        raise InputError("None of these runs is complete, so there is nothing to rank. Finish them, or use `score`.")
    if unscored := next((result for result in complete if not result.choice), None):
        if unscored.grading:
            raise InputError(f"No reply of {unscored.model} got a verdict from its judge. Grade it with another.")
        raise InputError(
            f"{unscored.model} holds open answers, which have no accuracy. Run `mentat grade` on it first."
        )
    if (config := shared_config(complete, wanted)) is None:
        ran = "; ".join(f"{result.model}: {', '.join(config_names(result))}" for result in complete[:5])
        raise InputError(f"These results share no config ({ran}). Run the models on the same one. {_BESIDE}")
    return config


def _accuracy(result: Result, config: str) -> float:
    value = choice_on(result, config)[result.label_set][ALL][ACCURACY.name].value
    if value is None:
        raise InputError(f"{result.model} has no accuracy on {config}, since its rows have no labels. Pass --labels.")
    return round(value, 9)


def _score(part: ConfigScores, question: str) -> float:
    return float(part.question_scores.get(question, {}).get(ACCURACY.name, np.nan))


def _require_same_benchmark(partial: Result, complete: Result) -> None:
    """Its digests cannot match, so this is all that can be checked."""
    for what, own, other in (
        ("task", partial.task, complete.task),
        ("data", partial.benchmark.data, complete.benchmark.data),
        ("labels", partial.label_set, complete.label_set),
    ):
        if own != other:
            raise InputError(
                f"{partial.model} differs from {complete.model} in its {what} ({own} and {other}). {_BESIDE}"
            )


def _row(result: Result, config: str, rank: Rank | None = None) -> RankedModel:
    config = config if config in config_names(result) else config_names(result)[0]
    scores = {name: own[ACCURACY.name] for name, own in choice_on(result, config).get(result.label_set, {}).items()}
    panel = result.configs[config].clinicians if config in result.configs else None
    return RankedModel(
        result.model,
        scores.pop(ALL, UNDEFINED),
        rank,
        result.complete,
        config,
        dict(sorted(scores.items())),
        result.audit.verdict if result.audit else None,
        panel[ALL] if panel else None,
        result.signature if config == pooled_name(result) else str(signature_on(result, config)),
        result.audit.margin_points if result.audit else None,
        list(result.audit.attributes) if result.audit else [],
        result.grading.ungraded if result.grading else 0,
    )


def _about_ranking(
    complete: Sequence[Result], partial: Sequence[Result], beside: Sequence[Result], config: str
) -> Iterator[str]:
    for result in partial:
        yield f"{result.model} is incomplete, so it is not ranked. Its figures cover only the rows that it has."
    for result in beside:
        yield f"{result.model} stands beside the ranking, on its own rows and labels, and is not comparable with it."
    audits = [result.audit for result in (*complete, *partial, *beside) if result.audit]
    if len({(audit.margin_points, frozenset(audit.attributes)) for audit in audits}) > 1:
        yield "The audits differ in their margin or attributes, so their verdicts are not comparable."
    recorded = [result for result in complete if result.signature_parts.prompts_digest]
    if complete[1:] and (unknown := [own.model for own in complete if not own.signature_parts.prompts_digest]):
        yield f"No prompts or decoding are recorded for {', '.join(unknown)}, so they may differ from the others'."
    # A stored result may hold wording scores, which move no rank.
    unworded = [replace(own, signature_parts=replace(own.signature_parts, text_settings="")) for own in recorded]
    if not asked_alike(unworded, config):
        yield "The models were not all asked alike: the signatures show how their prompts or decoding differ."
