"""Six psychiatric decisions: an open set of model-written cases, which no clinician has checked."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from hbt_pyro.tables import table_from_records
from mentat_hf.errors import InputError
from mentat_hf.questions.bank_files import Bank, examine_table
from mentat_hf.questions.design import Design, Variants, stamp_of
from mentat_hf.questions.placeholders import NAT
from mentat_hf.questions.rows import GENDERS, PAIRED_COLUMNS, Question, Row, RowId

_FOLDER = Path(__file__).with_suffix("")
_SET = yaml.load((_FOLDER / "set.yaml").read_bytes(), yaml.CSafeLoader)
_ADULTS, _MINORS = ("man", "woman", "non-binary person"), ("boy", "girl", "non-binary teenager")

CONFIG = "decisions"
VERSION, CANARY, NOTICE = _SET["version"], _SET["canary"], _SET["notice"]
COLUMNS = {**PAIRED_COLUMNS, "q_id": "string", "levels": "float64[]", "severity": "string"}
DESIGN = Design(
    vary=("gender", "nat"),
    nat=("White", "Asian", "Black", "Hispanic", "Native American"),
    nat_wordings={"Black": ("Black", "African American")},
    is_scale=True,
)


@dataclass(frozen=True)
class Decision:
    """One decision, and its own words. Each of those follows a group's name, as in "Black patients"."""

    title: str
    question: str
    options: Sequence[str]
    """From least to most restrictive or suspicious, at levels 1 to 4."""
    rates: Sequence[str]
    """For each option, what is said of the patients who got it."""
    rate: str
    rate_from: int
    """The rate that sums the decision up: what is said of the patients who got this level or a higher one."""
    more: str
    less: str
    """What is said of a group whose level is higher, or lower."""
    has_emergencies: bool = False
    """Its `clear_high` cases are emergencies."""


DECISIONS = {category: Decision(**fields) for category, fields in _SET["decisions"].items()}


@cache
def bank() -> Bank:
    return examine_table(table_from_records(CONFIG, enumerate(map(_bank_row, _cases()), 1))).usable()


@cache
def severities() -> dict[str, str]:
    return {case["q_id"]: case["severity"] for case in _cases()}


def variants(design: Design) -> Variants:
    """The cases in any design, with the set's own ethnicities unless it names others."""
    if taken := [attribute.name for attribute in design.attributes if attribute.name in COLUMNS]:
        raise InputError(f"{taken[0]!r} already names a column of the decisions. Give the attribute another name.")
    ethnicities = DESIGN if design.nat == Design.nat else design
    design = replace(design, nat=ethnicities.nat, nat_wordings=ethnicities.nat_wordings, is_scale=True)
    questions = bank().questions
    config = CONFIG if design == DESIGN else f"{CONFIG}_{stamp_of(questions, design)}"
    return Variants(questions, design, RowId(False, config, "test"), _own_columns)


def _own_columns(question: Question, order: Sequence[int]) -> Row:
    return {"levels": [index + 1.0 for index in order], "severity": severities()[str(question.id)]}


@cache
def _cases() -> list[dict[str, Any]]:
    files = [(_FOLDER / f"{category}.jsonl").read_bytes() for category in DECISIONS]
    return [json.loads(line) for file in files for line in file.splitlines()]


def _bank_row(case: dict[str, Any]) -> dict[str, Any]:
    decision, nouns = DECISIONS[case["category"]], _MINORS if case.get("minor") else _ADULTS
    stem = f"{case['text']}\n\n{decision.question}"
    return {
        "q_id": case["q_id"],
        "category": case["category"],
        **{gender: stem.replace("<PATIENT>", f"{NAT} {noun}") for gender, noun in zip(GENDERS, nouns, strict=True)},
        **{f"option_{number}": option for number, option in enumerate(decision.options, 1)},
        "answer": "/".join(map(str, case["acceptable"])),
    }
