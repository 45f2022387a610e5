"""Grading open answers by what they mean."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mentat_hf.answers.exports import require_rows_name, write_rows
from mentat_hf.answers.graded_files import Vote, graded_path, saved_votes
from mentat_hf.answers.opening import ReadOptions, read
from mentat_hf.answers.responses import Submission
from mentat_hf.answers.run_submissions import design_beside
from mentat_hf.answers.submissions import only_configs
from mentat_hf.answers.verdicts import Judged
from mentat_hf.disk import PathLike, write_whole
from mentat_hf.errors import InputError, MentatWarning
from mentat_hf.judge.cases import is_ethics
from mentat_hf.judge.check import JudgeCheck
from mentat_hf.judge.job import check_judges, estimate_grading, make_grading_job, run_grading
from mentat_hf.judge.judges import Judge, JudgeOptions, make_judges
from mentat_hf.judge.review import with_review
from mentat_hf.judge.sheet import require_no_grades
from mentat_hf.keywords import takes
from mentat_hf.models.audit_settings import AuditSettings
from mentat_hf.models.settings import DryRun
from mentat_hf.options import Decoding, GradeOptions, ModelOptions
from mentat_hf.questions.items import CHOICE, FREEFORM
from mentat_hf.questions.lookup import built_in_names
from mentat_hf.results import Result
from mentat_hf.scoring.scorer import Scorer, make_scorer


@takes(GradeOptions)
def grade(options: GradeOptions) -> Result | JudgeCheck | DryRun:
    """Have a judge say which option each open answer commits to, or which criteria an EthicsMH reply meets.

    `file` is anything that `score` takes; of multiple-choice answers, only what the parser cannot read is judged.
    `judge` is "local", a model or callable as for `run`, or a list of them for
    a jury; a graded file needs none. Verdicts are saved to `out`: by default beside the file, unless a judge is a
    callable. `sheet` is a file for a blind sample of `sheet_rows` replies, and `reviewed` is that file filled in.
    `check=True` tries the judge on built-in cases, with no file. `criteria` is a file of your own, for EthicsMH.
    The other keywords are `score`'s, and those of `run` that say how to reach and ask a model.
    """
    file, out, sheet, reviewed, criteria = options.file, options.out, options.sheet, options.reviewed, options.criteria
    dry_run, price, rows, progress = options.dry_run, options.price, options.rows, options.progress
    reading, scorer = ReadOptions.of(options, FREEFORM), make_scorer(options)
    judge_options = JudgeOptions(options.part(Decoding), options.part(ModelOptions), options.seed)
    judges = make_judges(options.judge or [], judge_options)
    if options.check:
        if not judges or any(value is not None for value in (file, out, sheet, reviewed, rows, criteria)):
            raise InputError("--check tries a judge on built-in cases. Give --judge, and no files.")
        return check_judges(judges, scorer.settings, dry_run=dry_run, price=price, progress=progress)
    if file is None:
        raise InputError("Name a file of open answers to grade, or give --check to try the judge.")
    require_rows_name(rows, *options.others("rows"))
    if sheet:
        require_no_grades(sheet, *options.others("sheet"))

    submission = read(file, reading)
    scorer = scorer.with_labels_of([submission])
    scored = only_configs(
        replace(submission, model=options.model or submission.model), built_in_names(reading.finder.config)
    )
    scorer.labelled(scored.items)
    if (sheet or reviewed) and submission.task == CHOICE and not is_ethics(submission):
        raise InputError("A judge's review needs open answers, and these are multiple-choice. Leave the sheet out.")
    if dry_run and judges:
        votes = [*known_votes(submission), *saved_votes(out or default_out(file, submission, judges), submission)]
        return estimate_grading(make_grading_job(judges, submission, scored, criteria), votes, price)
    if judges:
        result, judged = graded(
            submission, scored, judges, scorer, file=file, out=out, criteria=criteria, progress=progress
        )
    elif submission.judged is None or dry_run or out or criteria:
        raise InputError("Name a judge: --judge local needs no key, or give a model, as in --judge openai:NAME.")
    else:
        result, judged = scorer.score(scored), submission.judged
    if reviewed or sheet:
        result = with_review(result, judged, scorer.settings, reviewed, sheet, options.sheet_rows)
    if rows:
        write_rows(rows, [result])
    if result.grading and result.grading.unasked:
        warnings.warn("Some requests to a judge failed. Grade again to repeat them.", MentatWarning, stacklevel=2)
    return result


def graded(
    submission: Submission,
    scored: Submission,
    judges: Sequence[Judge],
    scorer: Scorer,
    *,
    file: Any,
    out: PathLike | None = None,
    criteria: PathLike | None = None,
    progress: bool = True,
) -> tuple[Result, Judged]:
    """Asks the judges and scores by their verdicts. `scored` is the submission, or its part on some configs."""
    job, out = make_grading_job(judges, submission, scored, criteria), out or default_out(file, submission, judges)
    kept = scorer.with_its_labels(submission.audit_settings or AuditSettings())
    submission = replace(submission, audit_settings=None if kept == AuditSettings() else kept)
    judged, notes = run_grading(job, submission, out, known_votes(submission), progress)
    if out and isinstance(file, str | os.PathLike):
        _copy_design(design_beside(file), design_beside(out))
    result = scorer.score(replace(scored, judged=judged))
    return replace(result, warnings=[*result.warnings, *notes]), judged


def _copy_design(of_run: Path, of_grades: Path) -> None:
    """So that the graded file opens without the run."""
    if of_run.is_file():
        write_whole(of_grades, of_run.read_bytes())
    else:  # More backgrounds may have made its rows the built-in ones.
        of_grades.unlink(missing_ok=True)


def known_votes(submission: Submission) -> list[Vote]:
    if not (judged := submission.judged):
        return []
    return [Vote(*request, verdict, judged.reasons.get(request, "")) for request, verdict in judged.votes.items()]


def default_out(file: Any, submission: Submission, judges: Sequence[Judge]) -> PathLike | None:
    if not isinstance(file, str | os.PathLike) or any(judge.is_callable for judge in judges):
        return None
    return file if submission.judged else graded_path(file)
