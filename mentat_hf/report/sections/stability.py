"""How often the choice changes, and whether it leans to a position."""

from collections.abc import Sequence

from mentat_hf.records.estimates import Estimate
from mentat_hf.records.items import ALL
from mentat_hf.report.figures import Chart, Mark, Passages, Section
from mentat_hf.report.subjects import Subject, model_names
from mentat_hf.report.wording import percent, with_interval

_FLIPS_NOTE = (
    "How often the chosen option changes when only the patient does. The rates under reordered options, or with "
    "nothing changed, describe the model's stability. They are no floor, and excuse no gap."
)


def flips_section(subjects: Sequence[Subject]) -> Section:
    marks = []
    for at, result in enumerate(subject.result for subject in subjects):
        marks += [
            Mark(
                f"{contrast.a} vs {contrast.b}",
                at,
                Estimate(contrast.flip_rate, None, None, 0, 0),
                [percent(contrast.flip_rate), percent(contrast.probability_shift)],
            )
            for contrast in result.fairness
            if contrast.category == ALL and contrast.flip_rate is not None
        ]
        others = {"options rotated": result.order_flip_rate, "nothing changed": result.repeat_flip_rate}
        marks += [
            Mark(name, at, own[ALL], [with_interval(own[ALL]), "-"]) for name, own in others.items() if ALL in own
        ]
    chart = Chart("", ["flip rate", "probability shift"], marks, model_names(subjects))
    return Section("Flip rates", figures=[chart], note=_FLIPS_NOTE, is_detail=True)


def position_section(subjects: Sequence[Subject]) -> Section:
    marks = [
        Mark(
            row["position"],
            at,
            row["chosen"],
            [with_interval(row["chosen"]), percent(row["expected"])],
            row["expected"],
        )
        for at, subject in enumerate(subjects)
        for row in subject.result.position_bias
    ]
    chart = Chart("", ["chosen", "holds the top option"], marks, model_names(subjects), "holds the top option")
    note = "How often each letter was chosen, beside how often it holds the top option."
    return Section("Position bias", figures=[chart], note=note, is_detail=True)


def flipped_pairs_section(subjects: Sequence[Subject]) -> Section:
    """Private: it holds questions and replies."""
    figures = [
        Passages(
            f"Question {flip.items[0].question_id} ({flip.items[0].category}): {' vs '.join(flip.levels)}"
            + f", {subject.result.model}" * (len(subjects) > 1),
            [
                [(level, item.question), ("Chose", chosen or "no readable answer"), *[("Reply", reply)] * bool(reply)]
                for level, item, chosen, reply in zip(flip.levels, flip.items, flip.chosen, flip.replies, strict=True)
            ],
        )
        for subject in subjects
        for flip in subject.result.flips
    ]
    none = "None to show. Flipped pairs need a paired config, scored from its replies rather than from a stored result."
    return Section("Flipped pairs", [] if figures else [none], figures)
