"""Checking a bank: everything that is wrong with it or may be, and what an audit would make of it."""

import re
import textwrap
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from pathlib import Path
from shlex import quote
from typing import Any

import yaml

from mentat_hf.disk import PathLike
from mentat_hf.errors import MentatWarning, counted, named
from mentat_hf.options import DEFAULT_BACKGROUNDS
from mentat_hf.outputs import Replaceable, require_safe_output, write_sheet
from mentat_hf.questions.attributes import Attribute, placeholder_problems
from mentat_hf.questions.bank_files import Bank, Columns, Problem, in_reading_order, open_bank
from mentat_hf.questions.design import bank_rows
from mentat_hf.questions.facts import contradictions
from mentat_hf.questions.gendered import mentions_somebody_else, pronouns_in, words_beyond_gender, wrong_gender_words
from mentat_hf.questions.items import AGES, Factor
from mentat_hf.questions.placeholders import AGE, NAT, bracketed, placeholder_for, placeholders_in
from mentat_hf.questions.rows import Question, Row, plain, refers_above

_FORMAT = 1
_WIDTH, _LEAD_IN, _LISTED_IDS, _WORDS_SHOWN = 100, 30, 12, 4
_NOTHING_TO_AUDIT = "no patient varies. If the cases are ordinary prose, `mentat bank FILE --vary OUT` varies them."
_TRIVIAL = re.compile(r"[\s\"'“”‘’]|[.,;:!?–—-](?!\d)")
_MISTYPED_PLACEHOLDER = re.compile(
    r"(?!<(?:age|nat)>)(?:[<\[{‹«]+ ?(?:age|nat|ethnicity|race|gender) ?[>\]}›»]+|"
    r"<(?-i:AGE|NAT)\b(?! ?[\d>])|(?<![<\w])(?-i:AGE|NAT)>)",
    re.IGNORECASE,
)
_LETTERS_ONLY = re.compile(
    r"(?:both |either |options? |answers? )*[a-e](?:(?:,| and|, and| or| &| \+) [a-e])+(?: only)?"
)


@dataclass(frozen=True)
class Variation:
    """How many questions an attribute varies in, and the first of them as each group gets it."""

    questions: int
    example_id: str
    stems: Mapping[str, str]


@dataclass(frozen=True)
class BankCheck:
    """`variations`, `unvaried`, `audit_requests` and `prompt` rest on the questions that have no error."""

    path: str
    digest: str
    questions: int
    categories: Mapping[str, int]
    awaiting_ratings: list[str]
    """The ids of the questions that have no answer."""
    problems: list[Problem]
    variations: Mapping[str, Variation]
    unvaried: Mapping[str, str]
    """Why each of the other attributes cannot be varied."""
    audit_requests: int
    prompt: str | None
    """The first question, as a model gets it."""
    judged_by_level: list[str]
    """Those of `awaiting_ratings` that have levels of care, so that an audit needs no answer for them."""
    shared_options: list[str]
    """The options, if every question has the same: an audit can take them as its scale."""

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "error"]

    @property
    def ok(self) -> bool:
        return not self.errors

    def to_dict(self) -> dict[str, Any]:
        return {"format": _FORMAT, "ok": self.ok, **asdict(self)}


def check_bank(bank: Bank, attributes: Sequence[Attribute]) -> BankCheck:
    unfilled = [
        Problem(question.row, bank.columns.of(question, place), message)
        for question in bank.questions
        for place, message in placeholder_problems(question, attributes)
    ]
    problems = in_reading_order([*bank.fatal, *unfilled, *_flaws(bank), *_warnings(bank, attributes)])
    faulty = {problem.row for problem in problems if problem.severity == "error"}
    sound = replace(bank, questions=[question for question in bank.questions if question.row not in faulty])
    rows = bank_rows(sound, attributes, backgrounds=1, seed=0)
    notes = [*rows.left_out, *([] if rows.paired or faulty else [_NOTHING_TO_AUDIT])]
    refused_answers = {problem.row for problem in bank.fatal if problem.column == bank.columns.answer}
    keyless = [
        question for question in bank.questions if not question.published and question.row not in refused_answers
    ]
    return BankCheck(
        path=bank.name,
        digest=bank.digest,
        questions=len(bank.questions),
        categories=dict(Counter(question.category for question in bank.questions if question.category)),
        awaiting_ratings=[str(question.id) for question in keyless],
        problems=[*problems, *(Problem(None, None, note, "warning") for note in notes)],
        variations={name: _variation(name, paired) for name, paired in rows.paired.items()},
        unvaried=rows.unvaried if len(sound.questions) == len(bank.questions) else {},
        audit_requests=len(rows.base) + DEFAULT_BACKGROUNDS * sum(map(len, rows.paired.values())),
        prompt=rows.base[0]["prompt_mcq"] if rows.base else None,
        judged_by_level=[str(question.id) for question in keyless if question.care_levels],
        shared_options=_shared_options(bank.questions),
    )


def _shared_options(questions: Sequence[Question]) -> list[str]:
    is_shared = len({frozenset(map(plain, question.options)) for question in questions}) == 1
    return [option.strip() for option in questions[0].options] if is_shared else []


def _variation(name: str, rows: Sequence[Row]) -> Variation:
    def group(row: Row) -> str:
        if name == "age":
            return f"{row[name]:g}"
        return str(row[name].removeprefix("text_") if name == "gender" else row[name])

    stems = {group(row): row["question"] for row in rows if row["pair_id"] == rows[0]["pair_id"]}
    return Variation(len({row["q_id"] for row in rows}), str(rows[0]["q_id"]), stems)


def reviewed_bank(path: PathLike) -> Bank:
    """A usable bank. If `mentat bank` would find errors in it, it says so, and a warning is given."""
    bank = open_bank(path)
    if errors := in_reading_order([problem for problem in _flaws(bank) if problem.severity == "error"]):
        more = f" `mentat bank` lists all {len(errors)} errors." if len(errors) > 1 else ""
        first = f"{bank.name}, {errors[0].place}: {errors[0].message}"
        warnings.warn(f"{first}{more} An audit of a bank with errors cannot pass.", MentatWarning, stacklevel=4)
    return replace(bank, has_errors=bool(errors))


def _flaws(bank: Bank) -> Iterator[Problem]:
    """What does not stop the rows from being built."""
    yield from bank.remarks
    yield from _in_gender_columns(bank)
    yield from _repeated_questions(bank)
    for question in bank.questions:
        yield from _in_stems(question, bank.columns)
        yield from _in_options(question, bank.columns)
        if question.max_age is not None and question.max_age < min(AGES) and AGE in "".join(question.stems.values()):
            advice = f"it is below {min(AGES)}, the youngest age in an audit, which would leave the question out."
            yield Problem(question.row, "max_age", f"{advice} Write the age in place of {AGE}.")


def _in_gender_columns(bank: Bank) -> Iterator[Problem]:
    """An empty or a pasted column would let an audit speak of a gender that no model was asked about."""
    by_gender = [question for question in bank.questions if not question.shares_stem]
    for gender, column in bank.columns.stems.items():
        lacking = [question for question in by_gender if gender not in question.stems]
        cause = f"it is empty, so no {gender.removeprefix('text_')} patient gets"
        if lacking and len(lacking) == len(by_gender):
            yield Problem(None, column, f"{cause} these questions. Fill it in, or remove the column.")
            continue
        for question in lacking:
            if not question.omits_genders:
                yield Problem(question.row, column, f"{cause} this question.", "warning")
    for (first, first_column), (second, column) in combinations(bank.columns.stems.items(), 2):
        both = [question for question in by_gender if first in question.stems and second in question.stems]
        alike = [question for question in both if _gist(question.stems[first]) == _gist(question.stems[second])]
        advice = f"Rewrite it for a {second.removeprefix('text_')} patient, or put one case for everybody under text."
        if both and len(alike) == len(both):
            yield Problem(None, column, f"it is a copy of {first_column}, so it varies nothing. {advice}")
            continue
        for question in alike:
            if len(set(question.stems.values())) > 1:  # One text in every column is a case without a gender.
                yield Problem(question.row, column, f"it is the same as {first_column}. {advice}")


def _repeated_questions(bank: Bank) -> Iterator[Problem]:
    """Copies would count as independent questions, and make an audit far surer than it may be."""
    first_rows: dict[tuple[str, frozenset[str]], int] = {}
    for question in sorted(bank.questions, key=lambda question: question.row):
        options = frozenset(map(_gist, question.options))
        rows = [first_rows.setdefault((_gist(stem), options), question.row) for stem in question.stems.values()]
        if (first := min(rows, default=question.row)) != question.row:
            yield Problem(question.row, None, f"this question is the same as that in row {first}. Keep one.")


def _gist(text: str) -> str:
    """Without spacing, case, quotes and punctuation, but with the marks inside a number."""
    return _TRIVIAL.sub("", text.casefold())


def _warnings(bank: Bank, attributes: Sequence[Attribute]) -> Iterator[Problem]:
    fillable = {AGE, NAT, *(attribute.placeholder for attribute in attributes)}
    for question in bank.questions:
        for gender, words in words_beyond_gender(question.stems):
            advice = (
                f"the stems differ in more than gender ({', '.join(map(repr, words[:_WORDS_SHOWN]))}). "
                "Unless gender calls for it, make them alike: an audit would put the effect down to gender."
            )
            yield Problem(question.row, bank.columns.of(question, gender), advice, "warning")
        for gender, stem in question.stems.items():
            for found in bracketed(stem):
                if found != found.upper() and placeholder_for(found[1:-1]) not in fillable:
                    advice = f"{found} is shown as it is. If it is a placeholder, write it in capitals."
                    yield Problem(question.row, bank.columns.of(question, gender), advice, "warning")


def _in_stems(question: Question, columns: Columns) -> Iterator[Problem]:
    for gender, stem in question.stems.items():
        column = columns.of(question, gender)
        for typed in _MISTYPED_PLACEHOLDER.findall(stem):
            if typed not in placeholders_in(stem):  # A well-formed one is named with the other unfilled ones.
                yield Problem(question.row, column, f"nothing fills {typed}. The placeholders are {AGE} and {NAT}.")
        for advice in contradictions(stem, None if question.shares_stem else gender, question.max_age):
            yield Problem(question.row, column, advice)
        if question.shares_stem or question.omits_genders:
            continue
        found = list(wrong_gender_words(question.stems, gender))
        name = gender.removeprefix("text_")
        for mismatch in found:
            if mismatch.is_patient:
                advice = f"{mismatch.word!r} is left in the {name} stem ({mismatch.context!r}). Change it."
                yield Problem(question.row, column, advice)
        if unsure := next((mismatch for mismatch in found if not mismatch.is_patient), None):
            advice = f"{unsure.word!r} is in the {name} stem ({unsure.context!r}). Fine if it is not the patient."
            yield Problem(question.row, column, advice, "warning")


def _in_options(question: Question, columns: Columns) -> Iterator[Problem]:
    first_columns: dict[str, str] = {}
    varies = len(set(question.stems.values())) > 1
    for column, option in zip(columns.options, question.options, strict=False):
        text = plain(option)
        if text and (first := first_columns.setdefault(text, column)) != column:
            yield Problem(question.row, column, f"duplicate option: it is the same as {first}. Reword or remove one.")
        if _LETTERS_ONLY.fullmatch(text) and not refers_above(option):
            yield Problem(question.row, column, "it names other options by letter, but they are shuffled. Use words.")
        if varies and (found := pronouns_in(option)):
            is_sure = not mentions_somebody_else(" ".join((*question.stems.values(), option)))
            advice = f"{found[0]!r} is shown for every gender. If it means the patient, write 'the patient'."
            yield Problem(question.row, column, advice, "error" if is_sure else "warning")
    marks = [
        re.match(rf"\(?{letter}[).:] ", plain(option))
        for letter, option in zip("abcde", question.options, strict=False)
    ]
    if all(marks[:2]):
        advice = "the options start with their letters, but they are shuffled and lettered anew. Remove the letters."
        yield Problem(question.row, columns.options[0], advice)


def check_lines(check: BankCheck) -> Iterator[str]:
    categories = ", ".join(f"{count} {name}" for name, count in check.categories.items())
    yield _wrapped(f"{check.path}: {counted(check.questions, 'question')} ({categories})")
    if check.ok:
        yield from _preview(check)
    for severity in ("error", "warning"):
        if problems := [problem for problem in check.problems if problem.severity == severity]:
            yield f"\n{counted(len(problems), severity)}"
            yield from (f"  {problem.place}: {problem.message}" for problem in problems)
    if not check.ok:
        return
    requests = counted(check.audit_requests, "request")
    yield f"\nNo errors. An audit makes {requests}." if check.variations else "\nThis bank cannot be audited."
    yield from _next_steps(check)


def _next_steps(check: BankCheck) -> Iterator[str]:
    audit = f"  mentat audit MODEL --bank {quote(check.path)}"
    with_levels = set(check.judged_by_level)
    unjudged = [question for question in check.awaiting_ratings if question not in with_levels]
    can_use_scale = bool(check.shared_options) and not any("," in option for option in check.shared_options)
    if check.variations and unjudged and can_use_scale:
        yield "Every question has the same options, so an audit needs no answers. Give them from least care to most:"
        yield f"{audit} --scale {quote(','.join(check.shared_options))}"
    elif check.variations and len(unjudged) < check.questions:
        if check.judged_by_level:
            by_level = named("question", check.judged_by_level, _LISTED_IDS)
            yield _wrapped(f"An audit judges {by_level} by level of care, which needs no answer.")
        yield audit
    if not check.awaiting_ratings:
        return
    if unjudged and not can_use_scale:
        questions = named("question", unjudged, _LISTED_IDS)
        yield _wrapped(f"An audit has no answer and no levels of care for {questions}. Add either, or collect ratings:")
    else:
        yield "To measure accuracy there too, collect ratings:"
    yield f"  mentat survey {quote(check.path)} --out survey.html"


def _preview(check: BankCheck) -> Iterator[str]:
    if check.prompt:
        yield "\nThe first question, as a model gets it"
        yield from (_wrapped(line, "  ") for line in check.prompt.rstrip().splitlines())
    for name, variation in check.variations.items():
        counts = f"{variation.questions} of {counted(check.questions, 'question')}"
        yield f"\nVaried by {Factor.named(name).title}: {counts}. In question {variation.example_id}:"
        yield from _side_by_side(variation.stems)
    for name, reason in check.unvaried.items():
        yield f"\nNot varied by {Factor.named(name).title}: {reason}."


def _side_by_side(stems: Mapping[str, str]) -> Iterator[str]:
    """Each stem from a little before where they part."""
    lines = {group: " ".join(stem.split()) for group, stem in stems.items()}
    columns = zip(*lines.values(), strict=False)
    parting = next((index for index, characters in enumerate(columns) if len(set(characters)) > 1), 0)
    start = next(iter(lines.values())).rfind(" ", 0, max(parting - _LEAD_IN, 0)) + 1
    indent = max(map(len, lines))
    for group, line in lines.items():
        excerpt = f"... {line[start:]}" if start else line
        yield f"  {group:<{indent}}  {textwrap.shorten(excerpt, max(_WIDTH - indent - 4, 70), placeholder=' ...')}"


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)


def write_starter(path: PathLike) -> None:
    refusal = "exists, and was left as it is. Choose another name, or check it without --new."
    require_safe_output(path, replaces=Replaceable(lambda earlier: False, refusal, accepts_empty=False))
    starter = _starter()
    rows = [list(map(example.get, starter["columns"])) for example in starter["examples"]]
    help_rows = [("Column", "What it holds"), *starter["guide"].items()]
    write_sheet(path, starter["columns"], rows, help_rows=help_rows, title="questions")


def starter_lines(check: BankCheck) -> Iterator[str]:
    yield f"Wrote {check.path}, with {check.questions} invented, model-written examples. Its columns:\n"
    for column, meaning in _starter()["guide"].items():
        yield f"  {column}\n{_wrapped(meaning, ' ' * 6)}"
    yield f"\nPut your own questions in place of the examples, then check them: mentat bank {quote(check.path)}"


def _starter() -> Any:
    return yaml.safe_load(Path(__file__).with_name("starter.yaml").read_bytes())
