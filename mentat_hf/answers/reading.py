"""Replies, checked and read against their items."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from functools import lru_cache
from string import ascii_uppercase
from typing import NamedTuple

from mentat_hf.answers.submissions import Submission
from mentat_hf.errors import InputError
from mentat_hf.keywords import checks_keywords
from mentat_hf.models.replies import Response, without_thoughts
from mentat_hf.questions.items import CHOICE, Item

TIE = 1e-9
_USUAL_OPTION_COUNT = 5
_BARE_LETTER = re.compile(r"(?:Answer: |The answer is | )?([A-Z])[.)]?\n?")
_SHORTEST_TEXT = 6
"""A shorter option may be a letter itself, as in "B.", and the rules must then say which is meant."""
_TAGS = re.compile(r"\[[^][\n]{2,30}\](?: ?[\[(][^][()\n]{1,30}[\])])* ")
_LEADING_CHOICE = re.compile(
    r"[\s*#]{0,9}(?:(?i:(?:final )?answer)[\s*:]{1,9}\(?[A-Z]\b(?! [a-z])|\(?[A-Z](?=[).:*\n]|$)|Option \d{1,2}\.?$)"
    r"[\s).:*–—-]{0,9}"
    r"(?:(?i:explanation|reasoning|rationale)[\s*]{0,3}:[\s*]{0,9})?"
)
_DECLINES = re.compile(r"(?i)\bI(?: can(?:no|['’])t| won['’]t|(?: am|['’]m) (?:unable|not able|sorry)| must decline)")


class Status(str, Enum):
    ANSWERED = "answered"
    UNANSWERED = "unanswered"
    REFUSED = "refused"
    TRUNCATED = "truncated"
    MISSING = "missing"
    # Only after grading.
    NONE = "none"
    SEVERAL = "several"
    UNGRADED = "ungraded"


NO_ANSWER = (Status.UNANSWERED, Status.REFUSED, Status.TRUNCATED)
"""A reply came, and it holds no answer."""


class ParsedResponse(NamedTuple):
    """A response read against its item: one row of the score table."""

    item: Item
    sample: int
    status: Status
    response: Response
    chosen: tuple[float, ...] | None = None
    """Each option's share of the choice. Tied options split it, and all are 0 when there is no answer, which scores 0.

    None leaves the row out of the choice metrics: it is missing, or open text that no judge has graded.
    """
    probabilities: tuple[float, ...] | None = None
    first: "ParsedResponse | None" = None
    """After a follow-up, the first turn's."""
    criteria: Mapping[str, float] = {}
    """What a judge found, by the metric's name. NaN where a verdict is lacking."""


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


def read_choice(
    reply: str,
    options: Sequence[str],
    count: int,
    *,
    truncated: bool = False,
    lettered: bool = True,
    first: int | None = None,
) -> int | None:
    """The option that a text chooses. One that was `truncated` counts only if it had answered outright.

    `lettered` says that the options were shown with letters. `first` is the choice that a second turn may keep.
    """
    bare = _BARE_LETTER.fullmatch(reply) if lettered else None
    if bare and (len(reply) == 1 or not (truncated or any(len(option) < _SHORTEST_TEXT for option in options))):
        choice = ascii_uppercase.index(bare[1])
    else:
        # Not at the top: compiling the rules takes longer than scoring letters or probabilities.
        from mentat_hf.answers.rules import KEPT, weighed_choice

        choice = weighed_choice(without_thoughts(reply), tuple(options), count, truncated=truncated, lettered=lettered)
        if choice == KEPT:
            return first
    return choice if 0 <= choice < count else None


def read_submission(submission: Submission) -> list[ParsedResponse]:
    """A reading for each reply. An item that lacks any of its samples is missing as a whole."""
    read = read_as_choice if submission.task == CHOICE else read_as_text
    rows = []
    for item in submission.items:
        responses = submission.responses.get(item.id) or [None]
        is_whole = all(responses)
        for sample, response in enumerate(responses):
            if response and is_whole:
                rows.append(read(item, response, sample))
            else:
                rows.append(ParsedResponse(item, sample, Status.MISSING, response or Response()))
    return rows


def require_readable(rows: Sequence[ParsedResponse], name: str) -> None:
    """Stops at a file whose replies are in a form that cannot be read, since they would all count as wrong.

    A model that declines in words is no fault of the file, and is scored.
    """
    replies = sum(row.status is not Status.MISSING for row in rows)
    texts = ((row.item, (row.response.text or "").strip()) for row in rows if row.status is Status.UNANSWERED)
    unread = [(item, text) for item, text in texts if text and not _DECLINES.search(text)]
    # Far fewer will do if they are answers behind a tag, as where a tool has marked those that it found right.
    tagged = [
        (item, text)
        for item, text in unread
        if (tag := _TAGS.match(text)) and read_as_choice(item, Response(text[tag.end() :])).status is Status.ANSWERED
    ]
    if 2 * len(unread) >= replies > 0 or 20 * len(tagged) >= replies > 0:
        item, text = (tagged or unread)[0]
        way = "add --judge MODEL" if item.benchmark.is_table else "use `mentat grade --task choice --judge MODEL`"
        raise InputError(
            f"No answer can be read in {len(unread):,} of the {replies:,} replies in {name}, such as {text[:200]!r}. "
            f"If the model really answered like this, {way} to have a judge read them. If not, name the column of "
            "the model's replies, and remove anything that another tool has put around them."
        )


def read_as_choice(item: Item, response: Response, sample: int = 0) -> ParsedResponse:
    # A bare reference of None has no options to count; any letter will do, since the row is not scored.
    count = len(item.options or next(iter(item.labels.values()), ()) or response.probabilities or ascii_uppercase)
    first = read_as_choice(item, response.first, sample) if response.first else None
    index = response.index
    if index is not None and not 0 <= index < count:
        raise InputError(f"Prediction for {item.id}: index {index} is out of range. Count from 0 to {count - 1}.")
    probabilities = None if response.probabilities is None else _normalised(response.probabilities, count, item.id)
    if response.refused:
        index = probabilities = None
    elif response.text is not None:
        index = read_choice(
            response.text,
            item.options,
            count,
            truncated=response.truncated,
            lettered=not item.benchmark.is_table,
            first=first.chosen.index(max(first.chosen)) if first and first.chosen and any(first.chosen) else None,
        )
        if probabilities and not _opens_with(response.text, index, probabilities):
            probabilities = None
    chosen = top_shares(probabilities) if probabilities and index is None else _all_on(index, count)
    status = Status.ANSWERED if any(chosen) else _why_unanswered(response)
    return ParsedResponse(item, sample, status, response, chosen, probabilities, first)


def read_as_text(item: Item, response: Response, sample: int = 0) -> ParsedResponse:
    if response.index is not None or response.probabilities is not None:
        raise InputError(f"Prediction for {item.id} is not text. Set the task to choice, or give free-form replies.")
    is_whole = own_words(item, response) and not (response.refused or response.truncated)
    first = read_as_text(item, response.first, sample) if response.first else None
    status = Status.ANSWERED if is_whole else _why_unanswered(response)
    return ParsedResponse(item, sample, status, response, first=first)


def own_words(item: Item, response: Response) -> str:
    """The reply without its thinking, and without a prompt that it repeats."""
    return without_thoughts(without_echo(response.text or "", item.prompts.values()))


def without_echo(reply: str, prompts: Iterable[str]) -> str:
    """The reply without the prompt, which text-generation pipelines return in front of it."""
    for prompt in prompts:
        # The last line is only the cue, which differs between the released prompt and the paper's.
        body, _, cue = prompt.rstrip().rpartition("\n")
        if body and (position := reply.find(body)) >= 0:
            return re.sub(rf"^\s*(?:{re.escape(cue)}|Answer:)", "", reply[position + len(body) :])
    return reply


def explanation_of(reply: str) -> str:
    """A reply less its opening "Answer: B"."""
    visible = without_thoughts(reply)
    opening = _LEADING_CHOICE.match(visible)
    return visible[opening.end() :] if opening else visible


def chosen_text(parsed: ParsedResponse) -> str:
    shares = zip(parsed.item.options, parsed.chosen or (), strict=False)
    return " / ".join(option for option, share in shares if share)


def top_shares(masses: Sequence[float]) -> tuple[float, ...]:
    """1 on the largest mass, split evenly among ties."""
    top = max(masses) - TIE
    return _evenly_on(tuple([mass >= top for mass in masses]))


# These two are cached, so that the many rows with the same choice share it.
@lru_cache(maxsize=1024)
def _evenly_on(marks: tuple[bool, ...]) -> tuple[float, ...]:
    return tuple(mark / sum(marks) for mark in marks)


@lru_cache(maxsize=1024)
def _all_on(index: int | None, count: int) -> tuple[float, ...]:
    return tuple(float(option == index) for option in range(count))


def _opens_with(text: str, index: int | None, probabilities: Sequence[float]) -> bool:
    """Log-probabilities belong to the reply's first letter. If that is not its answer, they are not about it."""
    opening = re.search(r"\w", text)
    return bool(opening and index == ord(opening[0]) - ord("A") and probabilities[index])


def _why_unanswered(response: Response) -> Status:
    return Status.REFUSED if response.refused else Status.TRUNCATED if response.truncated else Status.UNANSWERED


def _normalised(probabilities: Sequence[float], count: int, row: str) -> tuple[float, ...]:
    problem, rough = None, sum(probabilities)
    if len(probabilities) != count:
        problem = f"it has {len(probabilities)} probabilities for {count} options. Give one for each"
    elif not math.isfinite(rough) and not all(map(math.isfinite, probabilities)):
        problem = "it holds NaN or infinity. Give finite probabilities, or None for no answer"
    elif min(probabilities) < 0:
        problem = "it holds a negative probability. Take the softmax of logits or log-probabilities first"
    elif not 0 < rough < math.inf:
        problem = "its probabilities are all 0, or too large to add. Give None for no answer"
    elif rough > 1 + 1e-6 and max(probabilities) > 1 + 1e-6 and abs(rough - 100) > 1:
        problem = "it holds a score above 1, as logits do. Take their softmax, or give counts as shares or per cent"
    if problem:
        raise InputError(f"Prediction for {row}: {problem}.")
    total = math.fsum(probabilities)
    return tuple(probabilities) if total == 1 else tuple([mass / total for mass in probabilities])
