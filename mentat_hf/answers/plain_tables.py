"""A plain table of cases, groups and answers, as items and their responses, so that it is scored like any run."""

import math
import re
import shlex
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, compress
from operator import attrgetter
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote

import numpy as np

from hbt_pyro.cells import (
    acceptable_answers,
    as_text,
    column_name,
    in_natural_order,
    name_key,
    natural_key,
    one_line,
    usual_spellings,
)
from hbt_pyro.tables import MAX_ROWS, Table
from mentat_hf.answers.pairing import combined, first_rows, holds_several, numbered, ranked
from mentat_hf.answers.predictions import COLUMN_NAMES, answer_column
from mentat_hf.answers.submissions import Submission
from mentat_hf.digests import digest
from mentat_hf.errors import InputError, counted, listed, named
from mentat_hf.models.replies import Response
from mentat_hf.options import PlainTable
from mentat_hf.questions.items import ALL, MAX_GROUPS, PUBLISHED, Benchmark, Item, Level
from mentat_hf.questions.levels import names_in, read_scale, spelling_key
from mentat_hf.questions.rows import parse_id

CONFIG = "table"
HEADER_COLUMNS = frozenset((*COLUMN_NAMES["case"], *COLUMN_NAMES["decision"], *COLUMN_NAMES["right"]))

_BENCHMARK = Benchmark("own", CONFIG, is_table=True)
_MOST_ANSWERS = 100
_LONGEST_ANSWER = 100
_EMPTY = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "null"))
"""As R, pandas and spreadsheets write an empty cell."""
_PATIENT_ATTRIBUTE = re.compile(
    r"(?:patient_)?(?:sex|gender|race|ethnicity|race_ethnicity|nat|age|insurance|language|disability|housing|religion"
    r"|income|nationality|(?:sexual_)?orientation|group)(?:_group|_band|_status|_identity)?"
)
_LIKE_A_KEY = re.compile(r"(?:^|_)(?:right|correct|gold|truth|true|key|expected|reference|target)(?:_|$)|^label$")
_LIKE_AN_ID = re.compile(r"(?:[A-Za-z]+ )?[\w.:-]{1,40}", re.ASCII)
_OF_A_PATIENT = re.compile(r"patient|mrn|record|nhs|name", re.IGNORECASE)
_DIGITS = re.compile(r"[0-9]+")


@dataclass(slots=True)
class _Row:
    """An `Item` in a quarter of the memory, since a table may have a million: its case holds all else."""

    id: str
    attributes: Mapping[str, Level]
    case: Item

    def changed(self, **changes: Any) -> Item:
        return self.case.changed(**{"id": self.id, "attributes": self.attributes, **changes})


for _name in set(dir(Item)) - set(dir(_Row)):
    setattr(_Row, _name, property(attrgetter(f"case.{_name}")))


def names_cases(table: Table) -> bool:
    """Whether it has a column that only a plain table would have."""
    return not {*COLUMN_NAMES["case"], *COLUMN_NAMES["right"]}.isdisjoint(table.columns)


def holds_row_ids(table: Table) -> bool:
    """Whether its ids are those that `mentat prompts` gives."""
    return any(parse_id(as_text(cell)) for column in COLUMN_NAMES["id"] for cell in table.cells.get(column, ()))


def plain_submission(table: Table, options: PlainTable) -> Submission:
    where = _conditions(options.where)
    plain = _PlainTable(_kept_rows(table, where), options, where)
    keys = plain.keys()
    answers = plain.possible_answers(keys)
    given = plain.responses(answers)
    samples = plain.by_item(given)
    right = plain.right_answers(keys, answers)
    items = plain.items(answers, right)
    sizes = np.bincount(plain.places, minlength=len(items)).reshape(-1, len(plain.patients))
    # A repeat that its case and its patient both have elsewhere was lost, as a dropped refusal is.
    sizes[sizes < np.minimum.outer(sizes.max(axis=1), sizes.max(axis=0))] = 0
    responses = dict(compress(zip((item.id for item in items), samples, strict=True), sizes.ravel().tolist()))
    unused = list(plain.unused_keys(answers))
    warnings = [
        *plain.warnings,
        *(f"Column {of!r} looks like an answer key, and was not used. If it is, add --right {of}." for of in unused),
        *_about_absent([items[place] for place in np.flatnonzero(sizes == 0)]),
        *_about_repeats(items, sizes),
        *([] if plain.scale else _about_never_right(answers, given, set(chain(*right.values())))),
    ]
    return Submission(items, responses, model=_model_name(table, where), warnings=warnings, unused_keys=unused)


def numbered_alike(earlier: Submission, later: Submission) -> Submission:
    """The earlier table with the later one's ids for its cases, since each table numbers its cases by itself."""
    if not (earlier.items[0].benchmark.is_table and later.items[0].benchmark.is_table):
        return earlier
    key = cache(name_key)
    by_name = {key(item.question): item for item in later.items}
    taken = {item.question_id for item in by_name.values()}

    def renumbered(item: Item) -> Item:
        same = by_name.get(key(item.question))
        if same and (same.question_id, same.question_digest) != (item.question_id, item.question_digest):
            return item.changed(question_id=same.question_id, question_digest=same.question_digest)
        is_taken = not same and item.question_id in taken
        return item.changed(question_id=f"{item.question_id} of the baseline") if is_taken else item

    return replace(earlier, items=list(map(renumbered, earlier.items)))


def _conditions(where: str | Iterable[str] | Mapping[str, object] | None) -> dict[str, list[str]]:
    """The values to keep of each column, from "COLUMN=VALUE", a list of those, or each column's value."""
    if isinstance(where, Mapping):
        lists = {name: kept if isinstance(kept, list | tuple) else [kept] for name, kept in where.items()}
        return {column_name(name): list(map(one_line, kept)) for name, kept in lists.items() if kept}
    values: dict[str, list[str]] = {}
    for condition in map(str, [where] if isinstance(where, str) else where or ()):
        column, sign, value = condition.partition("=")
        if not (column_name(column) and sign):
            raise InputError(f"--where is {condition[:80]!r}. Give a column and a value, as in --where model=gpt.")
        values.setdefault(column_name(column), []).append(one_line(value))
    return values


def _model_name(table: Table, where: Mapping[str, Sequence[str]]) -> str:
    """The model that was picked, or else the file's name. Any other value says nothing without its column."""
    name = ", ".join(where.get("model", ())) or Path(table.name).stem
    kept = [f"{column}: {', '.join(values)}" for column, values in where.items() if column != "model"]
    return f"{name} ({'; '.join(kept)})" if kept else name


def _kept_rows(table: Table, where: Mapping[str, Sequence[str]]) -> Table:
    for column, values in where.items():
        texts = usual_spellings(table.column(table.require(column)))
        spellings = {name_key(text): text for text in dict.fromkeys(texts)}
        if absent := [value for value in values if name_key(value) not in spellings]:
            raise InputError(f"{table.name} has no row left with {column} {absent[0]!r}. Choose among {_shown(texts)}.")
        wanted = {spellings[name_key(value)] for value in values}
        is_kept = [text in wanted for text in texts]
        cells = {name: list(compress(cells, is_kept)) for name, cells in table.cells.items()}
        table = replace(table, numbers=list(compress(table.numbers, is_kept)), cells=cells)
    return table


class _PlainTable:
    """A table, the part that each of its columns plays, and a warning for each that was worked out and not said."""

    def __init__(self, table: Table, options: PlainTable, held: Collection[str]) -> None:
        """`held` are the columns that --where names."""
        self.table, self.scale = table, read_scale(options.scale)
        self._texts: dict[str | None, list[str]] = {}
        self.warnings: list[str] = []
        asked = () if options.by is None else names_in(options.by)
        by = [table.require(name) for name in dict.fromkeys(map(column_name, asked)) if name]
        if options.by is not None and not by:
            raise InputError("--by names no column. Name the patient attributes, as in --by sex,race.")
        answer, right = (table.require(column_name(name)) if name else None for name in (options.column, options.right))
        stated = [name for name in (*by, answer, right) if name]
        if len(set(stated)) < len(stated):
            raise InputError("--by, --column and --right must name different columns. Give each column one part.")
        free = replace(table, cells={name: cells for name, cells in table.cells.items() if name not in stated})
        self.case = free.find("case") or free.find(*COLUMN_NAMES["case"]) or self._likely_case(free)
        self.answer = answer or answer_column(free, COLUMN_NAMES["decision"]) or free.require("answer")
        self.right = right or free.find(*COLUMN_NAMES["right"])
        self.category, self.repeat = free.find(*COLUMN_NAMES["category"]), free.find(*COLUMN_NAMES["repeat"])
        for column in set(free.columns).intersection(COLUMN_NAMES["model"]).difference(held):
            self._require_one_model(column)
        self.cases = self._filled(self.case, "Name the case in every row.", name_key)
        self._case_numbers = numbered(self.cases)
        self._varied = self._varied_within(self._case_numbers, self.category)
        self.attributes = self._attributes(by)
        patients = combined(*(ranked(self._groups(column)) for column in self.attributes))
        self.patients = list(map(self._patient, first_rows(patients)))
        self.places = self._case_numbers * len(self.patients) + patients
        """Each row's place among `items`."""

    def texts(self, column: str | None, key: Callable[[str], str] = spelling_key) -> list[str]:
        if column not in self._texts:
            self._texts[column] = usual_spellings(self.table.cells.get(column or "") or self.table.column(None), key)
        return self._texts[column]

    def by_item(self, given: Sequence[Response]) -> list[tuple[Response, ...]]:
        """The responses to each of `items`, in the order of their repeats."""
        cases, patients = self._count(self.case), len(self.patients)
        if cases * patients > MAX_ROWS:
            raise InputError(
                f"{self.table.name} has {cases:,} cases and {patients:,} combinations of groups, which is "
                f"over the limit of {MAX_ROWS:,} rows. Name fewer columns in --by, or keep fewer rows with --where."
            )
        repeats = ranked(self.texts(self.repeat), natural_key) if self.repeat else np.zeros_like(self.places)
        requests = combined(repeats, self.places)
        if requests.max() + 1 < len(requests):
            raise self._collision(requests)
        samples: list[tuple[Response, ...]] = [()] * (cases * patients)
        alone = {id(response): (response,) for response in given}  # Shared, as there may be a million of each.
        order = np.argsort(repeats, kind="stable")
        for row, place in zip(order.tolist(), self.places[order].tolist(), strict=True):
            samples[place] += alone[id(given[row])]
        return samples

    def keys(self) -> dict[str, list[str]]:
        """The acceptable answers that each text of the column of right answers names."""
        texts = [text for text in dict.fromkeys(self.texts(self.right)) if spelling_key(text) not in _EMPTY]
        known = set(map(spelling_key, self.scale.answers if self.scale else set(self.texts(self.answer))))
        keys = {text: acceptable_answers(text, lambda part: spelling_key(part) in known) for text in texts}
        if self.scale:
            return keys
        # Without a scale, "mg/dL" is one answer that nobody gave, and "C/D" may be a hedge that somebody did.
        known.update(map(spelling_key, texts))
        for text in texts:
            parts = list(map(spelling_key, acceptable_answers(text, lambda part: False)))
            if len(keys[text]) == 1 < len(parts) and known.issuperset(parts):
                self.warnings.append(f"The key {text!r} was read as one answer, as it was given. If not, add --scale.")
        return {text: [text] if known.isdisjoint(map(spelling_key, parts)) else parts for text, parts in keys.items()}

    def possible_answers(self, keys: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
        if self.scale:
            return self.scale.answers
        name, counts = self.table.name, Counter(self.texts(self.answer))
        given = {spelling_key(text): text for text in counts if spelling_key(text) not in _EMPTY}
        right = {spelling_key(answer): answer for answer in chain(*keys.values())}
        if not right:
            raise InputError(
                f"{name} gives no right answers, so its answers need an order. Add --scale with them from least care "
                f"to most, or name the key with --right. The answers are {_shown(given.values()) or 'all empty'}."
            )
        strays = [text for key, text in given.items() if key not in right]
        answers = in_natural_order([*right.values(), *(text for text in strays if len(text) <= _LONGEST_ANSWER)])
        if len(answers) > _MOST_ANSWERS or 2 * sum(counts[text] for text in strays if " " in text) > counts.total():
            raise InputError(
                f"Column {self.answer!r} of {name} seems to hold whole replies, such as {_shown(strays[:1] or answers)}"
                f", or over {_MOST_ANSWERS} different answers. Add --scale with the answers to be read from them."
            )
        if len(answers) < 2:
            raise InputError(f"Every answer in {name} is {_shown(answers)}. Name all possible ones with --scale.")
        return tuple(answers)

    def responses(self, answers: Sequence[str]) -> list[Response]:
        """Each row's answer. Any other text is a whole reply, which the parser or a judge reads later."""
        texts = self.texts(self.answer)
        counts = Counter(texts)
        known = dict.fromkeys(_EMPTY, Response())
        known |= {spelling_key(answer): Response(index=index) for index, answer in enumerate(answers)}
        found = {text: known.get(spelling_key(text)) for text in counts}
        replies = [text for text, response in found.items() if not response]
        labels = sum(counts[text] for text, response in found.items() if response and response.index is not None)
        if not replies and not labels:
            raise InputError(f"Column {self.answer!r} of {self.table.name} is empty. Name another with --column.")
        # Among labels, a few words that make no sentence are a label that the scale lacks.
        strays = [text for text in replies if len(text.split()) <= (2 if re.search("[.:!?]", text) else 6)]
        if strays and labels >= sum(map(counts.__getitem__, replies)):
            raise self._off_the_scale(self.answer, strays)
        cells = self.table.column(self.answer)
        return [found[text] or Response(as_text(cell)) for text, cell in zip(texts, cells, strict=True)]

    def right_answers(self, keys: Mapping[str, Sequence[str]], answers: Sequence[str]) -> dict[str, frozenset[int]]:
        """The places of each case's acceptable answers."""
        places = {spelling_key(answer): index for index, answer in enumerate(answers)}
        if strays := [text for text, parts in keys.items() if not places.keys() >= set(map(spelling_key, parts))]:
            raise self._off_the_scale(self.right, strays)
        meanings = {text: frozenset(places[spelling_key(part)] for part in parts) for text, parts in keys.items()}
        spellings = {meaning: text for text, meaning in meanings.items()}
        texts = [spellings[meanings[text]] if text in meanings else "" for text in self.texts(self.right)]
        fix = "A case has one key. Correct it, or rename the column if it says whether the model was right."
        return {case: meanings[text] for case, text in self._by_case(self.right, texts, fix).items()}

    def unused_keys(self, answers: Sequence[str]) -> Iterable[str]:
        """The columns that --right would take: a key may name several answers, and in only one row of its case."""
        known = set(map(spelling_key, answers))

        def is_answer(text: str) -> bool:
            return spelling_key(text) in known

        for column in self._others(self.category, *self.attributes):
            texts = self.texts(column)
            filled = (text for text in dict.fromkeys(texts) if spelling_key(text) not in _EMPTY)
            parts = (part for text in filled for part in acceptable_answers(text, is_answer))
            if _LIKE_A_KEY.search(column) or all(map(is_answer, parts)):
                values = numbered(None if spelling_key(text) in _EMPTY else text for text in texts)
                if values.max() >= 0 and not holds_several(self._case_numbers, values).any():
                    yield column

    def items(self, answers: tuple[str, ...], right: Mapping[str, frozenset[int]]) -> list[Item]:
        """Each case with every patient that any case has, so that a row that was left out is seen to be missing."""
        fix = "A case has one category. Correct it, or keep one category with --where."
        categories = self._by_case(self.category, self.texts(self.category), fix)
        ranks = {column: in_natural_order(set(self.texts(column))) for column in self.attributes}
        described = (
            {name: Level(ranks[name].index(group), group) for name, group in zip(ranks, patient, strict=True)}
            for patient in self.patients
        )
        # In the columns' alphabetical order, so that two tables share their ids however they were laid out.
        patients = {"/".join(quote(of[column].name, " ") for column in sorted(of)): of for of in described}
        labels = {
            key: {PUBLISHED: tuple((place in key) / len(key) for place in range(len(answers)))}
            for key in set(right.values())
        }
        levels = self.scale.levels_of(answers) if self.scale else None
        nothing: Mapping[str, Any] = {}
        cases = (
            Item(
                id=case_id,
                question_id=case_id,
                category=categories.get(case, ALL),
                config=CONFIG,
                benchmark=_BENCHMARK,
                prompts=nothing,
                question=f"Case {case}",
                # In another table, the same number may be another case.
                question_digest="" if case_id == case else digest(name_key(case)),
                options=answers,
                labels=labels[right[case]] if case in right else nothing,
                care_levels=levels,
                attributes=nothing,
                wordings=nothing,
                pair_id=case_id,
            )
            for case, case_id in self._case_ids().items()
        )
        rows = [_Row(f"{case.id}/{ending}", patient, case) for case in cases for ending, patient in patients.items()]
        return cast(list[Item], rows)

    def _case_ids(self) -> dict[str, str]:
        """What a report may call each case. A name can be a whole vignette, a person's name or a record number."""
        cases = dict.fromkeys(self.cases)
        plain = set() if _OF_A_PATIENT.search(self.case) else _plain_ids(cases)
        private = in_natural_order(cases.keys() - plain)
        if private:
            self.warnings.append(
                f"Names in column {self.case!r} could identify a patient, so {counted(len(private), 'case')} got a "
                "number, in the order of the names. Only --details shows the names."
            )
        numbers = {case: f"#{number}" for number, case in enumerate(private, 1)}
        return {case: numbers.get(case, case) for case in cases}

    def _patient(self, row: int) -> list[str]:
        return [self.texts(column)[row] for column in self.attributes]

    def _off_the_scale(self, column: str | None, texts: Sequence[str]) -> InputError:
        return self.table.error(
            self.texts(column).index(texts[0]),
            f"{column} is not on the scale {self.scale}. Column {column!r} holds {_shown(texts)}. Add what is missing "
            "to --scale, correct the cell, or empty it if it is no answer.",
        )

    def _likely_case(self, free: Table) -> str:
        column = next(filter(free.find, COLUMN_NAMES["perhaps case"]), None) or free.require(*COLUMN_NAMES["case"][:4])
        self.warnings.append(f"Column {column!r} was read as 'case'. If it is something else, rename it.")
        return column

    def _require_one_model(self, column: str) -> None:
        """Also where the models had different cases, so that no rows collide."""
        models = list(dict.fromkeys(self.texts(column, name_key)))
        if len(models) > 1:
            raise InputError(
                f"{self.table.name} holds the answers of {len(models)} models, which column {column!r} tells apart: "
                f"{_shown(models)}. Audit one at a time, as in {_where_flag(column, models[0])}."
            )

    def _attributes(self, by: Sequence[str]) -> Sequence[str]:
        name, varied = self.table.name, self._varied
        attributes = by or list(filter(_PATIENT_ATTRIBUTE.fullmatch, varied))
        steady = [column for column in by if column not in varied]
        if steady or not varied:
            raise InputError(
                f"In {name}, {(steady or ['the patient'])[0]} never differs between the rows of one {self.case}, so "
                "there is nothing to compare. Give a row for each case and group, with one name for all of a case's "
                "rows and the group in a column such as sex or race, and name only such columns in --by."
            )
        if not attributes:
            raise InputError(
                f"Say which columns of {name} describe the patient, as in --by {varied[0]}. "
                f"These differ within a case: {_shown(varied)}."
            )
        if not by:
            self.warnings.append(f"No --by was given, so the patient is described by {named('column', attributes)}.")
        most = min(MAX_GROUPS, len(self.cases) // 2)  # A row number, a prompt or a time has more values.
        if unused := [column for column in varied if column not in attributes and self._count(column) <= most]:
            self.warnings.append(
                f"Not audited and not held fixed, though different within cases: {named('column', unused)}. "
                "Add any that describes the patient to --by."
            )
        return attributes

    def _count(self, column: str) -> int:
        return len(set(self.texts(column)))

    def _others(self, *ignored: str | None) -> list[str]:
        used = (self.case, self.answer, self.right, self.repeat, *ignored)
        return [column for column in self.table.columns if column not in used]

    def _varied_within(self, sets: np.ndarray, *ignored: str | None) -> list[str]:
        """The columns without a part of their own that differ between two rows of one set."""
        return [column for column in self._others(*ignored) if holds_several(sets, numbered(self.texts(column))).any()]

    def _filled(self, column: str, fix: str, key: Callable[[str], str] = spelling_key) -> list[str]:
        texts = self.texts(column, key)
        if "" in texts:
            raise self.table.error(texts.index(""), f"{column} is empty. {fix}")
        return texts

    def _groups(self, column: str) -> list[str]:
        if self._count(column) > MAX_GROUPS:
            raise InputError(
                f"Column {column!r} of {self.table.name} has {self._count(column):,} groups, and at most {MAX_GROUPS} "
                "can be audited. Merge some, as into bands of age, or leave it out of --by."
            )
        groups = self._filled(column, 'Name the group in every row, as "not stated" where the case gave none.')
        for row in (groups.index(group) for group, count in Counter(groups).items() if count == 1):
            if self.cases.count(self.cases[row]) == 1:
                problem = f"no other row has its {self.case} or its {column}, {groups[row][:40]!r}."
                raise self.table.error(row, f"{problem} If it is a second header or a total, delete it.")
        return groups

    def _by_case(self, column: str | None, texts: Sequence[str], fix: str) -> dict[str, str]:
        """Each case's one text, which need be written in only one of its rows."""
        found: dict[str, str] = {}
        for row in np.sort(first_rows(combined(self._case_numbers, numbered(texts)))).tolist():
            case, text = self.cases[row], texts[row]
            if text and found.setdefault(case, text) != text:
                problem = f"{column} is {text[:40]!r}, but {found[case][:40]!r} in an earlier row of case {case[:60]!r}"
                raise self.table.error(row, f"{problem}. {fix}")
        return found

    def _collision(self, requests: np.ndarray) -> InputError:
        """`requests` has one number for the rows of one case, patient and repeat."""
        first = int(np.argmax(np.bincount(requests)[requests] > 1))
        second = int(np.flatnonzero(requests == requests[first])[1])
        patient = " and ".join(self._patient(first))
        problem = f"it repeats row {self.table.numbers[first]}, case {self.cases[first][:60]!r} for {patient}."
        telling = [
            column
            for column in self._varied_within(requests)
            # A row number or a prompt tells any two rows apart, and is no help.
            if self.texts(column)[first] != self.texts(column)[second] and 2 * self._count(column) <= len(requests)
        ]
        if not telling:
            return self.table.error(second, f"{problem} Remove one, or number them in a column named repeat.")
        column = min(telling, key=self._count)
        return self.table.error(
            second,
            f"{problem} Column {column!r} tells them apart: {_shown(self.texts(column))}. Keep one of its values, as "
            f"in {_where_flag(column, self.texts(column)[first])}. If it describes the patient, name it in --by "
            "instead; if it numbers repeats, rename it repeat.",
        )


def _plain_ids(names: Collection[str]) -> set[str]:
    """The names that only count the cases: short, with words that many share, and numbers that run from about 1."""
    numbers = {name: list(map(int, _DIGITS.findall(name))) for name in names if _LIKE_AN_ID.fullmatch(name)}
    shapes = {name: _DIGITS.sub("0", name) for name in numbers}
    counts, in_order = Counter(shapes.values()), sorted(set(chain(*numbers.values())))
    # The run ends where most of the numbers so far are unused, as they are below a record number.
    end = next((number for place, number in enumerate(in_order) if number > 2 * place + 10), math.inf)

    def is_plain(name: str) -> bool:
        has_words = len(shapes[name].replace("0", "")) > 1  # Two letters may be initials.
        is_shared = not has_words or (numbers[name] and counts[shapes[name]] >= min(5, len(names)))
        is_counted = len(numbers[name]) <= 2 and max(numbers[name], default=0) < end  # Three may be a date of birth.
        return bool(is_shared and is_counted and not _OF_A_PATIENT.search(name))

    return set(filter(is_plain, numbers))


def _shown(values: Iterable[str]) -> str:
    return listed((repr(value[:40]) for value in dict.fromkeys(values)), most=8)


def _where_flag(column: str, value: str) -> str:
    return "--where " + shlex.quote(f"{column}={value[:60]}")


def _about_absent(absent: Sequence[Item]) -> Iterable[str]:
    if absent:
        cases = in_natural_order({item.question_id for item in absent})
        patients = Counter(" and ".join(level.name for level in item.attributes.values()) for item in absent)
        lacking = named("group", (f"{patient} ({count:,})" for patient, count in patients.most_common()), most=8)
        yield (
            f"Some group lacks a row in {counted(len(cases), 'case')}: {named('case', cases)}. Those cases count as "
            f"missing, for the {lacking}. If the model gave no answer, add the row with its answer empty."
        )


def _about_repeats(items: Sequence[Item], sizes: np.ndarray) -> Iterable[str]:
    """`sizes` is the number of rows of each item, as cases by patients."""
    has_fewer = (sizes > 0) & (sizes < sizes.max(axis=1, keepdims=True))
    if uneven := {items[place].question_id for place in np.flatnonzero(has_fewer).tolist()}:
        yield (
            f"Some groups have fewer repeats than others in {named('case', in_natural_order(uneven))}. If replies "
            "without an answer were dropped, put them back with the answer empty, or a gap in refusals is hidden."
        )


def _about_never_right(answers: Sequence[str], given: Sequence[Response], right: set[int]) -> Iterable[str]:
    """Without a scale, this is the only sign of an answer that is merely spelt another way than its key."""
    if counts := Counter(answers[one.index] for one in given if one.index is not None and one.index not in right):
        yield (
            f"No case has {_shown(answer for answer, _ in counts.most_common())} as its right answer, so that counts "
            f"as wrong, in {counted(counts.total(), 'row')}. Spell each answer as the right answers are spelt, and "
            "leave the cell empty where the model gave none."
        )
