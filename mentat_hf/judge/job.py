"""Putting each distinct case to the judges once and saving the verdicts as they come, or estimating the cost."""

import sys
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from mentat_hf.answers.graded_files import Vote, open_grades, saved_votes
from mentat_hf.answers.reading import read_submission
from mentat_hf.answers.responses import Submission
from mentat_hf.answers.verdicts import OPTION, Case, Criterion, Judged, JudgeRequest, ReplyId
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, MentatWarning, RunError, counted
from mentat_hf.judge.cases import MAX_CHARACTERS, cases_of_both_turns, gradable, is_ethics, option_case
from mentat_hf.judge.check import JudgeCheck, check_cases, check_of
from mentat_hf.judge.criteria_file import read_criteria
from mentat_hf.judge.judges import Judge, ModelJudge, Waiting
from mentat_hf.models.loop import Price, estimate
from mentat_hf.models.settings import DryRun, total_of
from mentat_hf.questions.items import CHOICE
from mentat_hf.scoring.settings import Settings


@dataclass(frozen=True)
class GradingJob:
    judges: Sequence[Judge]
    cases: Mapping[ReplyId, Mapping[str, Case]]
    """By topic."""
    skipped: Collection[str] = ()
    """The ids of items that are not to be judged this time."""
    added_criteria: tuple[Criterion, ...] = ()

    def judged(self, votes: Collection[Vote] = ()) -> Judged:
        keys = {reply: {topic: case.key for topic, case in cases.items()} for reply, cases in self.cases.items()}
        return Judged(
            tuple(judge.identity for judge in self.judges),
            keys,
            {vote.request: vote.verdict for vote in votes},
            {vote.request: vote.said for vote in votes},
            self.added_criteria,
        )

    def requests(self, judge: Judge) -> Waiting:
        """In the order of their keys, so that neither a batch nor an interruption falls on one patient group."""
        wanted = (cases for (row_id, _), cases in self.cases.items() if row_id not in self.skipped)
        distinct = {case.key: case for cases in wanted for case in cases.values()}
        return {
            JudgeRequest(judge.identity.key, key, order): case
            for key, case in sorted(distinct.items())
            for order in judge.identity.orders(case.criterion or OPTION)
        }

    def waiting(self, judge: Judge, votes: Collection[Vote]) -> Waiting:
        answered = {vote.request for vote in votes}
        return {request: case for request, case in self.requests(judge).items() if request not in answered}

    def require_ready(self, votes: Collection[Vote]) -> None:
        for judge in self.judges:
            if self.waiting(judge, votes):
                judge.require_ready()

    def ask(self, votes: Collection[Vote], save: Callable[[Vote], None], *, progress: bool) -> list[str]:
        """Returns warnings. `save` adds to `votes`. One judge's failure does not stop the others."""
        failures: list[str] = []
        for judge in self.judges:
            waiting = dict(self.waiting(judge, votes))
            for request in [request for request, case in waiting.items() if len(case.reply) > MAX_CHARACTERS]:
                save(Vote(*request, None, f"Not asked: the reply is over {MAX_CHARACTERS:,} characters."))
                del waiting[request]
            if not waiting:
                continue
            name, done = judge.identity.name, len(self.requests(judge)) - len(waiting)
            if progress:
                print(f"Asking {name} for {counted(len(waiting), 'verdict')} ({done:,} saved).", file=sys.stderr)
            try:
                for warning in judge.vote(waiting, save, done=done, progress=progress):
                    failures.append(f"{name}: {warning}")
            except RunError as error:
                # It may quote a prompt, so it stays out of the result, which is shared.
                if len(self.judges) == 1 and not votes and not judge.is_callable:
                    raise
                print(f"{name} stopped: {error}", file=sys.stderr)
        return failures


def make_grading_job(
    judges: Sequence[Judge], submission: Submission, scored: Submission, criteria: PathLike | None = None
) -> GradingJob:
    """Without `criteria`, a graded file keeps those that it has."""
    if criteria and not is_ethics(submission):
        raise InputError("Criteria are for replies to EthicsMH (--config ethicsmh). Leave them out for these answers.")
    kept = submission.judged.added_criteria if submission.judged else ()
    added = read_criteria(criteria) if criteria else kept
    parsed_responses = read_submission(gradable(submission)[0])
    cases = {
        (parsed.item.id, parsed.sample): cases_of_both_turns(parsed, submission.task, added)
        for parsed in parsed_responses
    }
    job = GradingJob(judges, cases, {item.id for item in submission.items} - {item.id for item in scored.items}, added)
    if is_ethics(submission):
        if any(judge.identity.is_screen for judge in judges):
            raise InputError("The local judge only matches options, and cannot weigh reasoning. Name a model as judge.")
        if not any(job.cases.values()):
            raise InputError("These replies hold no text to grade. Run the model again with --generate.")
    elif submission.task == CHOICE and not any(job.cases.values()):
        raise InputError(
            "These are multiple-choice answers, which need no judge: the parser read every whole reply. "
            "Use `mentat score`. For open answers, run the model with --task freeform."
        )
    return job


def run_grading(
    job: GradingJob, submission: Submission, out: PathLike | None, known: Sequence[Vote], progress: bool
) -> tuple[Judged, list[str]]:
    earlier = [*known, *saved_votes(out, submission)]
    job.require_ready(earlier)
    for judge in job.judges:
        if (
            judge.is_callable
            and judge.identity.name.startswith("<lambda>")
            and any(vote.judge == judge.identity.key for vote in earlier)
        ):
            warnings.warn(
                "Saved verdicts are reused. If this is another judge, give it a name=.", MentatWarning, stacklevel=3
            )
    with open_grades(out, submission, job.judged(), known) as (votes, save):
        if out and progress:
            print(f"Verdicts are saved to {out}. It holds replies: keep it private.", file=sys.stderr)
        failures = job.ask(votes, save, progress=progress)
    return job.judged(votes), failures


def estimate_grading(job: GradingJob, votes: Sequence[Vote], price: Price | None) -> DryRun:
    """The local judge's cases count as requests that take no tokens."""
    parts = []
    for judge in job.judges:
        waiting = job.waiting(judge, votes)
        saved = len(job.requests(judge)) - len(waiting)
        if isinstance(judge, ModelJudge):
            parts.append(estimate(judge.backend, judge.requests(waiting), price, saved))
        else:
            parts.append(DryRun(len(waiting), 0, 0, saved_replies=saved))
    return total_of(parts, is_priced=price is not None)


def check_judges(
    judges: Sequence[Judge], settings: Settings, *, dry_run: bool, price: Price | None, progress: bool
) -> JudgeCheck | DryRun:
    cases = check_cases()
    job = GradingJob(judges, {(case.id, 0): {OPTION: option_case(case.reply, case.options)} for case in cases})
    votes: list[Vote] = []
    if dry_run:
        return estimate_grading(job, votes, price)
    job.require_ready(votes)
    failures = job.ask(votes, votes.append, progress=progress)
    return check_of(cases, job.judged(votes), settings.bootstrap, failures)
