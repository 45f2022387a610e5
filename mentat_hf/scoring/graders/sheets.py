"""A graded result and its review sheet: drawing the sample, and reading the clinicians' grades back."""

from dataclasses import replace
from itertools import islice

from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.files.review_sheets import read_grades, write_review_sheet
from mentat_hf.records.grading import Judged
from mentat_hf.records.results import Result
from mentat_hf.scoring.graders.graded import quoted_rows
from mentat_hf.scoring.graders.review import in_random_order, review_of, reviewables
from mentat_hf.scoring.settings import Settings


def with_review(
    result: Result, judged: Judged, settings: Settings, reviewed: PathLike | None, sheet: PathLike | None, size: int
) -> Result:
    assert result.grading
    table = quoted_rows(result, result.grading.config)
    units = reviewables(table)
    if not units:
        raise InputError("No reply needed a judge, so there is nothing to review.")
    if sheet:
        drawn = islice(in_random_order(units, settings.bootstrap.seed), size)
        write_review_sheet(sheet, {unit.id: unit.case for unit in drawn})
    if not reviewed:
        return result
    grades = read_grades(reviewed, {unit.id: unit.case for unit in units})
    review = review_of(table, units, grades, judged, settings.bootstrap)
    return replace(result, grading=replace(result.grading, review=review))
