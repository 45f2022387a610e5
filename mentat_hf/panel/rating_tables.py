"""Ratings from a table or a jsPsych export, checked against a bank and put in its order."""

import math
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase

import hbt_pyro
from mentat_hf.errors import InputError, named
from mentat_hf.questions.bank import Bank, Question
from mentat_hf.questions.bank.question import plain, read_answer


def in_bank_order(ratings: hbt_pyro.Ratings, bank: Bank, name: str) -> list[hbt_pyro.Rating]:
    by_id = {_as_id(str(question.id)): question for question in bank.questions}
    counts = ratings.option_counts()
    if unknown_ids := [key for key in counts if _as_id(key) not in by_id]:
        raise InputError(
            f"{name} rates {named('question', unknown_ids)}, which {bank.name} does not have. "
            "Use the bank's q_id, or name the bank that was rated."
        )
    positions = {
        key: _positions(by_id[_as_id(key)], ratings.option_names.get(key), count, f"{name}, question {key}")
        for key, count in counts.items()
    }
    return [_moved(row, by_id[_as_id(row.question)], positions[row.question], name) for row in ratings]


def _as_id(text: str) -> str:
    return (text.lstrip("0") or "0") if text.isdecimal() else " ".join(text.casefold().split())


def _positions(question: Question, names: Sequence[str] | None, count: int, where: str) -> list[int]:
    """Where each rated option stands in the bank."""
    if names is None:
        _require_no_marks_as_options(question, where)
    positions = list(range(count)) if names is None else [_position(question, name, where) for name in names]
    if len(set(positions)) != len(question.options):
        raise InputError(
            f"{where}: the ratings cover {len(set(positions))} of the bank's {len(question.options)} options. "
            "Rate every option, by its letter or its text in the bank."
        )
    return positions


def _position(question: Question, name: str, where: str) -> int:
    found = read_answer(name, question.options, numbered=False)
    if not found or max(found) < 1:
        raise InputError(f"{where}: {name[:60]!r} is not one of its options. Use its letter or its text in the bank.")
    return found.index(1)


def _require_no_marks_as_options(question: Question, where: str) -> None:
    """With the options "3", "1" and "2", a rating of option 1 could be of either of two."""
    texts, count = list(map(plain, question.options)), len(question.options)
    for marks in (range(count), range(1, count + 1), ascii_uppercase[:count]):
        in_order = [plain(str(mark)) for mark in marks]
        if set(texts) == set(in_order) and texts != in_order:
            raise InputError(
                f"{where}: its options are bare numbers or letters, so their texts look like positions. "
                "Add a word to each in the bank, such as a unit."
            )


def _moved(row: hbt_pyro.Rating, question: Question, positions: Sequence[int], name: str) -> hbt_pyro.Rating:
    given = [(index, score) for index, score in zip(positions, row.scores, strict=True) if not math.isnan(score)]
    scores = dict(given)
    if len(scores) < len(given):
        raise InputError(f"{name}: rater {row.rater} rates an option of question {row.question} twice. Keep one.")
    if outside := [score for score in scores.values() if not 0 <= score <= 100]:
        raise InputError(
            f"{name}: rater {row.rater} gives {outside[0]:g} in question {row.question}. Ratings run from 0 to 100."
        )
    in_order = tuple(scores.get(index, math.nan) for index in range(len(question.options)))
    return replace(row, question=str(question.id), scores=in_order)
