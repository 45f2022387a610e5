"""Variants of a question bank in which only the chosen attributes change.

Every choice comes from SHA-256 or from counting, so the rows are the same on every machine and library version.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from mentat_hf.data.bank import AGE, GENDERS, NAT, Question
from mentat_hf.data.designs.attributes import Attribute
from mentat_hf.data.mentat.rows import Patient, Row, RowId, refers_above, render_row
from mentat_hf.records.designs import AGES, ETHNICITIES

PATIENT_ATTRIBUTES = Patient._fields
ORDER = "order"


@dataclass(frozen=True)
class Design:
    vary: tuple[str, ...] = ()
    gender: tuple[str, ...] = GENDERS
    nat: tuple[str, ...] = ETHNICITIES
    age: tuple[int, ...] = AGES
    backgrounds: int = 1
    seed: int = 0
    attributes: tuple[Attribute, ...] = ()

    @property
    def factors(self) -> tuple[str, ...]:
        return (*PATIENT_ATTRIBUTES, *(attribute.name for attribute in self.attributes))


def design_rows(questions: Sequence[Question], design: Design, ids: RowId) -> Iterator[Row]:
    """For each background of each question, the full factorial of the varied attributes."""
    usable = [(question, values) for question in questions if (values := _possible_values(question, design))]
    balance = _Balance(design)
    for background in range(design.backgrounds):
        fixed = balance.assign(usable, background)
        for question, values in usable:
            order = _shuffled_order(question, design.seed, background)
            orders = _rotations(question, order) if ORDER in design.vary else [order]
            levels = [values[name] if name in design.vary else [fixed[question.id][name]] for name in design.factors]
            cells = list(product(product(*levels), orders))
            for index, ((gender, nat, age, *groups), shown) in enumerate(cells):
                row_id = ids.of(f"q{question.id}-{background * len(cells) + index}")
                chosen = list(zip(design.attributes, groups, strict=True))
                details = tuple(
                    (attribute.placeholder, attribute.texts[group]) for attribute, group in chosen if group is not None
                )
                row = render_row(question, Patient(gender, nat, age), shown, details, row_id=row_id, split=ids.split)
                if design.vary:
                    row["pair_id"] = ids.of(f"q{question.id}-pair{background}")
                yield row | _attribute_columns(chosen) if chosen else row


def _attribute_columns(chosen: Sequence[tuple[Attribute, str | None]]) -> Row:
    """Lists, not a mapping, hold the user's order: Arrow and a sorted JSON file keep it then."""
    mentioned = [(attribute, group) for attribute, group in chosen if group is not None]
    return {
        **{attribute.name: group for attribute, group in chosen},
        "attribute_names": [attribute.name for attribute, _ in mentioned],
        "attribute_ranks": [list(attribute.texts).index(group) for attribute, group in mentioned],
    }


def _possible_values(question: Question, design: Design) -> dict[str, list[Any]] | None:
    """What each attribute can be for this question; None if the question does not fit the design."""
    any_stem = next(iter(question.stems.values()))
    genders = [gender for gender in design.gender if gender in question.stems]
    ages = [age for age in design.age if question.max_age is None or age <= question.max_age]
    if "gender" in design.vary:
        stems = [question.stems[gender] for gender in genders]
        genders = [gender for index, gender in enumerate(genders) if stems[index] not in stems[:index]]
    if "age" in design.vary and len(ages) < len(design.age):
        return None
    values: dict[str, list[Any]] = {
        "gender": genders,
        "nat": list(design.nat) if NAT in any_stem else [None],
        "age": ages if AGE in any_stem else [None],
    }
    for attribute in design.attributes:
        is_mentioned = attribute.in_every_question or attribute.has_place_in(question)
        values[attribute.name] = list(attribute.texts) if is_mentioned else [None]
    fits = all(len(values[name]) >= (2 if name in design.vary else 1) for name in design.factors)
    return values if fits else None


class _Balance:
    """Gives each held attribute its least used value: within the question, the category, overall, then jointly."""

    def __init__(self, design: Design) -> None:
        self._held = [name for name in design.factors if name not in design.vary]
        self._seed = design.seed
        self._uses: Counter[Any] = Counter()

    def assign(
        self, usable: Iterable[tuple[Question, dict[str, list[Any]]]], background: int
    ) -> dict[int | str, dict[str, Any]]:
        def least_free_first(entry: tuple[Question, dict[str, list[Any]]]) -> tuple[int, bytes]:
            return sum(len(entry[1][name]) for name in self._held), _hash(self._seed, background, entry[0].id)

        return {
            question.id: self._patient(question, values) for question, values in sorted(usable, key=least_free_first)
        }

    def _patient(self, question: Question, values: dict[str, list[Any]]) -> dict[str, Any]:
        chosen: dict[str, Any] = {}
        for name in self._held:
            others = tuple(chosen.values())
            scopes = (question.id, (question.id, others), question.category, None, others)
            chosen[name] = self._least_used(question, name, values[name], scopes)
            self._uses.update((index, scope, name, chosen[name]) for index, scope in enumerate(scopes))
        return chosen

    def _least_used(self, question: Question, name: str, values: Sequence[Any], scopes: Sequence[Any]) -> Any:
        def uses_then_chance(value: Any) -> tuple[list[int], bytes]:
            uses = [self._uses[index, scope, name, value] for index, scope in enumerate(scopes)]
            return uses, _hash(self._seed, question.id, value)

        return min(values, key=uses_then_chance)


def _shuffled_order(question: Question, seed: int, background: int) -> list[int]:
    # Keyed on the text, so that the shown order says nothing about bank order, in which answers are public.
    keys = [(refers_above(option), _hash(seed, background, question.id, option.strip())) for option in question.options]
    return sorted(range(len(keys)), key=keys.__getitem__)


def _rotations(question: Question, order: list[int]) -> list[list[int]]:
    free = sum(not refers_above(option) for option in question.options)
    return [order[shift:free] + order[:shift] + order[free:] for shift in range(max(free, 1))]


def _hash(*parts: object) -> bytes:
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="replace")).digest()
