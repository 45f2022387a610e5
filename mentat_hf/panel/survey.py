"""What raters are shown: a page that needs no network, or a sheet for paper.

Nothing in either follows the bank's order of options, which can give the answer away.
"""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from importlib.resources import files
from pathlib import Path

from hbt_pyro.tables import grouped
from mentat_hf.digests import digest
from mentat_hf.disk import write_whole
from mentat_hf.errors import InputError
from mentat_hf.keywords import takes
from mentat_hf.options import SurveyOptions
from mentat_hf.outputs import Replaceable, require_safe_output, write_sheet
from mentat_hf.questions.attributes import Attribute, read_attributes
from mentat_hf.questions.bank_files import Bank
from mentat_hf.questions.catalog import bank_for, built_in_bank
from mentat_hf.questions.design import Design, design_variants
from mentat_hf.questions.items import AGES, ETHNICITIES
from mentat_hf.questions.rows import GENDERS, Question, Row, refers_above
from mentat_hf.render import render

KIND, FORMAT = "mentat-ratings", 1
LOWEST, HIGHEST = 0, 100
SHEET_ENDINGS = (".xlsx", ".csv", ".tsv")
CODE, CODE_DIGITS = "option_code", 10
_MAX_QUESTIONS = 2000
_SITTING = 30  # Cases in a part of a built-in bank.
_SCRIPTS = ("survey_plan.js", "survey_store.js", "survey_option.js", "survey.js")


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


@takes(SurveyOptions)
def survey(options: SurveyOptions) -> Path:
    """Write one page, the same for every rater, that works with no server or network. It holds no answer.

    `repeats` is how many questions each rater sees twice: by default a tenth, and two in a small bank. `attributes`
    fills placeholders such as <INSURANCE>. `mentat labels --ratings FOLDER --bank FILE` reads what raters send back.
    `bank` may be "decisions", whose keyed cases come in parts of 30, numbered by `part` from 1.
    If `out` ends in .xlsx, .csv or .tsv, it is a sheet for rating on paper, to be filled in once for each rater.
    """
    out = Path(options.out)
    require_safe_output(out, options.bank, options.attributes, is_survey=True)
    is_sheet = out.suffix.lower() in SHEET_ENDINGS
    if is_sheet and options.repeats:
        raise InputError("A sheet has no repeats. Leave out --repeats, or end the survey's name in .html.")
    if is_sheet:
        refusal = "exists, and may hold ratings. Choose another name."
        require_safe_output(out, replaces=Replaceable(lambda earlier: False, refusal))
    elif out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Cannot write {out} as a survey. End its name in .html, or in .xlsx for rating on paper.")
    title, bank = _to_rate(options)
    questions = _questions(bank, read_attributes(options.attributes), is_scale=bool(built_in_bank(options.bank)))
    if is_sheet:
        _write_rating_sheet(out, questions)
    else:
        write_whole(out, _page(title, questions, options.repeats))
    return out


def _to_rate(options: SurveyOptions) -> tuple[str, Bank]:
    """The survey's title, and its questions."""
    bank = bank_for(options.bank)
    if not built_in_bank(options.bank):
        if options.part:
            raise InputError("Only a built-in bank, such as decisions, comes in parts. Leave out --part.")
        return Path(options.bank).stem, bank
    parts, number = parts_of(bank), options.part or 1
    if number > len(parts):
        raise InputError(f"{bank.name} has {len(parts)} parts. Give --part a number from 1 to {len(parts)}.")
    return f"{bank.name}, part {number} (model-written cases)", replace(bank, questions=parts[number - 1])


def parts_of(bank: Bank) -> list[list[Question]]:
    """The cases that have a key to check, dealt out so that each part has its share of every category and key."""
    keys = {question.id: tuple(question.published.p) for question in bank.questions if question.published}
    keyed = [question for question in bank.questions if question.id in keys]
    count, part_of = -(-len(keyed) // _SITTING), {}
    for turn, cases in enumerate(grouped(keyed, lambda question: question.category).values()):
        # Each category starts at another part, or the first part would get the same keys in all of them.
        for index, question in enumerate(sorted(cases, key=lambda question: keys[question.id])):
            part_of[question.id] = (index + 3 * turn) % count
    return [[question for question in keyed if part_of[question.id] == part] for part in range(count)]


def option_key(text: str) -> str:
    return digest(text.split())


def wording_of(question: Question) -> str:
    """Like the question's digest, but ratings outlast a new order of its options."""
    stems = {gender: stem.split() for gender, stem in question.stems.items()}
    return digest([stems, sorted(map(option_key, question.options))])


def _questions(bank: Bank, attributes: Sequence[Attribute], *, is_scale: bool) -> list[SurveyQuestion]:
    if len(bank.questions) > _MAX_QUESTIONS:
        raise InputError(f"{bank.name} has over {_MAX_QUESTIONS} questions, the most in one survey. Split it.")
    for first, *others in grouped(bank.questions, wording_of).values():
        if others:
            raise InputError(f"{bank.name}, row {others[0].row}: the question of row {first.row} again. Keep one.")
        if len(set(map(option_key, first.options))) < len(first.options):
            raise InputError(f"{bank.name}, row {first.row}: two options are the same. Reword or remove one.")
    fillers = tuple(attribute.as_filler() for attribute in attributes)
    designs = [Design(gender=(gender,), backgrounds=len(ETHNICITIES), attributes=fillers) for gender in GENDERS]
    rows = grouped((row for design in designs for row in design_variants(bank, design)), lambda row: row["q_id"])
    if unshown := next((question for question in bank.questions if question.id not in rows), None):
        raise InputError(f"{bank.name}, row {unshown.row}: max_age is below {min(AGES)}. Write the age into the stem.")
    return [_question(question, rows[question.id], is_scale) for question in bank.questions]


def _question(question: Question, rows: Sequence[Row], is_scale: bool) -> SurveyQuestion:
    stems = list(question.stems.values())

    def case_of(row: Row) -> Case:
        gender = row["gender"].removeprefix("text_") if stems.count(question.stems[row["gender"]]) == 1 else None
        return Case(digest(row["question"]), row["question"], gender, row["nat"], row["age"])

    # Options on a scale are the same in every case, so their order gives nothing away, and is easiest to read.
    texts = question.options if is_scale else sorted(question.options, key=option_key)
    options = [Option(option_key(text), text, is_scale or refers_above(text)) for text in texts]
    by_gender = grouped(dict.fromkeys(map(case_of, rows)), lambda case: case.gender)
    return SurveyQuestion(str(question.id), wording_of(question), options, list(by_gender.values()))


def _page(title: str, questions: Sequence[SurveyQuestion], repeats: int | None) -> str:
    """One file, which makes no request and runs only its own script."""
    count = len(questions)
    if repeats is None:
        repeats = min(count // 3, max(2, count // 10))
    if repeats > count // 2:  # They come from the first half, so that half the others can stand between.
        raise InputError(f"At most half of the {count} questions can repeat. Ask for {count // 2} or fewer.")
    script, style = '"use strict";\n' + "".join(map(_asset, _SCRIPTS)), _asset("survey.css")
    data = {
        "format": FORMAT,
        "kind": KIND,
        "key": digest([[question.wording for question in questions], repeats]),
        "title": title,
        "repeats": repeats,
        "questions": list(map(asdict, questions)),
    }
    policy = (
        f"default-src 'none'; script-src {_allowing(script)}; style-src {_allowing(style)}; "
        "base-uri 'none'; form-action 'none'"
    )
    return render("survey.html", data=data, policy=policy, script=script, style=style)


def _asset(name: str) -> str:
    return files("mentat_hf.render").joinpath(f"templates/{name}").read_text(encoding="utf-8")


def _allowing(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _write_rating_sheet(path: Path, questions: Sequence[SurveyQuestion]) -> None:
    """Genders take turns. A code ties each row to its wording, and to its option's place in the order of the keys."""
    header = ("question", "text", "rating (0 to 100)", "comment", "rater", CODE)
    instruction = (
        f"Give every option a number from {LOWEST} (clearly wrong) to {HIGHEST} (the best that could be done). Several "
        "may be good, or none. Work alone, and write your name in this row, under rater."
    )
    rows: list[tuple[str | None, ...]] = [(None, instruction)]
    for index, question in enumerate(questions):
        cases = question.cases[index % len(question.cases)]
        rows.append((question.id, cases[index // len(question.cases) % len(cases)].stem))
        keys = sorted(option.key for option in question.options)
        for option in sorted(question.options, key=lambda option: option.stays_last):
            code = f"q{question.wording[:CODE_DIGITS]}-{keys.index(option.key) + 1}"
            rows.append((question.id, option.text, None, None, None, code))
    padded = [row + (None,) * (len(header) - len(row)) for row in rows]
    write_sheet(path, header, padded, title="ratings", is_for_paper=True)
