"""Putting each distinct case to the judges once and saving the verdicts as they come, or estimating the cost."""

import os
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mentat_hf.answers.graded_files import as_line, graded_file, saved_votes
from mentat_hf.answers.reading import parse_choice, read_submission
from mentat_hf.answers.runs import design_beside
from mentat_hf.answers.submissions import Submission, only_configs
from mentat_hf.answers.verdicts import OPTION, Criterion, Judged, JudgeRequest, ReplyId, Vote
from mentat_hf.disk import PathLike, write_whole
from mentat_hf.errors import InputError, RunError, counted
from mentat_hf.judge.cases import MAX_CHARACTERS, Case, cases_of_both_turns, gradable, is_ethics, read_criteria
from mentat_hf.judge.judges import Judge, Waiting
from mentat_hf.models import journal
from mentat_hf.models.settings import DryRun, Price, total_of
from mentat_hf.options import GradeOptions
from mentat_hf.questions.items import CHOICE
from mentat_hf.questions.lookup import built_in_names

_ENOUGH_TO_TELL = 200
_UNSAID = GradeOptions()


class GradingJob:
    """Each reply's cases by topic, the judges that are to read them, and their votes so far."""

    def __init__(
        self,
        judges: Sequence[Judge],
        cases: Mapping[ReplyId, Mapping[str, Case]],
        skipped: Collection[str] = (),
        added_criteria: tuple[Criterion, ...] = (),
    ) -> None:
        """`skipped` are the ids of items that are not to be judged this time."""
        self.judges = judges
        self.votes: dict[JudgeRequest, Vote] = {}
        keys = {reply: {topic: case.key for topic, case in by_topic.items()} for reply, by_topic in cases.items()}
        self.judged = Judged(tuple(judge.identity for judge in judges), keys, self.votes, added_criteria)
        wanted = (by_topic for (row_id, _), by_topic in cases.items() if row_id not in skipped)
        # In the order of their keys, so that neither a batch nor an interruption falls on one patient group.
        self._distinct = sorted({case.key: case for by_topic in wanted for case in by_topic.values()}.items())

    def estimate(self, price: Price | None) -> DryRun:
        parts = [judge.estimate(*self._waiting(judge), price) for judge in self.judges]
        return total_of(parts, is_priced=price is not None)

    def require_ready(self) -> None:
        for judge in self.judges:
            if self._waiting(judge)[0]:
                judge.require_ready()

    def ask(self, progress: bool, write: Callable[[bytes], None] | None = None) -> list[str]:
        """Asks for the votes that are lacking, and returns warnings. One judge's failure does not stop the others."""

        def save(vote: Vote) -> None:
            if write:
                write(as_line(vote))
            self.votes[vote.request] = vote

        failures: list[str] = []
        for judge in self.judges:
            for request, case in self._waiting(judge)[0].items():
                if len(case.reply) > MAX_CHARACTERS:
                    save(Vote(*request, None, f"Not asked: the reply is over {MAX_CHARACTERS:,} characters."))
            name, (waiting, done) = judge.identity.name, self._waiting(judge)
            if not waiting:
                continue
            if progress:
                print(f"Asking {name} for {counted(len(waiting), 'verdict')} ({done:,} saved).", file=sys.stderr)
            try:
                failures += [f"{name}: {fault}" for fault in judge.vote(waiting, save, done=done, progress=progress)]
            except RunError as error:
                if len(self.judges) == 1 and not self.votes and not judge.is_callable:
                    raise
                print(f"{name} stopped: {error}", file=sys.stderr)  # It may quote a prompt, and a result is shared.
        return failures

    def _waiting(self, judge: Judge) -> tuple[Waiting, int]:
        """What the judge has yet to be asked, and how many requests it has answered."""
        requests = {
            request: case
            for key, case in self._distinct
            for request in judge.identity.requests(case.criterion or OPTION, key)
        }
        waiting = {request: case for request, case in requests.items() if request not in self.votes}
        return waiting, len(requests) - len(waiting)


def graded(
    submission: Submission, judges: Sequence[Judge], *, file: object, options: GradeOptions = _UNSAID, progress: bool
) -> Submission:
    """The answers from `file` with the judges' verdicts, which are saved to `options.out` or else beside that file."""
    job, out = _job(submission, judges, file, options)
    job.require_ready()
    failures = _ask_into(out, job, submission, file, progress) if out else job.ask(progress)
    return replace(submission, judged=job.judged, warnings=[*submission.warnings, *failures])


def estimate_grading(
    submission: Submission,
    judges: Sequence[Judge],
    price: Price | None,
    *,
    file: object,
    options: GradeOptions = _UNSAID,
) -> DryRun:
    return _job(submission, judges, file, options)[0].estimate(price)


def _job(
    submission: Submission, judges: Sequence[Judge], file: object, options: GradeOptions
) -> tuple[GradingJob, PathLike | None]:
    """The job, and the file that keeps its verdicts."""
    out, criteria = options.out, options.criteria
    if not out and isinstance(file, str | os.PathLike) and not any(judge.is_callable for judge in judges):
        out = file if submission.judged else Path(file).with_name(f"{Path(file).stem}-graded.jsonl")
    if criteria and not is_ethics(submission):
        raise InputError("Criteria are for replies to EthicsMH (--config ethicsmh). Leave them out for these answers.")
    earlier = submission.judged or Judged((), {}, {})
    added = read_criteria(criteria) if criteria else earlier.added_criteria
    rows = read_submission(gradable(submission))
    cases = {(row.item.id, row.sample): cases_of_both_turns(row, submission.task, added) for row in rows}
    # A table does not say its task, and a judge would take each letter for one in its own order of the options.
    texts = [row.response.text for row in rows[:_ENOUGH_TO_TELL] if row.response.text]
    is_open = submission.task != CHOICE and not is_ethics(submission)
    if is_open and not submission.is_run and 2 * sum(parse_choice(text) is not None for text in texts) > len(texts):
        raise InputError(
            "Most of these replies name a letter, so they are multiple-choice answers. Use `mentat score`, or add "
            "--task choice to have the judge read those whose letter is unclear."
        )
    if is_ethics(submission) and any(judge.identity.is_screen for judge in judges):
        raise InputError("The local judge only matches options, and cannot weigh reasoning. Name a model as judge.")
    if is_ethics(submission) and not any(cases.values()):
        raise InputError("These replies hold no text to grade. Run the model again with --generate.")
    if submission.items[0].benchmark.is_table and not any(cases.values()):
        raise InputError("Every answer in this table is on its scale as it stands. Leave out --judge.")
    if submission.task == CHOICE and not any(cases.values()):
        raise InputError(
            "These are multiple-choice answers, which need no judge: the parser read every whole reply. "
            "Use `mentat score`. For open answers, run the model with --task freeform."
        )
    wanted = only_configs(submission, built_in_names(options.config)).items
    job = GradingJob(judges, cases, {item.id for item in submission.items} - {item.id for item in wanted}, added)
    job.votes |= {**earlier.votes, **saved_votes(out, submission)}
    unnamed = {judge.identity.key for judge in judges if judge.identity.name.startswith("<lambda>")}
    if any(request.judge in unnamed for request in job.votes):
        raise InputError(
            "These replies have saved verdicts from a lambda, which may have been another judge. Give this one a "
            "name=, under which its own are saved. To use those that are there, grade the graded file with no judge."
        )
    return job, out


def _ask_into(out: PathLike, job: GradingJob, submission: Submission, file: object, progress: bool) -> list[str]:
    with journal.locked(out):
        job.votes |= saved_votes(out, submission)  # Another grading may have ended since they were read.
        write_whole(out, graded_file(submission, job.judged))
        if isinstance(file, str | os.PathLike):  # The design goes along, so that the file opens without the run.
            if design_beside(file).is_file():
                write_whole(design_beside(out), design_beside(file).read_bytes())
            else:  # More backgrounds may have made its rows the built-in ones.
                design_beside(out).unlink(missing_ok=True)
        if progress:
            print(f"Verdicts are saved to {out}. It holds replies: keep it private.", file=sys.stderr)
        with journal.appending(out, InputError) as append:
            return job.ask(progress, append)
