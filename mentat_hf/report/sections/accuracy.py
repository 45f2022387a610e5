from collections.abc import Sequence
from typing import NamedTuple

from mentat_hf.records.configs import config_names, config_title
from mentat_hf.records.estimates import Scores
from mentat_hf.records.items import ALL
from mentat_hf.records.metrics import ACCURACY, CEILING, MAJORITY_BASELINE, SOFT_ACCURACY
from mentat_hf.report.figures import Chart, Mark, Section
from mentat_hf.report.subjects import Subject, configs_title, model_names
from mentat_hf.report.wording import as_fraction, in_order, label_title, percent, shown_label_sets, with_interval

_NOTE = (
    "Accuracy is the share of rows on which the model chose the label's top option. "
    "Soft accuracy is the label's mass on the option that it chose, which cannot pass the ceiling."
)


class _Series(NamedTuple):
    name: str
    scores: Scores


def accuracy_section(subjects: Sequence[Subject]) -> Section:
    """One model: its label sets share a chart. Several: the models do, under the labels that were asked for."""
    first, where = subjects[0].result, f"on {configs_title(subjects)}"
    if len(subjects) > 1:
        series = [_Series(subject.result.model, subject.scores) for subject in subjects]
        titles = dict.fromkeys(label_title(subject.result, subject.result.label_set) for subject in subjects)
        where = f"side by side {where}, {' or '.join(titles)}"
    else:
        series = [_Series(label_title(first, name), subjects[0].scores_under(name)) for name in shown_label_sets(first)]
    charts = [_accuracy(series, where), _soft_accuracy(series, where), _by_config(subjects)]
    return Section("Accuracy by category", figures=charts, note=_NOTE)


def _accuracy(series: Sequence[_Series], where: str) -> Chart:
    has_baseline = any(MAJORITY_BASELINE.name in own.scores.get(ALL, {}) for own in series)
    marks = []
    for at, own in enumerate(series):
        for category in in_order(own.scores):
            accuracy, baseline = own.scores[category][ACCURACY.name], own.scores[category].get(MAJORITY_BASELINE.name)
            cells = [as_fraction(accuracy), *[with_interval(baseline)] * has_baseline]
            marks.append(Mark(category, at, accuracy, cells, baseline.value if baseline else None))
    columns = [ACCURACY.title, *[MAJORITY_BASELINE.title] * has_baseline]
    return Chart(f"Accuracy {where}", columns, marks, [own.name for own in series], "always the commonest position")


def _soft_accuracy(series: Sequence[_Series], where: str) -> Chart:
    marks = []
    for at, own in enumerate(series):
        for category in in_order(own.scores):
            soft, ceiling = (own.scores[category][metric.name] for metric in (SOFT_ACCURACY, CEILING))
            marks.append(
                Mark(category, at, soft, [f"{with_interval(soft)} of {percent(ceiling.value)}"], ceiling.value)
            )
    return Chart(f"Soft accuracy {where}", ["of its ceiling"], marks, [own.name for own in series], "ceiling")


def _by_config(subjects: Sequence[Subject]) -> Chart:
    marks = [
        Mark(config_title(result, config), at, accuracy, [as_fraction(accuracy)])
        for at, result in enumerate(subject.result for subject in subjects)
        for config in config_names(result)
        if result.choice_by_config
        and (accuracy := result.choice_by_config[config][result.label_set][ALL][ACCURACY.name])
    ]
    return Chart("Accuracy by config", [ACCURACY.title], marks, model_names(subjects), is_detail=True)
