"""Putting cases to a jury: each distinct one once, and only what is not yet answered."""

import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from mentat_hf.errors import RunError
from mentat_hf.files.grades import Vote
from mentat_hf.records.grading import OPTION, Ballot, Case, Judged, ReplyId
from mentat_hf.scoring.graders.cases import MAX_CHARACTERS
from mentat_hf.scoring.graders.judges import Juror, Waiting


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
            Ballot(juror.judge.key, key, order): case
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
