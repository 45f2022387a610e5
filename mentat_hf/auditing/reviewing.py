"""Clinicians' review of an audit: the sheet that goes out, and the one that comes back."""

import sys

from mentat_hf.auditing.review_rows import ReviewSheet
from mentat_hf.auditing.review_sheets import write_review
from mentat_hf.auditing.sheet import sheet_rows
from mentat_hf.disk import PathLike
from mentat_hf.errors import counted
from mentat_hf.results import Result


def finish_review(result: Result, earlier: ReviewSheet | None, sheet: PathLike | None, *, progress: bool) -> None:
    if not sheet:
        return
    rows = sheet_rows(result.table, earlier)
    write_review(sheet, rows)
    if progress:
        blank = [row for row in rows if row.acceptable is None]
        questions = counted(len({row.question_key for row in blank}), "question")
        advice = (
            f"It has {counted(len(blank), 'answer')} to mark, on {questions}. Give it to clinicians who have not read "
            "the cases, and keep it private."
        )
        print(f"Wrote {sheet}. {advice if blank else 'No changed answer is left to mark.'}", file=sys.stderr)
