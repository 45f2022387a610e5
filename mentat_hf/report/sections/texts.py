import math
from collections.abc import Sequence

from mentat_hf.records.metrics import WORDING, WORDING_NOTE, Metric
from mentat_hf.report.figures import Chart, Mark, Section
from mentat_hf.report.subjects import Subject, model_names
from mentat_hf.report.wording import in_order, with_interval

_NOTE = (
    "The MENTAT paper's scores are distances from the reference text, or between a model's own samples, "
    f"where 0 means identical. {WORDING_NOTE}"
)


def texts_section(subjects: Sequence[Subject]) -> Section:
    return Section("Free-form inconsistency", figures=[_chart(subjects, metric) for metric in WORDING], note=_NOTE)


def _chart(subjects: Sequence[Subject], metric: Metric) -> Chart:
    marks = [
        Mark(category, at, estimate, [with_interval(estimate, metric)])
        for at, subject in enumerate(subjects)
        for category in in_order(subject.part.freeform)
        if (estimate := subject.part.freeform[category].get(metric.name)) and estimate.value is not None
    ]
    reach = math.ceil(max([1.0, *(mark.estimate.high or mark.estimate.value or 0 for mark in marks)]))
    return Chart(metric.title, ["mean"], marks, model_names(subjects), high=reach, unit=100 if metric.in_percent else 1)
