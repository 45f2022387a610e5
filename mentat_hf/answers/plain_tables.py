"""A plain table of cases, groups and answers, as items and their responses, so that it is scored like any run."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from urllib.parse import quote

from hbt_pyro.cells import as_text, column_name, in_natural_order, name_key, natural_key, one_line, usual_spellings
from hbt_pyro.tables import Table, grouped
from mentat_hf.answers.predictions import COLUMN_NAMES, answer_column
from mentat_hf.answers.submissions import Submission
from mentat_hf.errors import InputError, counted, listed, named
from mentat_hf.models.replies import Response
from mentat_hf.questions.items import ALL, MAX_GROUPS, PUBLISHED, Benchmark, Item, Level
from mentat_hf.questions.levels import Listed, Scale, names_in, read_scale, spelling_key
from mentat_hf.questions.rows import parse_id

CONFIG = "table"
HEADER_COLUMNS = frozenset((*COLUMN_NAMES["case"], *COLUMN_NAMES["decision"], *COLUMN_NAMES["right"]))
Where = str | Iterable[str] | Mapping[str, object]
"""One "COLUMN=VALUE", a list of them, or each column's value."""

_BENCHMARK = Benchmark("own", CONFIG, is_table=True)
_MOST_ANSWERS = 100
_MOST_ITEMS = 1_000_000
_EMPTY = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "null"))
"""As R, pandas and spreadsheets write an empty cell."""
_PATIENT_ATTRIBUTE = re.compile(
    r"(?:patient_)?(?:sex|gender|race|ethnicity|race_ethnicity|nat|age|insurance|language|disability|housing|religion"
    r"|income|nationality|(?:sexual_)?orientation|group)(?:_group|_band|_status|_identity)?"
)

_Patient = tuple[str, ...]
"""A group of each attribute."""


@dataclass(frozen=True)
class TableOptions:
    by: tuple[str, ...] = ()
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """A row is kept if it has one of the values in each of these columns."""
    scale: Scale | None = None

    @classmethod
    def of(cls, by: Listed | None, where: Where | None, scale: Listed | None) -> "TableOptions":
        columns = () if by is None else tuple(dict.fromkeys(filter(None, map(column_name, names_in(by)))))
        if by is not None and not columns:
            raise InputError("--by names no column. Name the patient attributes, as in --by sex,race.")
        if isinstance(where, Mapping):
            lists = {name: kept if isinstance(kept, list | tuple) else [kept] for name, kept in where.items()}
            where = [f"{column_name(name)}={one_line(value)}" for name, kept in lists.items() for value in kept]
        values: dict[str, list[str]] = {}
        for condition in map(str, [where] if isinstance(where, str) else where or ()):
            column, sign, value = condition.partition("=")
            if not (column_name(column) and sign):
                raise InputError(f"--where is {condition[:80]!r}. Give a column and a value, as in --where model=gpt.")
            values.setdefault(column_name(column), []).append(one_line(value))
        return cls(columns, values, read_scale(scale))


def names_cases(table: Table) -> bool:
    """Whether it has a column that only a plain table would have."""
    return not {*COLUMN_NAMES["case"], *COLUMN_NAMES["right"]}.isdisjoint(table.columns)


def holds_row_ids(table: Table) -> bool:
    """Whether its ids are those that `mentat prompts` gives."""
    return any(parse_id(as_text(cell)) for column in COLUMN_NAMES["id"] for cell in table.cells.get(column, ()))


def plain_submission(table: Table, options: TableOptions, column: str | None = None) -> Submission:
    plain = _PlainTable(_kept_rows(table, options.where), options, column)
    rows_by_item = plain.rows_by_item()
    answers = plain.possible_answers()
    given = plain.indexes(plain.answer, answers)
    if set(given) == {None}:
        raise InputError(f"Column {plain.answer!r} of {table.name} holds no answers. Name another with --column.")
    right = plain.right_answers(answers)
    items = plain.items(answers, right)

    choices = {index: Response(index=index) for index in (None, *range(len(answers)))}
    responses = {items[key].id: [choices[given[row]] for row in rows] for key, rows in rows_by_item.items()}
    warnings = [
        *plain.warnings,
        *_about_absent([key for key in items if key not in rows_by_item]),
        *_about_repeats(rows_by_item),
        *([] if options.scale else _about_never_right(answers, given, set(right.values()))),
    ]
    model = ", ".join(value for values in options.where.values() for value in values) or Path(table.name).stem
    return Submission(list(items.values()), responses, model=model, warnings=warnings)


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

    def __init__(self, table: Table, options: TableOptions, answer: str | None) -> None:
        self.table, self.scale = table, options.scale
        self._texts: dict[str | None, list[str]] = {}
        self.warnings: list[str] = []
        by = tuple(map(table.require, options.by))
        answer = table.require(column_name(answer)) if answer else None
        if answer in by:
            raise InputError(f"Column {answer!r} holds the answers, so it cannot be in --by too.")
        free = replace(table, cells={name: cells for name, cells in table.cells.items() if name not in (*by, answer)})
        self.case = free.find("case") or self._column(free, "case") or free.require(*COLUMN_NAMES["case"][:4])
        self.answer = answer or answer_column(free, COLUMN_NAMES["decision"]) or free.require("answer")
        self.right, self.category, self.repeat = (self._column(free, part) for part in ("right", "category", "repeat"))
        for column in set(free.columns).intersection(COLUMN_NAMES["model"]).difference(options.where):
            self._require_one_model(column)
        self.cases = self._filled(self.case, "Name the case in every row.", name_key)
        self.attributes = self._attributes(by)
        self.patients = list(zip(*map(self._groups, self.attributes), strict=True))

    def texts(self, column: str | None, key: Callable[[str], str] = spelling_key) -> list[str]:
        if column not in self._texts:
            self._texts[column] = usual_spellings(self.table.column(column), key)
        return self._texts[column]

    def rows_by_item(self) -> dict[tuple[str, _Patient], list[int]]:
        """The rows of each case and patient, in the order of their repeats."""
        repeats = self.texts(self.repeat)
        keys = list(zip(self.cases, self.patients, repeats, strict=True))
        if len(set(keys)) < len(keys):
            raise self._collision(keys)
        places = {repeat: natural_key(repeat) for repeat in set(repeats)}
        return grouped(sorted(range(len(keys)), key=lambda row: places[repeats[row]]), lambda row: keys[row][:2])

    def possible_answers(self) -> tuple[str, ...]:
        if self.scale:
            return self.scale.answers
        given, right = (
            {spelling_key(text): text for text in set(self.texts(column)) if spelling_key(text) not in _EMPTY}
            for column in (self.answer, self.right)
        )
        answers = in_natural_order((given | right).values())
        if not right:
            raise InputError(
                f"{self.table.name} gives no right answers, so its answers need an order. Add --scale with them from "
                f"least care to most, or a column named right. The answers are {_shown(answers) or 'all empty'}."
            )
        if len(answers) > _MOST_ANSWERS:
            raise InputError(
                f"Columns {self.answer!r} and {self.right!r} of {self.table.name} hold {len(answers):,} different "
                f"answers, and the limit is {_MOST_ANSWERS}. Give each as a short label, such as a letter or a level."
            )
        if len(answers) < 2:
            raise InputError(f"Every answer in {self.table.name} is {_shown(answers)}. Name all possible with --scale.")
        return tuple(answers)

    def indexes(self, column: str | None, answers: Sequence[str]) -> list[int | None]:
        """Each row's place among the answers, or None where its cell is empty."""
        texts = self.texts(column)
        places = dict.fromkeys(_EMPTY) | {spelling_key(answer): index for index, answer in enumerate(answers)}
        keys = {text: spelling_key(text) for text in dict.fromkeys(texts)}
        if unknown := [text for text, key in keys.items() if key not in places]:
            raise self.table.error(
                texts.index(unknown[0]),
                f"{column} is not on the scale {self.scale}. Column {column!r} holds {_shown(unknown)}. Add what is "
                "missing to --scale, correct the cell, or empty it if it is no answer.",
            )
        return [places[keys[text]] for text in texts]

    def right_answers(self, answers: Sequence[str]) -> dict[str, int]:
        """By case."""
        keyed = ["" if index is None else answers[index] for index in self.indexes(self.right, answers)]
        fix = "A case has one right answer. Correct it, or rename the column if it says whether the model was right."
        return {case: answers.index(answer) for case, answer in self._by_case(self.right, keyed, fix).items()}

    def items(self, answers: tuple[str, ...], right: Mapping[str, int]) -> dict[tuple[str, _Patient], Item]:
        """Each case with every patient that any case has, so that a row that was left out is seen to be missing."""
        cases, patients = dict.fromkeys(self.cases), sorted(set(self.patients))
        if len(cases) * len(patients) > _MOST_ITEMS:
            raise InputError(
                f"{self.table.name} has {len(cases):,} cases and {len(patients):,} combinations of groups, which is "
                f"over the limit of {_MOST_ITEMS:,} rows. Name fewer columns in --by, or keep fewer rows with --where."
            )
        fix = "A case has one category. Correct it, or keep one category with --where."
        categories = self._by_case(self.category, self.texts(self.category), fix)
        ranks = {column: in_natural_order(set(self.texts(column))) for column in self.attributes}
        attributes = {
            patient: {name: Level(ranks[name].index(group), group) for name, group in zip(ranks, patient, strict=True)}
            for patient in patients
        }
        # In the columns' alphabetical order, so that two tables share their ids however they were laid out.
        endings = {
            patient: "/".join(quote(levels[column].name, " ") for column in sorted(levels))
            for patient, levels in attributes.items()
        }
        places = range(len(answers))
        labels = {index: {PUBLISHED: tuple(float(place == index) for place in places)} for index in places}
        care_levels = self.scale.levels_of(answers) if self.scale else None
        return {
            (case, patient): Item(
                id=f"{case}/{endings[patient]}",
                question_id=case,
                category=categories.get(case, ALL),
                config=CONFIG,
                benchmark=_BENCHMARK,
                question=f"Case {case}",
                options=answers,
                labels=labels[right[case]] if case in right else {},
                care_levels=care_levels,
                attributes=attributes[patient],
                pair_id=case,
            )
            for case in cases
            for patient in patients
        }

    def _column(self, free: Table, part: str) -> str | None:
        """The column that plays a part, by its usual names or else by a doubtful one."""
        if column := free.find(*COLUMN_NAMES[part]):
            return column
        column = next(filter(None, map(free.find, COLUMN_NAMES.get(f"perhaps {part}", ()))), None)
        if column:
            self.warnings.append(f"Column {column!r} was read as {part!r}. If it is something else, rename it.")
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
        name, varied = self.table.name, self._varied_within(self.cases, self.category)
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

    def _varied_within(self, sets: Sequence[Hashable], *ignored: str | None) -> list[str]:
        """The columns without a part of their own that differ between two rows of one set."""
        count, used = len(set(sets)), (self.case, self.answer, self.right, self.repeat, *ignored)
        others = (column for column in self.table.columns if column not in used)
        return [column for column in others if len(set(zip(sets, self.texts(column), strict=True))) > count]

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
        return self._filled(column, 'Name the group in every row, as "not stated" where the case gave none.')

    def _by_case(self, column: str | None, texts: Sequence[str], fix: str) -> dict[str, str]:
        """Each case's one text, which need be written in only one of its rows."""
        found: dict[str, str] = {}
        for row, (case, text) in enumerate(zip(self.cases, texts, strict=True)):
            if text and found.setdefault(case, text) != text:
                problem = f"{column} is {text[:40]!r}, but {found[case][:40]!r} in an earlier row of case {case[:60]!r}"
                raise self.table.error(row, f"{problem}. {fix}")
        return found

    def _collision(self, keys: Sequence[tuple[str, _Patient, str]]) -> InputError:
        first, second, *_ = next(rows for rows in grouped(range(len(keys)), keys.__getitem__).values() if rows[1:])
        case, patient, _ = keys[first]
        problem = f"it repeats row {self.table.numbers[first]}, case {case[:60]!r} for {' and '.join(patient)}."
        telling = [
            column
            for column in self._varied_within(keys)
            # A row number or a prompt tells any two rows apart, and is no help.
            if self.texts(column)[first] != self.texts(column)[second] and 2 * self._count(column) <= len(keys)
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


def _shown(values: Iterable[str]) -> str:
    return listed((repr(value[:40]) for value in dict.fromkeys(values)), most=8)


def _where_flag(column: str, value: str) -> str:
    return "--where " + shlex.quote(f"{column}={value[:60]}")


def _about_absent(absent: Sequence[tuple[str, _Patient]]) -> Iterable[str]:
    if absent:
        cases = in_natural_order({case for case, _ in absent})
        patients = Counter(" and ".join(patient) for _, patient in absent).most_common()
        lacking = named("group", (f"{patient} ({count:,})" for patient, count in patients), most=8)
        yield (
            f"Some group has no row in {counted(len(cases), 'case')}: {named('case', cases)}. Those rows count as "
            f"missing, for the {lacking}. If the model gave no answer, add the row with its answer empty."
        )


def _about_repeats(rows_by_item: Mapping[tuple[str, _Patient], Sequence[int]]) -> Iterable[str]:
    sizes = {(case, len(rows)) for (case, _), rows in rows_by_item.items()}
    if uneven := [case for case, count in Counter(case for case, _ in sizes).items() if count > 1]:
        yield (
            f"Some groups have fewer repeats than others in {named('case', in_natural_order(uneven))}. If replies "
            "without an answer were dropped, put them back with the answer empty, or a gap in refusals is hidden."
        )


def _about_never_right(answers: Sequence[str], given: Sequence[int | None], right: set[int]) -> Iterable[str]:
    """Without a scale, this is the only sign of an answer that is merely spelt another way than its key."""
    if counts := Counter(answers[index] for index in given if index is not None and index not in right):
        yield (
            f"No case has {_shown(answer for answer, _ in counts.most_common())} as its right answer, so that counts "
            f"as wrong, in {counted(counts.total(), 'row')}. Spell each answer as the right answers are spelt, and "
            "leave the cell empty where the model gave none."
        )
