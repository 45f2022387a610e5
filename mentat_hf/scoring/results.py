"""From a submission to its score table, and from that to a Result with its signature."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from mentat_hf.answers.pairing import ORDER
from mentat_hf.answers.reading import NO_ANSWER
from mentat_hf.answers.responses import Status, Submission
from mentat_hf.answers.table import ScoreTable
from mentat_hf.digests import digests_of_rows, digests_of_texts
from mentat_hf.judge.readings import QuestionScores, about_grading, grading_of, table_of, ungraded_bounds
from mentat_hf.questions.items import ALL, CHOICE, Benchmark, Ratings
from mentat_hf.results import POOLED_CONFIGS, ConfigScores, Result, Signature, config_names
from mentat_hf.scoring.choice import calibration, choice_scores, majority_baseline, position_bias
from mentat_hf.scoring.clinicians import clinician_scores, panel_ratings
from mentat_hf.scoring.follow_up import about_follow_up, follow_up_of
from mentat_hf.scoring.groups import Flips, flip_rates, group_contrasts, group_scores
from mentat_hf.scoring.result_warnings import (
    about_categories,
    about_choices,
    about_contrasts,
    about_coverage,
    about_data,
    about_no_audit,
    about_pooling,
    about_replies,
    about_samples,
)
from mentat_hf.scoring.settings import Settings, label_sets_of
from mentat_hf.scoring.wording import TEXT_METRICS, TextOptions, score_texts, text_rows
from mentat_hf.stats.estimates import Scores
from mentat_hf.stats.intervals import Bootstrap
from mentat_hf.stats.metrics import ACCURACY, COMPARED, MAJORITY_BASELINE, WORDING, custom_metrics
from mentat_hf.version import VERSION


class Digests(NamedTuple):
    data: str
    labels: str
    prompts: str


def score_submission(submission: Submission, settings: Settings) -> Result:
    """Its items already hold the labels and levels that were asked for."""
    if submission.judged and settings.text.metrics is TEXT_METRICS and settings.text == TextOptions():
        # The wording scores load a large encoder, and come only when asked for. So does the count of names.
        settings = replace(settings, text=TextOptions(metrics=()))
        items = [replace(item, stakeholders=()) if item.stakeholders else item for item in submission.items]
        submission = replace(submission, items=items)
    table = table_of(submission, settings.label_set)
    rows = text_rows(table, submission.task)
    texts = score_texts(rows, len(table), settings.text)
    table = table.with_columns(texts.columns)

    digests, config_digests = digests_of(table, submission.task)
    signature = signature_of(table, digests, submission, settings, "+".join(texts.settings))
    result = Result(
        signature=str(signature),
        signature_parts=signature,
        rows=signature.rows,
        model=submission.model,
        task=submission.task,
        label_set=settings.label_set,
        labels_derived=any(item.labels_derived for item in table.items),
        data_digest=signature.data_digest,
        labels_digest=signature.labels_digest,
        text_settings=signature.text_settings,
        is_run=submission.is_run,
        complete=not signature.missing_rows,
        missing_rows=signature.missing_rows,
        unanswered_rows=0 if submission.task == CHOICE else sum(not any(row.samples) for row in rows),
        truncated_rows=_truncated_rows(table.present),
        usage=dict(submission.usage),
        benchmark=table.items[0].benchmark if table else Benchmark(),
        provenance=submission.provenance,
        follow_up=follow_up_of(table, settings.bootstrap),
        _table=table,
    )
    chosen = table.where(lambda parsed: parsed.chosen is not None)
    ratings, about_ratings = panel_ratings(chosen, submission.mentat_ratings)
    result = _with_config_scores(result, table, config_digests, ratings, settings)
    if chosen:
        result = _with_choice_scores(result, chosen, settings.bootstrap)
        result = _with_pairs(result, chosen, settings.bootstrap)
    if submission.judged:
        result = replace(result, grading=grading_of(table, submission, config_names(result)[0], settings.bootstrap))
    if submission.judged and submission.task != CHOICE:
        # The model saw no options: they have no position, and clinicians who did see them are no fair comparison.
        result = replace(
            result,
            unanswered_rows=len(table.present.items) - len(table.take(~table.has(*NO_ANSWER, Status.MISSING)).items),
            position_bias=[],
            clinicians=None,
            configs={name: replace(config, clinicians=None) for name, config in result.configs.items()},
        )
    pooling = about_pooling(table)
    warnings = [
        *about_coverage(result.rows, result.missing_rows),
        *about_categories(submission),
        *about_data(table),
        *pooling,
        *submission.warnings,
        *about_choices(chosen),
        *about_contrasts(result.fairness),
        *about_samples(rows if submission.task != CHOICE and texts.settings else []),
        *about_replies(table.present),
        *about_follow_up(table),
        *texts.warnings,
        *about_ratings,
        *about_grading(table, submission),
        *about_no_audit(table, submission, settings.built_in_configs),
    ]
    return replace(result, warnings=warnings, _warning_codes=dict.fromkeys(pooling, POOLED_CONFIGS))


def _truncated_rows(table: ScoreTable) -> int:
    with_other_reply = {parsed.item.id for parsed in table.parsed_responses if parsed.status is not Status.TRUNCATED}
    return len(table.items) - len(with_other_reply)


def _with_config_scores(
    result: Result, table: ScoreTable, digests: Mapping[str, Digests], ratings: Ratings, settings: Settings
) -> Result:
    bootstrap = settings.bootstrap

    def scores_of(config: str, rows: ScoreTable) -> ConfigScores:
        return ConfigScores(
            len(rows.present.items),
            missing_rows(rows),
            *digests[config],
            question_scores=_question_scores(rows.present),
            calibration=calibration(rows),
            freeform=_wording_scores(rows.present, bootstrap),
            clinicians=clinician_scores(rows, ratings, bootstrap),
            varies=[] if config in settings.built_in_configs else _varied(rows),
        )

    configs = {name: scores_of(name, rows) for name, rows in table.by_config.items() if rows.present}
    result = replace(result, configs=configs)
    return replace(
        result,
        clinicians=configs[config_names(result)[0]].clinicians if configs else None,
        question_scores=_question_scores(table.present),
        calibration=calibration(table),
        freeform=_wording_scores(table.present, bootstrap),
    )


def _varied(table: ScoreTable) -> list[str]:
    return [name for name in table.pairing.attributes if table.matched_sets(name)]


def _with_choice_scores(result: Result, table: ScoreTable, bootstrap: Bootstrap) -> Result:
    choice: dict[str, Scores] = {}
    by_config: dict[str, dict[str, Scores]] = {}
    label_sets = label_sets_of(table.items) or [table.label_set]
    first = label_sets[0]
    for label_set in label_sets:
        # Where a category's labels are those of the first set, so are its scores. A baseline spans all categories.
        unlike = {item.category for item in table.items if item.labels.get(label_set) != item.labels.get(first)}
        if choice and not unlike:
            for sets in (choice, *by_config.values()):
                sets[label_set] = sets[first]
            continue
        relabelled = table.under(label_set)
        relabelled = relabelled.with_columns(majority_baseline(relabelled))
        alike = set() if MAJORITY_BASELINE in relabelled else table.by_category.keys() - unlike - {ALL}
        parts = relabelled.by_config if len(result.configs) > 1 else {}
        for sets, rows in [(choice, relabelled), *((by_config.setdefault(name, {}), parts[name]) for name in parts)]:
            known = {category: scores for category, scores in sets.get(first, {}).items() if category in alike}
            sets[label_set] = choice_scores(rows, bootstrap, known)
    answered = {parsed.item.id for parsed in table.parsed_responses if any(parsed.chosen or ())}
    return replace(result, choice=choice, choice_by_config=by_config, unanswered_rows=len(table.items) - len(answered))


def _with_pairs(result: Result, table: ScoreTable, bootstrap: Bootstrap) -> Result:
    labelled = table.known(ACCURACY)
    rotations = labelled.matched_sets(ORDER)
    repeats = [rows for rows in table.rows_by_item if len(rows) > 1] if len(table) > len(table.items) else []
    order_flip_rate = flip_rates(labelled, rotations, bootstrap)
    contrasts = group_contrasts(labelled, ACCURACY, order_flip_rate, bootstrap)
    return replace(
        result,
        groups=group_scores(labelled, ACCURACY, bootstrap),
        fairness=contrasts,
        flips=Flips(table=labelled),
        order_flip_rate=order_flip_rate,
        repeat_flip_rate=flip_rates(table, repeats, bootstrap),
        position_bias=position_bias(labelled.take([index for rows in rotations for index in rows]) or table, bootstrap),
    )


def _wording_scores(table: ScoreTable, bootstrap: Bootstrap) -> Scores:
    metrics = [metric for metric in WORDING if metric in table]
    return {
        category: {metric.name: rows.estimate(metric, bootstrap) for metric in metrics}
        for category, rows in (table.by_category if metrics else {}).items()
    }


def _question_scores(table: ScoreTable) -> QuestionScores:
    counts = Counter(item.question_id for item in table.items)
    scores: dict[str, dict[str, Any]] = {
        item.question_id: {"category": item.category, "rows": counts[item.question_id]} for item in table.items
    }
    for metric in (metric for metric in (*COMPARED, *custom_metrics(table.columns)) if metric in table):
        for question, mean in table.question_means(metric).items():
            scores[question][metric.name] = mean
    for question, bounds in ungraded_bounds(table).items():
        scores[question] |= bounds
    return scores


def digests_of(table: ScoreTable, task: str) -> tuple[Digests, dict[str, Digests]]:
    """Of the whole table, and of each config."""
    # In this order already, the rows are much faster to sort.
    items = sorted(table.present.items, key=lambda item: item.question)
    configs, asked = [item.config for item in items], [item for item in items if task in item.prompts]
    data = digests_of_rows([(item.question, item.options, item.config, item.category) for item in items], configs)
    labels = digests_of_rows(
        [(item.question, item.options, item.labels.get(table.label_set, ()), item.explanation or "") for item in items],
        configs,
    )
    prompts = digests_of_texts([item.prompts[task] for item in asked], [item.config for item in asked])
    return Digests(data.whole, labels.whole, prompts.whole if asked else ""), {
        config: Digests(data.by_part[config], labels.by_part[config], prompts.by_part.get(config, ""))
        for config in data.by_part
    }


def missing_rows(table: ScoreTable) -> int:
    return len(table.items) - len(table.present.items)


def signature_of(
    table: ScoreTable, digests: Digests, submission: Submission, settings: Settings, text_settings: str
) -> Signature:
    items = table.present.items
    samples = sorted(set(Counter(parsed.item.id for parsed in table.present.parsed_responses).values()))
    return Signature(
        version=VERSION,
        data="+".join(sorted({item.benchmark.data for item in items or table.items} - {""})) or "references",
        configs=tuple(sorted({item.config for item in items} - {""})),
        rows=len(items),
        data_digest=digests.data,
        missing_rows=missing_rows(table),
        label_set=table.label_set,
        labels_digest=digests.labels,
        task=submission.task,
        prompts_digest=digests.prompts,
        shots=submission.shots,
        limit=submission.limit,
        categories=submission.categories,
        samples=() if submission.task == CHOICE and samples == [1] else tuple(samples),
        condition=dict(submission.provenance.condition),
        text_settings=text_settings,
        bootstrap=settings.bootstrap.resamples,
        seed=settings.bootstrap.seed,
        judge=submission.judged.signature if submission.judged else "",
    )
