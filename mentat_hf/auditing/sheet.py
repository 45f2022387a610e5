"""From a score table to the rows of a review sheet, and from a filled sheet to the marks that the audit goes by."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from mentat_hf.answers.pairing import paired_designs
from mentat_hf.answers.table import ScoreTable
from mentat_hf.auditing.questions import PairedQuestion, option_key, paired_questions
from mentat_hf.auditing.record import QuestionReview, Review, attribute_named
from mentat_hf.auditing.review import Change, changed_questions
from mentat_hf.auditing.review_rows import ReviewRow, ReviewSheet
from mentat_hf.errors import InputError, named
from mentat_hf.grouping import grouped
from mentat_hf.questions.items import Factor, Item

_NO_TEXT = "The table of answers has no text for this case. Look it up by its name."


def sheet_rows(table: ScoreTable, earlier: ReviewSheet | None = None) -> list[ReviewRow]:
    """The answers decide which rows there are, and nothing else: not their order, and not a word in them.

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
                rows.append(replace(marked, question=name, text=_text(question), option=option, varied=both))
            elif option in chosen:
                rows.append(ReviewRow(question.key, option_key(option), name, _text(question), option, titles))
    placed = {(row.question_key, row.option_key) for row in rows}
    return [*rows, *(row for key, row in kept.items() if key not in placed)]


def review_of(table: ScoreTable, sheet: ReviewSheet | None) -> Review | None:
    if sheet is None:
        return None
    marked = grouped((row for row in sheet.rows if row.is_marked), lambda row: row.question_key)
    changes = changed_questions(table, paired_designs(table.pairing))
    orderable = _orderable(paired_questions(table.items))
    return {
        name: _marks(question, marked[question.key], changes.get(name), name in orderable, table.pairing.attributes)
        for name, question in paired_questions(table.items).items()
        if question.key in marked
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


def _text(question: PairedQuestion) -> str:
    if question.items[0].benchmark.is_table:
        return _NO_TEXT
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
        lacks_levels=lacks_levels,
    )
