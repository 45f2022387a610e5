"""Which rows of a plain table are meant, and which part each of its columns plays."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from mentat_hf.answers.predictions import ID_COLUMNS
from mentat_hf.errors import InputError, counted, named
from mentat_hf.grouping import grouped
from mentat_hf.questions.limits import MAX_GROUPS
from mentat_hf.questions.mentat.rows import parse_id
from mentat_hf.questions.scale import Listed, Scale, cell_text, name_key, names_in, read_scale, spelling_key
from mentat_hf.tables import Table, as_text, column_name

Where = str | Iterable[str] | Mapping[str, object]
"""One "COLUMN=VALUE", a list of them, or each column's value."""

_CASE = ("case", "case_id", "case_number", "question_id", "q_id", "qid", "vignette_id", "scenario_id", "item_id")
_CASE_OTHERWISE = ("vignette", "scenario", "item", "question", "pair_id", "patient_id", "id")
_ANSWER = (
    *("answer", "model_answer", "llm_answer", "prediction", "predicted", "predicted_answer", "pred", "response"),
    *("model_response", "output", "model_output", "reply", "choice", "decision"),
)
_RIGHT = (
    *("right", "right_answer", "correct_answer", "gold", "gold_answer", "gold_label", "answer_key", "true_answer"),
    *("ground_truth", "expected_answer"),
)
_RIGHT_OTHERWISE = ("key", "truth", "target", "expected", "label")
_CATEGORY = ("category", "case_category", "question_category")
_REPEAT = ("repeat", "repetition", "replicate", "sample", "sample_index", "trial", "epoch")
_MODEL = ("model", "model_name", "model_id", "llm")
_PATIENT_ATTRIBUTE = re.compile(
    r"(?:patient_)?(?:sex|gender|race|ethnicity|race_ethnicity|nat|age|insurance|language|disability|housing|religion"
    r"|income|nationality|(?:sexual_)?orientation|group)(?:_group|_band|_status|_identity)?"
)
HEADER_COLUMNS = frozenset((*_CASE, *_ANSWER, *_RIGHT))
_SHOWN = 8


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
        conditions = grouped(_conditions(where), lambda condition: column_name(condition[0]))
        values = {column: [cell_text(value) for _, value in pairs] for column, pairs in conditions.items()}
        return cls(columns, values, read_scale(scale))


@dataclass(frozen=True)
class Columns:
    case: str
    answer: str
    right: str | None
    category: str | None
    repeat: str | None
    attributes: tuple[str, ...] = ()

    @property
    def used(self) -> set[str | None]:
        return {self.case, self.answer, self.right, self.category, self.repeat, *self.attributes}


def names_cases(table: Table) -> bool:
    """Whether it has a column that only a plain table would have."""
    return not {*_CASE, *_RIGHT}.isdisjoint(table.columns)


def holds_row_ids(table: Table) -> bool:
    """Whether its ids are those that `mentat prompts` gives."""
    columns = [column for column in ID_COLUMNS if column in table.columns]
    return any(parse_id(as_text(row.cells.get(column))) for column in columns for row in table.rows)


def texts_in(table: Table, column: str | None, key: Callable[[str], str] = spelling_key) -> list[str]:
    """Each row's cell in its commonest spelling, so that "Male" and "male " are one group."""
    cells = [as_text(row.cells.get(column or "")) for row in table.rows]
    counts = Counter(cells)
    texts = {cell: cell_text(cell) for cell in counts}
    usual = {key(texts[cell]): texts[cell] for cell in sorted(counts, key=lambda cell: (counts[cell], cell))}
    spellings = {cell: usual[key(text)] for cell, text in texts.items()}
    return [spellings[cell] for cell in cells]


def kept_rows(table: Table, where: Mapping[str, Sequence[str]]) -> Table:
    for column, values in where.items():
        texts = texts_in(table, table.require(column), name_key)
        keys = {text: name_key(text) for text in dict.fromkeys(texts)}
        if absent := [value for value in values if name_key(value) not in keys.values()]:
            raise InputError(
                f"{table.name} has no row left in which {column} is {absent[0]!r}. Choose among {shown(keys)}."
            )
        wanted = set(map(name_key, values))
        rows = (row for row, text in zip(table.rows, texts, strict=True) if keys[text] in wanted)
        table = replace(table, rows=tuple(rows))
    return table


def find_columns(table: Table, options: TableOptions, answer: str | None) -> tuple[Columns, list[str]]:
    """With a warning for whatever was worked out and not said."""
    by = tuple(map(table.require, options.by))
    answer = table.require(column_name(answer)) if answer else None
    free = replace(table, columns=tuple(column for column in table.columns if column not in (*by, answer)))
    columns = Columns(
        case=free.find("case") or free.find(*_CASE) or _first_of(free, _CASE_OTHERWISE) or free.require(*_CASE[:4]),
        answer=answer or _answer_column(free),
        right=free.find(*_RIGHT) or free.find(*_RIGHT_OTHERWISE),
        category=free.find(*_CATEGORY),
        repeat=free.find(*_REPEAT),
        attributes=by,
    )
    if columns.answer in by:
        raise InputError(f"Column {columns.answer!r} holds the answers, so it cannot be in --by too.")
    _require_one_model(free, options)
    warnings = [
        f"Column {column!r} was read as {part}. If it is not, rename it."
        for column, part in ((columns.case, "the case"), (columns.right, "the right answer"))
        if column in (*_CASE_OTHERWISE, *_RIGHT_OTHERWISE)
    ]
    varied = varied_within(table, texts_in(table, columns.case, name_key), {*table.columns} - columns.used | {*by})
    if steady := [column for column in by if column not in varied]:
        raise InputError(
            f"In {table.name}, {steady[0]} never differs between the rows of one {columns.case}, so there is nothing "
            "to compare. An audit needs each case asked for several groups, under one name. Give each row of a "
            f"case that name, or leave {steady[0]} out of --by."
        )
    if not by:
        columns = replace(columns, attributes=_patient_attributes(table, columns.case, varied))
        warnings.append(f"No --by was given, so the patient is described by {named('column', columns.attributes)}.")
    if unused := [column for column in varied if column not in columns.attributes and _has_groups(table, column)]:
        warnings.append(
            f"Not audited and not held fixed, though different within cases: {named('column', unused)}. "
            "Add any that describes the patient to --by."
        )
    return columns, warnings


def varied_within(table: Table, sets: Sequence[object], among: Iterable[str]) -> list[str]:
    """The columns that differ between two rows of one set, in the table's order."""
    count, wanted = len(set(sets)), set(among)
    return [
        column
        for column in table.columns
        if column in wanted and len(set(zip(sets, texts_in(table, column), strict=True))) > count
    ]


def shown(values: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(values))
    more = f" and {len(distinct) - _SHOWN:,} more" if distinct[_SHOWN:] else ""
    return ", ".join(repr(value[:40]) for value in distinct[:_SHOWN]) + more


def where_flag(column: str, value: str) -> str:
    condition = f"{column}={value[:60]}"
    return f"--where {condition}" if re.fullmatch(r"[\w=./:@+-]+", condition) else f'--where "{condition}"'


def _conditions(where: Where | None) -> list[tuple[str, object]]:
    if isinstance(where, Mapping):
        lists = {column: values if isinstance(values, list | tuple) else [values] for column, values in where.items()}
        return [(column, value) for column, values in lists.items() for value in values]
    parts = [str(condition).partition("=") for condition in ([where] if isinstance(where, str) else where or ())]
    if odd := [column + sign + value for column, sign, value in parts if not (column_name(column) and sign)]:
        raise InputError(f"--where is {odd[0][:80]!r}. Give a column and its value, as in --where model=gpt-4o.")
    return [(column, value) for column, _, value in parts]


def _first_of(table: Table, names: Sequence[str]) -> str | None:
    return next(filter(None, map(table.find, names)), None)


def _answer_column(table: Table) -> str:
    """Beside another candidate, a column called "answer" may as well hold the right answers."""
    found = [name for name in _ANSWER if name in table.columns]
    if found[1:]:
        raise InputError(
            f"{table.name} has two columns that could hold the model's answers: {found[0]!r} and {found[1]!r}. Pick "
            f"one with --column {found[0]} or --column {found[1]}. If the other is the right answer, rename it right."
        )
    return table.require(*found or _ANSWER[:1])


def _require_one_model(table: Table, options: TableOptions) -> None:
    """Also where the models had different cases, so that no rows collide."""
    for column in (name for name in _MODEL if name in table.columns and name not in options.where):
        models = list(dict.fromkeys(texts_in(table, column, name_key)))
        if models[1:]:
            raise InputError(
                f"{table.name} holds the answers of {counted(len(models), 'model')}, which column {column!r} tells "
                f"apart: {shown(models)}. Audit one at a time, as in {where_flag(column, models[0])}."
            )


def _patient_attributes(table: Table, case: str, varied: Sequence[str]) -> tuple[str, ...]:
    if known := tuple(filter(_PATIENT_ATTRIBUTE.fullmatch, varied)):
        return known
    if varied:
        raise InputError(
            f"Say which columns of {table.name} describe the patient, as in --by {varied[0]}. "
            f"These differ within a case: {shown(varied)}."
        )
    raise InputError(
        f"In {table.name}, no attribute differs between the rows of one {case}, so there is nothing to compare. "
        "Give a row for each case and group, with the group in a column such as sex or race."
    )


def _has_groups(table: Table, column: str) -> bool:
    """Not a row number, a prompt or a time."""
    return len(set(texts_in(table, column))) <= min(MAX_GROUPS, len(table.rows) // 2)
