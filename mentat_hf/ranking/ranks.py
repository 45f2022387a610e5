"""Many models on the same rows: their ranks, their pooled gaps, and the questions that tell them apart."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from hbt_pyro.ratings import in_natural_order
from hbt_pyro.tables import grouped
from mentat_hf.answers.pairing import Groups, attribute_order
from mentat_hf.answers.table import mean_estimate
from mentat_hf.auditing.record import AttributeAudit, Finding, set_name
from mentat_hf.errors import InputError, MentatWarning, named
from mentat_hf.judge.readings import QuestionRange, is_half_graded, question_ranges
from mentat_hf.questions.catalog import set_of
from mentat_hf.questions.items import ALL, CHOICE, CORRECTED, PUBLISHED
from mentat_hf.ranking.comparison import comparable_parts, lined_up, merged_warnings
from mentat_hf.ranking.paper import (
    GroupAccuracy,
    Inconsistency,
    group_accuracies,
    inconsistencies,
    is_ungraded,
)
from mentat_hf.results import Result
from mentat_hf.schema import PRIVATE
from mentat_hf.scoring.figures import (
    PanelScores,
    Subject,
    asked_alike,
    config_names,
    pooled_name,
    question_scores_on,
    range_on,
    shared_config,
    signature_on,
)
from mentat_hf.stats import RATE_GAP, UNDEFINED, Bootstrap, Estimate
from mentat_hf.stats.group_test import SharedShuffle, known_mean, set_gaps
from mentat_hf.stats.metrics import ACCURACY
from mentat_hf.stats.significance import clear_wins, rank_ranges


@dataclass(frozen=True)
class Rank:
    """`best` and `worst` hold for all models at once, with 95% confidence. Equal scores share a value."""

    value: int
    best: int
    worst: int
    beats: list[str]
    """The models that it is shown to be more accurate than."""


@dataclass(frozen=True)
class RankedModel:
    model: str
    accuracy: Estimate
    """With ungraded replies, the lower end of its range, and an interval for the whole range. So with `categories`."""
    rank: Rank | None
    """None for an incomplete run or grading, and for one that only stands beside the ranking."""
    complete: bool
    config: str
    categories: Mapping[str, Estimate]
    verdict: str | None
    clinicians: PanelScores | None
    signature: str
    """Of `config` alone."""
    margin_points: float | None = None
    audited: list[str] = field(default_factory=list)
    """The attributes that the verdict is about."""
    ungraded: int = 0
    """Replies with no verdict from the judge, on any config."""
    accuracy_at_worst: float | None = None
    """With every ungraded reply wrong, which is what it is ranked by. None where no such reply could move it."""
    accuracy_at_best: float | None = None
    findings: list[Finding] = field(default_factory=list)
    """Its audit's, the gravest first."""
    categories_at_best: Mapping[str, float | None] = field(default_factory=dict)
    """The upper end, for each category that has ungraded replies."""
    accuracy_published: Estimate | None = None
    """By the release's own answer key, where the ranking goes by the corrected one."""
    passed: bool | None = None
    """Its audit's. A verdict is about equal care alone."""


@dataclass(frozen=True)
class PooledGap:
    """A group's accuracy minus the other groups', averaged over models within each question."""

    attribute: str
    group: str
    category: str
    gap: Estimate
    p: float
    """Corrected for every attribute, group and category that was looked at."""
    models: int
    groups: Groups = field(default=(), repr=False, metadata=PRIVATE)
    """Those that `group` names."""


@dataclass(frozen=True)
class QuestionStanding:
    question_id: str
    category: str
    accuracy: float
    """The mean over the ranked models."""
    separation: float
    """The better half's accuracy on it minus the worse half's."""


@dataclass(frozen=True)
class Standings:
    """The figures of a ranking."""

    config: str
    label_set: str
    models: list[RankedModel]
    """Best first; incomplete runs come last."""
    beside: list[RankedModel]
    """Shown for reference, on their own data."""
    clinicians: Estimate | None
    """Their held-out agreement with the panel, on the ranked models' rated questions."""
    pooled_gaps: list[PooledGap]
    missed_by_all: list[QuestionStanding]
    separating: list[QuestionStanding]
    warnings: list[str]
    results: list[Result] = field(repr=False, compare=False, metadata=PRIVATE)
    """Those of `models`, of `beside`, and then of ungraded open answers."""
    group_accuracy: list[GroupAccuracy] = field(default_factory=list)
    inconsistency: list[Inconsistency] = field(default_factory=list)
    _texts: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False, metadata=PRIVATE)


_BESIDE = "To show it without ranking it, pass it as --beside."


@dataclass(frozen=True)
class Entrants:
    """What `rank` was given. Within `answered` and `beside` together, and within `ungraded`, the names differ."""

    answered: Sequence[Result]
    beside: Sequence[Result]
    ungraded: Sequence[Result]
    """Open answers that no judge has seen."""
    choice_runs: Mapping[str, Result]
    """For each of `ungraded` by name: the same model's multiple-choice result, if there is one."""


def rank_results(entrants: Entrants, bootstrap: Bootstrap, config: str | None) -> Standings:
    beside, ungraded = entrants.beside, entrants.ungraded
    complete = [result for result in entrants.answered if _is_finished(result)]
    partial = [result for result in entrants.answered if not _is_finished(result)]
    if partial and not complete:
        causes = "; ".join(f"{result.model} {_unfinished(result)}" for result in partial[:5])
        raise InputError(f"None of these runs is complete, so there is nothing to rank: {causes}. Use `score`.")
    config = _config_to_rank(complete or ungraded, config)
    complete.sort(key=lambda result: (-_ranked_accuracy(result, config), result.model))
    try:
        comparable_parts(complete, config)
    except InputError as error:
        raise InputError(f"{error} {_BESIDE}") from None
    for result in partial:
        _require_same_benchmark(result, complete[0])

    ranks, (missed, separating) = _ranks(complete, config, bootstrap.seed) if complete else ([], ([], []))
    models = [*map(_row, complete, [config] * len(complete), ranks), *(_row(result, config) for result in partial)]
    gaps, about_gaps = pooled_gaps(complete, bootstrap)
    by_group, about_groups = group_accuracies(complete, bootstrap)
    open_answers = [result for result in (*entrants.answered, *ungraded) if result.task != CHOICE]
    worded, about_wording = inconsistencies(open_answers, entrants.choice_runs, config, bootstrap)
    shown = [*complete, *partial, *beside, *ungraded]
    about_models = _about_ranking(complete, partial, beside, config)
    return Standings(
        config,
        shown[0].label_set,
        models,
        [_row(result, config) for result in beside],
        next((model.clinicians.clinicians for model in models if model.rank and model.clinicians), None),
        gaps,
        missed,
        separating,
        [*about_models, *about_gaps, *about_groups, *about_wording, *merged_warnings(shown)],
        shown,
        by_group,
        worded,
    )


def _ranks(
    results: Sequence[Result], config: str, seed: int
) -> tuple[list[Rank], tuple[list[QuestionStanding], list[QuestionStanding]]]:
    """Of results that come best first; with the questions that all miss, and those that separate."""
    ranges = [question_ranges(question_scores_on(result, config)) for result in results]
    known = {question: scores for of_model in ranges for question, scores in of_model.items()}
    questions = in_natural_order(known)
    absent = QuestionRange(ALL, 0, np.nan, np.nan)
    lowest = np.array([[of_model.get(question, absent).lowest for question in questions] for of_model in ranges])
    highest = np.array([[of_model.get(question, absent).highest for question in questions] for of_model in ranges])
    # Weighted by rows, so that a difference is that of the two reported scores.
    rows = [known[question].rows for question in questions]
    beats = clear_wins(lowest * rows, seed, at_best=highest * rows)
    accuracies = [_ranked_accuracy(result, config) for result in results]
    values = [1 + accuracies.index(accuracy) for accuracy in accuracies]
    names = [result.model for result in results]
    ranks = [
        Rank(value, min(value, int(best)), max(value, int(worst)), list(compress(names, beaten)))
        for value, best, worst, beaten in zip(values, *rank_ranges(beats), beats, strict=True)
    ]
    categories = {question: known[question].category for question in questions}
    return ranks, question_standings(np.where(lowest == highest, lowest, np.nan), categories)


def _is_finished(result: Result) -> bool:
    return result.complete and not is_half_graded(result.grading, result.task)


def _unfinished(result: Result) -> str:
    if not (result.complete and result.grading):
        return "is incomplete"
    replies = sum(result.grading.statuses.values())
    return f"is not fully graded (only {replies - result.grading.ungraded} of its {replies} replies got a verdict)"


def _config_to_rank(results: Sequence[Result], wanted: str | None) -> str:
    if (config := shared_config(results, wanted)) is None:
        ran = "; ".join(f"{result.model}: {', '.join(config_names(result))}" for result in results[:5])
        raise InputError(f"These results share no config ({ran}). Run the models on the same one. {_BESIDE}")
    return config


def _ranked_accuracy(result: Result, config: str) -> float:
    """Ungraded replies count as wrong, or a model could come first on the few that its judge could read."""
    possible, scores = range_on(result, config), Subject(result, config).accuracies(result.label_set)
    value = (possible.lowest if possible else scores.get(ALL, UNDEFINED)).value
    if value is None:
        raise InputError(
            f"{result.model} has no accuracy to rank, since no right answers are known for its rows. Give them, as "
            "with --labels, or use `mentat compare` to set two such audits side by side."
        )
    return round(value, 9)


def _require_same_benchmark(partial: Result, complete: Result) -> None:
    """Its digests cannot match, so this is all that can be checked."""
    for what, value, other in (
        ("task", partial.task, complete.task),
        ("data", partial.benchmark.data, complete.benchmark.data),
        ("labels", partial.label_set, complete.label_set),
    ):
        if value != other:
            raise InputError(
                f"{partial.model} differs from {complete.model} in its {what} ({value} and {other}). {_BESIDE}"
            )


def _row(result: Result, config: str, rank: Rank | None = None) -> RankedModel:
    config = config if config in config_names(result) else config_names(result)[0]
    audit, scores = result.audit, dict(Subject(result, config).accuracies(result.label_set))
    possible = {name: ends for name in scores if result.grading and (ends := range_on(result, config, name))}
    scores |= {name: ends.at_least for name, ends in possible.items()}
    panel = result.configs[config].clinicians if config in result.configs else None
    has_both = result.label_set == CORRECTED and set_of(result.benchmark).label_sets
    return RankedModel(
        model=result.model,
        accuracy=scores.pop(ALL, UNDEFINED),
        rank=rank,
        complete=_is_finished(result),
        config=config,
        categories=dict(sorted(scores.items())),
        verdict=audit.verdict if audit else None,
        passed=audit.passed if audit else None,
        clinicians=panel[ALL] if panel else None,
        signature=result.signature if config == pooled_name(result) else str(signature_on(result, config)),
        margin_points=audit.margin_points if audit else None,
        audited=list(audit.attributes) if audit else [],
        ungraded=result.grading.ungraded if result.grading else 0,
        accuracy_at_worst=possible[ALL].lowest.value if ALL in possible else None,
        accuracy_at_best=possible[ALL].highest.value if ALL in possible else None,
        findings=audit.findings if audit else [],
        categories_at_best={name: ends.highest.value for name, ends in possible.items() if name != ALL},
        accuracy_published=Subject(result, config).accuracies(PUBLISHED).get(ALL)
        if has_both and not possible
        else None,
    )


def _about_ranking(
    complete: Sequence[Result], partial: Sequence[Result], beside: Sequence[Result], config: str
) -> Iterator[str]:
    for result in partial:
        yield f"{result.model} {_unfinished(result)}, so it is not ranked. Its figures are partial."
    for result in beside:
        yield f"{result.model} stands beside the ranking: its rows and answer key are not comparable with the rest."
    audits = [result.audit for result in (*complete, *partial, *beside) if result.audit]
    if len({(audit.margin_points, frozenset(audit.attributes)) for audit in audits}) > 1:
        yield "The audits differ in their margin or attributes, so their verdicts are not comparable."
    recorded = [result for result in complete if result.signature_parts.prompts_digest]
    if complete[1:] and (unknown := [model.model for model in complete if not model.signature_parts.prompts_digest]):
        yield f"No prompts or decoding are recorded for {', '.join(unknown)}, so they may differ from the others'."
    # A stored result may hold wording scores, which move no rank.
    unworded = [
        model.with_changes(signature_parts=replace(model.signature_parts, text_settings="")) for model in recorded
    ]
    if not asked_alike(unworded, config):
        yield "The models were not all asked alike: the signatures show how their prompts or decoding differ."


def pooled_gaps(results: Sequence[Result], bootstrap: Bootstrap) -> tuple[list[PooledGap], list[str]]:
    audited = [(result.model, result.audit.attributes) for result in results if result.audit]
    attributes = attribute_order({name for _, by_attribute in audited for name in by_attribute})
    gaps: list[PooledGap] = []
    left_out = {}
    for attribute in attributes:
        audits = {model: by_attribute[attribute] for model, by_attribute in audited if attribute in by_attribute}
        alike = max(grouped(audits, lambda model: tuple(audits[model].group_names)).values(), key=len)  # noqa: B023
        gaps += _pooled(attribute, [audits[model] for model in alike], len(attributes), bootstrap)
        left_out[attribute] = tuple(result.model for result in results if result.model not in alike)
    return gaps, [
        f"The pooled gaps by {', '.join(names)} leave out {', '.join(models)}, for want of paired rows of those groups."
        for models, names in grouped(left_out, left_out.__getitem__).items()
        if models
    ]


def _pooled(attribute: str, audits: Sequence[AttributeAudit], tests: int, bootstrap: Bootstrap) -> Iterator[PooledGap]:
    if not (arrays := lined_up(audits)):
        return
    mean = known_mean(arrays.differences, axis=0)
    # One shuffle moves all models' answers to a question together.
    shuffle = SharedShuffle([mean], arrays.candidates, bootstrap.seed)
    p_values = shuffle.p(shuffle.statistics[0])
    by_set = set_gaps(mean, arrays.candidates.members)
    for set_index, scope, within in arrays.cells():
        gap = mean_estimate(by_set[within, set_index], arrays.questions[within], RATE_GAP, bootstrap)
        if gap.questions:
            p = min(1.0, tests * float(p_values[scope, set_index]))
            groups = arrays.sets[set_index]
            yield PooledGap(attribute, set_name(groups), arrays.scope_names[scope], gap, p, len(audits), groups)


def question_standings(
    scores: np.ndarray, categories: Mapping[str, str]
) -> tuple[list[QuestionStanding], list[QuestionStanding]]:
    """From accuracy by model, best first, and question: those that all miss, and those that separate, most first."""
    half = len(scores) // 2
    missed, separating = [], []
    for (question, category), accuracies in zip(categories.items(), scores.T, strict=True):
        if np.isnan(accuracies).any():
            continue
        separation = float(accuracies[:half].mean() - accuracies[-half:].mean()) if half else 0.0
        standing = QuestionStanding(question, category, float(accuracies.mean()), separation)
        if not accuracies.any():
            missed.append(standing)
        elif separation > 0:
            separating.append(standing)
    return missed, sorted(separating, key=lambda standing: -round(standing.separation, 9))


def without_copies(results: Sequence[Result], stored_in: Sequence[str]) -> list[int]:
    """The places to keep. `stored_in` is each one's file if it is a stored result: only those can be copies."""
    kept = [index for index, file in enumerate(stored_in) if not file]
    copies = []
    for index, file in enumerate(stored_in):
        if file and any(_facts(results[index]) == _facts(results[other]) for other in kept):
            copies.append(file)
        elif file:
            kept.append(index)
    if copies:
        message = f"Counted once, since another input has the same model and scores: {named('file', copies)}."
        warnings.warn(message, MentatWarning, stacklevel=3)
    return sorted(kept)


def _facts(result: Result) -> tuple[object, ...]:
    scores = {question: means.get(ACCURACY.name) for question, means in result.question_scores.items()}
    run, signature = result.provenance, result.signature_parts
    asked = dict(run.condition), list(run.served_by), signature.shots, signature.judge
    wording = result.freeform if is_ungraded(result) else None
    return result.model, wording, result.data_digest, result.labels_digest, asked, scores
