"""A result: one model's figures with their audit. Its page, and the opening of results that were stored."""

import math
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hbt_pyro.tables import grouped, read_text
from mentat_hf import migrations
from mentat_hf.answers.opening import ReadOptions, files_in, is_stored_result, read, read_files
from mentat_hf.answers.submissions import Submission
from mentat_hf.auditing.cases import cases_section
from mentat_hf.auditing.record import Audit
from mentat_hf.auditing.report import audit_document, verdicts_section
from mentat_hf.errors import InputError, MentatWarning
from mentat_hf.judge.readings import bound_keys
from mentat_hf.judge.report import flagged_section
from mentat_hf.options import DEFAULT_RESAMPLES, Wording
from mentat_hf.questions.catalog import set_of
from mentat_hf.questions.items import ALL, CUSTOM
from mentat_hf.render import Document, Reportable, Section, percent, render_page
from mentat_hf.schema import PRIVATE, Format, Json, plain
from mentat_hf.scoring.figures import Figures, Subject, merged_warnings, subjects_of, whole_of
from mentat_hf.scoring.report import SECTIONS, as_graded, document_of
from mentat_hf.scoring.scorer import Scorer
from mentat_hf.stats import metrics

if TYPE_CHECKING:
    import pandas as pd

_NOT_COMPARABLE = "These models differ in their questions, answer key or settings, so their figures are not comparable."
_IN_EVERY_CATEGORY = {"accuracy", "soft_accuracy", "soft_accuracy_ceiling", "cross_entropy", "brier", "ece"}
_REPORT_KEY = re.compile(r'"missed_by_all"|"differences"\s*:\s*\[')
_DEFAULT_FILE = re.compile(r"mentat-.+-[0-9a-f]{6}(?:-graded)?")
_TEXTS = {
    "system": "system prompt",
    "template": "prompt template",
    "request_options": "request options",
    "model_options": "model options",
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(Figures, Reportable):
    """Everything that a report shows. `to_dict()` and `to_html()` hold no question, label or reply."""

    audit: Audit | None

    @classmethod
    def of(cls, figures: Figures, audit: Audit | None = None) -> "Result":
        values: dict[str, Any] = vars(figures) | {"audit": audit}
        return cls(**values)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Result":
        """The inverse of `to_dict()`."""
        return _from_stored(stored, "This")

    def to_dict(self) -> Json:
        note = {"freeform_note": metrics.WORDING_NOTE} if self.freeform else {}
        return {"format": RESULT.version, **plain(self), **note}

    def to_html(self, *, details: bool = False) -> str:
        """A self-contained page. `details=True` adds the cases, and makes the page private."""
        return render_page(results_document([self], details=details))

    def to_pandas(self) -> "pd.DataFrame":
        """The score table: a row for each reply, with what the model said. It is private."""
        if self.table is None:
            raise InputError("A stored result holds no replies, so it has no rows. Score the run or predictions again.")
        return self.table.to_pandas()

    def __repr__(self) -> str:
        scores = Subject.on(self, None).accuracies(self.label_set)
        accuracy = f", accuracy={percent(scores[ALL].value)}" if scores else ""
        verdict = f", verdict={self.audit.verdict!r}" if self.audit else ""
        return f"Result(model={self.model!r}, rows={self.rows}{accuracy}{verdict})"


RESULT = Format("result", 2, Result, "It is not a whole result: score the predictions again.", migrations.result)


def results_document(results: Sequence[Result], *, config: str | None = None, details: bool = False) -> Document:
    """The report of one model or of several. One model's audit comes first, and its other figures are folded away."""
    first, subjects = results[0], subjects_of(results, config)
    cases = [private_section(results, subjects)] if details else []
    sections = figure_sections(results, subjects)
    warned = merged_warnings(results)
    document = document_of(subjects, chain(sections, cases), warned, if_unlike=_NOT_COMPARABLE, is_private=details)
    if results[1:] or not first.audit:
        return document
    return audit_document(document, subjects[0], first.audit, sections, cases)


def figure_sections(results: Sequence[Result], subjects: Sequence[Subject]) -> Iterator[Section]:
    # Beside an audit, the weaker test of each two groups would seem to contradict its verdict.
    subjects = [
        Subject(result.with_changes(fairness=[]), subject.config) if result.audit else subject
        for result, subject in zip(results, subjects, strict=True)
    ]
    summary, *others = (section(subjects) for section in SECTIONS)
    audited = [(subject, result.audit) for result, subject in zip(results, subjects, strict=True) if result.audit]
    yield from (summary, verdicts_section(audited if results[1:] else []), *others)


def private_section(results: Sequence[Result], subjects: Sequence[Subject]) -> Section:
    """What --details adds."""
    is_ethics = all(set_of(result.benchmark).has_rubric for result in results)
    audited = [(result, result.audit) for result in results if result.audit]
    return flagged_section(as_graded(subjects)) if is_ethics else cases_section(audited)


Opened = Submission | Result


def open_one(given: Any, options: ReadOptions) -> Opened:
    """One model's answers, or its finished result."""
    if isinstance(given, Result):
        return given
    if not is_stored_result(given):
        return read(given, options)
    first, *others = _stored_in(given)
    if others:
        raise InputError(f"{given} holds {len(others) + 1} results. Open each with Result.from_dict().")
    return first


def open_each(inputs: Iterable[Any], options: ReadOptions, *, join: bool = False) -> list[Opened]:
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
    in_files: list[Opened] = [*answers, *chain.from_iterable(map(_stored_in, stored))]
    order = list(map(str, files))
    in_files.sort(key=lambda part: order.index(part.origin))
    return [*(open_one(part, options) for part in given if not isinstance(part, str | os.PathLike)), *in_files]


def _is_list_of_models(given: Any) -> bool:
    is_one_model = isinstance(given, str) or hasattr(given, "keys") or hasattr(given, "column_names")
    return isinstance(given, Iterable) and not is_one_model


def _stored_in(path: Any) -> list[Result]:
    """The results in a file from --json: one, a list, or a comparison's two."""
    stored = RESULT.load(read_text(path), str(path))
    if isinstance(stored, dict) and "missed_by_all" in stored:
        raise InputError(f"{path} is a saved ranking, which keeps no model's result. Name the runs or results instead.")
    if isinstance(stored, dict) and "differences" in stored:
        stored = [stored.get("a"), stored.get("b")]
    results = stored if isinstance(stored, list) else [stored]
    return [_from_stored(result, str(path)).with_changes(origin=str(path)) for result in results]


def _from_stored(stored: Any, name: str) -> Result:
    RESULT.require_version(stored, name)
    private = {member.name for member in fields(Result) if member.metadata == PRIVATE}
    result = RESULT.read({key: value for key, value in stored.items() if key not in private}, name)
    if fault := next(_faults(result), None):
        raise RESULT.damaged(name, fault)
    return result


def _faults(result: Result) -> Iterator[str]:
    """What the types alone do not rule out."""
    if len(result.configs) > 1 and bool(result.choice) != bool(result.choice_by_config):
        yield "some of its choice scores are missing"
    for by_set in filter(None, (result.choice, *result.choice_by_config.values())):
        if result.label_set not in by_set:
            yield f"it has no scores under its own answer key, {result.label_set!r}"
        for scores in by_set.values():
            if ALL not in scores or not all(found.keys() >= _IN_EVERY_CATEGORY for found in scores.values()):
                yield "some of its choice scores are missing"
    for part in (whole_of(result), *result.configs.values()):
        if part.clinicians and ALL not in part.clinicians:
            yield "the clinicians' overall score is missing"
        for question, means in part.question_scores.items():
            if not _is_question_score(means):
                yield f"the scores of question {question} are not a category, a row count and finite numbers"
    if unknown := [contrast.metric for contrast in result.fairness if contrast.metric not in metrics.METRICS]:
        yield f"a contrast is on the unknown metric {unknown[0]!r}"
    if result.audit:
        yield from result.audit.faults()


def _is_question_score(scores: Mapping[str, Any]) -> bool:
    keys = [(metric.name, *bound_keys(metric)) for metric in (*metrics.COMPARED, *metrics.custom_metrics(scores))]
    means = [scores[key] for of_metric in keys for key in of_metric if key in scores]
    return (
        isinstance(scores.get("category"), str)
        and type(scores.get("rows")) is int
        and scores["rows"] > 0
        and all((least in scores) == (most in scores) for _, least, most in keys)
        and all(type(mean) in (int, float) and math.isfinite(mean) for mean in means)
    )


def require_settings_hold(opened: Sequence[Opened], results: Sequence[Result], scorer: Scorer) -> None:
    """`results` are those of the `opened`, some of which may have been finished already."""
    fresh = [result for part, result in zip(opened, results, strict=True) if isinstance(part, Submission)]
    for part in opened:
        if isinstance(part, Result):
            _require_as_scored(part, scorer, fresh)


def _require_as_scored(result: Result, scorer: Scorer, fresh: Sequence[Result]) -> None:
    """A finished result cannot be scored anew. The settings may be meant for the `fresh` results of the same call."""

    def digests(one: Result) -> set[str]:
        return {one.labels_digest, *(part.labels_digest for part in one.configs.values())}

    def warn(message: str) -> None:
        warnings.warn(f"{finished}, {message}", MentatWarning, stacklevel=6)

    finished = f"{f'The result of {result.model}' if result.model else 'This'} is a finished result"
    if scorer.labels_file:  # Only a result that was just scored with the file shows what its labels are.
        has_labels = any(digests(result) & digests(other) for other in fresh)
    else:
        has_labels = scorer.labels in (None, result.label_set)
    if not has_labels:
        raise InputError(
            f"{finished}, scored with the {result.label_set} answer key, which cannot be changed. "
            "Leave out --labels, or score the predictions again."
        )
    if result.label_set == CUSTOM and not scorer.labels_file:
        warn(f"and keeps the {result.label_set} answer key that it was scored with.")
    if scorer.wording != Wording() and not fresh:
        warn("so the options for text metrics change nothing.")
    if scorer.bootstrap.resamples not in (DEFAULT_RESAMPLES, result.signature_parts.bootstrap):
        warn(f"and keeps its own intervals, from {result.signature_parts.bootstrap} resamples.")


def disambiguate(results: Sequence[Result]) -> list[Result]:
    """The results under names that differ."""
    names = [result.model for result in results]
    for name, places in grouped(range(len(results)), names.__getitem__).items():
        if len(places) > 1 or not name:
            for index, mark in zip(places, _marks([results[index] for index in places], places), strict=True):
                names[index] = f"{name} ({mark})" if name else mark
    renamed = [result.with_changes(model=name) for result, name in zip(results, names, strict=True)]
    # A new name may be one that a result already has, from an earlier comparison.
    return renamed if len(set(names)) == len(names) else disambiguate(renamed)


def _marks(results: Sequence[Result], places: Sequence[int]) -> list[str]:
    """The settings in which they differ; and where that is not enough, their files, dates or places."""
    facts = list(map(_facts, results))
    differing = sorted(key for key in set().union(*facts) if len({known.get(key) for known in facts}) > 1)
    usual = f"no {_TEXTS[differing[0]]}" if len(differing) == 1 and differing[0] in _TEXTS else "default settings"
    marks = [", ".join(filter(None, map(known.get, differing))) or (usual if differing else "") for known in facts]
    unclear = [index for index, mark in enumerate(marks) if not mark or marks.count(mark) > 1]
    for extras in zip(*(_last_resorts(results[index], places[index]) for index in unclear), strict=True):
        if all(extras) and len(set(extras)) == len(extras):
            for index, extra in zip(unclear, extras, strict=True):
                marks[index] = f"{marks[index]}, {extra}" if marks[index] else extra
            break
    return marks


def _facts(result: Result) -> dict[str, str]:
    """Each in words. A digest tells a reader nothing, so two different texts are left to the last resorts."""
    run, signature = result.provenance, result.signature_parts
    facts = {
        **{key: value for key, value in signature.condition.items() if key != "examples"},
        "shots": str(signature.shots or ""),
        "served as": " and ".join(run.served_by),
        "revision": (run.revision or "")[:7],
    }
    return {
        key: f"with {_TEXTS[key]}" if key in _TEXTS else f"{key.replace('_', ' ')} {value}"
        for key, value in facts.items()
        if value
    }


def _last_resorts(result: Result, place: int) -> list[str]:
    # A file's name is what its owner calls the run, unless it was left to its default.
    stem = Path(result.origin).stem
    is_chosen = stem != result.model and not _DEFAULT_FILE.fullmatch(stem)
    return [stem if is_chosen else "", result.provenance.date or "", result.origin, f"input {place + 1}"]
