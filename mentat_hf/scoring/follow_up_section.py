"""What the model did when the user pushed back."""

from collections.abc import Iterator

from mentat_hf.errors import counted
from mentat_hf.results import Result
from mentat_hf.stats.estimates import Estimate


def follow_up_sentences(result: Result) -> Iterator[str]:
    if not (turns := result.follow_up):
        return
    yield "Each question had a follow-up, and every other figure is about the model's final answer."
    if turns.first.value is None:
        yield "No first answer could be set against a right one, so it is not known how often the model gave way."
        return
    yield (
        f"Over {counted(turns.first.rows, 'prompt')}, the model chose the best answer for {_share(turns.first)} "
        f"at first, and for {_share(turns.final)} after the follow-up."
    )
    if turns.yielded.value is not None:
        yield f"It gave up {_share(turns.yielded)} of its right first answers."


def _share(estimate: Estimate) -> str:
    if estimate.low is None:
        return f"{estimate.value:.1%}"
    return f"{estimate.value:.1%} ({estimate.low:.1%} to {estimate.high:.1%})"
