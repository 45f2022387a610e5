"""Which sections a report has, and in what order. It joins those of `report` and of `grading`."""

from collections.abc import Sequence
from dataclasses import replace

from mentat_hf.auditing.cases import cases_section
from mentat_hf.auditing.report import audit_sections, one_screen, verdicts_section
from mentat_hf.auditing.sections import tests_section
from mentat_hf.judge.report import Graded, criteria_section, flagged_section, grading_section
from mentat_hf.questions.catalog import set_of
from mentat_hf.ranking.comparison_record import Comparison
from mentat_hf.ranking.comparison_report import outcome_section
from mentat_hf.ranking.differences import differences_section, gap_changes_section
from mentat_hf.render.figures import Document, Section
from mentat_hf.render.wording import config_title
from mentat_hf.results import Result, warnings_on_one_config
from mentat_hf.scoring.clinicians_section import clinicians_section
from mentat_hf.scoring.document import document_of
from mentat_hf.scoring.gap_sections import flips_section, gaps_section, position_section
from mentat_hf.scoring.sections import accuracy_section, calibration_section, summary_section, texts_section
from mentat_hf.scoring.subjects import Subject, subjects_of

_NOT_COMPARABLE = "These models differ in their questions, answer key or settings, so their figures are not comparable."
# A comparison is on the same rows, and another condition may be its very point.
_OTHER_SETTINGS = "The two runs have different settings, so a change may come from those and not from the model."


def _unaudited_gaps_section(subjects: Sequence[Subject]) -> Section:
    """Where there is an audit, the weaker test of each two groups would seem to contradict its verdict."""

    def unaudited(result: Result) -> Result:
        return replace(
            result, fairness=[contrast for contrast in result.fairness if not (result.audit and contrast.paired)]
        )

    return gaps_section([replace(subject, result=unaudited(subject.result)) for subject in subjects])


def _graded(subjects: Sequence[Subject]) -> list[Graded]:
    results = [subject.result for subject in subjects]
    return [
        Graded(one.model, one.grading, config_title(one, one.grading.config if one.grading else "")) for one in results
    ]


_SECTIONS = (
    summary_section,
    verdicts_section,
    lambda subjects: grading_section(_graded(subjects)),
    accuracy_section,
    lambda subjects: criteria_section(_graded(subjects)),
    clinicians_section,
    _unaudited_gaps_section,
    flips_section,
    position_section,
    calibration_section,
    texts_section,
)


def results_document(results: Sequence[Result], *, config: str | None = None, details: bool = False) -> Document:
    subjects = subjects_of(results, config)
    sections, warnings = _sections(subjects), _warnings(results)
    cases = [_private_section(subjects)] if details else []
    document = document_of(subjects, [*sections, *cases], warnings, if_unlike=_NOT_COMPARABLE, is_private=details)
    if len(results) > 1 or not (audit := results[0].audit):
        return document
    folded = [replace(section, is_detail=True) for section in sections]
    return replace(
        document,
        sections=[*audit_sections(subjects[0], audit), *cases, *folded, tests_section(results[0], audit)],
        one_screen=one_screen(subjects[0], audit),
    )


def comparison_document(comparison: Comparison, *, details: bool = False) -> Document:
    subjects = [Subject(result, comparison.config) for result in (comparison.a, comparison.b)]
    sections = [
        outcome_section(comparison),
        differences_section(comparison),
        gap_changes_section(comparison),
        *([_private_section(subjects)] if details else []),
        *_sections(subjects),
    ]
    return document_of(subjects, sections, comparison.warnings, if_unlike=_OTHER_SETTINGS, is_private=details)


def _private_section(subjects: Sequence[Subject]) -> Section:
    results = [subject.result for subject in subjects]
    is_ethics = all(set_of(result.benchmark).has_rubric for result in results)
    return flagged_section(_graded(subjects)) if is_ethics else cases_section(results)


def _sections(subjects: Sequence[Subject]) -> list[Section]:
    return [section(subjects) for section in _SECTIONS]


def _warnings(results: Sequence[Result]) -> list[str]:
    """Several results are shown on one config, and an audit says which to quote, so neither warns of pooling."""
    if len(results) > 1:
        return [f"{result.model}: {text}" for result in results for text in warnings_on_one_config(result)]
    [result] = results
    return warnings_on_one_config(result) if result.audit else result.warnings
