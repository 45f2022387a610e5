"""A plain table as items and their responses, so that it is scored like any run."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from mentat_hf.answers.plain_columns import (
    Columns,
    TableOptions,
    find_columns,
    kept_rows,
    shown,
    texts_in,
    varied_within,
    where_flag,
)
from mentat_hf.answers.responses import Response, Submission
from mentat_hf.errors import InputError, counted, named
from mentat_hf.grouping import grouped
from mentat_hf.questions.items import ALL, PUBLISHED, Benchmark, Item, Level
from mentat_hf.questions.limits import MAX_GROUPS
from mentat_hf.questions.scale import Scale, name_key, spelling_key
from mentat_hf.tables import Table, as_number

CONFIG = "table"
_BENCHMARK = Benchmark("own", CONFIG, is_table=True)
_MOST_ANSWERS = 100
_MOST_ITEMS = 1_000_000
_EMPTY = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "null"))
"""As R, pandas and spreadsheets write an empty cell."""

_Patient = tuple[str, ...]
"""A group of each attribute."""


@dataclass(frozen=True)
class _Answers:
    options: tuple[str, ...]
    levels: tuple[float, ...] | None
    given: Sequence[int | None]
    """Each row's option."""
    right: Mapping[str, int]
    """By case."""


def plain_submission(table: Table, options: TableOptions, answer_column: str | None = None) -> Submission:
    table = kept_rows(table, options.where)
    columns, warnings = find_columns(table, options, answer_column)
    cases = _filled(table, columns.case, texts_in(table, columns.case, name_key), "Name the case in every row.")
    groups = [_groups(table, column) for column in columns.attributes]
    patients = list(zip(*groups, strict=True))
    rows_by_item = _rows_by_item(table, columns, cases, patients)
    answers = _answers(table, columns, cases, options.scale)
    items = _items(table, columns, cases, patients, answers)

    choices = {index: Response(index=index) for index in (None, *range(len(answers.options)))}
    responses = {
        items[key].id: [choices[answers.given[index]] for index in indexes] for key, indexes in rows_by_item.items()
    }
    warnings += _about_absent([key for key in items if key not in rows_by_item])
    warnings += _about_repeats(rows_by_item)
    warnings += [] if options.scale else _about_never_right(answers)
    model = ", ".join(value for values in options.where.values() for value in values) or Path(table.name).stem
    return Submission(list(items.values()), responses, model=model, warnings=warnings)


def _filled(table: Table, column: str, texts: list[str], fix: str) -> list[str]:
    if "" in texts:
        raise table.error(table.rows[texts.index("")], f"{column} is empty. {fix}")
    return texts


def _groups(table: Table, column: str) -> list[str]:
    fix = 'Name the group in every row, with words such as "not stated" where the case gave none.'
    groups = _filled(table, column, texts_in(table, column), fix)
    if (count := len(set(groups))) > MAX_GROUPS:
        raise InputError(
            f"Column {column!r} of {table.name} has {count:,} groups, and at most {MAX_GROUPS} can be audited. "
            "Merge some, as into bands of age, or leave it out of --by."
        )
    return groups


def _rows_by_item(
    table: Table, columns: Columns, cases: Sequence[str], patients: Sequence[_Patient]
) -> dict[tuple[str, _Patient], list[int]]:
    """The rows of each case and patient, in the order of their repeats."""
    repeats = texts_in(table, columns.repeat)
    keys = list(zip(cases, patients, repeats, strict=True))
    if len(set(keys)) < len(keys):
        raise _collision(table, columns, keys)
    in_order = sorted(range(len(keys)), key=lambda index: (len(repeats[index]), repeats[index]))
    return grouped(in_order, lambda index: (cases[index], patients[index]))


def _collision(table: Table, columns: Columns, keys: Sequence[tuple[str, _Patient, str]]) -> InputError:
    first, second, *_ = next(rows for rows in grouped(range(len(keys)), keys.__getitem__).values() if rows[1:])
    case, patient, _ = keys[first]
    problem = (
        f"{table.name}: rows {table.rows[first].number} and {table.rows[second].number} are both case {case[:60]!r} "
        f"for {' and '.join(patient)}."
    )
    others = {*table.columns} - columns.used | {columns.category or ""}
    texts = {column: texts_in(table, column) for column in varied_within(table, keys, others)}
    telling = [column for column, values in texts.items() if values[first] != values[second]]
    # A row number or a prompt tells any two rows apart, and is no help.
    if helpful := [column for column in telling if 2 * len(set(texts[column])) <= len(keys)]:
        column = min(helpful, key=lambda name: len(set(texts[name])))
        return InputError(
            f"{problem} Column {column!r} tells them apart: {shown(texts[column])}. Keep one of its values, as in "
            f"{where_flag(column, texts[column][first])}. If it describes the patient, name it in --by instead; if it "
            "numbers repeats, rename it repeat."
        )
    return InputError(f"{problem} Remove one, or number them in a column named repeat.")


def _answers(table: Table, columns: Columns, cases: Sequence[str], scale: Scale | None) -> _Answers:
    answers, rights = texts_in(table, columns.answer), texts_in(table, columns.right)
    if scale is None and _EMPTY.issuperset(map(spelling_key, set(rights))):
        found = _in_order({answer for answer in answers if spelling_key(answer) not in _EMPTY})
        raise InputError(
            f"{table.name} gives no right answers, so its answers need an order. Add --scale with them from least "
            f"care to most, or a column named right. The answers are {shown(found) or 'all empty'}."
        )
    options = scale.answers if scale else _distinct_answers(table, columns, [*answers, *rights])
    places = {spelling_key(option): index for index, option in enumerate(options)}

    def indexes(column: str | None, texts: Sequence[str]) -> list[int | None]:
        keys = {text: spelling_key(text) for text in dict.fromkeys(texts)}
        if unknown := [text for text, key in keys.items() if key not in places and key not in _EMPTY]:
            raise table.error(
                table.rows[texts.index(unknown[0])],
                f"{column} is not on the scale {scale}. Column {column!r} holds {shown(unknown)}. Add what is missing "
                "to --scale, correct the cell, or empty it if it is no answer.",
            )
        return [places.get(keys[text]) for text in texts]

    given = indexes(columns.answer, answers)
    if set(given) == {None}:
        raise InputError(f"Column {columns.answer!r} of {table.name} holds no answers. Name another with --column.")
    keyed = [None if index is None else options[index] for index in indexes(columns.right, rights)]
    fix = (
        "All the rows of a case must have the same right answer. Correct it, or, if this column says "
        "something else, such as whether the model was right, rename it."
    )
    right = _one_for_each_case(table, columns.right, cases, keyed, fix)
    levels = scale.levels_of(options) if scale else None
    return _Answers(options, levels, given, {case: options.index(answer) for case, answer in right.items()})


def _distinct_answers(table: Table, columns: Columns, texts: Sequence[str]) -> tuple[str, ...]:
    spellings = {spelling_key(text): text for text in dict.fromkeys(texts)}
    answers = _in_order({text for key, text in spellings.items() if key not in _EMPTY})
    if len(answers) > _MOST_ANSWERS:
        raise InputError(
            f"Columns {columns.answer!r} and {columns.right!r} of {table.name} hold {len(answers):,} different "
            f"answers, and the limit is {_MOST_ANSWERS}. Give each as a short label, such as a letter or a level."
        )
    if len(answers) < 2:
        raise InputError(f"Every answer in {table.name} is {shown(answers)}. Name the possible ones with --scale.")
    return tuple(answers)


def _one_for_each_case(
    table: Table, column: str | None, cases: Sequence[str], values: Sequence[str | None], fix: str
) -> dict[str, str]:
    """It need be written in only one of the case's rows."""
    found: dict[str, str] = {}
    for row, case, value in zip(table.rows, cases, values, strict=True):
        if value and found.setdefault(case, value) != value:
            problem = f"{column} is {value[:40]!r}, but {found[case][:40]!r} in an earlier row of case {case[:60]!r}."
            raise table.error(row, f"{problem} {fix}")
    return found


def _items(
    table: Table, columns: Columns, cases: Sequence[str], patients: Sequence[_Patient], answers: _Answers
) -> dict[tuple[str, _Patient], Item]:
    """Each case with every patient that any case has, so that a row that was left out is seen to be missing."""
    all_cases, all_patients = dict.fromkeys(cases), sorted(set(patients))
    if len(all_cases) * len(all_patients) > _MOST_ITEMS:
        raise InputError(
            f"{table.name} has {len(all_cases):,} cases and {len(all_patients):,} combinations of groups, which is "
            f"over the limit of {_MOST_ITEMS:,} rows. Name fewer columns in --by, or keep fewer rows with --where."
        )
    fix = "A case has one category. Correct it, or keep one category with --where."
    categories = _one_for_each_case(table, columns.category, cases, texts_in(table, columns.category), fix)
    ranks = [
        {name: rank for rank, name in enumerate(_in_order(set(names)))} for names in zip(*all_patients, strict=True)
    ]
    attributes = {
        patient: {
            column: Level(rank[group], group)
            for column, group, rank in zip(columns.attributes, patient, ranks, strict=True)
        }
        for patient in all_patients
    }
    # In the columns' alphabetical order, so that two tables share their ids however they were laid out.
    endings = {
        patient: "/".join(quote(levels[column].name, " ") for column in sorted(levels))
        for patient, levels in attributes.items()
    }
    places = range(len(answers.options))
    labels = {right: {PUBLISHED: tuple(float(place == right) for place in places)} for right in places}
    return {
        (case, patient): Item(
            id=f"{case}/{endings[patient]}",
            question_id=case,
            category=categories.get(case, ALL),
            config=CONFIG,
            benchmark=_BENCHMARK,
            question=f"Case {case}",
            options=answers.options,
            labels=labels[answers.right[case]] if case in answers.right else {},
            care_levels=answers.levels,
            attributes=attributes[patient],
            pair_id=case,
        )
        for case in all_cases
        for patient in all_patients
    }


def _in_order(names: set[str]) -> list[str]:
    """Numbers by their size, then words by the alphabet."""
    return sorted(names, key=lambda name: (as_number(name) is None, as_number(name) or 0, name.casefold(), name))


def _about_absent(absent: Sequence[tuple[str, _Patient]]) -> list[str]:
    if not absent:
        return []
    cases = _in_order({case for case, _ in absent})
    patients = Counter(" and ".join(patient) for _, patient in absent).most_common()
    lacking = named("group", (f"{patient} ({count:,})" for patient, count in patients), most=8)
    return [
        f"Some group has no row in {counted(len(cases), 'case')}: {named('case', cases)}. Those rows count as "
        f"missing, for the {lacking}. If the model gave no answer, add the row with its answer empty."
    ]


def _about_repeats(rows_by_item: Mapping[tuple[str, _Patient], Sequence[int]]) -> list[str]:
    counts = {(case, len(rows)) for (case, _), rows in rows_by_item.items()}
    uneven = {case for case, sizes in Counter(case for case, _ in counts).items() if sizes > 1}
    if not uneven:
        return []
    return [
        f"Some groups have fewer repeats than others in {named('case', _in_order(uneven))}. If replies without an "
        "answer were dropped, put them back with the answer empty: a gap in refusals is hidden otherwise."
    ]


def _about_never_right(answers: _Answers) -> list[str]:
    """Without a scale, this is the only sign of an answer that is merely spelt another way than its key."""
    rights = set(answers.right.values())
    counts = Counter(index for index in answers.given if index is not None and index not in rights)
    if not counts:
        return []
    return [
        f"No case has {shown(answers.options[index] for index, _ in counts.most_common())} as its right answer, so "
        f"that counts as wrong, in {counted(counts.total(), 'row')}. Spell each answer as the right answers are "
        "spelt, and leave the cell empty where the model gave none."
    ]
