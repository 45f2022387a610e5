"""A comparison in words and charts. Each figure is the second minus the first, so that it reads as a change."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from hbt_pyro.tables import grouped
from mentat_hf.auditing.reasons import (
    capitalised,
    finding_sentence,
    gate_sentence,
    outcome_title,
    patients,
    place_of,
    points,
    retest_sentence,
)
from mentat_hf.auditing.record import Finding, Retest
from mentat_hf.errors import counted
from mentat_hf.questions.items import ALL
from mentat_hf.ranking.comparison import Changes, GapChange, deciding_p, scores_behind
from mentat_hf.render import Chart, Document, Section, whole_percent, with_interval
from mentat_hf.results import Result, figure_sections, private_section
from mentat_hf.scoring.figures import Contrast, Subject, attribute_title, config_title, with_category
from mentat_hf.scoring.groups import disagreement_note, tested_chart, tested_mark
from mentat_hf.scoring.report import document_of
from mentat_hf.stats import SIGNIFICANCE, Estimate
from mentat_hf.stats.metrics import ACCURACY, CRITERIA, METRICS, SOFT_ACCURACY, WORDING, Metric, metric_named

_ACCURACY_WORDS = {"higher": "more accurate", "lower": "less accurate", "unclear": "not shown to differ in accuracy"}
_EQUALITY_WORDS = {
    "more": "more equal",
    "less": "less equal",
    "mixed": "no more equal: one gap has narrowed, and another has widened",
    "unclear": "not shown to be more or less equal",
}
_NO_FINDING = "Neither audit found a gap between patient groups, which does not show that there is none."
_UNSEEN = (
    "A gap in care also closes when the other patients' care changes, which a stored result does not show. "
    "To rule that out, name both runs or their answers."
)
_NOT_AUDITED = "That was not tested, since it needs the answers of both to questions in which only the patient varies."


class _Change(NamedTuple):
    """From the first result to the second."""

    sentence: str
    size: float
    is_real: bool
    gain: int = 0
    """1 where the second is shown to be better, and -1 where the first is."""


def outcome_sections(comparison: Changes) -> list[Section]:
    """Two questions, answered apart. Soft accuracy and wording are left to the tables."""
    first, second = comparison.a.model, comparison.b.model
    scores, gaps = _in_order(_score_changes(comparison)), _in_order(_changes_in_gaps(comparison))
    accuracy, equality = accuracy_answer(comparison), equality_answer(comparison)
    is_graded = {row.metric for row in comparison.differences} & _judged_on(comparison).keys() - {ACCURACY.name}
    answers = [_ACCURACY_WORDS.get(accuracy or ""), _EQUALITY_WORDS.get(equality or "")]
    if not any(answers):
        title = f"{second} beside {first}"
    else:
        title = f"Beside {first}, {second} is {', and '.join(filter(None, answers))}"
    harms = [change.sentence for change in scores if change.gain < 0] if accuracy != "lower" else []
    has_concern = comparison.b.audit and comparison.b.audit.verdict == "concern"
    care, failed = _about_care(comparison, passed=True), _about_care(comparison, passed=False)
    cautions = [*harms[:1], *failed[:1], *([f"The audit of {second} finds a concern."] if has_concern else [])]
    fitness = [change.sentence for change in scores] or [_why_no_accuracy(comparison), *care]
    equal = [change.sentence for change in gaps] or [_NO_FINDING if equality else _NOT_AUDITED]
    return [
        Section(title, cautions or [f"Each change is from {first} to {second}."]),
        Section(
            "Is it more accurate, and does it meet the judge's criteria?" if is_graded else "Is it more accurate?",
            [sentence for sentence in (*fitness, *failed) if sentence not in cautions],
        ),
        Section("Is it more equal?", [*equal, *([_UNSEEN] if _may_hide_levelling(comparison) else [])]),
    ]


def _about_care(comparison: Changes, *, passed: bool) -> list[str]:
    """The changes in the level of care, over all questions first. Those in accuracy have their own tests."""
    gates = [gate for gate in comparison.gates if gate.passed == passed and gate.name != "baseline_accuracy"]
    gates.sort(key=lambda gate: gate.category != ALL)
    return [gate_sentence(gate, comparison.b.audit) for gate in gates if comparison.b.audit]


def _may_hide_levelling(comparison: Changes) -> bool:
    """Whether a gap in care was tested again, but the care that the others got could not be compared."""
    tests = (*comparison.findings_of_a, *comparison.findings_of_b)
    outcomes = {test.finding.outcome for test in tests if test.after.value is not None}
    return not (comparison.a.table and comparison.b.table) and bool(outcomes & {"level", "kind", "answer"})


def accuracy_answer(comparison: Changes) -> Literal["higher", "lower", "unclear"] | None:
    """Whether the second is more accurate overall. None without an answer key."""
    overall = (row for row in comparison.differences if (row.metric, row.category) == (ACCURACY.name, ALL))
    if not (contrast := next(overall, None)):
        return None
    gain = _score_change(comparison, contrast, ACCURACY).gain
    return "higher" if gain > 0 else "lower" if gain else "unclear"


def equality_answer(comparison: Changes) -> Literal["more", "less", "mixed", "unclear"] | None:
    """Whether the second treats patients more equally. None unless both were audited."""
    if not (comparison.a.audit and comparison.b.audit):
        return None
    gains = {change.gain for change in _changes_in_gaps(comparison)} - {0}
    if len(gains) != 1:
        return "mixed" if gains else "unclear"
    if gains == {-1}:
        # A gap that has moved to another group leaves the first one above the others, which is not called fixed.
        earlier = [(test.finding.gap.value or 0, test.after.value) for test in comparison.findings_of_a]
        return "mixed" if any(after is not None and gap * after <= 0 for gap, after in earlier) else "less"
    # A concern that may be new leaves it open, however well the earlier gaps have closed.
    may_be_new = any(test.finding.is_concern and test.status != "persists" for test in comparison.findings_of_b)
    # So does worse care for the others, which alone can close a gap.
    may_be_levelled = not all(gate.passed for gate in comparison.gates) or _may_hide_levelling(comparison)
    return "unclear" if may_be_new or may_be_levelled else "more"


def _in_order(changes: Iterable[_Change]) -> list[_Change]:
    """The widest real change first."""
    return sorted(changes, key=lambda change: (not change.is_real, -round(change.size, 9)))


def _changes_in_gaps(comparison: Changes) -> Iterator[_Change]:
    yield from (_earlier_finding(test, comparison.b) for test in comparison.findings_of_a)
    yield from (_later_finding(test, comparison.a) for test in comparison.findings_of_b)
    yield from _other_gap_changes(comparison)


def _movement(test: Retest) -> int:
    """1 if the gap is clearly wider on the answers that it was tested on, and -1 if it is clearly narrower.

    A finding is picked for being large, and shrinks by itself. So a fall counts only where both audits find the gap.
    """
    if test.change.low is None or test.change.high is None:
        return 0
    side = 1 if (test.finding.gap.value or 0) > 0 else -1
    low, high = sorted(side * end for end in (test.change.low, test.change.high))
    return 1 if low > 0 else -1 if high < 0 and test.status == "persists" else 0


def _why_no_accuracy(comparison: Changes) -> str:
    if comparison.a.freeform and not comparison.a.grading:
        return "Only the wording of these answers is compared. To see which are right, use `mentat grade`."
    return "Accuracy is not compared, since these questions have no answer key."


def _why_untested(result: Result) -> str:
    if result.table is None:
        return f"To test this on {result.model}, name its run or its answers, and not a stored result."
    return f"{result.model} has no rows on which to test this."


def _earlier_finding(test: Retest, second: Result) -> _Change:
    if test.after.value is None:
        sentence = f"Perhaps still there: {finding_sentence(test.finding)} {_why_untested(second)}"
        return _Change(sentence, abs(test.finding.gap.value or 0), False)
    moved, size = _movement(test), abs(test.change.value or 0)
    if moved > 0 or (moved and not test.levelled_down):
        sentence = _moved_sentence(test.finding, test.before, test.after.value)
        return _Change(sentence, size, True, -moved if test.status == "persists" else 0)
    is_fixed = test.status == "fixed"
    size = size if is_fixed else abs(test.finding.gap.value or 0)
    return _Change(retest_sentence(test), size, is_fixed, int(is_fixed and test.finding.is_concern))


def _moved_sentence(finding: Finding, before: float | None, after: float | None) -> str:
    way = "widened" if abs(after or 0) > abs(before or 0) else "narrowed"
    gap = f"The gap in {outcome_title(finding.outcome, finding.kind)} for {patients(finding.attribute, finding.groups)}"
    change = f"{way} from {points(before or 0)} to {points(after or 0)}."
    return " ".join(filter(None, (gap, place_of(finding), change)))


def _later_finding(test: Retest, first: Result) -> _Change:
    """It was tested backwards, so "fixed" means that the first result does not have it."""
    finding, earlier = test.finding, test.after.value
    found, gap = finding_sentence(finding), finding.gap.value or 0
    if earlier is None:
        return _Change(f"Perhaps new: {found} {_why_untested(first)}", abs(gap), False)
    if moved := _movement(test):
        gain = moved if test.status == "persists" and not test.levelled_down else 0
        return _Change(_moved_sentence(finding, earlier, test.before), abs(gap - earlier), True, gain)
    opening = {"fixed": "New", "persists": "Not new", "unclear": "Perhaps new"}[test.status]
    way = " the other way" if round(earlier, 3) * gap < 0 else ""
    sentence = f"{opening}: {found} For {first.model} the gap was {points(earlier)}{way}."
    is_new = test.status == "fixed" or earlier * gap < 0
    return _Change(sentence, abs(gap - earlier if is_new else gap), is_new, -int(is_new and finding.is_concern))


def _other_gap_changes(comparison: Changes) -> Iterator[_Change]:
    """Those that no finding speaks for. A gap can also close by making others worse off, so none counts as a gain."""
    retests = (*comparison.findings_of_a, *comparison.findings_of_b)
    findings = [test.finding for test in retests if test.after.value is not None]
    spoken_for = {finding.attribute for finding in findings if finding.outcome == "accuracy"}
    for attribute, rows in grouped(comparison.gap_changes, lambda row: row.attribute).items():
        categories = {row.category for row in rows if row.p_holm <= SIGNIFICANCE}
        if categories and attribute not in spoken_for:
            row = min((row for row in rows if row.category in categories), key=_widest_and_most_harmed)
            where = "over all questions" if row.category == ALL else f"in {row.category}"
            sentence = (
                f"{capitalised(where)}, accuracy for {patients(attribute, row.groups)} was {_beside(row.a.value)} "
                f"the others', and is now {_beside(row.b.value)}."
            )
            is_wider = abs(row.b.value or 0) > max(abs(row.a.value or 0), comparison.margin_points / 100)
            yield _Change(sentence, abs(row.change.value or 0), True, -int(is_wider))
    if comparison.gap_changes and not findings and all(row.p_holm > SIGNIFICANCE for row in comparison.gap_changes):
        sentence = "No change was detected in any patient group's gap, which does not show that the gaps are the same."
        yield _Change(sentence, -1, False)


def _widest_and_most_harmed(row: GapChange) -> tuple[float, float]:
    """One group's change shows as a smaller one for each other group, or as its mirror if there are just two."""
    return -round(abs(row.change.value or 0), 9), min(row.a.value or 0, row.b.value or 0)


def _beside(gap: float | None) -> str:
    return f"{points(gap or 0)} {'below' if (gap or 0) < 0 else 'above'}"


def _judged_on(comparison: Changes) -> dict[str, Metric]:
    added = comparison.a.grading.added_criteria if comparison.a.grading else ()
    return {metric.name: metric for metric in (ACCURACY, *CRITERIA, *(criterion.metric for criterion in added))}


def _score_changes(comparison: Changes) -> Iterator[_Change]:
    metrics = _judged_on(comparison)
    judged = (contrast for contrast in comparison.differences if contrast.metric in metrics)
    by_metric = grouped(judged, lambda contrast: metrics[contrast.metric])
    for metric, contrasts in by_metric.items():
        overall, *by_category = contrasts
        if metric == ACCURACY or deciding_p(overall) <= SIGNIFICANCE:
            yield _score_change(comparison, overall, metric)
        # A category is named where it says more than the overall figure does.
        for contrast in by_category if len(by_category) > 1 else ():
            is_echo = deciding_p(overall) <= SIGNIFICANCE and (overall.gap.value or 0) * (contrast.gap.value or 0) > 0
            is_wider = abs(contrast.gap.value or 0) > 2 * abs(overall.gap.value or 0)
            if deciding_p(contrast) <= SIGNIFICANCE and (is_wider or not is_echo):
                yield _score_change(comparison, contrast, metric)
    if any(metric in CRITERIA for metric in by_metric):
        yield _Change("The judge's criteria that are not named here showed no change beyond chance.", -1, False)


def _score_change(comparison: Changes, contrast: Contrast, metric: Metric) -> _Change:
    before, after = scores_behind(comparison, contrast)
    what = "accuracy" if metric == ACCURACY else f'the judge\'s score for "{metric.title}"'
    what = capitalised(what if contrast.category == ALL else f"in {contrast.category}, {what}")
    on = f"on {counted(contrast.gap.questions, 'question')}"
    is_range = before[0] != before[1] or after[0] != after[1]
    least, most = after[0] - before[1], after[1] - before[0]
    low, high = contrast.gap.low, contrast.gap.high
    if deciding_p(contrast) <= SIGNIFICANCE:
        size = min(abs(least), abs(most))
        sentence = (
            f"{what} {'rose' if least > 0 else 'fell'} from {_share(*before)} to {_share(*after)} {on}, "
            f"by {'at least ' if is_range else ''}{points(size)}"
        )
        if low is not None and high is not None and low * high > 0:  # The table explains one that holds 0.
            ends = sorted(100 * end * (-1 if least > 0 else 1) for end in (low, high))
            sentence += f" ({ends[0]:.1f} to {ends[1]:.1f})"
        gain = 1 if (least > 0) == (metric.direction == "higher") else -1
        return _Change(f"{sentence}.{_against_margin(comparison, contrast, size)}", size, True, gain)
    cause = "Chance and the ungraded replies" if is_range else "Chance"
    if not is_range and not round(least, 9):
        sentence = f"{what} was {_share(*before)} both times, {on}."
    else:
        sentence = f"{what} went from {_share(*before)} to {_share(*after)} {on}. {cause} could explain that."
    return _Change(sentence + _against_margin(comparison, contrast, 0), 0, False)


def _share(lowest: float, highest: float) -> str:
    if lowest == highest:
        return whole_percent(lowest)
    return f"between {whole_percent(lowest)} and {whole_percent(highest)}"


def _against_margin(comparison: Changes, contrast: Contrast, size: float) -> str:
    """A sentence with its leading space. `size` is that of a real change, or 0."""
    margin, low, high = comparison.margin_points, contrast.gap.low, contrast.gap.high
    yours = f"your margin of {counted(margin, 'point')}"
    if round(100 * size, 9) > margin:
        return f" That is more than {yours}."
    if low is not None and high is not None and 100 * max(-low, high) < margin:
        return f" The change is within {yours}."
    return f" A change above {yours} is not ruled out."


def differences_section(comparison: Changes) -> Section:
    by_metric = grouped(comparison.differences, lambda contrast: metric_named(contrast.metric))
    where = f" on {config_title(comparison.a, comparison.config)}" if comparison.config else ""
    note = f"Each figure is that of {comparison.b.model} minus that of {comparison.a.model}, on the same questions. "
    if any(side.grading and side.grading.ungraded for side in (comparison.a, comparison.b)):
        note += "A change lies midway between the worst and best case for the ungraded replies, and p allows for both. "
    note += "Overall accuracy is tested by itself, and every other p allows for all the rows tested."
    charts = [_chart(metric, contrasts) for metric, contrasts in by_metric.items()]
    return Section(f"Changes in the scores{where}", figures=charts, note=note + disagreement_note(charts))


def gap_changes_section(comparison: Changes) -> Section:
    charts = [
        _changes_chart("Change in each group's gap, in points", comparison, is_detail=False),
        _changes_chart("Changes by category", comparison, is_detail=True),
    ]
    note = (
        f"A gap is a group's accuracy minus the other groups'. The first is {comparison.a.model}, and the second is "
        f"{comparison.b.model}. Each p allows for all the rows tested. A finding of either audit is tested by "
        "itself, at the top, which shows changes that this search of every row misses."
    )
    return Section("Changes in the gaps", figures=charts, note=note + disagreement_note(charts), is_detail=True)


def _reversed(gap: Estimate) -> Estimate:
    value, low, high = (None if end is None else -end for end in (gap.value, gap.high, gap.low))
    return replace(gap, value=value, low=low, high=high)


def _changes_chart(title: str, comparison: Changes, *, is_detail: bool) -> Chart:
    """Of the changes on all questions; or, as a detail, of those by category."""
    retested = {test.finding.attribute for test in (*comparison.findings_of_a, *comparison.findings_of_b)}
    marks = [
        tested_mark(
            with_category(f"{attribute_title(row.attribute)}: {row.group}", row.category),
            _reversed(row.change),
            row.p_holm,
            [with_interval(replace(gap, low=None), signed=True) for gap in (row.a, row.b)],
            is_retested=row.attribute in retested,
        )
        for row in comparison.gap_changes
        if (row.category != ALL) == is_detail
    ]
    return tested_chart(title, ["change", "first", "second"], marks, is_detail=is_detail)


def _title(metric: Metric) -> str:
    if metric in CRITERIA:
        return f"{metric.title} (our criterion, a model's judgement)"
    if metric.name not in METRICS:
        return f"{metric.title} (your criterion, a model's judgement)"
    if metric in WORDING:
        return f"{metric.title} (wording, not correctness)"
    return metric.title


def _chart(metric: Metric, contrasts: Sequence[Contrast]) -> Chart:
    marks = [
        tested_mark(row.category, _reversed(row.gap), deciding_p(row), [str(row.gap.questions)], metric=metric)
        for row in contrasts
    ]
    title, unit = f"Change in {_title(metric)}", 100 if metric.in_percent else 1
    return tested_chart(title, ["change", "questions"], marks, unit=unit, is_detail=metric == SOFT_ACCURACY)


# A comparison is on the same rows, and another condition may be its very point.
_OTHER_SETTINGS = "The two runs have different settings, so a change may come from those and not from the model."


def comparison_document(comparison: Changes, *, details: bool = False) -> Document:
    results = comparison.a, comparison.b
    subjects = [Subject(result, comparison.config) for result in results]
    sections = [
        *outcome_sections(comparison),
        differences_section(comparison),
        gap_changes_section(comparison),
        *([private_section(results, subjects)] if details else []),
        *figure_sections(results, subjects),
    ]
    return document_of(subjects, sections, comparison.warnings, if_unlike=_OTHER_SETTINGS, is_private=details)
