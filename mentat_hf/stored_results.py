"""Results that were saved with --json: one, a list, or a comparison's two."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from itertools import combinations
from typing import Any, Literal, NamedTuple

import numpy as np

from hbt_pyro.tables import read_text
from mentat_hf import migrations
from mentat_hf.answers.opening import ReadOptions, files_in, is_stored_result, read, read_files
from mentat_hf.answers.responses import Submission
from mentat_hf.auditing.record import CONCERN, Audit, Finding, Groups, gravest_first, set_name, worst
from mentat_hf.errors import InputError
from mentat_hf.judge.readings import bound_keys
from mentat_hf.questions.items import ALL, Benchmark
from mentat_hf.results import POOLED_CONFIGS, RESULT_FORMAT, Result, Signature, whole_of
from mentat_hf.schema import PRIVATE, Format
from mentat_hf.stats.group_test import set_gaps
from mentat_hf.stats.metrics import (
    ACCURACY,
    BRIER,
    CEILING,
    COMPARED,
    CROSS_ENTROPY,
    ECE,
    METRICS,
    SOFT_ACCURACY,
    custom_metrics,
)

RESULT = Format(
    "result",
    RESULT_FORMAT,
    Result,
    "It is not a whole result: score the predictions again.",
    migrations.ungraded_bounds,
)
_KEYS = [part.name for part in fields(Result) if part.metadata != PRIVATE]
# Left to their defaults, these would turn a damaged result into a complete one. Later keys may be absent.
_REQUIRED_KEYS = _KEYS[: _KEYS.index("question_scores") + 1]
# Format 1 stores a warning's text alone. This is each wording that a release has stored, with its code.
_STORED_WARNING_CODES = {
    "Figures pooled over several configs weigh each question by its number of variants. Quote one config's.": (
        POOLED_CONFIGS
    ),
    "Figures over several question sets give more weight to the questions that have more rows. "
    "Report those of one set.": POOLED_CONFIGS,
}
_IN_EVERY_GROUP = {metric.name for metric in (ACCURACY, SOFT_ACCURACY, CEILING, CROSS_ENTROPY, BRIER, ECE)}
_REPORT_KEY = re.compile(r'"missed_by_all"|"differences"\s*:\s*\[')

Opened = Submission | Result


class Sourced(NamedTuple):
    content: Opened
    origin: str
    """The name of its file; empty if it came from Python."""


def open_one(given: Any, options: ReadOptions) -> Opened:
    """One model's answers, or its finished result."""
    if isinstance(given, Result):
        return given
    if not is_stored_result(given):
        return read(given, options)
    first, *others = read_results(str(given), read_text(given))
    if others:
        raise InputError(f"{given} holds {len(others) + 1} results. Open each with Result.from_dict().")
    return first


def open_each(inputs: Iterable[Any], options: ReadOptions, *, join: bool = False) -> list[Sourced]:
    """One for each model in these files, folders and Python values, which come one by one or in lists."""
    given = [part for entry in inputs for part in (entry if _is_list_of_models(entry) else [entry])]
    files = files_in(part for part in given if isinstance(part, str | os.PathLike))
    # The models of a ranking or comparison that lies in a folder would count again under other names.
    stored = [
        file
        for file, is_named in files.items()
        if not join and is_stored_result(file) and (is_named or not _REPORT_KEY.search(read_text(file)))
    ]
    answers = read_files({file: files[file] for file in files if file not in stored}, options, join=join)
    opened = [Sourced(open_one(part, options), "") for part in given if not isinstance(part, str | os.PathLike)]
    opened += [Sourced(result, str(file)) for file in stored for result in read_results(str(file), read_text(file))]
    opened += [Sourced(submission, submission.origin) for submission in answers]
    order = ["", *map(str, files)]
    return sorted(opened, key=lambda entry: order.index(entry.origin))


def _is_list_of_models(given: Any) -> bool:
    is_one_model = isinstance(given, str) or hasattr(given, "keys") or hasattr(given, "column_names")
    return isinstance(given, Iterable) and not is_one_model


def read_results(name: str, text: str) -> list[Result]:
    stored = RESULT.load(text, name)
    if isinstance(stored, dict) and "missed_by_all" in stored:
        raise InputError(f"{name} is a saved ranking, which keeps no model's result. Name the runs or results instead.")
    if isinstance(stored, dict) and "differences" in stored:
        stored = [stored.get("a"), stored.get("b")]
    return [result_from(result, name) for result in (stored if isinstance(stored, list) else [stored])]


def result_from(stored: Any, name: str) -> Result:
    RESULT.require_version(stored, name)
    if absent := [key for key in _REQUIRED_KEYS if key not in stored]:
        raise RESULT.damaged(name, f"{absent[0]} is missing")
    result = RESULT.read({key: stored[key] for key in ("format", *_KEYS) if key in stored}, name)
    if fault := next(_faults(result), None):
        raise RESULT.damaged(name, fault)
    result = replace(result, _warning_codes=_STORED_WARNING_CODES)
    if result.audit and "findings" not in stored["audit"]:
        result = replace(result, audit=_with_findings(_with_pool_groups(result.audit)))
    return result if "signature_parts" in stored else _with_later_keys(result)


def _faults(result: Result) -> Iterator[str]:
    """What the types alone do not rule out."""
    if len(result.configs) > 1 and bool(result.choice) != bool(result.choice_by_config):
        yield "some of its choice scores are missing"
    for by_set in filter(None, (result.choice, *result.choice_by_config.values())):
        if result.label_set not in by_set:
            yield f"it has no scores under its own answer key, {result.label_set!r}"
        for scores in by_set.values():
            if ALL not in scores or not all(metrics.keys() >= _IN_EVERY_GROUP for metrics in scores.values()):
                yield "some of its choice scores are missing"
    for clinicians in filter(None, (result.clinicians, *(config.clinicians for config in result.configs.values()))):
        if ALL not in clinicians:
            yield "the clinicians' overall score is missing"
    if result.audit:
        yield from _audit_faults(result.audit)
    if unknown := [contrast.metric for contrast in result.fairness if contrast.metric not in METRICS]:
        yield f"a contrast is on the unknown metric {unknown[0]!r}"
    for questions in (result.question_scores, *(config.question_scores for config in result.configs.values())):
        for question, scores in questions.items():
            if not _is_question_score(scores):
                yield f"the scores of question {question} are not a category, a row count and finite numbers"


def _audit_faults(audit: Audit) -> Iterator[str]:
    if not audit.attributes or audit.verdict != worst(attribute.verdict for attribute in audit.attributes.values()):
        yield "the audit's verdict is not that of its attributes"
    if not 0 < audit.margin_points < 100:
        yield "the audit's margin is not between 0 and 100"
    for name, attribute in audit.attributes.items():
        stored = attribute.question_gaps
        lengths = {len(stored.ids), len(stored.categories), *map(len, stored.gaps.values())}
        if len(attribute.groups) < 2 or stored.gaps.keys() != attribute.groups.keys() or len(lengths) > 1:
            yield f"the audit of {name[:60]} lacks a group or a question"


def _is_question_score(scores: Mapping[str, Any]) -> bool:
    means = [
        scores[key]
        for metric in (*COMPARED, *custom_metrics(scores))
        for key in (metric.name, *bound_keys(metric))
        if key in scores
    ]
    return (
        isinstance(scores.get("category"), str)
        and type(scores.get("rows")) is int
        and scores["rows"] > 0
        and all((least in scores) == (most in scores) for least, most in map(bound_keys, COMPARED))
        and all(type(mean) in (int, float) and math.isfinite(mean) for mean in means)
    )


def _with_later_keys(result: Result) -> Result:
    """The first results kept these facts only in the signature's text, and questions' scores only over all configs."""
    terms = {name: value for name, _, value in (term.partition(":") for term in result.signature.split("|"))}

    def numbers(name: str) -> list[int]:
        return [int(number) for number in re.findall(r"[0-9]{1,18}", terms.get(name, ""))]

    config, data = terms.get("config", ""), terms.get("data", "")
    resamples, seed, *_ = *numbers("bootstrap"), 0, 0
    signature = Signature(
        terms.get("mentat-hf", ""),
        data,
        tuple(filter(None, config.split("+"))),
        result.rows,
        result.data_digest,
        result.missing_rows,
        result.label_set,
        result.labels_digest,
        result.task,
        shots=sum(numbers("shots")),
        limit=sum(numbers("limit")),
        samples=tuple(numbers("samples")),
        text_settings=result.text_settings,
        bootstrap=resamples,
        seed=seed,
    )
    benchmark = Benchmark(_family(config, data), data, is_sample=data == "sample")
    configs = {config: whole_of(result)} if len(signature.configs) < 2 else {}
    return replace(result, benchmark=benchmark, signature_parts=signature, configs=configs)


def _family(config: str, data: str) -> Literal["mentat", "ethicsmh", "own"]:
    if config == "ethicsmh":
        return "ethicsmh"
    return "own" if data in ("own", "references") else "mentat"


def _with_pool_groups(audit: Audit) -> Audit:
    """An early audit gives only a pool's name, which lists its groups in their order."""

    def groups_of(pool: str, groups: Sequence[str]) -> Groups:
        named = [group for group in groups if group in pool]
        sets = (members for size in range(2, len(named) + 1) for members in combinations(named, size))
        return next((members for members in sets if set_name(members) == pool), (pool,))

    attributes = {
        name: replace(attribute, pool_groups={pool: groups_of(pool, attribute.group_names) for pool in attribute.pools})
        for name, attribute in audit.attributes.items()
    }
    return replace(audit, attributes=attributes)


def _with_findings(audit: Audit) -> Audit:
    """An early audit names one gap in accuracy for each attribute with a concern. Its verdict stays as it was given."""
    findings = []
    for name, attribute in audit.in_order.items():
        if attribute.verdict != CONCERN or not (found := attribute.beyond_margin):
            continue
        groups, stored = attribute.groups_in(found.group), attribute.question_gaps
        differences = np.array(list(stored.gaps.values()), dtype=float).T
        gaps = set_gaps(differences, np.array([[group in groups for group in stored.gaps]]))[:, 0].tolist()
        question_gaps = {
            question: gap
            for question, category, gap in zip(stored.ids, stored.categories, gaps, strict=True)
            if found.category in (ALL, category) and not math.isnan(gap)
        }
        findings.append(
            Finding(
                name,
                list(groups),
                [group for group in attribute.group_names if group not in groups],
                "accuracy",
                None,
                found.category,
                {},
                found.gap,
                attribute.gaps.get(found.group, found.gap),
                attribute.p or 1,
                beyond_margin=True,
                questions=[],
                cause=found.cause,
                question_gaps=question_gaps,
            )
        )
    return replace(audit, findings=gravest_first(findings))
