"""What raters send back from a survey, as ratings: each rater once, and of the questions as the bank has them now."""

import math
import re
import unicodedata
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from typing import Annotated, Any

from pydantic import Field

from hbt_pyro import Rating
from hbt_pyro.cells import as_id, as_number, as_text, is_blank, name_key, one_line
from hbt_pyro.tables import Row, Table, grouped
from hbt_pyro.workbooks import as_shown
from mentat_hf.errors import counted, named
from mentat_hf.panel.survey import CODE, CODE_DIGITS, FORMAT, HIGHEST, LOWEST, option_codes, option_key, wording_of
from mentat_hf.questions.bank_files import Bank
from mentat_hf.schema import Format

RATING_COLUMNS = ("rating_0_to_100", "rating", "score")
_CODE = re.compile(rf"q([0-9a-f]{{{CODE_DIGITS}}})-[1-9][0-9]?")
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
        if not (self.id and self.names[0]):
            raise ValueError("the rater has no name or no id")

    @property
    def names(self) -> list[str]:
        """The present one first."""
        return [unicodedata.normalize("NFC", one_line(name)) for name in (self.name, *self.former_names)]


@dataclass(frozen=True)
class ShownPatient:
    gender: str | None = None


@dataclass(frozen=True)
class Answer:
    question: str
    wording: str
    repeat: int
    scores: dict[str, Annotated[float, Field(ge=LOWEST, le=HIGHEST)]]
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


@dataclass
class _Sender:
    """One rater, and their files by name, from the oldest to the latest."""

    id: str
    names: list[str] = field(default_factory=list)
    """The present one first."""
    files: dict[str, RatersFile] = field(default_factory=dict)

    @property
    def answers(self) -> list[Answer]:
        return [answer for file in self.files.values() for answer in file.answers]

    @property
    def wordings(self) -> set[str]:
        return {answer.wording for answer in self.answers if answer.sent is None}

    def __str__(self) -> str:
        return f"{self.names[0]!r} in {list(self.files)[-1]}"


class Returns:
    """The ratings of one bank in raters' files and on filled sheets."""

    def __init__(self, bank: Bank, files: Mapping[str, RatersFile], sheets: Sequence[Table]) -> None:
        self._with_wording = grouped(bank.questions, wording_of)
        self.questions = {wording: first for wording, (first, *_) in self._with_wording.items()}
        self.notes: list[str] = []
        """For the organiser. They name raters and files."""
        self.lost: list[str] = []
        """For each rating of a question that has been edited since, the id that the question had."""
        self.namesakes: list[tuple[str, str]] = []
        """Raters whose names are alike, and who rated a question in separate starts. They may be one person."""
        self.online = list(self._from_browsers(files, bank.name))
        self.on_paper = list(self._from_sheets(sheets))

    def _from_browsers(self, files: Mapping[str, RatersFile], bank: str) -> Iterator[Rating]:
        of_bank = {}
        for name, file in files.items():
            known = [answer for answer in file.answers if answer.wording in self.questions]
            for answer in known:
                if answer.scores.keys() - set(map(option_key, self.questions[answer.wording].options)):
                    raise RATERS_FILE.damaged(name, f"it rates an option that question {answer.question} does not have")
            if known:
                of_bank[name] = file
            elif file.answers:
                self.notes.append(
                    f"{name} is not used: it is for another bank than {bank}, or all that it rates has been edited "
                    f"since ({named('question', (answer.question for answer in file.answers))})."
                )
            else:
                self.notes.append(f"{name} holds no rating yet.")

        senders, raters = _senders(of_bank), []
        for sender in senders:
            name = sender.names[0]
            if any(other is not sender and other.names[0] == name for other in senders):
                name = f"{name} ({sender.id[:6]})"  # The start of the id is in the file's name as well.
            raters.append(name)
            yield from self._ratings(name, self._latest(name, sender), [file.answers for file in sender.files.values()])
        for (one, name), (other, others_name) in combinations(zip(senders, raters, strict=True), 2):
            if one.id == other.id:
                self.notes.append(
                    f"{other} goes on from {one}, under another name. They count as two raters, and the second only "
                    f"with what is new or changed. If they are one person, remove {named('file', one.files)}."
                )
            elif are_alike(one.names[0], other.names[0]) and one.wordings & other.wordings:
                self.namesakes.append((name, others_name))

    def _latest(self, rater: str, sender: _Sender) -> Iterator[Answer]:
        """A file from a device that never saw a correction may be saved after it, so each answer goes by its own time.

        Where answers carry none, it is the time of the first file that holds those scores.
        """
        latest_first = reversed(sender.files.items())
        first_seen = {own.content: (file.changed, name) for name, file in latest_first for own in file.answers}

        def time(answer: Answer) -> tuple[int, tuple[int, str]]:
            return 1 if answer.changed is None else answer.changed, first_seen[answer.content]

        answers, arrived = [answer for answer in sender.answers if answer.wording in self.questions], sender.wordings
        if missing := [answer.question for answer in answers if answer.sent and answer.wording not in arrived]:
            self.notes.append(
                f"{rater} rated {named('question', missing)} in an earlier file, which is not here. Add it."
            )
        if len(sender.files) > 1:
            self.notes.append(f"{rater} sent {named('file', sender.files)}. They count once, with the latest ratings.")
        held = (answer for answer in answers if answer.sent is None)
        for versions in grouped(held, lambda answer: (answer.wording, answer.repeat)).values():
            latest = max(reversed(versions), key=time)
            if latest.changed is None and any(self._is_whole(own) and own.scores != latest.scores for own in versions):
                self.notes.append(
                    f"{rater}'s files differ on question {latest.question}, and do not say which rating came last. "
                    f"The one in {first_seen[latest.content][1]} is used. If they used two devices, ask them."
                )
            yield latest if latest.comment.strip() else replace(latest, comment=versions[-1].comment)

    def _from_sheets(self, sheets: Sequence[Table]) -> Iterator[Rating]:
        codes = {code: option_key(text) for own in self.questions.values() for code, text in option_codes(own).items()}
        wordings = {wording[:CODE_DIGITS]: wording for wording in self.questions}
        filled: list[tuple[str, list[Answer]]] = []
        for sheet in sheets:
            by_rater = _on_sheet(sheet, codes, wordings)
            filled += by_rater.items()
            if not by_rater:
                self.notes.append(f"{sheet.name} holds no rating yet.")
        for theirs in grouped(filled, lambda entry: name_key(entry[0])).values():
            names, files = zip(*theirs, strict=True)
            # A copy of a sheet adds nothing.
            distinct = {(own.content, own.comment): (at, own) for at, file in enumerate(files) for own in file}.values()
            known = [(at, answer) for at, answer in distinct if answer.wording in self.questions]
            yield from self._ratings(names[0], [answer for _, answer in known], files)
            places = grouped({(own.question, at) for at, own in known if self._is_whole(own)}, lambda place: place[0])
            if twice := sorted(question for question in places if len(places[question]) > 1):
                self.notes.append(
                    f"{names[0]} rated {named('question', twice)} on more than one sheet, and counts once, "
                    "with the mean. If one sheet corrects another, remove the older."
                )

    def _is_whole(self, answer: Answer) -> bool:
        return len(answer.scores) == len(self.questions[answer.wording].options)

    def _ratings(self, rater: str, answers: Iterable[Answer], files: Sequence[Sequence[Answer]]) -> Iterator[Rating]:
        """`answers` are those that count, of all in the rater's `files`. Half a rating keeps only its comment."""
        unfinished = []
        for answer in answers:
            # A question may have been copied since, to be edited into another.
            twins, is_whole = self._with_wording[answer.wording], self._is_whole(answer)
            question = next((twin for twin in twins if str(twin.id) == answer.question), twins[0])
            scores = tuple(answer.scores[option_key(text)] if is_whole else math.nan for text in question.options)
            if is_whole or answer.comment.strip():
                comment, gender = answer.comment.strip() or None, name_key(answer.patient.gender) or None
                yield Rating(str(question.id), rater, scores, comment=comment, shown_as=gender)
            if answer.scores and not is_whole:
                unfinished.append(str(question.id))
        if unfinished:
            self.notes.append(
                f"{rater} skipped or left {counted(len(unfinished), 'rating')} half done, "
                f"which the answer key does not use: {named('question', unfinished)}."
            )
        self.lost += self._lost_to_edits([{own.wording: own.question for own in file if own.scores} for file in files])

    def _lost_to_edits(self, files: Sequence[Mapping[str, str]]) -> list[str]:
        """What one rater rated in these files, by the id that it had then, and has not made up for since.

        A file gives each wording's id. A question is known by its wording, as ids may change too.
        """
        rated, bank = {wording for file in files for wording in file}, self.questions
        lost: dict[str, str] = {}
        for file in files:
            rated_since = {str(bank[wording].id) for wording in (rated & bank.keys()) - file.keys()}
            if not (rated_since and rated >= bank.keys()):
                lost |= {
                    wording: key for wording, key in file.items() if wording not in bank and key not in rated_since
                }
        return list(lost.values())


def _senders(files: Mapping[str, RatersFile]) -> list[_Sender]:
    """The files of one id are one rater's, unless somebody typed another name over theirs and went on."""
    senders: list[_Sender] = []
    for name, file in sorted(files.items(), key=lambda entry: (entry[1].changed, len(entry[1].answers))):
        inherited = set()
        for sender in (sender for sender in senders if sender.id == file.rater.id):
            if any(are_alike(*pair) for pair in product(file.rater.names, sender.names)):
                break
            inherited |= {answer.content for answer in sender.answers}
        else:
            senders.append(sender := _Sender(file.rater.id))
        sender.names = file.rater.names + sender.names
        sender.files[name] = replace(file, answers=[own for own in file.answers if own.content not in inherited])
    return senders


def _on_sheet(sheet: Table, codes: Mapping[str, str], wordings: Mapping[str, str]) -> dict[str, list[Answer]]:
    """Each rater's answers. `codes` gives an option's key by its code, and `wordings` a wording by its first digits."""
    rating = sheet.require(*RATING_COLUMNS)
    for column in sorted(set(sheet.columns) - {rating, "question", "text", "rater", "repeat", "comment"}):
        # A column of row numbers, which some programs add, has them beside the cases too.
        scored = [row for row in sheet.rows if _score(row.cells[column]) is not None]
        if len(scored) > 1 and all(row.cells.get(CODE) for row in scored):
            cause = f"the column {column!r} holds numbers too, and only one column of ratings can be read."
            raise sheet.error(scored[0], f"{cause} Give each rater a sheet of their own, or remove that column.")
    sheet = sheet.with_usual_spellings("rater")
    names, options = set(sheet.column("rater")) - {""}, set(codes.values())
    trials: dict[tuple[str, str, str], list[Row]] = {}
    for row, digits in _coded_rows(sheet, rating):
        code, text = _code(row), as_text(row.cells.get("text"))
        if digits in wordings and _CODE.fullmatch(code):
            if code not in codes:
                raise sheet.error(row, f"the {CODE} is damaged. Copy it from a new sheet.")
            # Sorting or pasting some columns alone parts the texts from their codes. A text that is no option may stay.
            if option_key(text) in options and option_key(text) != codes[code]:
                cause = f"{text[:40]!r} stands beside another option's {CODE}, so its rating would count for that one."
                raise sheet.error(row, f"{cause} Put each code back beside its option, as in a new sheet.")
        if not (is_blank(row.cells[rating]) and is_blank(row.cells.get("comment"))):
            rater = row.cells["rater"] or (next(iter(names)) if len(names) == 1 else "")
            if not rater:
                raise sheet.error(row, "rater is empty. Give one name anywhere in that column, or a name on every row.")
            trials.setdefault((rater, wordings.get(digits, digits), as_id(row.cells.get("repeat"))), []).append(row)

    answers: dict[str, list[Answer]] = {}
    for (rater, wording, _), rows in trials.items():
        scores = {}
        for row in (row for row in rows if not is_blank(row.cells[rating])):
            score, option = _score(row.cells[rating]), codes.get(_code(row), _code(row))
            if score is None or not LOWEST <= score <= HIGHEST:
                cause = f"the rating is {str(row.cells[rating])[:30]!r}."
                raise sheet.error(row, f"{cause} Write a number from {LOWEST} to {HIGHEST}.")
            if option in scores:
                raise sheet.error(
                    row, f"{rater} has already rated this option. Number repeats in a column named repeat."
                )
            scores[option] = score
        comment = "\n".join(filter(None, (as_text(row.cells.get("comment")) for row in rows)))
        question = as_id(rows[0].cells.get("question")) or "?"
        answers.setdefault(rater, []).append(Answer(question, wording, 0, scores, comment=comment))
    return answers


def _score(cell: Any) -> float | None:
    """A spreadsheet stores a typed 90% as 0.9."""
    with suppress(ValueError):
        if (shown := as_shown(cell).strip()).endswith("%"):
            return as_number(shown[:-1])
    return as_number(cell)


def _code(row: Row) -> str:
    return as_text(row.cells.get(CODE)).lower()


def _coded_rows(sheet: Table, rating: str) -> Iterator[tuple[Row, str]]:
    """Each row with the first digits of its wording. A case's row has no code, and may hold only a comment."""
    codes = [_CODE.fullmatch(_code(row)) for row in sheet.rows]
    wordings = {as_id(row.cells.get("question")): code[1] for row, code in zip(sheet.rows, codes, strict=True) if code}
    for row, code in zip(sheet.rows, codes, strict=True):
        if code:
            yield row, code[1]
        elif not is_blank(row.cells.get(rating)):
            raise sheet.error(row, f"this rating has no {CODE}, or a damaged one. Put each beside its option's code.")
        elif (question := as_id(row.cells.get("question"))) and question in wordings:
            yield row, wordings[question]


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
