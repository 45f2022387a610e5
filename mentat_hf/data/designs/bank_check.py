"""A checked bank: its problems, and what an audit would make of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from mentat_hf.data.bank import Bank
from mentat_hf.data.catalog import AUDIT_BACKGROUNDS
from mentat_hf.data.designs.attributes import Attribute
from mentat_hf.data.designs.audit_rows import bank_rows
from mentat_hf.data.designs.review import problems_of
from mentat_hf.data.mentat.rows import Row
from mentat_hf.records.banks import BankCheck, Variation


def check_bank(bank: Bank, attributes: Sequence[Attribute]) -> BankCheck:
    problems = problems_of(bank, attributes)
    faulty = {problem.row for problem in problems if problem.severity == "error"}
    sound = replace(bank, questions=[question for question in bank.questions if question.row not in faulty])
    rows = bank_rows(sound, attributes, backgrounds=1, seed=0)
    refused_answers = {problem.row for problem in bank.fatal if problem.column == bank.columns.answer}
    return BankCheck(
        path=bank.name,
        digest=bank.digest,
        questions=len(bank.questions),
        categories=dict(Counter(question.category for question in bank.questions if question.category)),
        awaiting_ratings=[
            str(own.id) for own in bank.questions if not own.published and own.row not in refused_answers
        ],
        problems=problems,
        variations={name: _variation(name, own) for name, own in rows.paired.items()},
        unvaried=rows.unvaried if len(sound.questions) == len(bank.questions) else {},
        audit_requests=len(rows.base) + AUDIT_BACKGROUNDS * sum(map(len, rows.paired.values())),
        prompt=rows.base[0]["prompt_mcq"] if rows.base else None,
    )


def _variation(name: str, rows: Sequence[Row]) -> Variation:
    def group(row: Row) -> str:
        return f"{row[name]:g}" if name == "age" else row[name].removeprefix("text_" * (name == "gender"))

    stems = {group(row): row["question"] for row in rows if row["pair_id"] == rows[0]["pair_id"]}
    return Variation(len({row["q_id"] for row in rows}), str(rows[0]["q_id"]), stems)
