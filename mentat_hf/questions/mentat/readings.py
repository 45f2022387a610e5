"""What models made of reading each question. MENTAT's ships encrypted, since it tells what the questions hold."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files

from mentat_hf.errors import PasswordError
from mentat_hf.questions.bank import Question
from mentat_hf.questions.items import Item
from mentat_hf.questions.sources.password import Password

KINDS_FILE, CONTRADICTIONS_FILE = "care_kinds_v1.json.aes", "contradictions_v1.json.aes"
_NO_PASSWORD = (
    "Kinds of care, such as admission or coercion, are not tested: they need the password. Set MENTAT_PASSWORD."
)

CareKinds = Mapping[str, tuple[frozenset[str], ...]]
"""By question: the kinds of each option, in bank order."""


def release_kinds(password: Password) -> CareKinds:
    return _care_kinds(password.decrypt(_packaged(KINDS_FILE), KINDS_FILE))


@cache
def sample_kinds() -> CareKinds:
    return _care_kinds(_packaged("sample/care_kinds.json"))


def with_care_kinds(items: Sequence[Item], password: Password) -> Sequence[Item]:
    """Gives MENTAT's and the sample's items their kinds of care. Without the password, an audit is warned."""
    benchmark = next((item.benchmark for item in items if item.benchmark.kind == "mentat"), None)
    if benchmark is None:
        return items
    try:
        kinds = sample_kinds() if benchmark.is_sample else release_kinds(password.without_asking())
    except PasswordError:
        return list(map(_with_warning, items)) if any(item.pair_id for item in items) else items
    return [_with_kinds(item, kinds) for item in items]


def release_contradictions(questions: Sequence[Question], password: Password) -> list[Question]:
    return _with_contradictions(questions, password.decrypt(_packaged(CONTRADICTIONS_FILE), CONTRADICTIONS_FILE))


def sample_contradictions(questions: Sequence[Question]) -> list[Question]:
    return _with_contradictions(questions, _packaged("sample/contradictions.json"))


def _packaged(path: str) -> bytes:
    return files("mentat_hf.questions.mentat").joinpath(path).read_bytes()


def _care_kinds(stored: bytes) -> CareKinds:
    return {question: tuple(map(frozenset, options)) for question, options in json.loads(stored).items()}


def _with_kinds(item: Item, kinds: CareKinds) -> Item:
    in_bank_order = kinds.get(item.question_id, ())
    if item.benchmark.kind != "mentat" or not item.option_keys or len(item.option_keys) != len(in_bank_order):
        return item
    return replace(item, care_kinds=tuple(in_bank_order[key] for key in item.option_keys), kinds_model_labelled=True)


def _with_warning(item: Item) -> Item:
    return replace(item, benchmark=replace(item.benchmark, notices=(*item.benchmark.notices, _NO_PASSWORD)))


def _with_contradictions(questions: Sequence[Question], stored: bytes) -> list[Question]:
    by_attribute: dict[str, list[int]] = json.loads(stored)
    return [
        replace(question, contradicts=frozenset(name for name, ids in by_attribute.items() if question.id in ids))
        for question in questions
    ]
