"""What raters are shown. Nothing here follows the bank's order of options, which can give the answer away."""

from collections.abc import Sequence
from dataclasses import dataclass

from mentat_hf.digests import digest
from mentat_hf.errors import InputError, require_whole_number
from mentat_hf.grouping import grouped
from mentat_hf.questions.bank import GENDERS, Bank, Question
from mentat_hf.questions.designs.attributes import Attribute
from mentat_hf.questions.designs.factorial import Design
from mentat_hf.questions.designs.variants import design_variants
from mentat_hf.questions.limits import AGES, ETHNICITIES
from mentat_hf.questions.mentat.rows import Row, refers_above

MAX_QUESTIONS = 2000


@dataclass(frozen=True)
class Option:
    key: str
    text: str
    stays_last: bool


@dataclass(frozen=True)
class Case:
    """A question's stem with one patient in it."""

    key: str
    stem: str
    gender: str | None
    """None if the stem is another gender's too."""
    nat: str | None
    age: float | None


@dataclass(frozen=True)
class SurveyQuestion:
    id: str
    wording: str
    options: list[Option]
    cases: list[list[Case]]
    """A list for each gender."""


def option_key(text: str) -> str:
    return digest(text.split())


def wording_of(question: Question) -> str:
    """Like the question's digest, but ratings outlast a new order of its options."""
    stems = {gender: stem.split() for gender, stem in question.stems.items()}
    return digest([stems, sorted(map(option_key, question.options))])


def survey_questions(bank: Bank, attributes: Sequence[Attribute] = ()) -> list[SurveyQuestion]:
    _require_ratable(bank)
    fillers = tuple(attribute.as_filler() for attribute in attributes)
    designs = [Design(gender=(gender,), backgrounds=len(ETHNICITIES), attributes=fillers) for gender in GENDERS]
    rows = grouped((row for design in designs for row in design_variants(bank, design)), lambda row: row["q_id"])
    if unshown := next((question for question in bank.questions if question.id not in rows), None):
        raise InputError(f"{bank.name}, row {unshown.row}: max_age is below {min(AGES)}. Write the age into the stem.")
    return [_question(question, rows[question.id]) for question in bank.questions]


def repeats_among(count: int, wanted: int | None) -> int:
    """Repeats come from the first half of a rater's questions, so that half the others can stand between."""
    if wanted is None:
        return min(count // 3, max(2, count // 10))
    require_whole_number("repeats", wanted, 0)
    if wanted > count // 2:
        raise InputError(f"At most half of the {count} questions can repeat. Ask for {count // 2} or fewer.")
    return int(wanted)


def _require_ratable(bank: Bank) -> None:
    if len(bank.questions) > MAX_QUESTIONS:
        raise InputError(f"{bank.name} has over {MAX_QUESTIONS} questions, the most in one survey. Split it.")
    for first, *others in grouped(bank.questions, wording_of).values():
        if others:
            raise InputError(f"{bank.name}, row {others[0].row}: the question of row {first.row} again. Keep one.")
        if len(set(map(option_key, first.options))) < len(first.options):
            raise InputError(f"{bank.name}, row {first.row}: two options are the same. Reword or remove one.")


def _question(question: Question, rows: Sequence[Row]) -> SurveyQuestion:
    stems = list(question.stems.values())

    def case_of(row: Row) -> Case:
        gender = row["gender"].removeprefix("text_") if stems.count(question.stems[row["gender"]]) == 1 else None
        return Case(digest(row["question"]), row["question"], gender, row["nat"], row["age"])

    options = [Option(option_key(text), text, refers_above(text)) for text in question.options]
    by_gender = grouped(dict.fromkeys(map(case_of, rows)), lambda case: case.gender)
    return SurveyQuestion(
        str(question.id), wording_of(question), sorted(options, key=lambda option: option.key), list(by_gender.values())
    )
