"""The MENTAT paper's free-form inconsistency, beside the same model's multiple-choice accuracy. It gives no ranks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from mentat_hf.answers.estimates import mean_estimate
from mentat_hf.errors import InputError
from mentat_hf.questions.items import ALL, CHOICE
from mentat_hf.ranking.record import Inconsistency
from mentat_hf.results import Result, config_names, part_of, signature_on, whole_of
from mentat_hf.stats.estimates import Estimate
from mentat_hf.stats.intervals import Bootstrap
from mentat_hf.stats.metrics import ACCURACY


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
    rows, signatures = [], []
    for result in sorted(results, key=lambda result: result.model.casefold()):
        shown = config if config in config_names(result) else config_names(result)[0]
        part = part_of(result, shown) or whole_of(result)
        if part.freeform:
            accuracy = dict(_accuracy_beside(result, choice_runs.get(result.model), shown, bootstrap))
            signature = signature_on(result, shown)
            rows.append(Inconsistency(result.model, shown, result.complete, part.freeform, accuracy, str(signature)))
            signatures.append(replace(signature, bootstrap=0, seed=0, version="", judge=""))
        elif is_ungraded(result):
            raise InputError(
                f"{result.model} holds open answers, with no verdicts and no wording scores. "
                "Run `mentat grade` on it first, or name wording scores with --metrics."
            )
    warnings = []
    if any(signature != signatures[0] for signature in signatures):
        warnings.append("The open answers were not all asked or scored alike: the signatures show how they differ.")
    if alone := [row.model for row in rows if not row.choice_accuracy]:
        warnings.append(
            f"No multiple-choice accuracy stands beside the wording scores of {', '.join(alone)}. That takes one "
            "multiple-choice run with the same model name and system prompt, on the same questions."
        )
    return rows, warnings


def _accuracy_beside(
    result: Result, choice_run: Result | None, config: str, bootstrap: Bootstrap
) -> Iterator[tuple[str, Estimate]]:
    """On the questions that were asked openly, which leave out some categories."""
    if not choice_run or (choice_run.benchmark, choice_run.label_set) != (result.benchmark, result.label_set):
        return
    asked, chosen = part_of(result, config), part_of(choice_run, config)
    if not (asked and chosen):
        return
    scores = chosen.question_scores
    for category in asked.freeform:
        questions = [name for name, means in asked.question_scores.items() if category in (ALL, means["category"])]
        if all(ACCURACY.name in scores.get(name, {}) for name in questions):
            values, rows = ([scores[name][key] for name in questions] for key in (ACCURACY.name, "rows"))
            yield category, mean_estimate(values, questions, ACCURACY.scale, bootstrap, rows)
