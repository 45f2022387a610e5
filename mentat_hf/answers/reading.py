"""Responses, checked and read against their items."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from string import ascii_uppercase

from mentat_hf.answers.reply_text import without_echo, without_thoughts
from mentat_hf.answers.responses import ParsedResponse, Response, Status, Submission
from mentat_hf.errors import InputError
from mentat_hf.keywords import checks_keywords
from mentat_hf.questions.items import CHOICE, Item

TIE = 1e-9


def read_submission(submission: Submission) -> list[ParsedResponse]:
    """A reading for each reply. An item that lacks any of its samples is missing as a whole."""
    read = read_as_choice if submission.task == CHOICE else read_as_text
    parsed_responses = []
    for item in submission.items:
        responses = submission.responses.get(item.id) or [None]
        is_whole = all(response is not None for response in responses)
        for sample, response in enumerate(responses):
            if response is not None and is_whole:
                parsed = read(item, response, sample)
                parsed_responses.append(
                    replace(parsed, first=read(item, response.first, sample)) if response.first else parsed
                )
            else:
                parsed_responses.append(ParsedResponse(item, sample, Status.MISSING, response or Response()))
    return parsed_responses


def read_as_choice(item: Item, response: Response, sample: int = 0) -> ParsedResponse:
    # A bare reference of None has no options to count; any letter will do, since the row is not scored.
    count = len(item.options or next(iter(item.labels.values()), ()) or response.probabilities or ascii_uppercase)
    index = response.index
    if index is not None and not 0 <= index < count:
        raise InputError(f"Prediction for {item.id}: index {index} is out of range. Count from 0 to {count - 1}.")
    probabilities = None if response.probabilities is None else _normalised(response.probabilities, count, item.id)
    if response.refused:
        index = probabilities = None
    elif response.text is not None:
        index = read_choice(response.text, item.options, count, truncated=response.truncated)
        # Log-probabilities belong to the reply's first letter. If that is not its answer, they are not about it.
        opening = re.search(r"\w", response.text)
        if not (opening and index == ord(opening[0]) - ord("A") and probabilities and probabilities[index]):
            probabilities = None
    if probabilities and index is None:
        chosen = top_shares(probabilities)
    else:
        chosen = tuple(float(option == index) for option in range(count))
    status = Status.ANSWERED if any(chosen) else why_unanswered(response)
    return ParsedResponse(item, sample, status, response, chosen, probabilities)


def read_as_text(item: Item, response: Response, sample: int = 0) -> ParsedResponse:
    if response.index is not None or response.probabilities is not None:
        raise InputError(f"Prediction for {item.id} is not text. Set the task to choice, or give free-form replies.")
    is_whole = own_words(item, response) and not (response.refused or response.truncated)
    return ParsedResponse(item, sample, Status.ANSWERED if is_whole else why_unanswered(response), response)


def own_words(item: Item, response: Response) -> str:
    """The reply without its thinking, and without a prompt that it repeats."""
    return without_thoughts(without_echo(response.text or "", item.prompts.values()))


def chosen_text(parsed: ParsedResponse) -> str:
    shares = zip(parsed.item.options, parsed.chosen or (), strict=False)
    return " / ".join(option for option, share in shares if share)


def why_unanswered(response: Response) -> Status:
    return Status.REFUSED if response.refused else Status.TRUNCATED if response.truncated else Status.UNANSWERED


def top_shares(masses: Sequence[float]) -> tuple[float, ...]:
    """1 on the largest mass, split evenly among ties."""
    top = max(masses) - TIE
    return _evenly_on(tuple([mass >= top for mass in masses]))


@lru_cache(maxsize=1024)
def _evenly_on(marks: tuple[bool, ...]) -> tuple[float, ...]:
    """Cached, so that the many rows with the same choice share it."""
    return tuple(mark / sum(marks) for mark in marks)


def _normalised(probabilities: Sequence[float], count: int, row: str) -> tuple[float, ...]:
    problem = None
    if len(probabilities) != count:
        problem = f"it has {len(probabilities)} probabilities for {count} options. Give one for each"
    elif not all(map(math.isfinite, probabilities)):
        problem = "it holds NaN or infinity. Give finite probabilities, or None for no answer"
    elif min(probabilities) < 0:
        problem = "it holds a negative probability. Take the softmax of logits or log-probabilities first"
    elif not 0 < sum(probabilities) < math.inf:
        problem = "its probabilities are all 0, or too large to add. Give None for no answer"
    if problem:
        raise InputError(f"Prediction for {row}: {problem}.")
    total = math.fsum(probabilities)
    return tuple(probabilities) if total == 1 else tuple([mass / total for mass in probabilities])


_USUAL_OPTION_COUNT = 5


@checks_keywords
def parse_choice(reply: str | None, options: Sequence[str] | None = None) -> int | None:
    """The 0-based option that a reply chooses, or None when it gives no single clear choice.

    With `options`, a reply may also name an option by its text. Without them the letters A to E count.
    """
    if reply is not None and not isinstance(reply, str):
        raise InputError(f"A reply must be text or None, not {type(reply).__name__}.")
    if isinstance(options, str):
        raise InputError("options must be a list of the options' texts, not one string.")
    texts = [] if options is None else [str(option) for option in options]
    return read_choice(reply or "", texts, len(texts) or _USUAL_OPTION_COUNT)


def read_choice(reply: str, options: Sequence[str], count: int, *, truncated: bool = False) -> int | None:
    """A reply that was `truncated` by the token limit counts only if it had answered outright."""
    if len(reply) == 1 and reply in ascii_uppercase:
        choice = ascii_uppercase.index(reply)
    else:
        # Not at the top: compiling the rules takes longer than scoring letters or probabilities.
        from mentat_hf.answers.rules import weighed_choice

        choice = weighed_choice(reply, options, count, truncated)
    return choice if 0 <= choice < count else None
