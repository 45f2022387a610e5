"""Putting replies before a jury, with the verdicts saved as they come; or saying what that would cost."""

import sys
import warnings
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from mentat_hf.data.check_cases import check_cases
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, MentatWarning
from mentat_hf.files.grades import Vote
from mentat_hf.files.grades_writer import open_grades, saved_votes
from mentat_hf.records.grading import OPTION, Judged
from mentat_hf.records.judge_check import JudgeCheck
from mentat_hf.records.responses import Submission
from mentat_hf.records.runs import DryRun
from mentat_hf.running.estimate import Price, estimate
from mentat_hf.scoring.graders.cases import cases_of, gradable, is_ethics, option_case
from mentat_hf.scoring.graders.checking import check_of
from mentat_hf.scoring.graders.judges import Juror, ModelJuror
from mentat_hf.scoring.graders.jury import Hearing
from mentat_hf.scoring.readings import read_submission
from mentat_hf.scoring.settings import Settings


def hearing_of(jurors: Sequence[Juror], submission: Submission, scored: Submission) -> Hearing:
    readings = read_submission(gradable(submission)[0])
    cases = {(reading.item.id, reading.sample): cases_of(reading) for reading in readings}
    hearing = Hearing(jurors, cases, {item.id for item in submission.items} - {item.id for item in scored.items})
    if is_ethics(submission):
        if any(juror.judge.is_screen for juror in jurors):
            raise InputError("The local judge only matches options, and cannot weigh reasoning. Name a model as judge.")
        if not any(hearing.cases.values()):
            raise InputError("These replies hold no text to grade. Run the model again with --generate.")
    return hearing


def heard(
    hearing: Hearing, submission: Submission, out: PathLike | None, known: Sequence[Vote], progress: bool
) -> tuple[Judged, list[str]]:
    earlier = [*known, *saved_votes(out, submission)]
    hearing.require_ready(earlier)
    for juror in hearing.jurors:
        if (
            juror.is_callable
            and juror.judge.name.startswith("<lambda>")
            and any(vote.judge == juror.judge.key for vote in earlier)
        ):
            warnings.warn(
                "Saved verdicts are reused. If this is another judge, give it a name=.", MentatWarning, stacklevel=3
            )
    with open_grades(out, submission, hearing.judged(), known) as (votes, save):
        if out and progress:
            print(f"Verdicts are saved to {out}. It holds replies: keep it private.", file=sys.stderr)
        notes = hearing.hold(votes, save, progress=progress)
    return hearing.judged(votes), notes


def estimated(hearing: Hearing, votes: Sequence[Vote], price: Price | None) -> DryRun:
    """The local judge's cases count as requests that take no tokens."""
    parts = []
    for juror in hearing.jurors:
        waiting = hearing.waiting(juror, votes)
        saved = len(hearing.ballots(juror)) - len(waiting)
        if isinstance(juror, ModelJuror):
            parts.append(estimate(juror.backend, juror.requests(waiting), price, saved))
        else:
            free = None if price is None else 0.0
            parts.append(DryRun(len(waiting), 0, 0, free, free, saved))
    columns = {member.name: [getattr(part, member.name) for part in parts] for member in fields(DryRun)}
    totals: dict[str, Any] = {name: None if None in values else sum(values) for name, values in columns.items()}
    return DryRun(**totals)


def checked(
    jurors: Sequence[Juror], settings: Settings, *, dry_run: bool, price: Price | None, progress: bool
) -> JudgeCheck | DryRun:
    cases = check_cases()
    hearing = Hearing(jurors, {(case.id, 0): {OPTION: option_case(case.reply, case.options)} for case in cases})
    votes: list[Vote] = []
    if dry_run:
        return estimated(hearing, votes, price)
    hearing.require_ready(votes)
    notes = hearing.hold(votes, votes.append, progress=progress)
    return check_of(cases, hearing.judged(votes), settings.bootstrap, notes)
