"""Every rating of a user's bank, from the folder that an organiser fills with what raters send."""

import math
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path

import hbt_pyro
from hbt_pyro.reading import ENDINGS, holds_ratings, parse_ratings
from mentat_hf.data.bank import Bank
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, MentatWarning, as_input_errors, named
from mentat_hf.files.ratings.surveys import Returned, is_returned, parse_returned, surveyed
from mentat_hf.files.ratings.tables import in_bank_order
from mentat_hf.tables import as_mentat_warnings, decode, read_bytes

# A mail program may save an attachment as text, and a rater may paste it.
_TEXT_ENDINGS = (".json", ".txt", "")


@dataclass(frozen=True)
class Folder:
    returned: dict[str, Returned] = field(default_factory=dict)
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
    folder = Folder()
    if not Path(path).is_dir():
        data = read_bytes(path)
        if text := _returned_text(Path(path), data):
            folder.returned[str(path)] = parse_returned(text, str(path))
        else:
            folder.tables[str(path)] = data
        return folder
    for file in _listed(Path(path)):
        if not file.is_file() or file.suffix.lower() not in (*ENDINGS, *_TEXT_ENDINGS):
            folder.skipped.append(file)
        elif text := _returned_text(file, data := read_bytes(file)):
            folder.returned[file.name] = parse_returned(text, str(file))
        elif _is_table_of_ratings(file, data):
            folder.tables[str(file)] = data
        else:
            folder.skipped.append(file)
    return folder


def holds_returned_files(path: PathLike) -> bool:
    files = _listed(Path(path)) if Path(path).is_dir() else [Path(path)]
    with as_input_errors():
        return any(
            _returned_text(file, read_bytes(file))
            for file in files
            if file.is_file() and file.suffix.lower() in _TEXT_ENDINGS
        )


def _is_table_of_ratings(path: Path, data: bytes) -> bool:
    try:
        with as_mentat_warnings():
            return path.suffix.lower() in ENDINGS and holds_ratings(str(path), data)
    except hbt_pyro.InputError:
        if path.suffix.lower() == ".json":  # Such as the labels file. A broken spreadsheet may well hold ratings.
            return False
        raise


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


def read_panel(path: PathLike, bank: Bank) -> CollectedRatings:
    folder = read_folder(path)
    found = surveyed(folder.returned, bank)
    rows, notes = list(found.rows), [*folder.notes, *found.notes]
    for note in (*notes, *found.outdated):  # Now, since they may be why nothing is left.
        warnings.warn(note, MentatWarning, stacklevel=2)
    if folder.tables:
        with as_mentat_warnings():
            rows += in_bank_order(parse_ratings(folder.tables), bank, str(path))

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
    messages = list(found.outdated)
    if gaps := [
        row.question for row in fitted if any((row.question, index) not in compared for index in range(len(row.scores)))
    ]:
        messages.append(
            f"Nobody has rated one of the options of {named('question', gaps)}, so that part of the label is a guess."
        )
    if waiting := [
        str(question.id)
        for question in bank.questions
        if question.published is None and str(question.id) not in labelled
    ]:
        messages.append(f"No ratings yet, and no answer in the bank: {named('question', waiting)}.")
    return CollectedRatings(hbt_pyro.Ratings(fitted), remarks, notes, messages)


def _rated(row: hbt_pyro.Rating) -> list[int]:
    return [index for index, score in enumerate(row.scores) if not math.isnan(score)]
