"""Every rating of a user's bank, from the folder that an organiser fills with what raters send."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from pathlib import Path

import hbt_pyro
from hbt_pyro.reading import ENDINGS, holds_ratings, parse_ratings
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, MentatWarning, named
from mentat_hf.grouping import grouped
from mentat_hf.panel import paper
from mentat_hf.panel.edits import about_edits
from mentat_hf.panel.names import are_alike, find_raters, spelling
from mentat_hf.panel.rating_tables import in_bank_order
from mentat_hf.panel.returned import Returned, is_returned, parse_returned, surveyed
from mentat_hf.questions.bank import Bank
from mentat_hf.questions.bank.reading import examine_file
from mentat_hf.tables import Table, decode, read_bytes, read_table

# A mail program may save an attachment as text, and a rater may paste it.
_TEXT_ENDINGS = (".json", ".txt", "")
_TOP_OF_A_SHORT_SCALE, _MIDDLE = 10, 50


@dataclass(frozen=True)
class Folder:
    returned: dict[str, Returned] = field(default_factory=dict)
    sheets: list[Table] = field(default_factory=list)
    """Those from `mentat survey`, with their codes."""
    tables: dict[str, bytes] = field(default_factory=dict)
    skipped: list[Path] = field(default_factory=list)

    @property
    def notes(self) -> list[str]:
        if not self.skipped:
            return []
        names = [f"{path.name}/" if path.is_dir() else path.name for path in self.skipped]
        note = f"Not read as ratings: the folder's {named('item', names)}."
        if any(path.is_dir() or path.suffix == ".zip" for path in self.skipped):
            note += " Sub-folders and archives are not opened."
        return [note]


def read_folder(path: PathLike) -> Folder:
    """`path` may also be one file."""
    folder, is_folder = Folder(), Path(path).is_dir()
    for file in _listed(Path(path)) if is_folder else [Path(path)]:
        if is_folder and (not file.is_file() or file.suffix.lower() not in (*ENDINGS, *_TEXT_ENDINGS)):
            folder.skipped.append(file)
        elif text := _returned_text(file, data := read_bytes(file)):
            folder.returned[file.name if is_folder else str(file)] = parse_returned(text, str(file))
        elif sheet := _rating_sheet(file, data):
            folder.sheets.append(sheet)
        elif not is_folder or _is_table_of_ratings(file, data):
            folder.tables[str(file)] = data
        else:
            folder.skipped.append(file)
    return folder


def holds_returned_files(path: PathLike) -> bool:
    """Whether there is anything from `mentat survey`: a rater's file, or a sheet."""
    files = _listed(Path(path)) if Path(path).is_dir() else [Path(path)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MentatWarning)
        return any(
            _returned_text(file, data := read_bytes(file)) or _rating_sheet(file, data)
            for file in files
            if file.is_file() and file.suffix.lower() in (*paper.SHEET_ENDINGS, *_TEXT_ENDINGS)
        )


def _rating_sheet(path: Path, data: bytes) -> Table | None:
    if path.suffix.lower() not in paper.SHEET_ENDINGS:
        return None
    try:
        table = read_table(str(path), data, paper.KNOWN)
    except InputError:
        return None
    return table if paper.is_rating_sheet(table) else None


def _is_table_of_ratings(path: Path, data: bytes) -> bool:
    try:
        return path.suffix.lower() in ENDINGS and holds_ratings(str(path), data)
    except InputError as error:
        # The JSON may be the labels file. A broken spreadsheet may well hold ratings.
        if path.suffix.lower() == ".json" or _is_bank(path):
            return False
        raise InputError(f"{error} If it holds no ratings, move it out of the folder.") from None


def _is_bank(path: Path) -> bool:
    try:
        examine_file(path)
    except InputError:
        return False
    return True


def _listed(folder: Path) -> list[Path]:
    try:
        return sorted(file for file in folder.iterdir() if file.name[0] not in ".~")
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}. Check its permissions.") from None


def _returned_text(path: Path, data: bytes) -> str | None:
    if path.suffix.lower() not in _TEXT_ENDINGS:
        return None
    try:
        text = decode(data, str(path))
    except InputError:
        return None
    return text if is_returned(text) else None


@dataclass(frozen=True)
class CollectedRatings:
    ratings: hbt_pyro.Ratings
    """Those to fit."""
    remarks: list[hbt_pyro.Rating]
    """Comments that came without scores to fit."""
    notes: list[str]
    """For the organiser. They name raters and files."""
    warnings: list[str]
    """For anybody who uses the labels."""
    left_out: list[str]


def read_panel(path: PathLike, bank: Bank, without_raters: Sequence[str] = ()) -> CollectedRatings:
    folder = read_folder(path)
    online, sheets = surveyed(folder.returned, bank), paper.on_paper(folder.sheets, bank)
    notes = [*folder.notes, *online.notes, *sheets.notes, *_about_tables(list(folder.tables))]
    edits = about_edits([*online.lost, *sheets.lost])
    for note in (*notes, *edits):  # Now, since they may be why nothing is left.
        warnings.warn(note, MentatWarning, stacklevel=2)
    typed = list(sheets.rows)
    if folder.tables:
        typed += in_bank_order(parse_ratings(folder.tables), bank, str(path))
    typed = _spelt_alike(typed, online.rows)
    left_out = find_raters(without_raters, {row.rater for row in (*online.rows, *typed)})
    surveyed_rows = [row for row in online.rows if row.rater not in left_out]
    typed = [row for row in typed if row.rater not in left_out]
    rows = [*surveyed_rows, *typed]
    for note in (*_about_typed_names(typed, surveyed_rows), *_about_scales(rows)):
        warnings.warn(note, MentatWarning, stacklevel=2)
        notes.append(note)

    compared = {(row.question, index) for row in rows if len(rated := _rated(row)) > 1 for index in rated}
    if not compared:
        raise InputError(
            f"{path} holds no ratings of two or more options of a question in {bank.name}. "
            "Name the folder with the raters' files, and the bank that their survey was made from."
        )
    labelled = {question for question, _ in compared}
    fitted = [row for row in rows if row.question in labelled and _rated(row)]
    remarks = [
        replace(row, scores=(math.nan,) * len(row.scores))
        for row in rows
        if row.comment and not (row.question in labelled and _rated(row))
    ]
    messages = list(edits)
    if gaps := [
        row.question for row in fitted if any((row.question, index) not in compared for index in range(len(row.scores)))
    ]:
        messages.append(
            f"Nobody has rated one of the options of {named('question', gaps)}, "
            "so that part of the answer key is a guess."
        )
    if waiting := [
        str(question.id)
        for question in bank.questions
        if question.published is None and str(question.id) not in labelled
    ]:
        messages.append(f"No ratings yet, and no answer in the bank: {named('question', waiting)}.")
    return CollectedRatings(hbt_pyro.Ratings(fitted), remarks, notes, messages, sorted(left_out))


def _spelt_alike(typed: Sequence[hbt_pyro.Rating], surveyed: Sequence[hbt_pyro.Rating]) -> list[hbt_pyro.Rating]:
    """A rater who is in several tables, or in the survey too, is one rater whatever the case of their name."""
    usual = {spelling(row.rater): row.rater for row in (*typed, *surveyed)}
    return [replace(row, rater=usual[spelling(row.rater)]) for row in typed]


def _about_typed_names(typed: Sequence[hbt_pyro.Rating], online: Sequence[hbt_pyro.Rating]) -> Iterator[str]:
    in_tables, in_survey = (grouped(filter(_rated, rows), lambda row: row.rater) for rows in (typed, online))
    for name in sorted(in_tables.keys() & in_survey.keys()):
        in_browser = {row.question for row in in_survey[name]}
        if twice := [row.question for row in in_tables[name] if row.question in in_browser]:
            yield (
                f"{name} rated {named('question', twice)} both in a browser and in a table, and counts once, with the "
                "mean. If they are two people, change the name in the table. If one corrects the other, remove a file."
            )
    only_typed = [name for name in in_tables if name not in in_survey]
    for one, other in (*combinations(only_typed, 2), *product(only_typed, in_survey)):
        if are_alike(one, other):
            yield f"{one!r} and {other!r} count as two raters. If they are one person, write the name alike in both."


def _about_scales(rows: Sequence[hbt_pyro.Rating]) -> Iterator[str]:
    highest = {
        rater: max(row.scores[index] for row in theirs for index in _rated(row))
        for rater, theirs in grouped(filter(_rated, rows), lambda row: row.rater).items()
    }
    if max(highest.values(), default=0) < _MIDDLE:
        return
    for rater, score in highest.items():
        if 0 < score <= _TOP_OF_A_SHORT_SCALE:
            yield (
                f"{rater} gave no score above {score:g}. Ask whether they used another scale than 0 to 100, or ranked "
                "the options. Until their scores are put right, agreement looks too low, and so do the options' means."
            )


def _about_tables(names: Sequence[str]) -> list[str]:
    if not names:
        return []
    return [
        f"Nothing ties the ratings in {named('table', (Path(name).name for name in names))} to the wording that was "
        "rated. If a question has since been reworded or renumbered, or its options moved, they now count for the "
        "wrong thing. A sheet from `mentat survey BANK --out sheet.xlsx` is safe from that."
    ]


def _rated(row: hbt_pyro.Rating) -> list[int]:
    return [index for index, score in enumerate(row.scores) if not math.isnan(score)]
