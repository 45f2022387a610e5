"""The MENTAT paper's two results beside the ranking: accuracy by patient group, and free-form inconsistency."""

from collections.abc import Mapping
from dataclasses import replace

from mentat_hf.errors import counted
from mentat_hf.grouping import grouped
from mentat_hf.ranking.record import GroupAccuracy, Inconsistency, Ranking
from mentat_hf.render.figures import Grid, Section
from mentat_hf.scoring.figures import attribute_title, in_order
from mentat_hf.stats.estimates import Estimate
from mentat_hf.stats.metrics import BETWEEN_SAMPLES, FROM_REFERENCE, WORDING_NOTE, Metric

UNPAIRED = "The released sets are unpaired: each group got other questions, so a difference need not be bias."
CHOICE_ACCURACY = "multiple-choice accuracy"


def compact(estimate: Estimate | None, digits: int = 0, factor: int = 100, *, up_to: float | None = None) -> str:
    """For a table with many columns. With `up_to`, the value is the lower end of a range."""
    if estimate is None or estimate.value is None:
        return "-"
    ends = [f"{factor * end:.{digits}f}" for end in (estimate.low, estimate.high) if end is not None]
    value = " to ".join(f"{factor * end:.{digits}f}" for end in (estimate.value, up_to) if end is not None)
    return f"{value} [{', '.join(ends)}]" if ends else value


def sample_note(ranking: Ranking) -> str:
    """A paper's tables and figures carry none of the report's marks."""
    return ", in the model-written sample" if ranking.results[0].benchmark.is_sample else ""


def groups_of(ranking: Ranking, *, paired: bool) -> list[GroupAccuracy]:
    return [row for row in ranking.group_accuracy if row.paired == paired]


def whose(row: GroupAccuracy) -> str:
    return f"Mean of {counted(row.models, 'model')}" if row.model is None else row.model


def group_label(row: GroupAccuracy) -> str:
    return f"{attribute_title(row.attribute)}: {row.group}"


def groups_title(ranking: Ranking, *, paired: bool) -> str:
    where = "the paired sets" if paired else "the released, unpaired sets"
    return f"Accuracy in per cent by patient group, on {where}{sample_note(ranking)}"


def groups_grid(ranking: Ranking, *, paired: bool) -> Grid:
    accuracies = groups_of(ranking, paired=paired)
    categories = in_order(row.category for row in accuracies)
    rows = []
    for names, of_group in grouped(accuracies, lambda row: (whose(row), group_label(row))).items():
        by_category = {row.category: row.accuracy for row in of_group}
        rows.append([*names, *(compact(by_category.get(category)) for category in categories)])
    title = groups_title(ranking, paired=paired)
    return Grid(title if paired else f"{title}. {UNPAIRED}", ["model", "group", *categories], rows, is_detail=True)


def groups_section(ranking: Ranking) -> Section:
    return Section("Accuracy by patient group", figures=[groups_grid(ranking, paired=kind) for kind in (False, True)])


def wording_metrics(ranking: Ranking, among: Mapping[str, Metric]) -> list[Metric]:
    known = {
        name
        for row in ranking.inconsistency
        for scores in row.scores.values()
        for name, estimate in scores.items()
        if estimate.value is not None
    }
    return [metric for metric in among.values() if metric.name in known]


def worded_name(row: Inconsistency, ranking: Ranking) -> str:
    reasons = [] if row.complete else ["incomplete"]
    if row.config != ranking.config:
        reasons.append(f"on {row.config}")
    return f"{row.model} ({', '.join(reasons)})" if reasons else row.model


def inconsistency_title(ranking: Ranking) -> str:
    return f"Free-form inconsistency, beside {CHOICE_ACCURACY} in per cent on the same questions{sample_note(ranking)}"


def inconsistency_grid(ranking: Ranking, among: Mapping[str, Metric] = FROM_REFERENCE) -> Grid:
    metrics = wording_metrics(ranking, among)
    rows = [
        [
            worded_name(row, ranking),
            category,
            compact(row.choice_accuracy.get(category)),
            *(compact(row.scores[category].get(metric.name), digits=2, factor=1) for metric in metrics),
        ]
        for row in ranking.inconsistency
        for category in in_order(row.scores)
    ]
    columns = ["model", "category", CHOICE_ACCURACY, *(metric.title for metric in metrics)]
    return Grid(inconsistency_title(ranking), columns, rows if metrics else [])


def inconsistency_section(ranking: Ranking) -> Section:
    note = f"0 means the same words as the best answer. {WORDING_NOTE} So they give no ranks."
    between = replace(inconsistency_grid(ranking, BETWEEN_SAMPLES), title="Between a model's samples", is_detail=True)
    return Section("Open answers", figures=[inconsistency_grid(ranking), between], note=note)
