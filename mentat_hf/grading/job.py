"""Putting each distinct case to the judges once and saving the verdicts as they come, or estimating the cost."""

import sys
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, MentatWarning, RunError
from mentat_hf.grading.cases import MAX_CHARACTERS, cases_of, gradable, is_ethics, option_case
from mentat_hf.grading.check import JudgeCheck, check_cases, check_of
from mentat_hf.grading.file import Vote, open_grades, saved_votes
from mentat_hf.grading.judges import Juror, ModelJuror, Waiting
from mentat_hf.records.grading import OPTION, Case, Judged, JudgeRequest, ReplyId
from mentat_hf.records.responses import Submission
from mentat_hf.records.runs import DryRun
from mentat_hf.running.loop import Price, estimate
from mentat_hf.scoring.responses import read_submission
from mentat_hf.scoring.settings import Settings


@dataclass(frozen=True)
class Hearing:
    jurors: Sequence[Juror]
    cases: Mapping[ReplyId, Mapping[str, Case]]
    """By topic."""
    passed_over: Collection[str] = ()
    """The ids of items that are not to be judged this time."""

    def judged(self, votes: Collection[Vote] = ()) -> Judged:
        keys = {reply: {topic: case.key for topic, case in own.items()} for reply, own in self.cases.items()}
        return Judged(tuple(juror.judge for juror in self.jurors), keys, {vote.ballot: vote.verdict for vote in votes})

    def ballots(self, juror: Juror) -> Waiting:
        """In the order of their keys, so that neither a batch nor an interruption falls on one patient group."""
        wanted = (own for (row_id, _), own in self.cases.items() if row_id not in self.passed_over)
        distinct = {case.key: case for own in wanted for case in own.values()}
        return {
            JudgeRequest(juror.judge.key, key, order): case
            for key, case in sorted(distinct.items())
            for order in juror.judge.orders(case.criterion or OPTION)
        }

    def waiting(self, juror: Juror, votes: Collection[Vote]) -> Waiting:
        cast = {vote.ballot for vote in votes}
        return {ballot: case for ballot, case in self.ballots(juror).items() if ballot not in cast}

    def require_ready(self, votes: Collection[Vote]) -> None:
        for juror in self.jurors:
            if self.waiting(juror, votes):
                juror.require_ready()

    def hold(self, votes: Collection[Vote], save: Callable[[Vote], None], *, progress: bool) -> list[str]:
        """Returns warnings. `save` adds to `votes`. One juror's failure does not stop the others."""
        warnings = []
        for juror in self.jurors:
            waiting = dict(self.waiting(juror, votes))
            for ballot in [ballot for ballot, case in waiting.items() if len(case.reply) > MAX_CHARACTERS]:
                save(Vote(*ballot, None, f"Not asked: the reply is over {MAX_CHARACTERS:,} characters."))
                del waiting[ballot]
            if not waiting:
                continue
            name, done = juror.judge.name, len(self.ballots(juror)) - len(waiting)
            if progress:
                print(f"Asking {name} for {len(waiting):,} verdicts ({done:,} are saved).", file=sys.stderr)
            try:
                warnings += [
                    f"{name}: {warning}" for warning in juror.vote(waiting, save, done=done, progress=progress)
                ]
            except RunError as error:
                # It may quote a prompt, so it stays out of the result, which is shared.
                if len(self.jurors) == 1 and not votes and not juror.is_callable:
                    raise
                print(f"{name} stopped: {error}", file=sys.stderr)
        return warnings


def hearing_of(jurors: Sequence[Juror], submission: Submission, scored: Submission) -> Hearing:
    parsed_responses = read_submission(gradable(submission)[0])
    cases = {(parsed.item.id, parsed.sample): cases_of(parsed) for parsed in parsed_responses}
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
