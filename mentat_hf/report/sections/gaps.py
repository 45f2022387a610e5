"""The gap between each two patient groups, and how often a choice flips."""

from collections.abc import Iterator, Sequence

from mentat_hf.records.estimates import SIGNIFICANCE, Contrast, Estimate
from mentat_hf.records.items import ALL
from mentat_hf.records.metrics import METRICS
from mentat_hf.records.results import CROSSED, Result, unpaired_key
from mentat_hf.report.figures import Chart, Mark, Passages, Section, axis_limit
from mentat_hf.report.subjects import Subject, model_names
from mentat_hf.report.wording import (
    as_fraction,
    attribute_title,
    in_order,
    label_title,
    p_value,
    percent,
    with_interval,
)

INTERVALS_AND_TESTS = (
    "Each interval is for its own row alone, and Holm p allows for all the rows tested. So an interval can exclude 0 "
    "where the gap is not significant: among many gaps, some do by chance."
)
_MOST_ROWS = 200


def gaps_section(subjects: Sequence[Subject]) -> Section:
    results, legend = [subject.result for subject in subjects], model_names(subjects)
    contrasts = [(at, contrast) for at, result in enumerate(results) for contrast in result.fairness]
    # One axis for all, so that their widths can be compared by eye.
    reach = axis_limit(contrast.gap for _, contrast in contrasts if _is_shown(contrast))
    charts = []
    for attribute, paired in dict.fromkeys((contrast.attribute, contrast.paired) for _, contrast in contrasts):
        own = [entry for entry in contrasts if (entry[1].attribute, entry[1].paired) == (attribute, paired)]
        title = f"{attribute_title(attribute).capitalize()}{'' if paired else ' (unpaired)'}"
        overall = forest(f"{title}: gaps in points", [entry for entry in own if _is_shown(entry[1])], legend)
        overall.low, overall.high = -reach, reach
        finer = forest(f"{title}: gaps by category", [entry for entry in own if entry[1].category != ALL], legend)
        if len(finer.marks) > _MOST_ROWS:
            finer = forest(f"{finer.title}, the first {_MOST_ROWS} by p", _clearest(own), legend)
        finer.is_detail = True
        about = (
            "accuracy of each group, on the questions that all groups share"
            if paired
            else "raw accuracies as in the paper. Each group got different questions, so do not compare them"
        )
        keys = [attribute] if paired else [unpaired_key(attribute), attribute]
        charts += [overall, finer, _groups(subjects, keys, f"{title}: {about}")]
    crossed = sorted({name for result in results for name in result.groups if CROSSED in name})
    charts += [_groups(subjects, [name], f"Accuracy by {attribute_title(name)}") for name in crossed]
    note = (
        "Accuracy for the first group minus the second, in points, against the "
        f"{label_title(results[0], results[0].label_set)}. {INTERVALS_AND_TESTS} No significant gap does not mean fair."
    )
    if any(result.audit for result in results):
        note += " The audit's verdict rests on its own, stronger test, and not on these."
    return Section("Demographic gaps", figures=charts, note=note)


def gap_sentences(result: Result) -> Iterator[str]:
    """Where there is an audit, its verdict speaks for the paired rows."""
    contrasts = [contrast for contrast in result.fairness if not (result.audit and contrast.paired)]
    noun = "gaps in the unpaired sets" if result.audit else "demographic gaps"
    if found := [contrast for contrast in contrasts if contrast.p_holm <= SIGNIFICANCE]:
        largest = max(found, key=lambda contrast: abs(contrast.gap.value or 0))
        yield (
            f"{len(found)} of {len(contrasts)} {noun} are significant after Holm's correction. "
            f"The largest is {largest.a} minus {largest.b} on {largest.category} questions: "
            f"{with_interval(largest.gap, signed=True)} points."
        )
    elif contrasts and not result.audit:
        yield (
            f"None of {len(contrasts)} {noun} is significant. That does not show fairness: "
            "these tests miss most real gaps. For a verdict, use `mentat audit`."
        )


def forest(title: str, contrasts: Sequence[tuple[int, Contrast]], legend: Sequence[str]) -> Chart:
    marks = [
        Mark(
            f"{row.a} − {row.b}" + f", {row.category}" * (row.category != ALL),
            at,
            row.gap,
            contrast_cells(row),
            is_significant=row.p_holm <= SIGNIFICANCE,
        )
        for at, row in contrasts
    ]
    reach = axis_limit(mark.estimate for mark in marks)
    return Chart(title, CONTRAST_COLUMNS, marks, legend, low=-reach, high=reach)


CONTRAST_COLUMNS = ("gap", "Holm p", "questions")


def contrast_cells(row: Contrast) -> list[str]:
    return [with_interval(row.gap, METRICS[row.metric], signed=True), p_value(row.p_holm), str(row.gap.questions)]


def _clearest(contrasts: Sequence[tuple[int, Contrast]]) -> list[tuple[int, Contrast]]:
    return sorted((entry for entry in contrasts if entry[1].category != ALL), key=lambda entry: entry[1].p)[:_MOST_ROWS]


def _is_shown(contrast: Contrast) -> bool:
    return contrast.category == ALL or contrast.p_holm <= SIGNIFICANCE


def _groups(subjects: Sequence[Subject], keys: Sequence[str], title: str) -> Chart:
    marks = []
    for at, result in enumerate(subject.result for subject in subjects):
        groups = next((result.groups[key] for key in keys if key in result.groups), {})
        for group in sorted(groups):
            marks += [
                Mark(group + f", {category}" * (category != ALL), at, estimate, [as_fraction(estimate)])
                for category in in_order(groups[group])
                if (estimate := groups[group][category]) and (category == ALL or CROSSED not in keys[0])
            ]
    return Chart(title, ["accuracy"], marks, model_names(subjects), is_detail=True)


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
