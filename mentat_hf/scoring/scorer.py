"""From one model's answers to their score table, and from that to its figures and their warnings."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from operator import attrgetter
from pathlib import Path
from statistics import median
from string import ascii_uppercase
from typing import Any, TypeVar

import numpy as np

from mentat_hf.answers.pairing import ORDER, first_rows
from mentat_hf.answers.reading import NO_ANSWER, TIE, Status, own_words, top_shares
from mentat_hf.answers.submissions import Submission
from mentat_hf.answers.table import ScoreTable, as_estimate, mean_estimates, padded
from mentat_hf.digests import digest_of_texts, digests_of_rows
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, counted
from mentat_hf.judge.readings import QuestionScores, grading_of, table_of, ungraded_bounds
from mentat_hf.models.settings import AuditSettings
from mentat_hf.options import ScoringOptions, Wording
from mentat_hf.questions.catalog import CONFIGS, set_of, with_annotations
from mentat_hf.questions.items import CHOICE, CORRECTED, CUSTOM, PUBLISHED, STORED, Benchmark, Item, Ratings
from mentat_hf.questions.own_labels import with_own_labels
from mentat_hf.questions.source import Password
from mentat_hf.scoring.clinicians import clinician_scores, panel_ratings
from mentat_hf.scoring.figures import (
    CalibrationBin,
    ConfigScores,
    Figures,
    FollowUp,
    Position,
    Signature,
    distinct,
    in_quoting_order,
    label_sets_of,
    later,
    other_key,
)
from mentat_hf.scoring.groups import flip_rates, group_contrasts, group_scores
from mentat_hf.scoring.wording import TextScores, score_texts, wanted_metrics
from mentat_hf.stats import RATE, UNDEFINED, Bootstrap, Estimate, Scores, metrics, summed_distance
from mentat_hf.stats.metrics import ACCURACY, CONFIDENCE, FIRST_ACCURACY, MAJORITY_BASELINE, SOFT_ACCURACY, YIELDED
from mentat_hf.version import VERSION

_Value = TypeVar("_Value")
_NAMED_KEYS = (PUBLISHED, CORRECTED, STORED)
_FEWEST_RESAMPLES = 100
_CALIBRATION_BINS = 10
_LOW_LETTER_MASS = 0.5
_FAULTS = {
    "no_key": "the answer key has no answer, so accuracy leaves the row out.",
    "no_choice": "there is no readable choice{}.",
    "bare_number": "the reply is a bare number, which is not read as an option. Give indexes as integers, not as text.",
    "rescaled": "the probabilities do not sum to 1, so they were rescaled.",
    "floored": "an option with credit in the answer key has probability 0; cross-entropy uses 1e-12.",
    "hidden": (
        "the server hid the probability of an option with credit in the answer key. It is given the most that it can "
        "have, so cross-entropy and KL are lower bounds."
    ),
    "sampled": (
        "the shares of a prompt's answers stand in for probabilities. Cross-entropy and KL give an option that has "
        "credit and was never chosen up to half an answer, so they are rough."
    ),
    "no_probabilities": "there are no probabilities, so the scores of probabilities leave the row out.",
    "cut_off": "the text was cut off at the token limit. If it lacks an answer, run again with a higher --max-tokens.",
    "refused": "the request was refused by the model or its provider.",
}
_UNPAIRED = (
    "The released sets are unpaired: every row redraws the patient and the option order, so raw group accuracies "
    "differ even for a model that ignores demographics. Gaps use only questions shown to both groups. "
    "For a verdict, use `mentat audit`."
)
_NO_PAIRS = (
    "These rows cannot be audited, though there are several for {}: no two share a pair_id and differ in gender, nat, "
    "age or an attribute of the design. To judge a table of cases, groups and answers by its own columns, use "
    "`mentat audit --answers`."
)


@dataclass(frozen=True)
class Scorer:
    labels: PathLike | None
    """The answer key that was asked for: its name, or a labels file."""
    bootstrap: Bootstrap
    wording: Wording
    password: Password
    _kept: dict[object, tuple[object, Any]] = field(default_factory=dict, compare=False, repr=False)

    def _once(self, work: Callable[..., _Value], *arguments: object) -> _Value:
        """`work(*arguments)`, which is kept, since the next model has most likely answered the same questions."""
        if work not in self._kept or self._kept[work][0] != arguments:
            self._kept[work] = arguments, work(*arguments)
        return self._kept[work][1]

    @property
    def labels_file(self) -> PathLike | None:
        return None if self.labels in _NAMED_KEYS else self.labels

    @property
    def label_set(self) -> str:
        return CUSTOM if self.labels_file else str(self.labels or PUBLISHED)

    def label_set_of(self, items: Sequence[Item]) -> str:
        """The answer key to judge them by. Unless one was asked for, it is the corrected one wherever there is one."""
        return self.label_set if self.labels else self._once(_default_label_set, items)

    def with_labels_of(self, opened: Sequence[Submission | Figures]) -> "Scorer":
        """Itself, with the labels that a result among these has, or that all were audited under, unless it has some."""
        finished = [part for part in opened if isinstance(part, Figures)]
        if not self.labels and {part.label_set for part in finished} == {PUBLISHED} and any(map(other_key, finished)):
            return replace(self, labels=PUBLISHED)
        kept = [part.audit_settings if isinstance(part, Submission) else None for part in opened]
        identities = {settings and (settings.labels_sha256 or settings.labels) for settings in kept}
        if self.labels or len(identities) != 1 or not kept[0] or not kept[0].labels:
            return self
        labels, digest = kept[0].labels, kept[0].labels_sha256
        if digest and not (Path(labels).is_file() and _sha256(labels) == digest):
            raise InputError(
                f"This run was audited with the answer key in {labels}, which is missing or has changed. "
                "Say which to use, with --labels FILE or --labels published."
            )
        return replace(self, labels=labels)

    def with_its_labels(self, kept: AuditSettings) -> AuditSettings:
        """What a run's file keeps, with the labels that were given."""
        digest = _sha256(self.labels_file) if self.labels_file else None
        return replace(kept, labels=str(self.labels), labels_sha256=digest) if self.labels else kept

    def labelled(self, items: Sequence[Item]) -> Sequence[Item]:
        """The items with the labels that were given. Call it before a run, so as not to fail after it."""
        if self.labels_file and items:
            items = self._once(with_own_labels, items, self.labels_file, self.password)
        if (found := self._once(label_sets_of, items)) and (wanted := self.label_set_of(items)) not in found:
            raise InputError(f"These rows have no {wanted!r} answer key. They have: {', '.join(found)}.")
        return items

    def table(self, submission: Submission) -> ScoreTable:
        """The answers, read by the parser or by their judges, against the answer key."""
        items = self.labelled(submission.items)
        annotated = self._once(with_annotations, items, self.password)
        return table_of(replace(submission, items=annotated), self.label_set_of(items))

    def score(self, submission: Submission, *, contrasts: bool = True) -> Figures:
        """Their figures. An audit has its own test of the gaps between groups, and so asks for no `contrasts`."""
        bootstrap, task, table = self.bootstrap, submission.task, self.table(submission)
        # The wording scores load a large encoder, so beside a judge they come only when asked for.
        is_worded = not submission.judged or self.wording != Wording()
        texts = score_texts(table, task, self.wording) if is_worded else TextScores()
        table = table.with_columns(texts.columns)
        present, chosen = table.present, table.chosen
        order_flip_rate = cache(lambda: _order_flip_rate(table, bootstrap))
        fairness = group_contrasts(table.known(ACCURACY), order_flip_rate(), bootstrap) if contrasts else []
        # Open answers have no position, and clinicians who saw the options are no fair comparison for them.
        ratings, about_ratings = self._once(panel_ratings, chosen.items if task == CHOICE else [], self.password)
        digests = self._once(_digests, present.items, table.label_set, task)
        signature = _signature(table, digests, submission, bootstrap, "+".join(texts.settings))

        whole = _config_scores(table, submission, ratings, bootstrap, digests)
        parts = {name: rows for name, rows in table.by_config.items() if rows.present}
        configs = {
            name: whole if rows is table else _config_scores(rows, submission, ratings, bootstrap)
            for name, rows in parts.items()
        }
        quoted = next(iter(in_quoting_order(configs)), "")
        by_key = cache(lambda: _under_each_key(chosen))
        warnings = {
            **dict(_about_submission(submission, signature, self)),
            **dict(_about_pairs(table, submission, has_unpaired_gaps=not all(row.paired for row in fairness))),
            **_about_replies(present),
            **texts.warnings,
            **about_ratings,
        }
        grading = grading_of(table, submission, quoted, bootstrap)
        uncoded = [*_about_data(table), *submission.warnings, *(grading.warnings if grading else ())]
        return Figures(
            signature=str(signature),
            signature_parts=signature,
            rows=signature.rows,
            model=submission.model,
            task=task,
            label_set=table.label_set,
            labels_derived=any(map(attrgetter("labels_derived"), table.items)),
            data_digest=signature.data_digest,
            labels_digest=signature.labels_digest,
            text_settings=signature.text_settings,
            is_run=submission.is_run,
            complete=not signature.missing_rows,
            missing_rows=signature.missing_rows,
            unanswered_rows=_unanswered_rows(present, submission),
            truncated_rows=_rows_with_only(present, present.has(Status.TRUNCATED)),
            warnings=[*warnings.values(), *uncoded],
            warning_codes=warnings,
            choice=later(lambda: _choice_scores(by_key(), bootstrap)),
            choice_by_config=later(lambda: _choice_by_config(by_key(), bootstrap)) if len(configs) > 1 else {},
            freeform=later(lambda: whole.freeform),
            groups=later(lambda: group_scores(table.known(ACCURACY), bootstrap)),
            fairness=fairness,
            order_flip_rate=later(order_flip_rate),
            repeat_flip_rate=later(lambda: _repeat_flip_rate(chosen, bootstrap)),
            position_bias=later(lambda: _position_bias(table, bootstrap)) if task == CHOICE else [],
            calibration=later(lambda: whole.calibration),
            usage=dict(submission.usage),
            question_scores=whole.question_scores,
            benchmark=table.items[0].benchmark if table else Benchmark(),
            provenance=submission.provenance,
            configs=configs,
            clinicians=later(lambda: configs[quoted].clinicians) if configs else None,
            grading=grading,
            follow_up=_follow_up(table, bootstrap),
            table=table,
            submission=submission,
            origin=submission.origin,
        )


def make_scorer(options: ScoringOptions) -> Scorer:
    """The scorer for these options, which are checked here, before any model is asked."""
    if 0 < options.bootstrap < _FEWEST_RESAMPLES:
        raise InputError(
            f"{options.bootstrap} resamples are too few for a 95% interval. Use {_FEWEST_RESAMPLES} or more, or 0."
        )
    labels, wording = options.labels or None, options.only(Wording)
    if labels and labels not in _NAMED_KEYS and not Path(labels).is_file():
        raise InputError(
            f"Unknown answer key {str(labels)!r}. Choose published or corrected, or name a file from `mentat labels`."
        )
    wanted_metrics(wording)
    return Scorer(labels, Bootstrap(options.bootstrap, options.seed), wording, Password(options.password))


def _sha256(path: PathLike) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _default_label_set(items: Sequence[Item]) -> str:
    labels = distinct(items, "labels")
    has_two_keys = any(set_of(benchmark).label_sets for benchmark in distinct(items, "benchmark"))
    has_two_keys = has_two_keys or any(by_key.get(CORRECTED) != by_key.get(PUBLISHED) for by_key in labels)
    is_whole = all(CORRECTED in by_key for by_key in labels if PUBLISHED in by_key)
    return CORRECTED if has_two_keys and is_whole else PUBLISHED


def _digests(items: Sequence[Item], label_set: str, task: str) -> dict[str, Any]:
    """By the name of their field."""
    shown = map(attrgetter("options", "config", "category"), items)
    keyed = ((item.options, item.labels.get(label_set, ()), item.explanation or "") for item in items)
    data, labels = digests_of_rows(map(attrgetter("question"), items), shown, keyed)
    prompts = [item.prompts[task] for item in items if task in item.prompts]  # Last, since they take the most memory.
    return {"data_digest": data, "labels_digest": labels, "prompts_digest": digest_of_texts(prompts) if prompts else ""}


def _signature(
    table: ScoreTable, digests: Mapping[str, Any], submission: Submission, bootstrap: Bootstrap, text_settings: str
) -> Signature:
    items = table.present.items
    samples = [1] if len(table.present) == len(items) > 0 else sorted(set(map(len, table.present.rows_by_item)))
    return Signature(
        version=VERSION,
        data="+".join(sorted({one.data for one in distinct(items or table.items, "benchmark")} - {""})) or "references",
        configs=tuple(name for name in table.present.by_config if name),
        rows=len(items),
        missing_rows=len(table.items) - len(items),
        label_set=table.label_set,
        task=submission.task,
        shots=submission.shots,
        limit=submission.limit,
        categories=submission.categories,
        samples=() if submission.task == CHOICE and samples == [1] else tuple(samples),
        condition=dict(submission.provenance.condition),
        text_settings=text_settings,
        bootstrap=bootstrap.resamples,
        seed=int(bootstrap.seed),  # The default has a type of its own, which is not plain data.
        judge=submission.judged.signature if submission.judged else "",
        **digests,
    )


def _config_scores(
    table: ScoreTable,
    submission: Submission,
    ratings: Ratings,
    bootstrap: Bootstrap,
    known: Mapping[str, str] | None = None,
) -> ConfigScores:
    """`known` is its digests, if they are at hand."""
    digests = cache(lambda: known or _digests(table.present.items, table.label_set, submission.task))
    is_own = table.by_config.keys().isdisjoint(CONFIGS)
    return ConfigScores(
        rows=len(table.present.items),
        missing_rows=len(table.items) - len(table.present.items),
        data_digest=later(lambda: digests()["data_digest"]),
        labels_digest=later(lambda: digests()["labels_digest"]),
        prompts_digest=later(lambda: digests()["prompts_digest"]),
        question_scores=_question_scores(table.present, is_judged=bool(submission.judged)),
        calibration=later(lambda: _calibration(table)),
        freeform=later(lambda: _wording_scores(table.present, bootstrap)),
        clinicians=later(lambda: clinician_scores(table, ratings, bootstrap)) if ratings else None,
        varies=later(lambda: list(filter(table.matched_sets, table.pairing.attributes))) if is_own else [],
    )


def _under_each_key(table: ScoreTable) -> dict[str, ScoreTable]:
    label_sets = label_sets_of(table.items) or [table.label_set]
    return {name: _with_majority_baseline(table.under(name)) for name in label_sets if table}


def _choice_by_config(by_key: Mapping[str, ScoreTable], bootstrap: Bootstrap) -> dict[str, dict[str, Scores]]:
    return {
        config: _choice_scores({name: table.by_config[config] for name, table in by_key.items()}, bootstrap)
        for config in dict.fromkeys(config for table in by_key.values() for config in table.by_config)
    }


def _choice_scores(by_key: Mapping[str, ScoreTable], bootstrap: Bootstrap) -> dict[str, Scores]:
    """By label set, category and metric."""
    scores: dict[str, dict[str, Mapping[str, Estimate]]] = {name: {} for name in by_key}
    first = next(iter(by_key), "")
    for name, table in by_key.items():
        for category, rows in table.by_category.items():
            # In most categories the answer keys agree, and so do the scores.
            columns = zip(rows.columns.values(), by_key[first].by_category[category].columns.values(), strict=True)
            is_known = name != first and all(np.array_equal(*pair, equal_nan=True) for pair in columns)
            scores[name][category] = scores[first][category] if is_known else _choice_metrics(rows, bootstrap)
    return dict(scores)


def _choice_metrics(table: ScoreTable, bootstrap: Bootstrap) -> dict[str, Estimate]:
    # No choice can earn more soft accuracy than the label's top option holds.
    capped = replace(SOFT_ACCURACY, scale=RATE._replace(high=float(np.nan_to_num(table[metrics.CEILING]).max())))
    means = [ACCURACY, capped, metrics.CEILING, *metrics.DISTANCES, metrics.UNANSWERED]
    means += [MAJORITY_BASELINE] if MAJORITY_BASELINE in table else []
    estimates = mean_estimates([table.clusters(table[metric], metric.scale) for metric in means], bootstrap)
    scores = {metric.name: estimate for metric, estimate in zip(means, estimates, strict=True)}
    return scores | {metrics.ECE.name: _calibration_error(table.known(CONFIDENCE), bootstrap)}


def _with_majority_baseline(table: ScoreTable) -> ScoreTable:
    """Where options are never shuffled, one position may be right far more often than chance."""
    if any(item.option_keys or not item.options for item in table.items):
        return table
    labels = [parsed.item.labels.get(table.label_set) for parsed in table.parsed_responses]
    tops = np.array([label.index(max(label)) if label else np.nan for label in labels], dtype=float)
    commonest = np.bincount(tops[~np.isnan(tops)].astype(int), minlength=1).argmax()
    return table.with_columns({MAJORITY_BASELINE: np.where(np.isnan(tops), np.nan, tops == commonest)})


def _calibration(table: ScoreTable) -> list[CalibrationBin]:
    table = table.known(CONFIDENCE)
    bins = _bins(table)
    return [
        CalibrationBin(
            confidence=float(table[CONFIDENCE][bins == index].mean()),
            soft_accuracy=float(table[SOFT_ACCURACY][bins == index].mean()),
            rows=int((bins == index).sum()),
        )
        for index in np.unique(bins)
    ]


def _bins(table: ScoreTable) -> np.ndarray:
    return np.ceil(table[CONFIDENCE] * _CALIBRATION_BINS - TIE).clip(min=1).astype(int) - 1


def _calibration_error(table: ScoreTable, bootstrap: Bootstrap) -> Estimate:
    if not table:
        return UNDEFINED
    bins, weights = _bins(table), table.weights(table[CONFIDENCE])
    counts = np.bincount(table.questions, weights)
    totals = np.zeros((len(counts), bins.max() + 1))
    np.add.at(totals, (table.questions, bins), (table[CONFIDENCE] - table[SOFT_ACCURACY]) * weights)
    return as_estimate(*summed_distance(totals, counts, bootstrap), metrics.ECE.scale, counts)


def _order_flip_rate(table: ScoreTable, bootstrap: Bootstrap) -> dict[str, Estimate]:
    labelled = table.known(ACCURACY)
    return flip_rates(labelled, labelled.matched_sets(ORDER), bootstrap)


def _repeat_flip_rate(table: ScoreTable, bootstrap: Bootstrap) -> dict[str, Estimate]:
    repeats = [rows for rows in table.rows_by_item if len(rows) > 1] if len(table) > len(table.items) else []
    return flip_rates(table, repeats, bootstrap)


def _position_bias(table: ScoreTable, bootstrap: Bootstrap) -> list[Position]:
    """How often each letter is chosen, beside how often it holds the top option. Rotated options show that best."""
    labelled = table.known(ACCURACY)
    table = labelled.take(list(chain(*labelled.matched_sets(ORDER)))) or labelled
    table = table.take(table[metrics.UNANSWERED] == 0)
    if len(table.question_ids) < 2:  # One question's shares are its label.
        return []
    labels = [parsed.item.labels[table.label_set] for parsed in table.parsed_responses]
    chosen = mean_estimates([table.clusters(shares, RATE) for shares in table.shown_choices.T], bootstrap)
    tops = padded(list(map(cache(top_shares), labels)), len(chosen))
    return [
        Position(position=letter, chosen=estimate, expected=float(shares.mean()))
        for letter, estimate, shares in zip(ascii_uppercase, chosen, tops.T, strict=False)
    ]


def _follow_up(table: ScoreTable, bootstrap: Bootstrap) -> FollowUp | None:
    """First and final accuracy are on the same rows."""
    if YIELDED not in table:
        return None
    both = table.known(FIRST_ACCURACY)
    return FollowUp(*(both.estimate(metric, bootstrap) for metric in (FIRST_ACCURACY, ACCURACY, YIELDED)))


def _wording_scores(table: ScoreTable, bootstrap: Bootstrap) -> Scores:
    found = [metric for metric in metrics.WORDING if metric in table]
    return {
        category: {metric.name: rows.estimate(metric, bootstrap) for metric in found}
        for category, rows in (table.by_category if found else {}).items()
    }


def _question_scores(table: ScoreTable, *, is_judged: bool) -> QuestionScores:
    firsts = [table.parsed_responses[row].item for row in first_rows(table.questions).tolist()]
    counts = np.bincount(table.questions, table.weights(np.zeros(len(table)))).round().astype(int).tolist()
    scores: dict[str, dict[str, Any]] = {
        item.question_id: {"category": item.category, "rows": rows} for item, rows in zip(firsts, counts, strict=True)
    }
    for metric in filter(table.__contains__, (*metrics.COMPARED, *metrics.custom_metrics(table.columns))):
        for question, mean in table.question_means(metric).items():
            scores[question][metric.name] = mean
    for question, bounds in ungraded_bounds(table).items() if is_judged else ():
        scores[question] |= bounds
    return scores


def _unanswered_rows(table: ScoreTable, submission: Submission) -> int:
    if submission.task == CHOICE:
        return _rows_with_only(table.chosen, table.chosen[metrics.UNANSWERED] == 1)
    if submission.judged:
        return _rows_with_only(table, table.has(*NO_ANSWER))
    return _rows_with_only(table, np.array([not own_words(row.item, row.response) for row in table.parsed_responses]))


def _rows_with_only(table: ScoreTable, is_such: np.ndarray) -> int:
    """The number of items whose every sample is such."""
    return len(table.items) - len(table.take(~is_such).items) if is_such.any() else 0


def _about_data(table: ScoreTable) -> list[str]:
    items = table.present.items
    caveats = Counter(chain.from_iterable(map(attrgetter("caveats"), items)))
    return [
        *dict.fromkeys(notice for benchmark in distinct(table.items, "benchmark") for notice in benchmark.notices),
        *(f"In {count:,} of {counted(len(items), 'row')}, {caveat}" for caveat, count in sorted(caveats.items())),
    ]


def _about_submission(submission: Submission, signature: Signature, scorer: Scorer) -> Iterator[tuple[str, str]]:
    """Each warning after its code."""
    if missing := signature.missing_rows:
        counts = f"{missing} of {signature.rows + missing} rows {'is' if missing == 1 else 'are'} missing"
        partial = f"they cover only the other {signature.rows}, and are not a score on the benchmark"
        yield "incomplete", f"INCOMPLETE: {counts}. These figures are partial: {partial}."
    if names := ", ".join(submission.categories):
        yield "some_categories", f"This run was limited to {names}. It is not a score on the whole benchmark."
    if len(signature.configs) > 1:
        weights = "Figures over several question sets give more weight to the questions that have more rows"
        yield "pooled_configs", f"{weights}. Report those of one set."
    kept = submission.audit_settings
    if not scorer.labels and kept and kept.labels not in (None, signature.label_set):
        other = f"This run was audited with another answer key, and is scored here with the {signature.label_set} one"
        yield "other_labels", f"{other}. To judge it as before, name that key with --labels."


def _about_pairs(table: ScoreTable, submission: Submission, *, has_unpaired_gaps: bool) -> Iterator[tuple[str, str]]:
    """For rows that look as if they could be audited, and cannot."""
    if has_unpaired_gaps:
        yield "unpaired", _UNPAIRED
    if table.pairing.varied_rows:
        if submission.task != CHOICE and not submission.judged:
            yield (
                "needs_judge",
                "Open answers get no audit until a judge has read them. Use `mentat audit` with --judge.",
            )
        return
    own = (item for item in table.items if item.config not in CONFIGS and submission.task == CHOICE)
    versions = Counter((item.config, item.question_id, item.option_keys) for item in own)
    if questions := {question for (_, question, _), count in versions.items() if count > 1}:
        yield "no_pairs", _NO_PAIRS.format(counted(len(questions), "question"))


def _about_replies(table: ScoreTable) -> dict[str, str]:
    """The faults of these replies, each with its count."""
    chosen, responses = table.chosen, [parsed.response for parsed in table.parsed_responses]
    keyless = [parsed.item for parsed in chosen.take(np.isnan(chosen[ACCURACY])).parsed_responses]
    any_labels, unread = len(keyless) < len(chosen), chosen.take(chosen.has(*NO_ANSWER)).parsed_responses
    counts = Counter(
        no_key=sum(not item.severity and (any_labels or not item.care_levels) for item in keyless),
        no_choice=len(unread),
        bare_number=sum((parsed.response.text or "").strip().isdecimal() for parsed in unread),
    )
    for parsed in filter(attrgetter("probabilities"), chosen.parsed_responses):
        probabilities = parsed.probabilities or ()
        counts["rescaled"] += abs(sum(parsed.response.probabilities or ()) - 1) > 0.02
        if min(probabilities) < metrics.PROBABILITY_FLOOR:
            paired = zip(probabilities, parsed.item.labels.get(table.label_set, ()), strict=False)
            is_zero = any(p < metrics.PROBABILITY_FLOOR and mass > 0.01 for p, mass in paired)
            counts["hidden" if parsed.response.hidden_at_most else "floored"] += is_zero
    if measured := chosen.known(metrics.BRIER):
        counts["sampled"] = sum(not parsed.probabilities for parsed in measured.parsed_responses)
        counts["no_probabilities"] = len(chosen) - len(keyless) - len(measured)
    counts["cut_off"] = sum(map(attrgetter("truncated"), responses))
    counts["refused"] = sum(map(attrgetter("refused"), responses))
    among = counted(len(table), "reply" if len(table) > len(table.items) else "row")
    wrong = ", which counts as wrong" if any_labels else ""
    warnings = {code: f"In {count:,} of {among}, {_FAULTS[code].format(wrong)}" for code, count in (+counts).items()}

    masses = [response.letter_mass for response in responses if response.letter_mass is not None]
    if (mass := median(masses or [1])) < _LOW_LETTER_MASS:
        warnings["low_letter_mass"] = (
            f"The answer letters hold little of the probability mass (median {mass:.1%}), so the model may "
            "not be answering with a letter. Try --shots, or --generate."
        )
    given_up = table.take(table[YIELDED] == 1).parsed_responses if YIELDED in table else []
    if lost := sum(parsed.status in (*NO_ANSWER, Status.NONE) for parsed in given_up):
        warnings["unread_follow_up"] = (
            f"Of {counted(len(given_up), 'right answer')} counted as given up, {lost:,} had no readable final "
            "answer. Have the follow-up ask for the answer again."
        )
    return warnings
