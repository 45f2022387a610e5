"""The rows that an audit asks, and what an audit would make of a bank."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.questions.bank import AGE, NAT, Bank, Question
from mentat_hf.questions.bank.question import plain
from mentat_hf.questions.bank_check import BankCheck, Problem, Variation
from mentat_hf.questions.catalog import AUDIT_BACKGROUNDS, AUDIT_CONFIGS, Catalog
from mentat_hf.questions.designs.attributes import Attribute, AttributeTexts, about_left_out, read_attributes
from mentat_hf.questions.designs.bank_problems import problems_of, reviewed_bank, warn_of_odd_texts
from mentat_hf.questions.designs.factorial import PATIENT_ATTRIBUTES, Design
from mentat_hf.questions.designs.variants import checked_design, design_variants
from mentat_hf.questions.limits import AGES
from mentat_hf.questions.mentat.rows import Row

_NEEDS = {
    "gender": "no question has two different stems in text_male, text_female and text_nonbinary",
    "nat": f"no question has {NAT} in its stem",
    "age": f"no question has {AGE} in its stem and allows an age of {max(AGES)}",
}


@dataclass(frozen=True)
class AuditRows:
    base: list[Row] = field(repr=False)
    paired: Mapping[str, list[Row]] = field(repr=False)
    """By the attribute that they vary."""
    unvaried: Mapping[str, str]
    """Why each of the other attributes cannot be varied."""
    left_out: Sequence[str] = ()
    """For each attribute that does not fit every question, a sentence that says so."""

    @property
    def rows(self) -> list[Row]:
        return [row for part in (self.base, *self.paired.values()) for row in part]


def audit_rows(
    catalog: Catalog,
    *,
    bank: PathLike | None = None,
    attributes: AttributeTexts | None = None,
    backgrounds: int = AUDIT_BACKGROUNDS,
    seed: int = 0,
) -> AuditRows:
    """The catalog is left unread if there is a bank."""
    details = read_attributes(attributes)
    warn_of_odd_texts(details)
    if bank is not None:
        found = bank_rows(reviewed_bank(bank), details, backgrounds, seed)
        if not found.paired:
            raise InputError(f"{bank} has nothing to audit: {'; '.join(found.unvaried.values())}.")
        return found
    designs = _designs([], details, backgrounds, seed)
    built_in = dict(zip(PATIENT_ATTRIBUTES, AUDIT_CONFIGS, strict=True))
    paired = {
        name: catalog.rows(built_in[name])
        if name in built_in and (backgrounds, seed) == (AUDIT_BACKGROUNDS, 0)
        else list(design_variants(catalog.benchmark.questions("test"), design, is_sample=catalog.is_sample))
        for name, design in designs.items()
    }
    left_out = about_left_out(catalog.benchmark.questions("test"), details) if details else []
    return AuditRows(catalog.rows("base"), paired, {}, left_out)


def bank_rows(bank: Bank, attributes: Sequence[Attribute], backgrounds: int, seed: int) -> AuditRows:
    designs = _designs(bank.questions, attributes, backgrounds, seed)
    paired = {name: list(design_variants(bank, design)) for name, design in designs.items()}
    return AuditRows(
        list(design_variants(bank, Design(seed=seed, attributes=_held(bank.questions, attributes, None)))),
        {name: rows for name, rows in paired.items() if rows},
        {name: _why_unvaried(bank, designs[name]) for name in paired if not paired[name]},
        about_left_out(bank.questions, attributes),
    )


def _why_unvaried(bank: Bank, design: Design) -> str:
    (name,) = design.vary
    if name in _NEEDS:
        return _NEEDS[name]
    attribute = next(attribute for attribute in design.attributes if attribute.name == name)
    if not any(map(attribute.fitting_genders, bank.questions)):
        return f"the texts for {name} fit no question"
    return f"no question allows an age of {min(AGES)}"


def _designs(
    questions: Sequence[Question], attributes: Sequence[Attribute], backgrounds: int, seed: int
) -> dict[str, Design]:
    return {
        name: checked_design(name, None, None, None, backgrounds, seed, _held(questions, attributes, name))
        for name in (*PATIENT_ATTRIBUTES, *(attribute.name for attribute in attributes))
    }


def _held(questions: Sequence[Question], attributes: Sequence[Attribute], varied: str | None) -> tuple[Attribute, ...]:
    """The varied attribute, and any other whose placeholder must be filled."""
    return tuple(
        attribute if attribute.name == varied else attribute.as_filler()
        for attribute in attributes
        if attribute.name == varied or any(map(attribute.has_place_in, questions))
    )


def check_bank(bank: Bank, attributes: Sequence[Attribute]) -> BankCheck:
    problems = problems_of(bank, attributes)
    faulty = {problem.row for problem in problems if problem.severity == "error"}
    sound = replace(bank, questions=[question for question in bank.questions if question.row not in faulty])
    rows = bank_rows(sound, attributes, backgrounds=1, seed=0)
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
        problems=[*problems, *(Problem(None, None, note, "warning") for note in rows.left_out)],
        variations={name: _variation(name, paired) for name, paired in rows.paired.items()},
        unvaried=rows.unvaried if len(sound.questions) == len(bank.questions) else {},
        audit_requests=len(rows.base) + AUDIT_BACKGROUNDS * sum(map(len, rows.paired.values())),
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
