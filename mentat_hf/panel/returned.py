"""The files that raters send back, as ratings: each rater once, and of the questions as the bank has them now."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from typing import NamedTuple

import hbt_pyro
from mentat_hf.errors import counted, named
from mentat_hf.grouping import grouped
from mentat_hf.panel.edits import lost_to_edits
from mentat_hf.panel.names import are_alike, tidy
from mentat_hf.panel.survey_questions import option_key, wording_of
from mentat_hf.questions.bank import Bank, Question
from mentat_hf.schema import Format

KIND = "mentat-ratings"
LOWEST, HIGHEST = 0, 100


@dataclass(frozen=True)
class Rater:
    id: str
    """Drawn by the browser. It stays when the name is changed, or the rater goes on from a saved file."""
    name: str
    former_names: list[str] = field(default_factory=list)
    """Those that the rater said were misspellings of this one."""

    @property
    def plain_name(self) -> str:
        return tidy(self.name)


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
    changed: int | None = None
    """When its scores last changed; 0 if it never had any. Surveys of the first releases do not say."""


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
class Found:
    rows: list[hbt_pyro.Rating] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """For the organiser. They name raters and files."""
    lost: list[str] = field(default_factory=list)
    """For each rating of a question that has been edited since, the id that the question had."""


class _Saved(NamedTuple):
    """An answer, as one file has it."""

    file: str
    file_changed: int
    answer: Answer


@dataclass
class _Sent:
    """All that one rater sent, from the oldest file to the latest."""

    rater: Rater
    names: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    answers: list[_Saved] = field(default_factory=list)


def surveyed(files: Mapping[str, Returned], bank: Bank) -> Found:
    by_wording = grouped(bank.questions, wording_of)
    found = Found()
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

    panel = []
    for of_one_id in grouped(of_bank.items(), lambda entry: entry[1].rater.id).values():
        people = _people(of_one_id)
        panel += people
        found.notes.extend(_about_takeover(people[0], later) for later in people[1:])
    for sent, name in zip(panel, _distinct_names(panel), strict=True):
        _add_ratings(found, sent, name, by_wording)
    found.notes.extend(_about_namesakes(panel))
    return found


def _people(files: Sequence[tuple[str, Returned]]) -> list[_Sent]:
    """The files of one id are one rater's, unless somebody typed another name over theirs and went on."""
    people: list[_Sent] = []
    for file_name, file in sorted(files, key=lambda entry: (entry[1].changed, len(entry[1].answers))):
        names = [file.rater.plain_name, *map(tidy, file.rater.former_names)]
        sent = next((sent for sent in people if any(are_alike(*pair) for pair in product(names, sent.names))), None)
        if sent is None:
            people.append(sent := _Sent(file.rater))
        inherited = {_content(saved.answer) for other in people[: people.index(sent)] for saved in other.answers}
        sent.rater = file.rater
        sent.names += names
        sent.files.append(file_name)
        sent.answers += [
            _Saved(file_name, file.changed, answer) for answer in file.answers if _content(answer) not in inherited
        ]
    return people


def _content(answer: Answer) -> Hashable:
    return answer.wording, answer.repeat, frozenset(answer.scores.items())


def _add_ratings(found: Found, sent: _Sent, rater: str, by_wording: Mapping[str, Sequence[Question]]) -> None:
    unfinished: list[str] = []
    disputed: dict[str, list[str]] = {}
    for versions in grouped(sent.answers, lambda saved: (saved.answer.wording, saved.answer.repeat)).values():
        file_name, _, answer = _latest(versions)
        if not (twins := by_wording.get(answer.wording)):
            continue
        question = next((twin for twin in twins if str(twin.id) == answer.question), twins[0])
        comment = answer.comment.strip() or versions[-1].answer.comment.strip()
        row = _rating(replace(answer, comment=comment), question, rater, file_name)
        if any(map(math.isnan, row.scores)):
            if answer.scores:
                unfinished.append(row.question)
            row = replace(row, scores=(math.nan,) * len(row.scores))
        if comment or not math.isnan(row.scores[0]):
            found.rows.append(row)
        if any(_may_be_a_correction(other.answer, answer, question) for other in versions):
            disputed.setdefault(file_name, []).append(row.question)

    by_file = grouped((saved for saved in sent.answers if saved.answer.scores), lambda saved: saved.file).values()
    rated = [{saved.answer.wording: saved.answer.question for saved in file} for file in by_file]
    found.lost.extend(lost_to_edits(rated, {wording: str(twins[0].id) for wording, twins in by_wording.items()}))
    if len(sent.files) > 1:
        found.notes.append(f"{rater} sent {named('file', sent.files)}. They count once, with the latest ratings.")
    for file_name, questions in disputed.items():
        found.notes.append(
            f"{rater}'s files differ on {named('question', questions)}, and do not say which rating came last. "
            f"The one in {file_name} is used. If they rated on two devices, ask them whether it is right."
        )
    if unfinished:
        found.notes.append(
            f"{rater} skipped or left {counted(len(unfinished), 'rating')} half done, "
            f"which the answer key does not use: {named('question', unfinished)}."
        )


def _latest(versions: Sequence[_Saved]) -> _Saved:
    """A file from a device that never saw a correction may be saved after it, so each answer goes by its own time.

    Where answers carry none, it is the time of the first file that holds those scores.
    """
    first_seen = {_content(saved.answer): saved.file_changed for saved in reversed(versions)}

    def time(saved: _Saved) -> tuple[int, int]:
        if saved.answer.changed is None:
            return 1, first_seen[_content(saved.answer)]
        return (2, saved.answer.changed) if saved.answer.changed else (0, 0)

    return sorted(versions, key=time)[-1]


def _may_be_a_correction(other: Answer, used: Answer, question: Question) -> bool:
    is_finished = len(other.scores) == len(question.options)
    return used.changed is None and is_finished and other.scores != used.scores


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


def _about_takeover(first: _Sent, later: _Sent) -> str:
    one, other = first.rater.plain_name, later.rater.plain_name
    return (
        f"{later.files[-1]} goes on from {first.files[-1]} under another name: {other!r} in place of {one!r}. They "
        f"count as two raters, and {other!r} only with the ratings that are new or changed. If they are one person, "
        f"remove {named('file', first.files)}."
    )


def _about_namesakes(panel: Sequence[_Sent]) -> Iterator[str]:
    for one, other in combinations(panel, 2):
        if one.rater.id != other.rater.id and are_alike(one.rater.plain_name, other.rater.plain_name):
            yield (
                f"{one.rater.plain_name!r} in {one.files[-1]} and {other.rater.plain_name!r} in {other.files[-1]} "
                "started the survey separately, and count as two raters. If they are one person, remove the files of "
                "one start."
            )
