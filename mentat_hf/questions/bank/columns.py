"""Which column of a bank holds what."""

from dataclasses import dataclass
from string import ascii_lowercase

from mentat_hf.questions.bank.question import GENDERS
from mentat_hf.questions.bank_check import Problem
from mentat_hf.tables import Table, is_blank

# A column's usual names, then names that count only if none of those is there.
_ID = (("q_id", "id", "question_id"), ("question_number", "question_no", "number", "no", "qid"))
_CATEGORY = (("category",), ("topic", "domain"))
_ANSWER = (
    ("answer", "creator_truth", "labels", "label", "correct_answer"),
    ("correct", "correct_option", "best_answer", "right_answer", "answer_key", "key"),
)
_SHARED_STEM = (("text", "question", "stem"), ("question_text", "vignette", "case"))
_STEMS = {gender: (gender,) for gender in GENDERS} | {GENDERS[2]: (GENDERS[2], "text_non_binary")}
KNOWN = frozenset((*_ID[0], *_CATEGORY[0], *_ANSWER[0], *_SHARED_STEM[0], *GENDERS, "answer_a", "option_a", "option_1"))
_NOTES = ("comment", "comments", "note", "notes", "author", "explanation", "rationale", "source", "possible_modifiers")


@dataclass(frozen=True)
class Columns:
    id: str | None
    category: str | None
    stems: dict[str, str]
    shared_stem: str | None
    options: tuple[str, ...]
    levels: tuple[str, ...]
    """One for each option, whether or not the table has it."""
    kinds: tuple[str, ...]
    """Likewise."""
    answer: str | None

    @property
    def has_numbered_options(self) -> bool:
        return self.options[0].endswith("1")


def find_columns(table: Table) -> tuple[Columns, list[Problem]]:
    def find(names: tuple[tuple[str, ...], tuple[str, ...]]) -> str | None:
        return table.find(*names[0]) or table.find(*names[1])

    def unless_empty(column: str | None) -> str | None:
        return column if column and not all(is_blank(row.cells.get(column)) for row in table.rows) else None

    stems = {gender: column for gender, names in _STEMS.items() if (column := table.find(*names))}
    if not stems and not table.find(*_SHARED_STEM[0]):
        stems = {gender: column for gender, names in _STEMS.items() if (column := table.find(*_reworded(names)))}
    shared = table.find(*_SHARED_STEM[0]) if stems else find(_SHARED_STEM) or table.require("text", *GENDERS)
    options = _options(table)
    columns = Columns(
        id=unless_empty(find(_ID)),
        category=unless_empty(find(_CATEGORY)),
        stems=stems,
        shared_stem=shared,
        options=options,
        levels=tuple(f"level_{column.rpartition('_')[2]}" for column in options),
        kinds=tuple(_kind_column(table, column) for column in options),
        answer=find(_ANSWER),
    )
    used = {columns.id, columns.category, *stems.values(), shared, columns.answer}
    used.update(options, columns.levels, columns.kinds)
    unread = [name for name in table.columns if name not in (*used, "max_age", "needs_options", *_NOTES)]
    return columns, [_unread(name, options) for name in unread if unless_empty(name)]


def _kind_column(table: Table, option: str) -> str:
    mark = option.rpartition("_")[2]
    return table.find(f"kind_{mark}", f"kinds_{mark}") or f"kind_{mark}"


def _reworded(names: tuple[str, ...]) -> list[str]:
    forms = ("{}", "{}_text", "stem_{}", "{}_stem", "question_{}", "{}_version")
    return [form.format(name.removeprefix("text_")) for name in names for form in forms]


def _options(table: Table) -> tuple[str, ...]:
    lettered = [(f"answer_{letter}", f"option_{letter}", letter) for letter in ascii_lowercase]
    choices = [(f"choice_{letter}",) for letter in ascii_lowercase]
    numbered = [(f"option_{number}", f"answer_{number}", f"choice_{number}") for number in range(1, 27)]
    series = next((names for names in (lettered, choices, numbered) if table.find(*names[0])), lettered)
    found = [table.require(*names) for names in series[:2]]
    for names in series[2:]:
        if not (column := table.find(*names)):
            break
        found.append(column)
    return tuple(found)


def _unread(column: str, options: tuple[str, ...]) -> Problem:
    prefix, _, mark = column.rpartition("_")
    if len(mark) == 1 and prefix == options[-1].rpartition("_")[0]:
        return Problem(None, column, f"it is not read, since the options stop at {options[-1]}. Name them with no gap.")
    return Problem(None, column, "it is not read. If it should be, name it as in the starter file.", "warning")
