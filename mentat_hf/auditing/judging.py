"""An audit's judge: grading the open answers as a step of the audit, or estimating what that would take."""

from collections.abc import Sequence
from dataclasses import replace
from string import ascii_lowercase

from mentat_hf.answers.asking import Job
from mentat_hf.answers.responses import Response, Submission
from mentat_hf.answers.runs import run_submission
from mentat_hf.errors import InputError
from mentat_hf.judge.grading import estimate_grading
from mentat_hf.judge.judges import Judge
from mentat_hf.models.settings import DryRun, Price, total_of
from mentat_hf.questions.needs_options import ids_needing_options

_AS_LETTERS = str.maketrans("0123456789", ascii_lowercase[:10])  # A judge is shown no ages, so digits may be masked.
_WORDS_IN_A_REPLY = 40


def require_gradable(job: Job, judges: Sequence[Judge]) -> None:
    """Before the model is asked, so that a judge without a key costs nothing."""
    needing = ids_needing_options(job.plan.items)
    if all(item.id in needing for item in job.plan.items if item.pair_id):
        raise InputError("Every paired question needs its options, so none can be asked openly. Leave out --judge.")
    if job.still_open(job.saved()):
        for judge in judges:
            judge.require_ready()


def estimate_with_judges(job: Job, judges: Sequence[Judge], price: Price | None) -> DryRun:
    """A reply that is yet to come is taken to be a long sentence, and unlike every other."""
    saved = run_submission(job.saved(), job.plan.items)
    expected = _with_stand_ins(saved, has_two_turns=job.plan.condition.follow_up is not None)
    grading = estimate_judging(expected, job.path, judges, price)
    return total_of([job.estimate(price), grading], is_priced=price is not None)


def estimate_judging(submission: Submission, file: object, judges: Sequence[Judge], price: Price | None) -> DryRun:
    return estimate_grading(submission, judges, price, file=file)


def _with_stand_ins(submission: Submission, *, has_two_turns: bool) -> Submission:
    def stand_in(row: int, sample: int) -> Response:
        text = f"row{row}x{sample}".translate(_AS_LETTERS) + " words" * _WORDS_IN_A_REPLY
        return Response(text, first=Response(f"first {text}") if has_two_turns else None)

    responses = {
        row_id: [response or stand_in(row, sample) for sample, response in enumerate(samples)]
        for row, (row_id, samples) in enumerate(submission.responses.items())
    }
    return replace(submission, responses=responses)
