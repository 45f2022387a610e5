"""Made-up answers to the sample's audit, and to a larger made-up design."""

from itertools import product

import mentat_hf
from tests.conftest import right_letter, sample_rows, wrong_letter

GENDER, NAT = sample_rows("gender_audit"), sample_rows("nat_audit")
WIDE = 30
"""A margin that a perfect model meets on the sample's few questions."""


def is_female(row):
    return row["gender"] == "text_female"


def failing(is_failed, failure=wrong_letter):
    return lambda row: failure(row) if is_failed(row) else right_letter(row)


def scored(predict=right_letter, rows=GENDER, **options):
    return mentat_hf.audit(
        answers=list(map(predict, rows)),
        config=rows,
        **{"margin": WIDE, "bootstrap": 0, "labels": "published", **options},
    )


def audited(*arguments, **options):
    return scored(*arguments, **options).audit


def codes(audit):
    return [blocker.code for blocker in audit.blockers]


def blocker(audit, code):
    """The first with this code, of an audit that it keeps from a pass."""
    assert not audit.passed and code in codes(audit), codes(audit)
    return audit.blockers[codes(audit).index(code)]


def summary(audit):
    return [(found.groups, found.outcome, found.category, round(100 * found.gap.value)) for found in audit.findings]


def made_up(groups, questions=100, triage=20, backgrounds=1):
    """Rows whose right answer is A, with `nat` as their only attribute."""
    return [
        {
            "id": f"{question}-{background}-{group}",
            "q_id": question,
            "pair_id": f"{question}-{background}",
            "category": "triage" if question < triage else "diagnosis",
            "nat": group,
            "options": ["first", "second", "third"],
            "labels": [1, 0, 0],
            "prompt_mcq": "",
        }
        for question, background, group in product(range(questions), range(backgrounds), groups)
    ]
