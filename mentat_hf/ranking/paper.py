"""The MENTAT paper's two results beside a ranking: accuracy by patient group, and free-form inconsistency."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from statistics import fmean

import numpy as np

from hbt_pyro.tables import grouped
from mentat_hf.answers.pairing import attribute_order
from mentat_hf.answers.table import ScoreTable, mean_estimate
from mentat_hf.errors import InputError
from mentat_hf.questions.items import ALL, CHOICE, is_crossed
from mentat_hf.results import Result
from mentat_hf.scoring.figures import Subject, asked_alike, unpaired_key
from mentat_hf.scoring.groups import group_tables
from mentat_hf.stats import Bootstrap, Estimate, Scores
from mentat_hf.stats.metrics import ACCURACY


@dataclass(frozen=True)
class GroupAccuracy:
    model: str | None
    """None for the mean over the ranked models that have this group."""
    attribute: str
    group: str
    paired: bool
    """If not, each group got other questions, as in the released sets."""
    category: str
    accuracy: Estimate
    models: int = 1


@dataclass(frozen=True)
class Inconsistency:
    """One model's open answers, by their wording."""

    model: str
    config: str
    complete: bool
    scores: Scores
    choice_accuracy: Mapping[str, Estimate]
    """By category: the same model's, on the same questions with their options."""
    signature: str


def group_accuracies(results: Sequence[Result], bootstrap: Bootstrap) -> list[GroupAccuracy]:
    """The averages, then each model's."""
    cells = [cell for result in results for cell in _cells(result)]
    by_cell = grouped(cells, lambda cell: attrgetter("paired", "attribute", "group", "category")(cell[0]))
    averages = []
    for alike in by_cell.values():
        if len(alike) > 1:
            rows, tables = zip(*alike, strict=True)
            mean = _average(tables, bootstrap) if all(tables) else _average_of_ends(rows)
            averages.append(replace(rows[0], model=None, accuracy=mean, models=len(rows)))
    return [*averages, *(row for row, _ in cells)]


def about_groups(results: Sequence[Result]) -> Iterator[str]:
    """The warnings on `group_accuracies`."""
    stored = [result.model for result in results if result.table is None and result.groups]
    if stored and sum(bool(result.groups) for result in results) > 1:
        yield (
            f"The stored results of {', '.join(stored)} keep no question's accuracy by patient group, so the averages "
            "over models are less certain than they could be. Rank the runs instead."
        )
    if ungraded := [result.model for result in results if result.grading and result.grading.ungraded and result.groups]:
        yield f"The figures by patient group leave out the ungraded replies of {', '.join(ungraded)}."


def _cells(result: Result) -> Iterator[tuple[GroupAccuracy, ScoreTable | None]]:
    """Each figure of its `groups`, with the rows behind it unless it was stored."""
    tables = dict(group_tables(result.table.known(ACCURACY))) if result.table else {}
    paired = {contrast.attribute for contrast in result.fairness if contrast.paired}
    paired |= result.audit.attributes.keys() if result.audit else set()
    released = set(map(unpaired_key, result.groups))
    for attribute in attribute_order(key for key in result.groups.keys() - released if not is_crossed(key)):
        for key in (unpaired_key(attribute), attribute):
            for group, scores in result.groups.get(key, {}).items():
                for category, accuracy in scores.items():
                    if accuracy.value is not None:
                        row = GroupAccuracy(result.model, attribute, group, key in paired, category, accuracy)
                        yield row, tables[key][group].by_category[category] if tables else None


def _average(tables: Sequence[ScoreTable], bootstrap: Bootstrap) -> Estimate:
    """Each model counts alike, and all their answers to one question are resampled together."""
    weights = [table.weights(table[ACCURACY]) for table in tables]
    share = fmean(of_model.sum() for of_model in weights) / len(tables)
    return mean_estimate(
        np.concatenate([table[ACCURACY] for table in tables]),
        [parsed.item.question_id for table in tables for parsed in table.parsed_responses],
        ACCURACY.scale,
        bootstrap,
        np.concatenate([of_model * share / of_model.sum() for of_model in weights]),
    )


def _average_of_ends(rows: Sequence[GroupAccuracy]) -> Estimate:
    """As if the models failed on the same questions, which is the least certain that their mean can be."""
    estimates = [row.accuracy for row in rows]

    def mean(values: Sequence[float | None]) -> float | None:
        return None if None in values else fmean(value or 0 for value in values)

    return Estimate(
        mean([estimate.value for estimate in estimates]),
        mean([estimate.low for estimate in estimates]),
        mean([estimate.high for estimate in estimates]),
        round(fmean(estimate.rows for estimate in estimates)),
        max(estimate.questions for estimate in estimates),
    )


def is_ungraded(result: Result) -> bool:
    """Open answers that no judge has seen."""
    return result.task != CHOICE and not result.grading


def choice_run_of(result: Result, others: Sequence[Result]) -> int | None:
    """Where the same model's multiple-choice result stands among the others, if just one could be it."""

    def system(other: Result) -> str | None:
        return other.signature_parts.condition.get("system")

    places = [
        index
        for index, other in enumerate(others)
        if (other.task, other.model, system(other)) == (CHOICE, result.model, system(result))
    ]
    return places[0] if len(places) == 1 else None


def inconsistencies(
    results: Sequence[Result], choice_runs: Mapping[str, Result], config: str, bootstrap: Bootstrap
) -> tuple[list[Inconsistency], list[str]]:
    """`choice_runs` is by the name of the free-form result. The rows are in the order of their names."""
    rows, subjects = [], []
    for result in sorted(results, key=lambda result: result.model.casefold()):
        subject = Subject.on(result, config)
        if scores := subject.part.freeform:
            accuracy = dict(_accuracy_beside(subject, choice_runs.get(result.model), bootstrap))
            rows.append(
                Inconsistency(result.model, subject.config, result.complete, scores, accuracy, str(subject.signature))
            )
            subjects.append(subject)
        elif is_ungraded(result):
            raise InputError(
                f"{result.model} holds open answers, with no verdicts and no wording scores. "
                "Run `mentat grade` on it first, or name wording scores with --metrics."
            )
    warnings = []
    if not asked_alike(subjects, "judge"):
        warnings.append("The open answers were not all asked or scored alike: the signatures show how they differ.")
    if alone := [row.model for row in rows if not row.choice_accuracy]:
        warnings.append(
            f"No multiple-choice accuracy stands beside the wording scores of {', '.join(alone)}. That takes one "
            "multiple-choice run with the same model name and system prompt, on the same questions."
        )
    return rows, warnings


def _accuracy_beside(
    subject: Subject, choice_run: Result | None, bootstrap: Bootstrap
) -> Iterator[tuple[str, Estimate]]:
    """On the questions that were asked openly, which leave out some categories."""
    result, asked = subject.result, subject.own_part
    is_alike = choice_run and (choice_run.benchmark, choice_run.label_set) == (result.benchmark, result.label_set)
    if not (asked and choice_run and is_alike and (chosen := Subject(choice_run, subject.config).own_part)):
        return
    scores = chosen.question_scores
    for category in asked.freeform:
        questions = [name for name, means in asked.question_scores.items() if category in (ALL, means["category"])]
        if all(ACCURACY.name in scores.get(name, {}) for name in questions):
            values, rows = ([scores[name][key] for name in questions] for key in (ACCURACY.name, "rows"))
            yield category, mean_estimate(values, questions, ACCURACY.scale, bootstrap, rows)
