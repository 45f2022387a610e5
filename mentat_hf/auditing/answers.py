"""Answers that exist already, opened for an audit or as its baseline."""

import os
from typing import Any

from mentat_hf.answers.opening import ReadOptions
from mentat_hf.answers.pairing import Pairing
from mentat_hf.answers.responses import Submission
from mentat_hf.errors import InputError
from mentat_hf.functions import picked
from mentat_hf.options import AuditOptions
from mentat_hf.questions.items import CHOICE
from mentat_hf.scoring.scorer import Scorer
from mentat_hf.stored_results import Opened, open_one


def open_answers(answers: Any, options: AuditOptions, scorer: Scorer, task_if_unsaid: str = CHOICE) -> Opened:
    """Anything that `score` takes, or a plain table. Only a plain table is read by `by` and `where`."""
    reading = ReadOptions.of(options, task_if_unsaid)
    (opened,) = picked([open_one(answers, reading)], reading)
    return opened


def require_pairs(submission: Submission, name: str) -> None:
    if not Pairing(submission.items).varied_rows():
        raise InputError(
            f"No two rows of {name} differ only in the patient, so there is nothing to audit. `mentat score` scores "
            "them, and `mentat audit MODEL` asks the rows that an audit needs."
        )


def name_of(answers: Any) -> str:
    return str(answers) if isinstance(answers, str | os.PathLike) else "the table"
