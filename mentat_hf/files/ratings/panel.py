"""Every rating of a user's bank."""

import math
import warnings
from dataclasses import dataclass, replace

import hbt_pyro
from hbt_pyro.reading import parse_ratings
from mentat_hf.data.bank import Bank
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, MentatWarning, named
from mentat_hf.files.ratings.folder import read_folder
from mentat_hf.files.ratings.surveys import surveyed
from mentat_hf.files.ratings.tables import in_bank_order
from mentat_hf.tables import as_mentat_warnings


@dataclass(frozen=True)
class Panel:
    ratings: hbt_pyro.Ratings
    """Those to fit."""
    remarks: list[hbt_pyro.Rating]
    """Comments that came without scores to fit."""
    notes: list[str]
    """For the organiser. They name raters and files."""
    cautions: list[str]
    """For anybody who uses the labels."""


def read_panel(path: PathLike, bank: Bank) -> Panel:
    folder = read_folder(path)
    found = surveyed(folder.returned, bank)
    rows, notes = list(found.rows), [*folder.notes, *found.notes]
    for note in (*notes, *found.outdated):  # Now, since they may be why nothing is left.
        warnings.warn(note, MentatWarning, stacklevel=2)
    if folder.tables:
        with as_mentat_warnings():
            rows += in_bank_order(parse_ratings(folder.tables), bank, str(path))

    compared = {(row.question, at) for row in rows if len(rated := _rated(row)) > 1 for at in rated}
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
    cautions = list(found.outdated)
    if gaps := [
        row.question for row in fitted if any((row.question, at) not in compared for at in range(len(row.scores)))
    ]:
        cautions.append(
            f"Nobody has rated one of the options of {named('question', gaps)}, so that part of the label is a guess."
        )
    if waiting := [str(own.id) for own in bank.questions if own.published is None and str(own.id) not in labelled]:
        cautions.append(f"No ratings yet, and no answer in the bank: {named('question', waiting)}.")
    return Panel(hbt_pyro.Ratings(fitted), remarks, notes, cautions)


def _rated(row: hbt_pyro.Rating) -> list[int]:
    return [at for at, score in enumerate(row.scores) if not math.isnan(score)]
