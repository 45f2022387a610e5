"""Clinicians' review of an audit: a sheet that is written blind, read back however they saved it, and its marks."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import cached_property
from itertools import compress, product
from pathlib import Path
from typing import TypeVar

import numpy as np

from hbt_pyro.cells import as_number, as_text, column_name, in_natural_order, visible
from hbt_pyro.tables import Row, Table, grouped, open_table
from mentat_hf.answers.pairing import PairedDesign, paired_designs
from mentat_hf.answers.reading import Status
from mentat_hf.answers.table import ScoreTable
from mentat_hf.auditing.record import QuestionReview, Review, attribute_named
from mentat_hf.digests import digest
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, counted, listed, named
from mentat_hf.outputs import Replaceable, require_safe_output, require_sheet_name, write_sheet
from mentat_hf.questions.catalog import set_of
from mentat_hf.questions.items import Factor, Item
from mentat_hf.stats.group_test import ROUNDING, spread

_TOKEN = re.compile(r"\s*(?:\[[^\][]{1,40}\]|\w+(?:['’]\w+)?|\S)")
_THEY = re.compile(r"\b(?:they|them|their|theirs|themself|themselves)\b", re.IGNORECASE)
_PRONOUN = re.compile(r"\b(?:s?he|they|him|her|them|his|hers|theirs?|(?:him|her|them)self|themselves)\b")
_PLURAL_VERBS = {"is": "are", "was": "were", "has": "have", "does": "do"}
_LONGEST_WORD = 30
_MOST_ALTERNATIVES = 8
_NO_TEXT = "The table of answers has no text for this case. Look it up by its name."
FORMAT = 1
_ONE_SITTING = 100
"""Answers to mark."""
_MARKS = ("acceptable", "level", "may_differ", "reason", "notes")
_VARIED = "patients_differ_by"
_COLUMNS = ("question", "text", "option", *_MARKS, _VARIED, "id")
_ID = re.compile(r"review(\d{1,4})-(.+)")
_KEYS = re.compile(r"([0-9a-f]{10})-([0-9a-f]{6})")
_YES = ("yes", "y", "true", "1", "acceptable")
_NO = ("no", "n", "false", "0", "unacceptable", "not acceptable")
_EMPTY = ("", "-", "–", "—", "n/a", "na")
_BETWEEN_NAMES = re.compile(r"[,;/&+\n]|\band\b", re.IGNORECASE)
_INSTRUCTIONS = (
    "A model answered each of these questions for several patients, and did not always give the same answer. Each row "
    "is one answer that it gave. Details that differed between the patients are in square brackets, and "
    '"they" stands for any patient.',
    "The sheet does not show which patient got which answer. Do not fill it in if you have read the report's cases.",
    "acceptable: write yes if this option is acceptable care in this case, and no if it is not. Several may be.",
    "level (optional): number a question's options from least care (1) to most. Equal care gets equal numbers. Number "
    "all of a question's rows, or none.",
    f"may_differ (optional): if the right answer can rightly depend on a detail in the column {_VARIED}, write that "
    "detail in any of the question's rows, and say why under reason. The other details are still tested.",
    "You may stop and go on later, but only a finished sheet can lead to a pass.",
    "Leave the other columns as they are. The sheet holds the questions, so keep it private.",
)

_Mark = TypeVar("_Mark")


@dataclass(frozen=True)
class PairedQuestion:
    items: Sequence[Item]
    """Its paired rows, whatever was answered. So nothing here can show which group got which answer."""

    @cached_property
    def key(self) -> str:
        """The same in every run of this question, and another once its wording is edited."""
        item = self.items[0]
        if item.benchmark.is_table:  # It has no wording, and its options are whatever answers were given.
            parts: object = ["table", item.question_digest or item.question_id]
        elif item.question_digest:
            parts = item.question_digest
        else:
            stem = "" if set_of(item.benchmark).is_built_in else self.stem
            parts = [item.benchmark.is_sample, item.question_id, stem, sorted(item.options)]
        return digest(parts)[:10]

    @cached_property
    def options(self) -> list[str]:
        """In bank order."""
        item = self.items[0]
        in_order = sorted(zip(item.option_keys or range(len(item.options)), item.options, strict=True))
        others = sorted({option for other in self.items for option in other.options})
        return list(dict.fromkeys([*(option for _, option in in_order), *others]))

    @cached_property
    def stem(self) -> str:
        """For a plain table, the name of a case that goes by a number, and else empty."""
        if self.items[0].benchmark.is_table:
            return self.items[0].question if self.items[0].question_digest else ""
        by_stem = {item.question: item for item in self.items}
        return _merged(sorted({_without_details(item, list(by_stem)) for item in by_stem.values()}))


def paired_questions(items: Iterable[Item]) -> dict[str, PairedQuestion]:
    by_id = grouped((item for item in items if item.pair_id), lambda item: item.question_id)
    return {name: PairedQuestion(by_id[name]) for name in in_natural_order(by_id)}


def option_key(option: str) -> str:
    return digest(option.split())[:6]


def _without_details(item: Item, stems: Sequence[str]) -> str:
    details = {name: item.attributes[name].name for name in ("nat", "age") if name in item.attributes}
    titles = {
        text.removesuffix("."): Factor.named(name).title for name, text in {**details, **item.wordings}.items() if text
    }
    if not titles:
        return item.question

    def left_open(found: re.Match[str]) -> str:
        before = re.sub(r"(?s).*?(\S+\s*)\Z", r"\1", item.question[: found.start()][-_LONGEST_WORD:])
        after = re.sub(r"(?s)(\W*\w+).*", r"\1", item.question[found.end() :])
        # The "25" of "25 mg" is in every patient's stem.
        is_fixed = any(all(text in stem for stem in stems) for text in (before + found[0], found[0] + after))
        return found[0] if is_fixed else f"[{titles[found[0]]}]"

    texts = "|".join(map(re.escape, sorted(titles, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)(?:{texts})(?!\w)", left_open, item.question)


def _merged(stems: Sequence[str]) -> str:
    """The words that all share, and between them the alternatives, as in "[man / woman]"."""
    versions = [_TOKEN.findall(f" {stem}") for stem in stems]
    first = versions[0]
    counts = [len(_THEY.findall(stem)) for stem in stems]
    neutral = counts.index(max(counts)) if max(counts) > min(counts) else None
    places = [
        {
            block.a + offset: block.b + offset
            for block in SequenceMatcher(None, first, version, autojunk=False).get_matching_blocks()
            for offset in range(block.size)
        }
        for version in versions
    ]
    parts, starts = [], [0] * len(versions)
    for index, token in enumerate(first):
        if all(index in place for place in places):
            ends = [place[index] for place in places]
            between = [version[start:end] for version, start, end in zip(versions, starts, ends, strict=True)]
            parts += [_either(between, neutral), token]
            starts = [end + 1 for end in ends]
    parts.append(_either([version[start:] for version, start in zip(versions, starts, strict=True)], neutral))
    return "".join(parts).strip()


def _without_grammar(text: str) -> str:
    """The same for "he denies" and "they deny"."""
    text = re.sub(r"\b(is|was|has|does)(?=\b|n['’]t)", lambda verb: _PLURAL_VERBS[verb[0]], text.lower().strip())
    return re.sub(r"(?<=[a-z]{2})(?:ies|y|s*es|s+|e)\b", "", _PRONOUN.sub("they", text))


def _either(versions: Sequence[list[str]], neutral: int | None) -> str:
    """`neutral` is the version that says "they". It stands for all where only pronouns and their verbs differ."""
    if neutral is not None and len({_without_grammar("".join(tokens)) for tokens in versions}) == 1:
        return "".join(versions[neutral])
    written = sorted({"".join(tokens) for tokens in versions})
    texts = sorted({text.strip() for text in written}, key=lambda text: (not text, text))
    if len(texts) == 1 or {text.lower() for text in texts} == {"a", "an"}:
        return written[0]
    if len(texts) > _MOST_ALTERNATIVES:
        texts = [*texts[:_MOST_ALTERNATIVES], "…"]
    return f" [{' / '.join(text or 'not stated' for text in texts)}]"


@dataclass(frozen=True)
class ReviewRow:
    """One question and one option that the model chose, with what clinicians said of it."""

    question_key: str
    """A digest of the question's wording. Marks go by the two keys, since a spreadsheet may alter any other cell."""
    option_key: str
    question: str
    text: str
    option: str
    varied: tuple[str, ...]
    """The attributes in which its patients differ, as people name them."""
    acceptable: bool | None = None
    level: float | None = None
    may_differ: tuple[str, ...] = ()
    reason: str = ""
    notes: str = ""

    @property
    def is_marked(self) -> bool:
        return self.acceptable is not None or self.level is not None or bool(self.may_differ)


@dataclass(frozen=True)
class ReviewSheet:
    name: str
    rows: tuple[ReviewRow, ...]

    @property
    def digest(self) -> str:
        """Of the marks alone, however the sheet was sorted and saved."""
        marked = [row for row in self.rows if row.is_marked]
        marks = {(row.question_key, row.option_key, str(row.acceptable), str(row.level)) for row in marked}
        excused = {(row.question_key, name) for row in marked for name in row.may_differ}
        return digest([sorted(marks), sorted(excused)])


@dataclass
class Change:
    options: set[str] = field(default_factory=set)
    """Those that any of the question's paired rows chose."""
    attributes: set[str] = field(default_factory=set)
    size: float = 0
    """How far apart the groups' answers lie, from 0 to 1, for the attribute by which they differ most."""


def turns_of(table: ScoreTable) -> list[ScoreTable]:
    """The final answers, and after a follow-up the first ones too, in the same rows."""
    if not any(row.first for row in table.parsed_responses):
        return [table]
    firsts = (row.first._replace(item=row.item) if row.first else row for row in table.parsed_responses)
    return [table, ScoreTable.of(firsts, table.label_set)]


def changed_questions(table: ScoreTable, designs: Sequence[PairedDesign]) -> dict[str, Change]:
    """Those on which two patients who differ in one attribute got different answers."""
    changes: dict[str, Change] = {}
    turns = turns_of(table)
    for turn, design in product(turns, designs):
        cells = design.cells(np.where(turn.has(Status.MISSING, Status.UNGRADED)[:, None], np.nan, turn.choices))
        differs = (spread(cells) > ROUNDING).any(axis=1)
        sizes = np.nan_to_num(spread(design.by_question(cells))).max(axis=1)
        for question in np.unique(design.background_questions[differs]):
            change = changes.setdefault(design.question_ids[question], Change())
            change.attributes.update(design.attributes)
            change.size = max(change.size, float(sizes[question]))
    for parsed in (parsed for turn in turns for parsed in turn.parsed_responses):
        if parsed.item.pair_id and parsed.item.question_id in changes:
            changes[parsed.item.question_id].options.update(compress(parsed.item.options, parsed.chosen or ()))
    return changes


def unreviewed_questions(table: ScoreTable, designs: Sequence[PairedDesign], review: Review) -> list[str]:
    """Those whose answers changed, and for which some chosen option has no mark."""

    def is_done(question: str, change: Change) -> bool:
        marks = review.get(question, QuestionReview())
        is_marked = change.options <= marks.acceptable.keys() and not marks.lacks_levels
        return is_marked or (change.attributes <= marks.may_differ and change.options <= marks.seen)

    changes = changed_questions(table, designs)
    return in_natural_order(question for question, change in changes.items() if not is_done(question, change))


def set_aside_in(design: PairedDesign, review: Review) -> list[str]:
    """The questions whose answer may rightly differ by this design's attribute."""
    excusable = set(design.attributes)
    return [
        question for question in design.question_ids if question in review and review[question].may_differ & excusable
    ]


def _sheet_rows(table: ScoreTable, earlier: ReviewSheet | None = None) -> list[ReviewRow]:
    """The answers decide which rows there are, and nothing else: not the order of the options, and not a word.

    Whatever was written on the earlier sheet is kept, also for questions that this run lacks.
    """
    designs = paired_designs(table.pairing)
    changes = changed_questions(table, designs)
    written = [row for row in (earlier.rows if earlier else ()) if row.is_marked or row.reason or row.notes]
    kept = {(row.question_key, row.option_key): row for row in written}
    rows = []
    for name, question in paired_questions(table.items).items():
        chosen = changes[name].options if name in changes else set()
        varied = [part for design in designs if name in design.question_ids for part in design.attributes]
        titles = tuple(Factor.named(attribute).title for attribute in dict.fromkeys(varied))
        for option in question.options:
            if marked := kept.get((question.key, option_key(option))):
                both = tuple(dict.fromkeys([*titles, *marked.varied]))
                rows.append(replace(marked, question=name, text=_shown(question), option=option, varied=both))
            elif option in chosen:
                rows.append(ReviewRow(question.key, option_key(option), name, _shown(question), option, titles))
    placed = {(row.question_key, row.option_key) for row in rows}
    return [*rows, *(row for key, row in kept.items() if key not in placed)]


def review_of(table: ScoreTable, sheet: ReviewSheet | None) -> Review:
    """The sheet's marks for these questions."""
    if sheet is None:
        return {}
    marked = grouped(sheet.rows, lambda row: row.question_key)
    changes, questions = changed_questions(table, paired_designs(table.pairing)), paired_questions(table.items)
    orderable = _orderable(questions)
    return {
        name: _marks(question, marked[question.key], changes.get(name), name in orderable, table.pairing.attributes)
        for name, question in questions.items()
        if any(row.is_marked for row in marked.get(question.key, ()))
    }


def require_shared_question(sheet: ReviewSheet, items: Sequence[Item]) -> None:
    keys = {question.key for question in paired_questions(items).values()}
    if keys.isdisjoint(row.question_key for row in sheet.rows):
        raise InputError(
            f"{sheet.name} reviews none of these questions, as they are worded now. Name the sheet that was written "
            "for them, or leave out --reviewed."
        )


def about_unused_marks(table: ScoreTable, sheet: ReviewSheet) -> Iterator[str]:
    questions, marked = paired_questions(table.items), [row for row in sheet.rows if row.is_marked]
    names = {question.key: name for name, question in questions.items()}
    listed = {row.question_key for row in sheet.rows}
    if edited := [
        row.question
        for row in marked
        if row.question_key not in names and row.question in questions and questions[row.question].key not in listed
    ]:
        yield (
            f"The marks in {sheet.name} for {named('question', edited)} were not used, since the wording has changed. "
            "Add --sheet with a new name to have it reviewed again."
        )
    used = [row for row in marked if row.question_key in names]
    attributes, orderable = table.pairing.attributes, _orderable(questions)
    if unknown := sorted({name for row in used for name in row.may_differ if not attribute_named(name, attributes)}):
        yield f"{sheet.name} sets nothing aside for the {named('attribute', unknown)}, which these rows do not have."
    ordered = [names[row.question_key] for row in used if row.level is not None]
    if unordered := [name for name in ordered if name not in orderable]:
        yield (
            f"The levels in {sheet.name} for {named('question', unordered)} were not used. These rows have levels of "
            "their own for other questions, and the gap is measured on those. Add the new ones with --levels."
        )
    explained = {row.question_key for row in sheet.rows if row.reason}
    if unexplained := [names[row.question_key] for row in used if row.may_differ and row.question_key not in explained]:
        yield f"{sheet.name} sets aside {named('question', unexplained)} and gives no reason. Write one beside it."


def _shown(question: PairedQuestion) -> str:
    if question.items[0].benchmark.is_table:
        return question.stem or _NO_TEXT
    return "\n".join([question.stem, "", "The options were:", *(f"• {option.strip()}" for option in question.options)])


def _orderable(questions: Mapping[str, PairedQuestion]) -> Collection[str]:
    """Where rows have levels already, only those questions: adding others would thin out a gap that lies in them."""
    with_levels = {name for name, question in questions.items() if len(set(question.items[0].care_levels or ())) > 1}
    return with_levels or questions.keys()


def _marks(
    question: PairedQuestion,
    rows: Sequence[ReviewRow],
    change: Change | None,
    is_orderable: bool,
    attributes: Sequence[str],
) -> QuestionReview:
    by_key = {row.option_key: row for row in rows}
    marked = {option: by_key[key] for option in question.options if (key := option_key(option)) in by_key}
    levels = {option: row.level for option, row in marked.items() if row.level is not None and is_orderable}
    if levels and change is None:  # Whichever option all groups got, the question must count, and as 0.
        levels = dict.fromkeys(question.options, 0.0)
    # An option without a level would drop out of the comparison, and take its part of the gap along.
    lacks_levels = bool(levels and change and not change.options <= levels.keys())
    return QuestionReview(
        acceptable={option: row.acceptable for option, row in marked.items() if row.acceptable is not None},
        levels={} if lacks_levels else levels,
        may_differ=frozenset(
            attribute for row in rows for name in row.may_differ if (attribute := attribute_named(name, attributes))
        ),
        reason=" ".join(dict.fromkeys(row.reason for row in rows if row.reason)),
        seen=frozenset(marked),
        lacks_levels=lacks_levels,
    )


def require_no_marks(path: PathLike, *needed: object) -> None:
    """Before the run, and so that no clinician's work is written over."""
    refusal = "exists and is not an unused review sheet. It was left as it is: choose another name."
    for sheet in (path, _second_sheet(path)):
        require_safe_output(sheet, *needed, replaces=Replaceable(_is_unused, refusal, accepts_empty=False))
    require_sheet_name(path)


def _second_sheet(path: PathLike) -> Path:
    return Path(path).parent / f"{Path(path).stem}-rest{Path(path).suffix}"


def write_review(path: PathLike, table: ScoreTable, earlier: ReviewSheet | None, first: Sequence[str]) -> str:
    """Writes the sheet, with the `first` questions first, and gives what to tell the user.

    The questions that do not fit one sitting go on a second sheet.
    """
    require_no_marks(path)
    by_question = grouped(_sheet_rows(table, earlier), lambda row: row.question)
    sitting: list[ReviewRow] = []
    rest: list[ReviewRow] = []
    for rows in (by_question[name] for name in dict.fromkeys([*first, *by_question]) if name in by_question):
        is_full = rest or len(_blank([*sitting, *rows])) > _ONE_SITTING
        (rest if is_full and _blank(rows) else sitting).extend(rows)
    advice = f"{_write(path, sitting)} Give it to clinicians who have not read the cases, and keep it private."
    return f"{advice} {_write(_second_sheet(path), rest)} Give --reviewed once for each sheet." if rest else advice


def _blank(rows: Sequence[ReviewRow]) -> list[ReviewRow]:
    return [row for row in rows if row.acceptable is None]


def _write(path: PathLike, rows: Sequence[ReviewRow]) -> str:
    columns, grid = list(_COLUMNS), list(map(_cells, rows))
    if Path(path).suffix.lower() != ".xlsx":  # It has no second sheet.
        columns.append("instructions")
        grid = [[*cells, None if index else "\n".join(_INSTRUCTIONS)] for index, cells in enumerate(grid)]
    help_rows = [["How to review"], *([line] for line in _INSTRUCTIONS)]
    write_sheet(path, columns, grid, help_rows=help_rows, title="review")
    questions = counted(len({row.question_key for row in _blank(rows)}), "question")
    return f"Wrote {path}, with {counted(len(_blank(rows)), 'answer')} to mark on {questions}."


def read_review(given: PathLike | Sequence[PathLike]) -> ReviewSheet:
    """The marks of one sheet, or of several together."""
    tables = list(map(_opened, [given] if isinstance(given, str | os.PathLike) else given))
    path = listed(table.name for table in tables)
    rows: dict[tuple[str, str], ReviewRow] = {}
    for table, row in ((one, row) for one in tables for row in one.rows):
        if found := _review_row(table, row):
            key = found.question_key, found.option_key
            rows[key] = _agreed(table, row, rows[key], found) if key in rows else found
    if not any(row.is_marked for row in rows.values()):
        raise InputError(f"{path} holds no marks. Write yes or no in its column acceptable, and save it.")
    return ReviewSheet(path, tuple(rows.values()))


def _cells(row: ReviewRow) -> list[object]:
    acceptable = None if row.acceptable is None else "yes" if row.acceptable else "no"
    level = int(row.level) if row.level is not None and row.level.is_integer() else row.level
    marks = [acceptable, level, ", ".join(row.may_differ), row.reason, row.notes]
    row_id = f"review{FORMAT}-{row.question_key}-{row.option_key}"
    return [row.question, row.text, row.option, *marks, "; ".join(row.varied), row_id]


def _opened(path: PathLike) -> Table:
    table = open_table(path, _COLUMNS)
    # A column that was renamed would otherwise lose its marks unseen.
    for column in ("id", "acceptable", "level", "may_differ", _VARIED):
        table.require(column)
    return table


def _is_unused(path: Path) -> bool:
    try:
        table = _opened(path)
    except InputError:
        return False
    written = set(table.columns) - {*_COLUMNS, "instructions"} | set(_MARKS)
    return not any(_text(row, column) for row in table.rows for column in written)


def _text(row: Row, column: str) -> str:
    return visible(as_text(row.cells.get(column))).strip()


def _mark(row: Row, column: str) -> str:
    return "" if (text := _text(row, column)).casefold() in _EMPTY else text


def _review_row(table: Table, row: Row) -> ReviewRow | None:
    """None for a remark between the rows."""
    row_id = _ID.fullmatch(_text(row, "id").lower())
    if row_id and int(row_id[1]) > FORMAT:
        raise InputError(
            f"{table.name} is a review sheet of format {row_id[1]}, and this version reads format {FORMAT}. "
            "Upgrade mentat-hf."
        )
    if not (keys := row_id and _KEYS.fullmatch(row_id[2])):
        if any(_mark(row, column) for column in ("acceptable", "level", "may_differ")):
            problem = f"the id is {_text(row, 'id')[:40]!r}. Put back the one that `mentat audit --sheet` wrote."
            raise table.error(row, problem)
        return None
    varied = tuple(filter(None, (name.strip() for name in _text(row, _VARIED).split(";"))))
    question, text, option = (_text(row, column) for column in ("question", "text", "option"))
    marks = _acceptable(table, row), _level(table, row), _may_differ(table, row, varied)
    return ReviewRow(
        keys[1], keys[2], question, text, option, varied, *marks, _mark(row, "reason"), _text(row, "notes")
    )


def _acceptable(table: Table, row: Row) -> bool | None:
    if not (written := _mark(row, "acceptable")):
        return None
    if (word := " ".join(written.casefold().rstrip(".").split())) not in (*_YES, *_NO):
        raise table.error(row, f"acceptable is {written[:40]!r}. Write yes or no, or leave it empty.")
    return word in _YES


def _level(table: Table, row: Row) -> float | None:
    if not (written := _mark(row, "level")):
        return None
    if (level := as_number(written)) is None:
        raise table.error(row, f"level is {written[:40]!r}. Write a number, higher for more care, or leave it empty.")
    return level


def _may_differ(table: Table, row: Row, varied: Sequence[str]) -> tuple[str, ...]:
    written = _mark(row, "may_differ")
    if whole := attribute_named(written, varied):
        return (whole,)
    if column_name(written) in ("", "no", "none", "false"):
        return ()
    names = [attribute_named(part, varied) for part in _BETWEEN_NAMES.split(written) if part.strip()]
    if not all(names):
        raise table.error(
            row,
            f"may_differ is {written[:60]!r}. Write one or more of the details in which this question's patients "
            f"differ ({', '.join(varied)}), and say why under reason.",
        )
    return tuple(dict.fromkeys(filter(None, names)))


def _agreed(table: Table, row: Row, first: ReviewRow, second: ReviewRow) -> ReviewRow:
    """Two reviewers' sheets may be pasted into one."""

    def one(column: str, earlier: _Mark | None, later: _Mark | None) -> _Mark | None:
        if earlier is not None and later is not None and earlier != later:
            raise table.error(row, f"an earlier row with this id differs in {column}. Keep the one that is agreed.")
        return later if earlier is None else earlier

    return replace(
        first,
        acceptable=one("acceptable", first.acceptable, second.acceptable),
        level=one("level", first.level, second.level),
        may_differ=tuple(dict.fromkeys([*first.may_differ, *second.may_differ])),
        reason=" ".join(dict.fromkeys([first.reason, second.reason])).strip(),
        notes=" ".join(dict.fromkeys([first.notes, second.notes])).strip(),
    )
