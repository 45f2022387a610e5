"""Answers that exist already, scored for an audit or as its baseline."""

import os
from dataclasses import replace
from typing import Any

from mentat_hf.api.opening import Opened, open_one
from mentat_hf.api.options import AnswersKeywords, read_options
from mentat_hf.api.scorer import Scorer, make_scorer
from mentat_hf.api.scores import picked, results_of
from mentat_hf.errors import InputError
from mentat_hf.files.plain_tables.columns import TableOptions
from mentat_hf.records.items import FREEFORM
from mentat_hf.records.results import Result


def open_answers(answers: Any, given: AnswersKeywords, scorer: Scorer) -> Opened:
    """Anything that `score` takes, or a plain table. Only a plain table is read by `by` and `where`."""
    table_options = TableOptions.of(given.get("by"), given.get("where"), given.get("scale"))
    reading = replace(read_options(given), plain_table=table_options)
    (opened,) = picked([open_one(answers, reading, scorer.password)], reading)
    return opened


def audited_answers(answers: Any, given: AnswersKeywords, scorer: Scorer | None = None) -> Result:
    """The result has an audit. It is scored by `given`, unless there is a scorer."""
    scorer = scorer or make_scorer(given, given.get("scale"))
    return with_audit(open_answers(answers, given, scorer), scorer, name_of(answers))


def with_audit(opened: Opened, scorer: Scorer, name: str) -> Result:
    (result,) = results_of([opened], scorer)
    if result.audit:
        return result
    if result.task == FREEFORM and not result.grading:
        raise InputError(f"{name} holds open answers, which a judge must read first. Add --judge MODEL.")
    raise InputError(
        f"No two rows of {name} differ only in the patient, so there is nothing to audit. `mentat score` scores "
        "them, and `mentat audit MODEL` asks the rows that an audit needs."
    )


def name_of(answers: Any) -> str:
    return str(answers) if isinstance(answers, str | os.PathLike) else "the table"
