"""Which sections a report has, and in what order."""

from collections.abc import Sequence
from dataclasses import replace

from mentat_hf.errors import counted
from mentat_hf.grading.report import criteria_section, grading_section
from mentat_hf.records.comparison import Comparison
from mentat_hf.records.items import CHOICE
from mentat_hf.records.results import Result, asked_alike
from mentat_hf.report.audit import audit_sections, one_screen, verdicts_section
from mentat_hf.report.figures import Document, Section
from mentat_hf.report.sections.clinicians import clinicians_section
from mentat_hf.report.sections.differences import differences_section, gap_changes_section
from mentat_hf.report.sections.gaps import flipped_pairs_section, flips_section, gaps_section, position_section
from mentat_hf.report.sections.scores import accuracy_section, calibration_section, summary_section, texts_section
from mentat_hf.report.subjects import Subject, subjects_of
from mentat_hf.scoring.result_warnings import POOLED_CONFIGS

PRIVATE_MARK = "Private: this page holds benchmark questions and replies. Do not put it online."
_NOT_COMPARABLE = "The signatures differ, so these models' figures are not comparable."
_OTHER_SETTINGS = "The signatures differ, so these differences may include the effect of the settings."
_SECTIONS = (
    summary_section,
    verdicts_section,
    grading_section,
    accuracy_section,
    criteria_section,
    clinicians_section,
    gaps_section,
    flips_section,
    position_section,
    calibration_section,
    texts_section,
)


def results_document(results: Sequence[Result], *, config: str | None = None, details: bool = False) -> Document:
    several = len(results) > 1
    warnings = [
        f"{result.model}: " * several + warning
        for result in results
        for warning in result.warnings
        if not (several and warning == POOLED_CONFIGS)
    ]
    subjects = subjects_of(results, config)
    if several or not (audit := results[0].audit):
        return _document(subjects, [], warnings, details)
    # The verdict's sections say which accuracy to quote, and all else folds away beneath them.
    document = _document(subjects, [], [text for text in warnings if text != POOLED_CONFIGS], details)
    if results[0].task != CHOICE:
        return replace(document, sections=[*audit_sections(subjects[0], audit), *document.sections])
    folded = [replace(section, is_detail=True) for section in document.sections]
    return replace(
        document, sections=[*audit_sections(subjects[0], audit), *folded], one_screen=one_screen(subjects[0], audit)
    )


def comparison_document(comparison: Comparison, *, details: bool = False) -> Document:
    subjects = [Subject(result, comparison.config) for result in (comparison.a, comparison.b)]
    return _document(
        subjects, [differences_section(comparison), gap_changes_section(comparison)], comparison.warnings, details
    )


def _document(subjects: Sequence[Subject], opening: list[Section], warnings: Sequence[str], details: bool) -> Document:
    results = [subject.result for subject in subjects]
    sections = [*opening, *(section(subjects) for section in _SECTIONS)]
    marks = _shared_or_named(results, [status_marks(result) for result in results])
    if len({subject.config for subject in subjects}) > 1 or not asked_alike(results, subjects[0].config):
        # Only a comparison has an opening. It is on the same rows, and another condition may be its very point.
        marks.insert(0, _OTHER_SETTINGS if opening else _NOT_COMPARABLE)
    if details:
        marks.insert(0, PRIVATE_MARK)
        sections.append(flipped_pairs_section(subjects))
    is_shared = len({result.signature for result in results}) == 1
    return Document(
        " and ".join(dict.fromkeys(result.benchmark.title for result in results)),
        (" and " if len(results) == 2 else ", ").join(filter(None, (result.model for result in results))) or "Results",
        marks,
        sections,
        warnings,
        [("", results[0].signature)] if is_shared else [(result.model, result.signature) for result in results],
    )


def status_marks(result: Result) -> list[str]:
    marks = {
        f"INCOMPLETE: {result.missing_rows} of {result.rows + result.missing_rows} rows missing": not result.complete,
        f"Limited to {counted(result.signature_parts.limit, 'question')}": result.signature_parts.limit,
        f"Limited to {', '.join(result.signature_parts.categories)}": result.signature_parts.categories,
        "Some replies are UNGRADED": result.grading and result.grading.ungraded,
        "Graded by a screen": result.grading and result.grading.is_screen,
        "Model-written sample: not MENTAT, not clinical guidance": result.benchmark.is_sample,
    }
    return [mark for mark, applies in marks.items() if applies]


def _shared_or_named(results: Sequence[Result], lines: Sequence[Sequence[str]]) -> list[str]:
    shared = [line for line in lines[0] if all(line in own for own in lines)]
    owned = zip(results, lines, strict=True)
    return shared + [f"{result.model}: {line}" for result, own in owned for line in own if line not in shared]
