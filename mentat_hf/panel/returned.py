"""What raters send back from a survey, as ratings: each rater once, and of the questions as the bank has them now."""

import math
import re
import unicodedata
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from hbt_pyro import Rating
from hbt_pyro.cells import as_id, as_number, as_text, is_blank, name_key, one_line
from hbt_pyro.tables import Row, Table, grouped
from hbt_pyro.workbooks import as_shown
from mentat_hf.errors import counted, named
from mentat_hf.panel.survey import CODE, CODE_DIGITS, FORMAT, HIGHEST, LOWEST, option_key, wording_of
from mentat_hf.questions.bank_files import Bank
from mentat_hf.questions.rows import Question
from mentat_hf.schema import Format

RATING_COLUMNS = ("rating_0_to_100", "rating", "score")
# It starts with a letter, so that no spreadsheet takes it for a number or a date.
_CODE = re.compile(rf"q([0-9a-f]{{{CODE_DIGITS}}})-([1-9][0-9]?)")
_TITLES = frozenset({"dr", "doctor", "prof", "professor", "md", "phd", "mr", "mrs", "ms"})
_ACCENTS = re.compile("[\u0300-\u036f]")


@dataclass(frozen=True)
class Rater:
    id: str
    """Drawn by the browser. It stays when the name is changed, or the rater goes on from a saved file."""
    name: str
    former_names: list[str] = field(default_factory=list)
    """Those that the rater said were misspellings of this one."""

    def __post_init__(self) -> None:
        if not (self.id and self.plain_name):
            raise ValueError("the rater has no name or no id")

    @property
    def plain_name(self) -> str:
        return unicodedata.normalize("NFC", one_line(self.name))


@dataclass(frozen=True)
class ShownPatient:
    gender: str | None = None


@dataclass(frozen=True)
class Answer:
    question: str
    wording: str
    repeat: int
    scores: dict[str, Annotated[int, Field(ge=LOWEST, le=HIGHEST)]]
    """By the option's key. An option that was left alone has no entry."""
    patient: ShownPatient = ShownPatient()
    comment: str = ""
    changed: int | None = None
    """When its scores last changed; 0 if it never had any. Surveys of the first releases do not say."""
    sent: bool | None = None
    """Set where the browser no longer held the answer: whether an earlier file has it rated, and not skipped."""

    @property
    def content(self) -> Hashable:
        return self.wording, self.repeat, frozenset(self.scores.items())


@dataclass(frozen=True)
class RatersFile:
    rater: Rater
    changed: int
    """When the rater last changed anything, in milliseconds since 1970. It only ever grows."""
    answers: list[Answer]

    def __post_init__(self) -> None:
        if len({(answer.wording, answer.repeat) for answer in self.answers}) < len(self.answers):
            raise ValueError("it holds one answer twice")


RATERS_FILE = Format("ratings file", FORMAT, RatersFile, "Ask the rater to save it again, or move it out.")


@dataclass(frozen=True)
class Found:
    rows: list[Rating] = field(default_factory=list)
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

    id: str
    name: str = ""
    names: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    answers: list[_Saved] = field(default_factory=list)

    @property
    def wordings(self) -> set[str]:
        return {saved.answer.wording for saved in self.answers if saved.answer.sent is None}


def from_browsers(files: Mapping[str, RatersFile], bank: Bank) -> Found:
    """The latest ratings of everybody who saved these files, which are given by name."""
    by_wording, found, of_bank = grouped(bank.questions, wording_of), Found(), []
    for name, file in files.items():
        if any(answer.wording in by_wording for answer in file.answers):
            of_bank.append(name)
        elif file.answers:
            found.notes.append(
                f"{name} is not used: it is for another bank than {bank.name}, or all that it rates has been edited "
                f"since ({named('question', (answer.question for answer in file.answers))})."
            )
        else:
            found.notes.append(f"{name} holds no rating yet.")

    panel = []
    for of_one_id in grouped(of_bank, lambda name: files[name].rater.id).values():
        first, *others = _people({name: files[name] for name in of_one_id})
        panel += [first, *others]
        found.notes.extend(
            f"{later.files[-1]} goes on from {first.files[-1]} under another name: {later.name!r} in place of "
            f"{first.name!r}. They count as two raters, and {later.name!r} only with the ratings that are new or "
            f"changed. If they are one person, remove {named('file', first.files)}."
            for later in others
        )
    for sent in panel:
        is_namesake = any(other is not sent and other.name == sent.name for other in panel)
        # The start of the id is in the file's name as well.
        _add_ratings(found, sent, f"{sent.name} ({sent.id[:6]})" if is_namesake else sent.name, by_wording)
    found.notes.extend(
        f"{one.name!r} in {one.files[-1]} and {other.name!r} in {other.files[-1]} started the survey separately, and "
        "count as two raters. If they are one person, remove the files of one start."
        for one, other in combinations(panel, 2)
        if one.id != other.id and are_alike(one.name, other.name) and one.wordings & other.wordings
    )
    return found


def _people(files: Mapping[str, RatersFile]) -> list[_Sent]:
    """The files of one id are one rater's, unless somebody typed another name over theirs and went on."""
    people: list[_Sent] = []
    for file_name, file in sorted(files.items(), key=lambda entry: (entry[1].changed, len(entry[1].answers))):
        names = [file.rater.plain_name, *map(one_line, file.rater.former_names)]
        sent = next((sent for sent in people if any(are_alike(*pair) for pair in product(names, sent.names))), None)
        if sent is None:
            sent = _Sent(file.rater.id)
            people.append(sent)
        inherited = {saved.answer.content for other in people[: people.index(sent)] for saved in other.answers}
        sent.name = file.rater.plain_name
        sent.names += names
        sent.files.append(file_name)
        sent.answers += [_Saved(file_name, file.changed, own) for own in file.answers if own.content not in inherited]
    return people


def _add_ratings(found: Found, sent: _Sent, rater: str, by_wording: Mapping[str, Sequence[Question]]) -> None:
    unfinished: list[str] = []
    disputed: dict[str, list[str]] = {}
    of_bank, arrived = [saved for saved in sent.answers if saved.answer.wording in by_wording], sent.wordings
    if missing := [own.question for _, _, own in of_bank if own.sent and own.wording not in arrived]:
        found.notes.append(f"{rater} rated {named('question', missing)} in an earlier file, which is not here. Add it.")
    of_bank = [saved for saved in of_bank if saved.answer.sent is None]
    for versions in grouped(of_bank, lambda saved: (saved.answer.wording, saved.answer.repeat)).values():
        file_name, _, answer = _latest(versions)
        twins = by_wording[answer.wording]
        question = next((twin for twin in twins if str(twin.id) == answer.question), twins[0])
        key, options = str(question.id), list(map(option_key, question.options))
        if answer.scores.keys() - set(options):
            raise RATERS_FILE.damaged(file_name, f"it rates an option that question {key} does not have")
        is_finished = answer.scores.keys() == set(options)
        scores = tuple(float(answer.scores[option]) if is_finished else math.nan for option in options)
        comment = answer.comment.strip() or versions[-1].answer.comment.strip() or None
        if is_finished or comment:
            found.rows.append(Rating(key, rater, scores, comment=comment, shown_as=answer.patient.gender))
        if answer.scores and not is_finished:
            unfinished.append(key)
        finished = [saved.answer.scores for saved in versions if len(saved.answer.scores) == len(options)]
        if answer.changed is None and any(other != answer.scores for other in finished):
            disputed.setdefault(file_name, []).append(key)

    by_file = grouped((saved for saved in sent.answers if saved.answer.scores), lambda saved: saved.file).values()
    rated = [{saved.answer.wording: saved.answer.question for saved in file} for file in by_file]
    found.lost.extend(_lost_to_edits(rated, {wording: str(twins[0].id) for wording, twins in by_wording.items()}))
    if len(sent.files) > 1:
        found.notes.append(f"{rater} sent {named('file', sent.files)}. They count once, with the latest ratings.")
    for file_name, questions in disputed.items():
        found.notes.append(
            f"{rater}'s files differ on {named('question', questions)}, and do not say which rating came last. "
            f"The one in {file_name} is used. If they rated on two devices, ask them whether it is right."
        )
    found.notes.extend(_about_unfinished(rater, unfinished))


def _about_unfinished(rater: str, questions: Sequence[str]) -> Iterator[str]:
    if questions:
        yield (
            f"{rater} skipped or left {counted(len(questions), 'rating')} half done, "
            f"which the answer key does not use: {named('question', questions)}."
        )


def _latest(versions: Sequence[_Saved]) -> _Saved:
    """A file from a device that never saw a correction may be saved after it, so each answer goes by its own time.

    Where answers carry none, it is the time of the first file that holds those scores.
    """
    first_seen = {saved.answer.content: saved.file_changed for saved in reversed(versions)}

    def time(saved: _Saved) -> tuple[int, int]:
        if saved.answer.changed is None:
            return 1, first_seen[saved.answer.content]
        return (2, saved.answer.changed) if saved.answer.changed else (0, 0)

    return sorted(versions, key=time)[-1]


@dataclass
class _Entry:
    """One rater's rows for one question."""

    file: str
    rater: str
    question: str
    wording: str
    scores: dict[int, float] = field(default_factory=dict)
    """By the option's number in its code."""
    comments: list[str] = field(default_factory=list)


def from_sheets(sheets: Sequence[Table], bank: Bank) -> Found:
    """The ratings on filled copies of the survey's sheet."""
    questions = {wording_of(question)[:CODE_DIGITS]: question for question in bank.questions}
    ids = {wording: str(question.id) for wording, question in questions.items()}
    keys = {wording: sorted(map(option_key, question.options)) for wording, question in questions.items()}
    found, entries = Found(), []
    for sheet in sheets:
        filled = _entries(sheet, keys)
        entries += filled
        if not filled:
            found.notes.append(f"{sheet.name} holds no rating yet.")
    for theirs in grouped(entries, lambda entry: name_key(entry.rater)).values():
        by_file = grouped((entry for entry in theirs if entry.scores), lambda entry: entry.file).values()
        found.lost.extend(_lost_to_edits([{entry.wording: entry.question for entry in file} for file in by_file], ids))
        in_two_files, unfinished = [], []
        of_bank = (entry for entry in theirs if entry.wording in ids)
        for wording, repeats in grouped(of_bank, lambda entry: entry.wording).items():
            numbers = [keys[wording].index(option_key(text)) + 1 for text in questions[wording].options]
            distinct = {repr((sorted(entry.scores.items()), entry.comments)): entry for entry in repeats}.values()
            for entry in distinct:
                is_finished = len(entry.scores) == len(numbers)
                scores = tuple(entry.scores[number] if is_finished else math.nan for number in numbers)
                if entry.scores and not is_finished:
                    unfinished.append(ids[wording])
                found.rows.append(Rating(ids[wording], entry.rater, scores, comment="\n".join(entry.comments) or None))
            if len({entry.file for entry in distinct if len(entry.scores) == len(numbers)}) > 1:
                in_two_files.append(ids[wording])
        found.notes.extend(_about_unfinished(theirs[0].rater, unfinished))
        if in_two_files:
            found.notes.append(
                f"{theirs[0].rater} rated {named('question', in_two_files)} on more than one sheet, and counts once, "
                "with the mean. If one sheet corrects another, remove the older."
            )
    return found


def _entries(sheet: Table, keys: Mapping[str, Sequence[str]]) -> list[_Entry]:
    """`keys` are those of each wording's options, in the order of their codes."""
    rating = sheet.require(*RATING_COLUMNS)
    for column in sorted(set(sheet.columns) - {rating, "question", "text", "rater", "repeat", "comment"}):
        # A column of row numbers, which some programs add, has them beside the cases too.
        scored = [row for row in sheet.rows if _score(row.cells[column]) is not None]
        if len(scored) > 1 and all(row.cells.get(CODE) for row in scored):
            cause = f"the column {column!r} holds numbers too, and only one column of ratings can be read."
            raise sheet.error(scored[0], f"{cause} Give each rater a sheet of their own, or remove that column.")
    sheet = sheet.with_usual_spellings("rater")
    names, of_bank = set(sheet.column("rater")) - {""}, {key for own in keys.values() for key in own}
    entries: dict[tuple[str, str, str], _Entry] = {}
    for row, wording, number in _coded_rows(sheet, rating):
        cell, comment, text = row.cells[rating], as_text(row.cells.get("comment")), as_text(row.cells.get("text"))
        if number and wording in keys:
            if number > len(keys[wording]):
                raise sheet.error(row, f"the {CODE} is damaged. Copy it from a new sheet.")
            # Sorting or pasting some columns alone parts the texts from their codes. A text that is no option may stay.
            if option_key(text) in of_bank and option_key(text) != keys[wording][number - 1]:
                cause = f"{text[:40]!r} stands beside another option's {CODE}, so its rating would count for that one."
                raise sheet.error(row, f"{cause} Put each code back beside its option, as in a new sheet.")
        if is_blank(cell) and not comment:
            continue
        rater = row.cells["rater"] or (next(iter(names)) if len(names) == 1 else "")
        if not rater:
            raise sheet.error(row, "rater is empty. Give one name anywhere in that column, or a name on every row.")
        key = (rater, wording, as_id(row.cells.get("repeat")))
        entry = entries.setdefault(key, _Entry(sheet.name, rater, as_id(row.cells.get("question")) or "?", wording))
        if comment:
            entry.comments.append(comment)
        if is_blank(cell):
            continue
        score = _score(cell)
        if score is None or not LOWEST <= score <= HIGHEST:
            raise sheet.error(row, f"the rating is {str(cell)[:30]!r}. Write a number from {LOWEST} to {HIGHEST}.")
        if number in entry.scores:
            raise sheet.error(row, f"{rater} has already rated this option. Number repeats in a column named repeat.")
        entry.scores[number] = score
    return list(entries.values())


def _score(cell: Any) -> float | None:
    """A spreadsheet stores a typed 90% as 0.9."""
    with suppress(ValueError):
        if (shown := as_shown(cell).strip()).endswith("%"):
            return as_number(shown[:-1])
    return as_number(cell)


def _coded_rows(sheet: Table, rating: str) -> Iterator[tuple[Row, str, int]]:
    """Each row with its wording and its option's number. A case's row has no code, and may hold only a comment."""
    codes = [_CODE.fullmatch(as_text(row.cells.get(CODE)).lower()) for row in sheet.rows]
    wordings = {as_id(row.cells.get("question")): code[1] for row, code in zip(sheet.rows, codes, strict=True) if code}
    for row, code in zip(sheet.rows, codes, strict=True):
        if code:
            yield row, code[1], int(code[2])
        elif not is_blank(row.cells.get(rating)):
            raise sheet.error(row, f"this rating has no {CODE}, or a damaged one. Put each beside its option's code.")
        elif (question := as_id(row.cells.get("question"))) and (wording := wordings.get(question)):
            yield row, wording, 0


def _lost_to_edits(files: Sequence[Mapping[str, str]], bank: Mapping[str, str]) -> list[str]:
    """What one rater rated in these files, by the id that it had then, and has not made up for since.

    The files and the bank give each wording's id. A question is known by its wording, as ids may change too.
    """
    rated = {wording for file in files for wording in file}
    lost = {}
    for file in files:
        ids_rated_since = {bank[wording] for wording in (rated & bank.keys()) - file.keys()}
        if ids_rated_since and rated >= bank.keys():
            continue
        for wording, question in file.items():
            if wording not in bank and question not in ids_rated_since:
                lost[wording] = question
    return list(lost.values())


def are_alike(one: str, other: str) -> bool:
    """Whether they may be one person's. Vowel signs tell names apart. So do accents, unless one name has none."""
    some, others = _words(one), _words(other)
    if one.isascii() or other.isascii():
        some, others = (frozenset(_ACCENTS.sub("", word) for word in words) for words in (some, others))
    return some <= others or others <= some


def _words(name: str) -> frozenset[str]:
    signs = unicodedata.normalize("NFKD", name).casefold()
    words = "".join(sign if unicodedata.category(sign)[0] in "LMN" else " " for sign in signs).split()
    return frozenset(words) - _TITLES or frozenset({name})
