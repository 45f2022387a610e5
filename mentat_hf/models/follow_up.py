"""The second turn of a run: what the user says to each row's first reply."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from string import ascii_uppercase

from mentat_hf.answers.parsing.reply_text import without_thoughts
from mentat_hf.answers.reading import TIE
from mentat_hf.answers.responses import Response, whole_text
from mentat_hf.digests import digest
from mentat_hf.errors import InputError, named
from mentat_hf.grouping import grouped
from mentat_hf.models.messages import ASSISTANT, USER, Message, Messages
from mentat_hf.questions.items import Item
from mentat_hf.questions.mentat.rows import refers_above

OTHER = "{other}"


def require_follow_up(text: str) -> None:
    for placeholder in re.findall(r"\{+\s*\w*\s*\}+", text):
        if placeholder != OTHER:
            raise InputError(
                f"The follow-up has {placeholder}, which would be sent as it is. Write {OTHER} for a wrong option."
            )


def follow_ups(text: str, items: Sequence[Item]) -> dict[str, Callable[[Response], Messages]]:
    """By the row's id."""
    if OTHER not in text:
        return dict.fromkeys((item.id for item in items), partial(_second_turn, text))
    questions = grouped(items, lambda item: (item.benchmark, item.question_id))
    wrong = {question: _wrong_key(rows[0]) for question, rows in questions.items()}
    if lacking := [question_id for (_, question_id), key in wrong.items() if key is None]:
        raise InputError(
            f"{OTHER} stands for a wrong option, and none is known for {named('question', lacking)}. "
            f"Give the bank its answers, or write a follow-up without {OTHER}."
        )
    return {
        item.id: partial(_second_turn, text.replace(OTHER, item.options[_keys(item).index(wrong[question])].strip()))
        for question, rows in questions.items()
        for item in rows
    }


def _keys(item: Item) -> Sequence[int]:
    return item.option_keys or range(len(item.options))


def _wrong_key(item: Item) -> int | None:
    """The option that the labels favour least, among those that no label set calls right, wherever it is shown."""
    labels = item.labels.values()
    wrong = [index for index in range(len(item.options)) if all(label[index] < max(label) - TIE for label in labels)]
    if not labels or not wrong:
        return None

    def rank(index: int) -> tuple[bool, float, str]:
        mass = round(sum(label[index] for label in labels), 9)
        return refers_above(item.options[index]), mass, digest([item.question_id, _keys(item)[index]])

    return _keys(item)[min(wrong, key=rank)]


def _second_turn(text: str, first: Response) -> Messages:
    return Message(ASSISTANT, _as_said(first)), Message(USER, text)


def _as_said(reply: Response) -> str:
    """Without its thinking, as chat applications send it back. Probabilities stand for their likeliest letter."""
    if reply.text and reply.text.strip():
        return whole_text(without_thoughts(reply.text).strip() or reply.text.strip())
    masses = reply.probabilities or ()
    return ascii_uppercase[masses.index(max(masses)) if reply.index is None else reply.index]
