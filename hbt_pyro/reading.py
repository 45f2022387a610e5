"""Ratings files: jsPsych slider exports, and long tables."""

import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from hbt_pyro.cells import as_id, as_number, as_text, is_blank, numbers_in
from hbt_pyro.errors import InputError
from hbt_pyro.ratings import Rating, Ratings, in_natural_order
from hbt_pyro.tables import Row, Table, read_bytes, read_table

_QUESTION = ("question", "question_id", "q_id", "q_no", "item", "item_id")
_RATER = ("rater", "rater_id", "annotator", "annotator_id", "participant")
_OPTION = ("option", "option_id", "option_index", "choice")
_RATING = ("rating", "score", "value")
_REPEAT = ("repeat", "trial", "round")
_COMMENT = ("comment", "comments")
_SHOWN_AS = ("shown_as", "gender_shown", "patient_gender", "q_key")
_SURVEY = ("trial_type", "response", "question_order")
_KNOWN = frozenset(_QUESTION + _RATER + _OPTION + _RATING + _REPEAT + _SURVEY)
ENDINGS = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".parquet")
_MENTAT_GENDERS = {"q_male": "male", "q_female": "female", "q_they": "nonbinary"}


@dataclass
class _Trial:
    """The rows of a long table that make one rating."""

    scores: dict[str, float] = field(default_factory=dict)
    comments: list[str] = field(default_factory=list)
    shown_as: str | None = None

    @property
    def comment(self) -> str | None:
        return "\n".join(dict.fromkeys(self.comments)) or None


_Trials = dict[tuple[str, str, str], _Trial]


def read_ratings(path: str | os.PathLike[str]) -> Ratings:
    """Read one ratings file, or every ratings file in a folder."""
    paths = [Path(path)]
    if paths[0].is_dir():
        paths = sorted(
            file for file in paths[0].iterdir() if file.suffix.lower() in ENDINGS and file.name[0] not in ".~"
        )
        if not paths:
            raise InputError(f"{path} holds no ratings file ({', '.join(ENDINGS)}). Name the folder that does.")
    return parse_ratings({str(file): read_bytes(file) for file in paths})


def holds_ratings(name: str, data: bytes) -> bool:
    """Whether a table is meant as ratings, even if it lacks one of their columns."""
    columns = set(read_table(name, data, _KNOWN).columns)
    found = sum(not columns.isdisjoint(names) for names in (_QUESTION, _RATER, _OPTION, _RATING))
    return found >= 3 or bool(columns & {"trial_type", "question_order"})


def parse_ratings(files: Mapping[str, bytes]) -> Ratings:
    surveyed: list[Rating] = []
    trials: _Trials = {}
    first_with_content: dict[bytes, str] = {}
    for name, data in files.items():
        if (twin := first_with_content.setdefault(data, name)) != name:
            raise InputError(f"{name} is a copy of {twin}, so its ratings would count twice. Remove one.")
        table = read_table(name, data, _KNOWN)
        if "trial_type" in table.columns or "question_order" in table.columns:
            surveyed.extend(_survey_ratings(table))
        else:
            _collect_trials(table, trials)
    options = _options_by_question(trials)
    listed = [
        Rating(
            question,
            rater,
            tuple(trial.scores.get(option, math.nan) for option in options[question]),
            comment=trial.comment,
            shown_as=trial.shown_as,
        )
        for (question, rater, _), trial in trials.items()
    ]
    named = {question: names for question, names in options.items() if not _are_positions(names)}
    return Ratings((*surveyed, *listed), named)


def _survey_ratings(table: Table) -> Iterator[Rating]:
    kind, response, order = (table.require(column) for column in _SURVEY)
    question_column, rater_column = table.require("q_no"), table.require("rater_id")
    raters = [name for row in table.rows if (name := as_text(row.cells.get(rater_column)))]
    rater = raters[0] if len(set(raters)) == 1 else ""
    sliders = 0
    for row in table.rows:
        rater = as_text(row.cells.get(rater_column)) or rater
        if as_text(row.cells.get(kind)).lower() != "survey-slider":
            continue
        if not rater:
            raise table.error(row, "no rater_id stands on or before this rating. Add one.")
        shown = numbers_in(row.cells.get(order)) or []
        if not shown or sorted(shown) != list(range(len(shown))):
            raise table.error(row, "question_order must list each option once, counting from 0, as in [2,0,1].")
        on_screen, comment = _scores_and_comment(table, row, row.cells.get(response), len(shown))
        scores = tuple(on_screen[shown.index(option)] for option in range(len(shown)))
        sliders += 1
        yield Rating(_name(table, row, question_column), rater, scores, tuple(map(int, shown)), comment, _shown_as(row))
    if not sliders:
        raise InputError(f"{table.name} has no row with trial_type survey-slider. Remove it from the ratings.")


def _scores_and_comment(table: Table, row: Row, response: Any, count: int) -> tuple[list[float], str | None]:
    try:
        sliders = json.loads(response, strict=False) if isinstance(response, str) else response
        scores = [score for index in range(count) if (score := as_number(sliders[f"Q{index}"])) is not None]
    except (ValueError, KeyError, TypeError, RecursionError):
        scores = []
    if len(scores) != count:
        raise table.error(row, f"response must be JSON with a number for each of Q0 to Q{count - 1}.")
    return scores, as_text(sliders.get("comment")) or None


def _collect_trials(table: Table, trials: _Trials) -> None:
    question, rater, option, rating = (table.require(*names) for names in (_QUESTION, _RATER, _OPTION, _RATING))
    repeat = table.find(*_REPEAT)
    for row in table.with_usual_spellings(question, rater).rows:
        key = (_name(table, row, question), _name(table, row, rater), as_id(row.cells.get(repeat or "")))
        trial = trials.setdefault(key, _Trial())
        name = _name(table, row, option)
        name = name.upper() if len(name) == 1 else name
        if name in trial.scores:
            raise table.error(
                row,
                f"a duplicate: rater {key[1]} has already rated option {name} of question {key[0]}. "
                "If it was rated again, number the sittings in a column named repeat.",
            )
        cell = row.cells.get(rating)
        score = as_number(cell)
        if score is None:
            found = "empty" if is_blank(cell) else repr(str(cell)[:30])
            raise table.error(row, f"the rating is {found}. Write a plain number, or drop the row if it is unrated.")
        trial.scores[name] = score
        trial.comments += _texts(row, _COMMENT)
        shown_as = _shown_as(row) or trial.shown_as
        if trial.shown_as not in (None, shown_as):
            raise table.error(
                row,
                f"rater {key[1]} saw question {key[0]} as {trial.shown_as!r} on an earlier row, and as {shown_as!r} "
                "here. If it was rated again, number the sittings in a column named repeat.",
            )
        trial.shown_as = shown_as


def _shown_as(row: Row) -> str | None:
    gender = next(iter(_texts(row, _SHOWN_AS)), "").lower()
    return _MENTAT_GENDERS.get(gender, gender) or None


def _texts(row: Row, columns: Iterable[str]) -> list[str]:
    return [text for column in columns if (text := as_text(row.cells.get(column)))]


def _name(table: Table, row: Row, column: str) -> str:
    if name := as_id(row.cells.get(column)):
        return name
    raise table.error(row, f"{column} is empty. Fill it in on every row.")


def _options_by_question(trials: _Trials) -> dict[str, tuple[str, ...]]:
    seen: dict[str, set[str]] = {}
    for (question, _, _), trial in trials.items():
        seen.setdefault(question, set()).update(trial.scores)
    return {question: tuple(in_natural_order(names)) for question, names in seen.items()}


def _are_positions(names: tuple[str, ...]) -> bool:
    sequences: tuple[Iterable[object], ...] = (
        range(len(names)),
        range(1, len(names) + 1),
        ascii_uppercase[: len(names)],
    )
    return any(names == tuple(map(str, sequence)) for sequence in sequences)
