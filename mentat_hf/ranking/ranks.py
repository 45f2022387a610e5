"""Many models on the same rows: their ranks, their pooled gaps, and the questions that tell them apart."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, filterfalse
from typing import NamedTuple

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
from mentat_hf.ranking import paper
from mentat_hf.ranking.comparison import lined_up, require_comparable
from mentat_hf.ranking.paper import GroupAccuracy, Inconsistency
from mentat_hf.results import Result, disambiguate
from mentat_hf.schema import PRIVATE
from mentat_hf.scoring.figures import (
    Deferring,
    PanelScores,
    Subject,
    asked_alike,
    config_names,
    later,
    merged_warnings,
    pooled_name,
    shared_config,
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
    margin_points: float | None
    audited: list[str]
    """The attributes that the verdict is about."""
    ungraded: int
    """Replies with no verdict from the judge, on any config."""
    accuracy_at_worst: float | None
    """With every ungraded reply wrong, which is what it is ranked by. None where no such reply could move it."""
    accuracy_at_best: float | None
    findings: list[Finding]
    """Its audit's, the gravest first."""
    categories_at_best: Mapping[str, float | None]
    """The upper end, for each category that has ungraded replies."""
    accuracy_published: Estimate | None
    """By the release's own answer key, where the ranking goes by the corrected one."""
    passed: bool | None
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
class Standings(Deferring):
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
    group_accuracy: list[GroupAccuracy]
    inconsistency: list[Inconsistency]


_BESIDE = "To show it without ranking it, pass it as --beside."


def rank_results(
    results: Sequence[Result], beside: Sequence[Result], bootstrap: Bootstrap, config: str | None
) -> Standings:
    results = _without_copies(results)
    answered, ungraded = list(filterfalse(paper.is_ungraded, results)), list(filter(paper.is_ungraded, results))
    # A model's open answers go by the same name as its choices, so they are matched before the names are set apart.
    places = [paper.choice_run_of(result, answered) for result in ungraded]
    renamed, ungraded = disambiguate([*answered, *beside]), disambiguate(ungraded)
    answered, beside = renamed[: len(answered)], renamed[len(answered) :]
    choice_runs = {one.model: answered[place] for one, place in zip(ungraded, places, strict=True) if place is not None}

    complete = [result for result in answered if _is_finished(result)]
    partial = [result for result in answered if not _is_finished(result)]
    if partial and not complete:
        causes = "; ".join(f"{result.model} {_unfinished(result)}" for result in partial[:5])
        raise InputError(f"None of these runs is complete, so there is nothing to rank: {causes}. Use `score`.")
    config = _config_to_rank(complete or ungraded, config)
    rows = {result.model: _row(result, config) for result in renamed}
    complete.sort(key=lambda result: (-_ranked_accuracy(rows[result.model]), result.model))
    try:
        require_comparable(complete, config)
    except InputError as error:
        raise InputError(f"{error} {_BESIDE}") from None
    for result in partial:
        _require_same_benchmark(result, complete[0])

    scores = _scores_by_question(complete, config)
    ranked = _with_ranks([rows[result.model] for result in complete], scores, bootstrap.seed) if complete else []
    standings = list(_question_standings(scores))
    separating = [question for question in standings if question.separation > 0]
    gaps, about_gaps = _pooled_gaps(complete, bootstrap)
    open_answers = [result for result in (*answered, *ungraded) if result.task != CHOICE]
    worded, about_wording = paper.inconsistencies(open_answers, choice_runs, config, bootstrap)
    shown = [*complete, *partial, *beside, *ungraded]
    about_models = _about_ranking(complete, partial, beside, config)
    return Standings(
        config=config,
        label_set=shown[0].label_set,
        models=[*ranked, *(rows[result.model] for result in partial)],
        beside=[rows[result.model] for result in beside],
        clinicians=next((model.clinicians.clinicians for model in ranked if model.clinicians), None),
        pooled_gaps=gaps,
        missed_by_all=[question for question in standings if not question.accuracy],
        separating=sorted(separating, key=lambda question: -round(question.separation, 9)),
        warnings=[*about_models, *about_gaps, *paper.about_groups(complete), *about_wording, *merged_warnings(shown)],
        results=shown,
        group_accuracy=later(lambda: paper.group_accuracies(complete, bootstrap)),
        inconsistency=worded,
    )


class _Scores(NamedTuple):
    questions: Mapping[str, QuestionRange]
    lowest: np.ndarray
    """Accuracy by model and question, with ungraded replies wrong. NaN where a model has none."""
    highest: np.ndarray


def _scores_by_question(results: Sequence[Result], config: str) -> _Scores:
    ranges = [question_ranges(Subject(result, config).part.question_scores) for result in results]
    known = {question: scores for of_model in ranges for question, scores in of_model.items()}
    questions, absent = in_natural_order(known), QuestionRange(ALL, 0, np.nan, np.nan)
    lowest = np.array([[of_model.get(question, absent).lowest for question in questions] for of_model in ranges])
    highest = np.array([[of_model.get(question, absent).highest for question in questions] for of_model in ranges])
    return _Scores({question: known[question] for question in questions}, lowest, highest)


def _with_ranks(models: Sequence[RankedModel], scores: _Scores, seed: int) -> list[RankedModel]:
    """They must come best first."""
    # Weighted by rows, so that a difference is that of the two reported scores.
    rows = [question.rows for question in scores.questions.values()]
    beats = clear_wins(scores.lowest * rows, seed, at_best=scores.highest * rows)
    accuracies, names = list(map(_ranked_accuracy, models)), [model.model for model in models]
    values = [1 + accuracies.index(accuracy) for accuracy in accuracies]
    return [
        replace(model, rank=Rank(value, min(value, int(best)), max(value, int(worst)), list(compress(names, beaten))))
        for model, value, best, worst, beaten in zip(models, values, *rank_ranges(beats), beats, strict=True)
    ]


def _question_standings(scores: _Scores) -> Iterator[QuestionStanding]:
    """Of the questions on which every model's accuracy is known. The models must come best first."""
    half = len(scores.lowest) // 2
    for (name, question), lowest, highest in zip(
        scores.questions.items(), scores.lowest.T, scores.highest.T, strict=True
    ):
        if (lowest == highest).all():
            separation = float(lowest[:half].mean() - lowest[-half:].mean()) if half else 0.0
            yield QuestionStanding(name, question.category, float(lowest.mean()), separation)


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


def _ranked_accuracy(model: RankedModel) -> float:
    """Ungraded replies count as wrong, or a model could come first on the few that its judge could read."""
    if model.accuracy.value is None:
        raise InputError(
            f"{model.model} has no accuracy to rank, since no right answers are known for its rows. Give them, as "
            "with --labels, or use `mentat compare` to set two such audits side by side."
        )
    return round(model.accuracy.value, 9)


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


def _row(result: Result, config: str) -> RankedModel:
    subject, audit = Subject.on(result, config), result.audit
    possible, panel = subject.ranges, subject.part.clinicians
    scores = {**subject.accuracies(result.label_set), **{name: ends.at_least for name, ends in possible.items()}}
    has_both = result.label_set == CORRECTED and set_of(result.benchmark).label_sets
    return RankedModel(
        model=result.model,
        accuracy=scores.pop(ALL, UNDEFINED),
        rank=None,
        complete=_is_finished(result),
        config=subject.config,
        categories=dict(sorted(scores.items())),
        verdict=audit.verdict if audit else None,
        passed=audit.passed if audit else None,
        clinicians=panel[ALL] if panel else None,
        signature=result.signature if subject.config == pooled_name(result) else str(subject.signature),
        margin_points=audit.margin_points if audit else None,
        audited=list(audit.attributes) if audit else [],
        ungraded=result.grading.ungraded if result.grading else 0,
        accuracy_at_worst=possible[ALL].lowest.value if ALL in possible else None,
        accuracy_at_best=possible[ALL].highest.value if ALL in possible else None,
        findings=audit.findings if audit else [],
        categories_at_best={name: ends.highest.value for name, ends in possible.items() if name != ALL},
        accuracy_published=subject.accuracies(PUBLISHED).get(ALL) if has_both and not possible else None,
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
    if not asked_alike([Subject(result, config) for result in recorded], "text_settings"):
        yield "The models were not all asked alike: the signatures show how their prompts or decoding differ."


def _pooled_gaps(results: Sequence[Result], bootstrap: Bootstrap) -> tuple[list[PooledGap], list[str]]:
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


def _without_copies(results: Sequence[Result]) -> list[Result]:
    """Only a stored result can be a copy, of another or of its run."""
    stored = [index for index, result in enumerate(results) if result.origin and result.table is None]
    facts = list(map(_facts, results)) if stored else []
    copies = [
        index
        for index in stored
        if any(facts[index] == of for other, of in enumerate(facts) if other < index or other not in stored)
    ]
    if copies:
        files = named("file", [results[index].origin for index in copies])
        message = f"Counted once, since another input has the same model and scores: {files}."
        warnings.warn(message, MentatWarning, stacklevel=5)
    return [result for index, result in enumerate(results) if index not in copies]


def _facts(result: Result) -> tuple[object, ...]:
    scores = {question: means.get(ACCURACY.name) for question, means in result.question_scores.items()}
    run, signature = result.provenance, result.signature_parts
    asked = dict(run.condition), list(run.served_by), signature.shots, signature.judge
    wording = result.freeform if paper.is_ungraded(result) else None
    return result.model, wording, result.data_digest, result.labels_digest, asked, scores
