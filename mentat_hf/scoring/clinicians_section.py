"""A model's agreement with the panel, beside a clinician's."""

from collections.abc import Sequence

from mentat_hf.errors import counted
from mentat_hf.questions.items import ALL
from mentat_hf.render.figures import Chart, Mark, Section
from mentat_hf.render.wording import in_order, with_interval
from mentat_hf.scoring.subjects import Subject
from mentat_hf.stats.estimates import Estimate, PanelScores

NOTE = (
    "This covers only the questions that a panel of clinicians rated. Each clinician's choice is set against the "
    "favourite of the rest of the panel, and so is the model's. A finding allows for other questions and other raters."
)
_FINDINGS = {
    "above": "The model agrees more often, on these questions.",
    "below": "The model agrees less often.",
    "unresolved": "That shows neither that the model matches the clinicians nor that it differs from them.",
    "untested": "Without an interval, nothing follows from that.",
}


def clinicians_section(subjects: Sequence[Subject]) -> Section:
    rated = [
        (subject.result.model or "the model", scores) for subject in subjects if (scores := subject.part.clinicians)
    ]
    if not rated:
        return Section("")
    # Models that answered the same questions share one row of clinicians.
    is_shared = len({scores[ALL].clinicians for _, scores in rated}) == 1
    marks: list[Mark] = []
    legend: list[str] = []
    for name, scores in rated:
        if not (legend and is_shared):
            marks += [_mark(category, len(legend), scores[category], is_panel=True) for category in in_order(scores)]
            legend.append("clinicians" if is_shared else f"clinicians, on the questions of {name}")
        marks += [_mark(category, len(legend), scores[category], is_panel=False) for category in in_order(scores)]
        legend.append(name)
    chart = Chart("Agreement with the panel", ["agreement", "model minus clinicians"], marks, legend, is_detail=True)
    sentences = []
    for name, scores in rated:
        sentence = clinicians_sentence(scores[ALL])
        sentences.append(f"{name}: {sentence}" if len(subjects) > 1 else sentence)
    return Section("Beside the clinicians", sentences, [chart], NOTE)


def clinicians_sentence(scores: PanelScores) -> str:
    return (
        f"On {counted(scores.model.questions, 'rated question')} the model agrees with the panel of clinicians "
        f"{with_interval(scores.model)} of the time, and one clinician agrees with the rest "
        f"{with_interval(scores.clinicians)}: a difference of "
        f"{with_interval(scores.difference, signed=True)} points. {_FINDINGS[standing(scores.difference)]}"
    )


def standing(difference: Estimate) -> str:
    if difference.low is None or difference.high is None:
        return "untested"
    if difference.low <= 0 <= difference.high:
        return "unresolved"
    return "above" if difference.low > 0 else "below"


def _mark(category: str, series: int, scores: PanelScores, *, is_panel: bool) -> Mark:
    estimate = scores.clinicians if is_panel else scores.model
    difference = "-" if is_panel else with_interval(scores.difference, signed=True)
    return Mark(category, series, estimate, [with_interval(estimate), difference])
