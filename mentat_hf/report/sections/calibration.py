from collections.abc import Sequence

from mentat_hf.records.configs import part_of
from mentat_hf.records.items import ALL
from mentat_hf.records.metrics import BRIER, CROSS_ENTROPY, ECE
from mentat_hf.report.figures import Figure, Grid, Reliability, Section
from mentat_hf.report.subjects import Subject, configs_title, model_names
from mentat_hf.report.wording import in_order, with_interval

_METRICS = (CROSS_ENTROPY, BRIER, ECE)
_NOTE = (
    "Lower is better. One confidently wrong answer can move cross-entropy and the Brier score a long way, "
    "so their intervals reach far upwards."
)


def calibration_section(subjects: Sequence[Subject]) -> Section:
    several = len(subjects) > 1
    rows = [
        [
            subject.result.model if several else category,
            *(with_interval(subject.scores[category][metric.name], metric) for metric in _METRICS),
        ]
        for subject in subjects
        if subject.scores and subject.scores[ALL][ECE.name].value is not None
        for category in ([ALL] if several else in_order(subject.scores))
    ]
    where = configs_title(subjects)
    is_pooled = not all(part_of(subject.result, subject.config) for subject in subjects)
    figures: list[Figure] = [
        Grid(f"Probabilities on {where}", ["", *(metric.title for metric in _METRICS)], rows),
        Reliability(
            f"Confidence on {'all configs pooled' if is_pooled else where}: points below the diagonal are "
            "overconfident, and larger ones hold more rows",
            [subject.part.calibration for subject in subjects],
            model_names(subjects),
        ),
    ]
    return Section("Calibration", figures=figures, note=_NOTE)
