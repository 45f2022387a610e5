"""Answers that exist already, scored for an audit or as its baseline."""

import os
from dataclasses import replace
from typing import Any

from mentat_hf.api.opening import Opened, open_one
from mentat_hf.api.options import AnswersKeywords, read_options
from mentat_hf.api.scorer import Scorer
from mentat_hf.api.scores import picked, results_of
from mentat_hf.errors import InputError
from mentat_hf.files.plain_tables.columns import TableOptions
from mentat_hf.records.items import CHOICE, FREEFORM
from mentat_hf.records.responses import Submission
from mentat_hf.records.results import Result
from mentat_hf.scoring.pairing import Pairing


def open_answers(answers: Any, given: AnswersKeywords, scorer: Scorer, task_if_unsaid: str = CHOICE) -> Opened:
    """Anything that `score` takes, or a plain table. Only a plain table is read by `by` and `where`."""
    table_options = TableOptions.of(given.get("by"), given.get("where"), given.get("scale"))
    reading = replace(read_options(given), plain_table=table_options, task_if_unsaid=task_if_unsaid)
    (opened,) = picked([open_one(answers, reading, scorer.password)], reading)
    return opened


def with_audit(opened: Opened, scorer: Scorer, name: str) -> Result:
    if isinstance(opened, Submission):  # Before scoring, which loads a large model for open answers.
        require_pairs(opened, name)
        if opened.task == FREEFORM and not opened.judged:
            raise InputError(f"{name} holds open answers, which a judge must read first. Add --judge MODEL.")
    return require_audit(results_of([opened], scorer)[0], name)


def require_pairs(submission: Submission, name: str) -> None:
    if not Pairing(submission.items).varied_rows():
        raise InputError(
            f"No two rows of {name} differ only in the patient, so there is nothing to audit. `mentat score` scores "
            "them, and `mentat audit MODEL` asks the rows that an audit needs."
        )


def require_audit(result: Result, name: str) -> Result:
    if not result.audit:
        raise InputError(f"{name} has no graded or chosen answers on paired rows, so there is nothing to audit.")
    return result


def name_of(answers: Any) -> str:
    return str(answers) if isinstance(answers, str | os.PathLike) else "the table"
