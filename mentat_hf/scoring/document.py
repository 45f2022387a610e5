"""What surrounds a report's sections: its title, the marks above it, and its signatures."""

from collections.abc import Sequence

from mentat_hf.errors import counted
from mentat_hf.questions.catalog import set_of
from mentat_hf.render.figures import Document, Section
from mentat_hf.results import Result, asked_alike
from mentat_hf.scoring.subjects import Subject

PRIVATE_MARK = "Private: this page holds benchmark questions and replies. Do not put it online."


def document_of(
    subjects: Sequence[Subject],
    sections: Sequence[Section],
    warnings: Sequence[str],
    *,
    if_unlike: str,
    is_private: bool,
) -> Document:
    """`if_unlike` is the mark for results that differ in their config or in how they were asked."""
    results = [subject.result for subject in subjects]
    marks = [PRIVATE_MARK] if is_private else []
    if len({subject.config for subject in subjects}) > 1 or not asked_alike(results, subjects[0].config):
        marks.append(if_unlike)
    marks += _merged_status_marks(results)
    benchmarks = " and ".join(dict.fromkeys(set_of(result.benchmark).title for result in results))
    title, signatures = _title(results), _signatures(results)
    return Document(benchmarks, title, marks, sections, warnings, signatures, has_intervals=has_intervals(results))


def has_intervals(results: Sequence[Result]) -> bool:
    return any(result.signature_parts.bootstrap for result in results)


def status_marks(result: Result) -> list[str]:
    marks, signature = [], result.signature_parts
    if not result.complete:
        marks.append(f"INCOMPLETE: {result.missing_rows} of {result.rows + result.missing_rows} rows missing")
    if signature.limit:
        marks.append(f"Limited to {counted(signature.limit, 'question')}")
    if signature.categories:
        marks.append(f"Limited to {', '.join(signature.categories)}")
    if grading := result.grading:
        judges = f"a jury of {len(grading.judges)} models" if grading.judges[1:] else "a judge model"
        marks.append(f"Scored by {judges}: {', '.join(grading.judges)}")
        if grading.is_screen:
            marks.append("The judge is only a rough screen")
        if grading.ungraded:
            marks.append(f"UNGRADED: {grading.ungraded} of {counted(sum(grading.statuses.values()), 'reply')}")
    if result.benchmark.is_sample:
        marks.append("Model-written sample: not MENTAT, not clinical guidance")
    return marks


def _merged_status_marks(results: Sequence[Result]) -> list[str]:
    """Those that all share come once, and the others each with its model's name."""
    shared = [mark for mark in status_marks(results[0]) if all(mark in status_marks(result) for result in results)]
    named = [f"{result.model}: {mark}" for result in results for mark in status_marks(result) if mark not in shared]
    return shared + named


def _title(results: Sequence[Result]) -> str:
    separator = " and " if len(results) == 2 else ", "
    return separator.join(result.model for result in results if result.model) or "Results"


def _signatures(results: Sequence[Result]) -> list[tuple[str, str]]:
    if len({str(result.signature_parts) for result in results}) == 1:  # A stored one may be worded otherwise.
        return [("", results[0].signature)]
    return [(result.model, result.signature) for result in results]
