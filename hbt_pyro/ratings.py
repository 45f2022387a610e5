"""Raters' scores: as records, as counted wins, and read from jsPsych slider exports or long tables."""

import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, permutations
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import numpy as np

from hbt_pyro.cells import as_id, as_number, as_text, in_natural_order, is_blank, name_key, numbers_in
from hbt_pyro.errors import InputError
from hbt_pyro.tables import Row, Table, grouped, read_bytes, read_table

_QUESTION = ("question", "question_id", "q_id", "q_no", "item", "item_id")
_RATER = ("rater", "rater_id", "annotator", "annotator_id", "participant")
_OPTION = ("option", "option_id", "option_index", "choice")
_RATING = ("rating", "score", "value")
_REPEAT = ("repeat", "trial", "round")
_COMMENT = ("comment", "comments")
_SHOWN_AS = ("shown_as", "gender_shown", "patient_gender", "q_key")
_SURVEY = ("trial_type", "response", "question_order")
_PAIR = ("winner", "loser")
_SECOND_RATING = re.compile(r"(second_|2nd_)?(rating|score)_?(\d+|[a-z])?")
_KNOWN = frozenset(_QUESTION + _RATER + _OPTION + _RATING + _REPEAT + _SURVEY + _PAIR)
ENDINGS = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".parquet")
_MENTAT_GENDERS = {"q_male": "male", "q_female": "female", "q_they": "nonbinary"}


@dataclass(frozen=True)
class Rating:
    """One rater's scores for one question's options, in the options' own order. NaN is an option left unrated."""

    question: str
    rater: str
    scores: tuple[float, ...]
    shown_order: tuple[int, ...] | None = None
    """For surveys that shuffle: screen position i showed option `shown_order[i]`."""
    comment: str | None = None
    shown_as: str | None = None
    """The patient's gender as this rater saw it, such as "female". The fit ignores it, and the comment."""
    is_comparison: bool = False
    """It is one win of one option over another, and never a repeat, even where the question has only those two."""

    @property
    def rated(self) -> list[int]:
        """The options that have a score."""
        return [option for option, score in enumerate(self.scores) if not math.isnan(score)]

    @property
    def is_complete(self) -> bool:
        return len(self.rated) == len(self.scores)

    def as_published(self) -> "Rating":
        """The scores as the MENTAT release read them: the shuffle applied once more, where it needed undoing."""
        if self.shown_order is None:
            return self
        on_screen = [self.scores[option] for option in self.shown_order]
        return replace(self, scores=tuple(on_screen[position] for position in self.shown_order))


@dataclass(frozen=True)
class Ratings:
    rows: Sequence[Rating]
    option_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For questions whose options have names, where others have positions."""

    def __post_init__(self) -> None:
        if not self.rows:
            raise InputError("There are no ratings. Give at least one.")
        counts = self.option_counts()
        for row in self.rows:
            where = f"Question {row.question}, rater {row.rater}"
            if len(row.scores) != counts[row.question] or len(row.scores) < 2:
                raise InputError(f"{where}: every rating of a question needs the same options, two or more.")
            if any(map(math.isinf, row.scores)):
                raise InputError(f"{where}: a score is infinite. Use finite numbers, or NaN for unrated.")

    @classmethod
    def from_pairs(cls, pairs: Iterable[Sequence[Any]], question: str = "1") -> "Ratings":
        """One question's paired comparisons: each is `(winner, loser)` or `(winner, loser, rater)`, and counts once.

        Whole numbers are the options' 0-based positions, and anything else is their names.
        """
        wins = list(pairs)
        for win in wins:
            if not isinstance(win, tuple | list | np.ndarray) or len(win) not in (2, 3) or win[0] == win[1]:
                raise InputError(f"{win!r:.60} is no comparison. Give (winner, loser), of two different options.")
        options = [option for win in wins for option in win[:2]]
        are_positions = all(isinstance(option, int | np.integer) and option >= 0 for option in options)
        names = in_natural_order(set(map(str, range(max(options, default=0) + 1) if are_positions else options)))
        rows = []
        for winner, loser, *rater in wins:
            scores = {str(winner): 100.0, str(loser): 0.0}
            in_order = tuple(scores.get(name, math.nan) for name in names)
            rows.append(Rating(question, str(rater[0]) if rater else "all", in_order, is_comparison=True))
        return cls(rows, {} if are_positions else {question: tuple(names)})

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Rating]:
        return iter(self.rows)

    def option_counts(self) -> dict[str, int]:
        """How many options each question has."""
        counts = {row.question: len(row.scores) for row in self.rows}
        return {question: counts[question] for question in in_natural_order(counts)}

    def as_published(self) -> "Ratings":
        """All the ratings as the MENTAT release read them."""
        return Ratings([row.as_published() for row in self.rows], self.option_names)

    def votes(self, count_repeats: bool = False) -> list[Rating]:
        """The ratings as a fit counts them, in an order that does not depend on that of the rows."""
        position = {question: index for index, question in enumerate(self.option_counts())}
        rows = sorted(self.rows, key=lambda row: (position[row.question], row.rater, repr(row.scores)))
        if count_repeats:
            return rows
        votes = []
        for _, group in groupby(rows, lambda row: (row.question, row.rater)):
            repeats, others = split_repeats(list(group))
            if len(repeats) > 1:
                mean = np.mean([row.scores for row in repeats], axis=0)
                repeats = [Rating(repeats[0].question, repeats[0].rater, tuple(mean.tolist()))]
            votes += [*repeats, *others]
        return votes

    def to_pairs(self, count_repeats: bool = False) -> "Pairs":
        """The wins that `fit` counts in these ratings, as `label_model` takes them."""
        return count_pairs(self.votes(count_repeats))


def split_repeats(rows: Sequence[Rating]) -> tuple[list[Rating], list[Rating]]:
    """One rater's ratings of one question: those that score every option that any of them does, and the others.

    Only the first can be averaged. A rater's level drifts, so a mean over different ratings for different options
    could reverse an order that all of them agree on.
    """
    options = sorted({option for row in rows for option in row.rated})
    parts = grouped(rows, lambda row: row.rated == options and not row.is_comparison)
    return parts.get(True, []), parts.get(False, [])


@dataclass(frozen=True, eq=False)
class Pairs:
    """Each distinct (rater, winner, loser) once. Options are numbered through all the questions, end to end."""

    questions: tuple[str, ...]
    raters: tuple[str, ...]
    is_option: np.ndarray
    """Questions by options, as wide as the widest question."""
    rater: np.ndarray
    winner: np.ndarray
    loser: np.ndarray
    weight: np.ndarray
    """k scores give k(k-1)/2 wins but k-1 degrees of freedom, so each win adds 2/k: 0.4 for five rated options."""
    question_of_rating: np.ndarray
    rating_of_win: np.ndarray
    pair_of_win: np.ndarray

    def by_question(self, beta: Any) -> np.ndarray:
        """Strengths with their last axis laid out as questions by options. Their softmax is the labels."""
        grid = np.full((*np.shape(beta)[:-1], *self.is_option.shape), -np.inf)
        grid[..., self.is_option] = beta
        return grid


def count_pairs(rows: Sequence[Rating]) -> Pairs:
    sizes = Ratings(rows).option_counts()
    questions = {name: index for index, name in enumerate(sizes)}
    raters = {name: index for index, name in enumerate(in_natural_order({row.rater for row in rows}))}
    starts = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))
    wins = [
        (rating, raters[row.rater], starts[row.question] + better, starts[row.question] + worse)
        for rating, row in enumerate(rows)
        for better, worse in permutations(row.rated, 2)
        if row.scores[better] > row.scores[worse]
    ]
    table = np.array(wins, dtype=np.int64).reshape(-1, 4).T
    pairs, pair_of_win = np.unique(table[1:], axis=1, return_inverse=True)
    rater, winner, loser = np.ascontiguousarray(pairs)
    options_rated = np.array([len(row.rated) for row in rows])
    return Pairs(
        questions=tuple(questions),
        raters=tuple(raters),
        is_option=np.arange(max(sizes.values())) < np.array([*sizes.values()])[:, None],
        rater=rater,
        winner=winner,
        loser=loser,
        weight=np.bincount(pair_of_win.ravel(), 2 / options_rated[table[0]]),
        question_of_rating=np.array([questions[row.question] for row in rows]),
        rating_of_win=table[0],
        pair_of_win=pair_of_win.ravel(),
    )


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
    return found >= 3 or bool(columns & {"trial_type", "question_order", *_PAIR})


def parse_ratings(files: Mapping[str, bytes]) -> Ratings:
    """The ratings in these files, which are given by name."""
    rows: list[Rating] = []
    trials: dict[tuple[str, ...], _Trial] = {}
    first_with_content: dict[bytes, str] = {}
    for name, data in files.items():
        if (twin := first_with_content.setdefault(data, name)) != name:
            raise InputError(f"{name} is a copy of {twin}, so its ratings would count twice. Remove one.")
        table = read_table(name, data, _KNOWN)
        if "trial_type" in table.columns or "question_order" in table.columns:
            rows.extend(_survey_ratings(table))
        elif not set(_PAIR).isdisjoint(table.columns) and not table.find(*_RATING):
            _collect_wins(table, trials)
        else:
            _collect_trials(table, trials)
    options = {}
    for question, keys in grouped(trials, lambda key: key[0]).items():
        if len({trials[key].is_comparison for key in keys}) > 1:
            raise InputError(f"Question {question} has both ratings and winners. Give it one kind or the other.")
        options[question] = tuple(in_natural_order({option for key in keys for option in trials[key].scores}))
    for (question, rater, *_), trial in trials.items():
        scores = tuple(trial.scores.get(option, math.nan) for option in options[question])
        comment = "\n".join(dict.fromkeys(trial.comments)) or None
        rows.append(Rating(question, rater, scores, None, comment, trial.shown_as, trial.is_comparison))
    return Ratings(tuple(rows), {question: names for question, names in options.items() if not _are_positions(names)})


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


@dataclass
class _Trial:
    """The rows of a table that make one rating. Its key is the question, the rater and whatever tells repeats apart."""

    scores: dict[str, float] = field(default_factory=dict)
    comments: list[str] = field(default_factory=list)
    shown_as: str | None = None
    is_comparison: bool = False


def _collect_trials(table: Table, trials: dict[tuple[str, ...], _Trial]) -> None:
    question, rater, option, rating = (table.require(*names) for names in (_QUESTION, _RATER, _OPTION, _RATING))
    repeat = table.find(*_REPEAT)
    table.find(rating, *(column for column in table.columns if column != rating and _SECOND_RATING.fullmatch(column)))
    for row in table.with_usual_spellings(question, rater).rows:
        key = (_name(table, row, question), _name(table, row, rater), as_id(row.cells.get(repeat or "")))
        trial = trials.setdefault(key, _Trial())
        name = _option_name(table, row, option)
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


def _collect_wins(table: Table, trials: dict[tuple[str, ...], _Trial]) -> None:
    columns, question, rater = [table.require(name) for name in _PAIR], table.find(*_QUESTION), table.find(*_RATER)
    for row in table.with_usual_spellings(*filter(None, (question, rater))).rows:
        winner, loser = (_option_name(table, row, column) for column in columns)
        if winner == loser:
            raise table.error(row, "the winner is also the loser. Name two different options.")
        key = (_name(table, row, question) if question else "1", _name(table, row, rater) if rater else "all")
        trials[(*key, table.name, str(row.number))] = _Trial({winner: 100.0, loser: 0.0}, is_comparison=True)


def _option_name(table: Table, row: Row, column: str) -> str:
    name = _name(table, row, column)
    return name.upper() if len(name) == 1 else name


def _shown_as(row: Row) -> str | None:
    gender = name_key(next(iter(_texts(row, _SHOWN_AS)), ""))
    return _MENTAT_GENDERS.get(gender, gender) or None


def _texts(row: Row, columns: Iterable[str]) -> list[str]:
    return [text for column in columns if (text := as_text(row.cells.get(column)))]


def _name(table: Table, row: Row, column: str) -> str:
    if name := as_id(row.cells.get(column)):
        return name
    raise table.error(row, f"{column} is empty. Fill it in on every row.")


def _are_positions(names: tuple[str, ...]) -> bool:
    numbers = tuple(map(str, range(len(names) + 1)))
    return names in (numbers[:-1], numbers[1:], tuple(ascii_uppercase[: len(names)]))
