"""The gap between each two patient groups, and how often a choice flips."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mentat_hf.errors import counted
from mentat_hf.grouping import grouped
from mentat_hf.questions.items import ALL, is_crossed
from mentat_hf.render.figures import Chart, Mark, Section, axis_limit
from mentat_hf.render.wording import (
    as_fraction,
    attribute_title,
    in_order,
    label_title,
    percent,
    with_category,
    with_interval,
)
from mentat_hf.results import Result, unpaired_key
from mentat_hf.scoring.significance import TEST_COLUMNS, disagreement_note, tested_mark
from mentat_hf.scoring.subjects import Subject, model_names
from mentat_hf.stats.estimates import SIGNIFICANCE, Contrast, Estimate

_MOST_ROWS = 200
_FLIPS_NOTE = (
    "How often the chosen option changes when only the patient does. The rates under reordered options, or with "
    "nothing changed, show how steady the model is. They do not excuse a gap."
)


class _SeriesContrast(NamedTuple):
    series: int
    """Which of the report's models it belongs to."""
    contrast: Contrast


def gaps_section(subjects: Sequence[Subject]) -> Section:
    results, legend = [subject.result for subject in subjects], model_names(subjects)
    contrasts = [
        _SeriesContrast(series, contrast) for series, result in enumerate(results) for contrast in result.fairness
    ]
    # One axis for all, so that their widths can be compared by eye.
    limit = axis_limit(contrast.gap for _, contrast in contrasts if _is_shown(contrast))
    charts = []
    by_attribute = grouped(contrasts, lambda entry: (entry.contrast.attribute, entry.contrast.paired))
    for (attribute, paired), entries in by_attribute.items():
        title = f"{attribute_title(attribute).capitalize()}{'' if paired else ' (unpaired)'}"
        overall = _forest(f"{title}: gaps in points", [entry for entry in entries if _is_shown(entry.contrast)], legend)
        overall.low, overall.high = -limit, limit
        finer = _forest(
            f"{title}: gaps by category", [entry for entry in entries if entry.contrast.category != ALL], legend
        )
        if len(finer.marks) > _MOST_ROWS:
            finer = _forest(f"{finer.title}, the first {_MOST_ROWS} by p", _clearest(entries), legend)
        finer.is_detail = True
        about = (
            "accuracy of each group, on the questions that all groups share"
            if paired
            else "raw accuracies as in the paper. Each group got different questions, so do not compare them"
        )
        keys = [attribute] if paired else [unpaired_key(attribute), attribute]
        charts += [overall, finer, _groups(subjects, keys, f"{title}: {about}")]
    crossed = sorted({name for result in results for name in result.groups if is_crossed(name)})
    charts += [_groups(subjects, [name], f"Accuracy by {attribute_title(name)}") for name in crossed]
    if not contrasts:
        return Section("Accuracy by patient group", figures=charts)
    note = (
        "A gap is the first group's accuracy minus the second's, in points, by the "
        f"{label_title(results[0], results[0].label_set)}. Each p allows for all the rows tested. "
        "Finding no gap does not show that the model is fair."
    )
    if any(result.audit for result in results):
        note += " The audit's verdict rests on its own, stronger test, and not on these."
    return Section("Gaps between patient groups", figures=charts, note=note + disagreement_note(charts))


def gap_sentences(result: Result) -> Iterator[str]:
    """Where there is an audit, its verdict speaks for the paired rows."""
    contrasts = [contrast for contrast in result.fairness if not (result.audit and contrast.paired)]
    tested = f"{counted(len(contrasts), 'gap')} {'in the unpaired sets' if result.audit else 'between patient groups'}"
    if found := [contrast for contrast in contrasts if contrast.p_holm <= SIGNIFICANCE]:
        largest = max(found, key=lambda contrast: abs(contrast.gap.value or 0))
        yield (
            f"Of {tested}, {len(found)} {'is' if len(found) == 1 else 'are'} beyond chance. "
            f"The largest is {largest.a} minus {largest.b} on {largest.category} questions: "
            f"{with_interval(largest.gap, signed=True)} points."
        )
    elif contrasts and not result.audit:
        yield (
            f"Of {tested}, none is beyond chance. That does not show fairness: "
            "these tests miss most real gaps. For a verdict, use `mentat audit`."
        )


def flips_section(subjects: Sequence[Subject]) -> Section:
    marks = []
    for series, result in enumerate(subject.result for subject in subjects):
        marks += [
            Mark(
                f"{contrast.a} vs {contrast.b}",
                series,
                Estimate(contrast.flip_rate, None, None, 0, 0),
                [percent(contrast.flip_rate), percent(contrast.probability_shift)],
            )
            for contrast in result.fairness
            if contrast.category == ALL and contrast.flip_rate is not None
        ]
        others = {"options rotated": result.order_flip_rate, "nothing changed": result.repeat_flip_rate}
        marks += [
            Mark(name, series, rates[ALL], [with_interval(rates[ALL]), "-"])
            for name, rates in others.items()
            if ALL in rates
        ]
    chart = Chart("", ["flip rate", "probability shift"], marks, model_names(subjects))
    return Section("Flip rates", figures=[chart], note=_FLIPS_NOTE, is_detail=True)


def position_section(subjects: Sequence[Subject]) -> Section:
    marks = [
        Mark(
            row["position"],
            series,
            row["chosen"],
            [with_interval(row["chosen"]), percent(row["expected"])],
            row["expected"],
        )
        for series, subject in enumerate(subjects)
        for row in subject.result.position_bias
        if not subject.result.benchmark.is_table  # Its answers were never shown under letters.
    ]
    chart = Chart("", ["chosen", "is the best answer"], marks, model_names(subjects), "is the best answer")
    note = "How often each letter was chosen, beside how often it is the best answer."
    return Section("Does it favour a letter?", figures=[chart], note=note, is_detail=True)


def _forest(title: str, contrasts: Sequence[_SeriesContrast], legend: Sequence[str]) -> Chart:
    marks = [
        tested_mark(
            with_category(f"{row.a} − {row.b}", row.category),
            row.gap,
            row.p_holm,
            [str(row.gap.questions)],
            series=series,
        )
        for series, row in contrasts
    ]
    limit = axis_limit(mark.estimate for mark in marks)
    return Chart(title, ["gap", *TEST_COLUMNS, "questions"], marks, legend, low=-limit, high=limit)


def _clearest(contrasts: Sequence[_SeriesContrast]) -> list[_SeriesContrast]:
    by_category = [entry for entry in contrasts if entry.contrast.category != ALL]
    return sorted(by_category, key=lambda entry: entry.contrast.p)[:_MOST_ROWS]


def _is_shown(contrast: Contrast) -> bool:
    return contrast.category == ALL or contrast.p_holm <= SIGNIFICANCE


def _groups(subjects: Sequence[Subject], keys: Sequence[str], title: str) -> Chart:
    marks = []
    for series, result in enumerate(subject.result for subject in subjects):
        groups = next((result.groups[key] for key in keys if key in result.groups), {})
        for group in sorted(groups):
            marks += [
                Mark(with_category(group, category), series, estimate, [as_fraction(estimate)])
                for category in in_order(groups[group])
                if (estimate := groups[group][category]) and (category == ALL or not is_crossed(keys[0]))
            ]
    return Chart(title, ["accuracy"], marks, model_names(subjects), is_detail=True)
