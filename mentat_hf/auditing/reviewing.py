"""Clinicians' review of an audit: the sheet that goes out, and the one that comes back."""

import sys
from dataclasses import replace

from mentat_hf.auditing.review_sheets import read_review, write_review
from mentat_hf.auditing.sheet import sheet_rows
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, counted
from mentat_hf.results import Result
from mentat_hf.scoring.scorer import Scorer


def with_review(scorer: Scorer, reviewed: PathLike | None) -> Scorer:
    if reviewed is None:
        return scorer
    audit = replace(scorer.settings.audit, review=read_review(reviewed))
    return replace(scorer, settings=replace(scorer.settings, audit=audit))


def finish_review(result: Result, scorer: Scorer, sheet: PathLike | None, *, progress: bool) -> None:
    earlier = scorer.settings.audit.review
    if result._table is None and (sheet or earlier):
        raise InputError("A stored result holds no answers to review. Name the run file or the table of answers.")
    if not sheet:
        return
    rows = sheet_rows(result._table, earlier)
    write_review(sheet, rows)
    if progress:
        blank = [row for row in rows if row.acceptable is None]
        questions = counted(len({row.question_key for row in blank}), "question")
        advice = (
            f"It has {counted(len(blank), 'answer')} to mark, on {questions}. Give it to clinicians who have not read "
            "the cases, and keep it private."
        )
        print(f"Wrote {sheet}. {advice if blank else 'No changed answer is left to mark.'}", file=sys.stderr)
