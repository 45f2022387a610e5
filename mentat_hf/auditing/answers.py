"""Answers that exist already, opened for an audit or as its baseline."""

import os
from typing import Any

from mentat_hf.answers.opening import ReadOptions, read
from mentat_hf.answers.pairing import Pairing
from mentat_hf.answers.responses import Submission
from mentat_hf.answers.submissions import only_configs
from mentat_hf.errors import InputError
from mentat_hf.options import AuditOptions
from mentat_hf.questions.items import CHOICE
from mentat_hf.questions.lookup import built_in_names


def open_answers(answers: Any, options: AuditOptions, task_if_unsaid: str = CHOICE) -> Submission:
    """Anything that `score` takes but a stored result, or a plain table."""
    return only_configs(read(answers, ReadOptions.of(options, task_if_unsaid)), built_in_names(options.config))


def require_pairs(submission: Submission, name: str) -> None:
    if not Pairing(submission.items).varied_rows():
        raise InputError(
            f"No two rows of {name} differ only in the patient, so there is nothing to audit. `mentat score` scores "
            "them, and `mentat audit MODEL` asks the rows that an audit needs."
        )


def name_of(answers: Any) -> str:
    return str(answers) if isinstance(answers, str | os.PathLike) else "the table"
