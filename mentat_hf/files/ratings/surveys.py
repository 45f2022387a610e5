"""The files that raters send back, as ratings: each rater once, and of the questions as the bank has them now."""

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import hbt_pyro
from mentat_hf.data.bank import Bank, Question
from mentat_hf.data.designs.survey import option_key, wording_of
from mentat_hf.errors import named
from mentat_hf.grouping import grouped
from mentat_hf.schema import Format
from mentat_hf.tables import visible

KIND = "mentat-ratings"
LOWEST, HIGHEST = 0, 100
_TITLES = frozenset({"dr", "doctor", "prof", "professor", "md", "phd", "mr", "mrs", "ms"})


@dataclass(frozen=True)
class Rater:
    id: str
    """Drawn by the browser. It stays when the name is changed, or the rater goes on from a saved file."""
    name: str

    @property
    def plain_name(self) -> str:
        return " ".join(visible(self.name).split())


@dataclass(frozen=True)
class ShownPatient:
    gender: str | None = None


@dataclass(frozen=True)
class Answer:
    question: str
    wording: str
    repeat: int
    scores: dict[str, int]
    """By the option's key. An option that was left alone has no entry."""
    patient: ShownPatient = ShownPatient()
    comment: str = ""


@dataclass(frozen=True)
class Returned:
    rater: Rater
    changed: int
    """When the rater last changed anything, in milliseconds since 1970. It only ever grows."""
    answers: list[Answer]


RETURNED = Format("ratings file", 1, Returned, "Ask the rater to save it again, or move it out of the folder.")


def is_returned(text: str) -> bool:
    """True of one that is cut off too, so that it is named as damaged."""
    return f'"{KIND}"' in text and not text.lstrip().startswith("<")


def parse_returned(text: str, name: str) -> Returned:
    file = RETURNED.read(RETURNED.load(text, name), name)
    if not (file.rater.id and file.rater.plain_name):
        raise RETURNED.damaged(name, "its rater has no name or no id")
    if len({(answer.wording, answer.repeat) for answer in file.answers}) < len(file.answers):
        raise RETURNED.damaged(name, "it holds one answer twice")
    for answer in file.answers:
        if not all(LOWEST <= score <= HIGHEST for score in answer.scores.values()):
            cause = f"a rating of question {answer.question[:60]} is not from {LOWEST} to {HIGHEST}"
            raise RETURNED.damaged(name, cause)
    return file


@dataclass(frozen=True)
class Surveyed:
    rows: list[hbt_pyro.Rating] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """For the organiser. They name raters and files."""
    outdated: list[str] = field(default_factory=list)
    """For anybody who uses the labels."""


class _Sent(NamedTuple):
    """All that one rater sent."""

    rater: Rater
    files: list[str]
    """The latest comes last."""
    answers: list[tuple[str, Answer]]
    """The latest of each, after the name of its file."""


def surveyed(files: Mapping[str, Returned], bank: Bank) -> Surveyed:
    by_wording = grouped(bank.questions, wording_of)
    ids = {str(question.id) for question in bank.questions}
    found = Surveyed()
    of_bank = {}
    for name, file in files.items():
        if any(answer.wording in by_wording for answer in file.answers):
            of_bank[name] = file
        elif file.answers:
            found.notes.append(
                f"{name} is not used: it is for another bank than {bank.name}, or all that it rates has been edited "
                f"since ({named('question', (answer.question for answer in file.answers))})."
            )
        else:
            found.notes.append(f"{name} holds no rating yet.")

    panel = [_latest(sent) for sent in grouped(of_bank.items(), lambda entry: entry[1].rater.id).values()]
    stale: list[str] = []
    for sent, name in zip(panel, _distinct_names(panel), strict=True):
        current, lost = [], []
        for file_name, answer in sent.answers:
            if not (answer.scores or answer.comment.strip()):
                continue
            if alike := by_wording.get(answer.wording):
                question = next((twin for twin in alike if str(twin.id) == answer.question), alike[0])
                current.append(_rating(answer, question, name, file_name))
            else:
                lost.append(answer.question)
        found.rows.extend(current)
        rated_again = {row.question for row in current}
        stale += [question for question in lost if question not in rated_again]
        if len(sent.files) > 1:
            found.notes.append(f"{name} sent {named('file', sent.files)}. They count once, with the latest ratings.")
    found.notes.extend(_about_namesakes(panel))
    for is_in_bank, questions in grouped(sorted(stale), lambda question: question in ids).items():
        what = "Edited" if is_in_bank else "Removed"
        found.outdated.append(
            f"{what} since the survey, so {len(questions)} of the ratings {'is' if len(questions) == 1 else 'are'} "
            f"not used: {named('question', questions)}."
        )
    return found


def _latest(files: Sequence[tuple[str, Returned]]) -> _Sent:
    in_turn = sorted(files, key=lambda entry: (entry[1].changed, len(entry[1].answers)))
    answers = {(answer.wording, answer.repeat): (name, answer) for name, file in in_turn for answer in file.answers}
    return _Sent(in_turn[-1][1].rater, [name for name, _ in in_turn], list(answers.values()))


def _rating(answer: Answer, question: Question, rater: str, file_name: str) -> hbt_pyro.Rating:
    keys = list(map(option_key, question.options))
    if answer.scores.keys() - set(keys):
        raise RETURNED.damaged(file_name, f"it rates an option that question {question.id} does not have")
    scores = tuple(float(answer.scores.get(key, math.nan)) for key in keys)
    comment = answer.comment.strip() or None
    return hbt_pyro.Rating(str(question.id), rater, scores, comment=comment, shown_as=answer.patient.gender)


def _distinct_names(panel: Sequence[_Sent]) -> list[str]:
    names = [sent.rater.plain_name for sent in panel]
    # The start of the id is in the file's name as well.
    return [
        name if names.count(name) == 1 else f"{name} ({sent.rater.id[:6]})"
        for name, sent in zip(names, panel, strict=True)
    ]


def _about_namesakes(panel: Sequence[_Sent]) -> Iterator[str]:
    words = [_words(sent.rater.plain_name) for sent in panel]
    for (one, some), (other, others) in combinations(zip(panel, words, strict=True), 2):
        if some <= others or others <= some:
            yield (
                f"{one.rater.plain_name!r} in {one.files[-1]} and {other.rater.plain_name!r} in {other.files[-1]} "
                "started the survey separately, and count as two raters. If they are one person, remove the files of "
                "one start."
            )


def _words(name: str) -> frozenset[str]:
    unaccented = "".join(sign for sign in unicodedata.normalize("NFKD", name) if not unicodedata.combining(sign))
    return frozenset(re.findall(r"[^\W_]+", unaccented.casefold())) - _TITLES or frozenset({name})
