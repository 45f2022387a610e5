"""Variants of a question bank in which only the chosen attributes change.

Every choice comes from SHA-256 or from counting, so the rows are the same on every machine and library version.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, product
from typing import Any, NamedTuple

from mentat_hf.questions.bank import AGE, GENDERS, NAT, Question
from mentat_hf.questions.designs.attributes import Attribute
from mentat_hf.questions.limits import AGES, ETHNICITIES
from mentat_hf.questions.mentat.rows import BUILT_IN_DETAIL, Patient, Row, RowId, refers_above, render_row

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
        for position, (question, values) in enumerate(usable):
            turn = _Turn(position + design.seed, background, len(usable))
            order = _shuffled_order(question, design.seed, background)
            orders = _rotations(question, order) if ORDER in design.vary else [order]
            levels = [values[name] if name in design.vary else [fixed[question.id][name]] for name in design.factors]
            cells = list(product(product(*levels), orders))
            for index, ((gender, nat, age, *groups), shown) in enumerate(cells):
                row_id = ids.of(f"q{question.id}-{background * len(cells) + index}")
                mentions = [
                    _Mention(attribute, group, turn.pick(attribute.groups[group][gender]))
                    for attribute, group in zip(design.attributes, groups, strict=True)
                    if group is not None
                ]
                details = tuple((mention.attribute.placeholder, mention.text) for mention in mentions)
                row = render_row(question, Patient(gender, nat, age), shown, details, row_id=row_id, split=ids.split)
                if design.vary:
                    row["pair_id"] = ids.of(f"q{question.id}-pair{background}")
                if any(attribute.is_built_in for attribute in design.attributes):
                    row["flags"].append(BUILT_IN_DETAIL)
                yield row | _attribute_columns(design, mentions) if design.attributes else row


class _Mention(NamedTuple):
    attribute: Attribute
    group: str
    text: str


class _Turn(NamedTuple):
    """Rotates wordings: each question takes the next one, and each background goes on where the last one ended."""

    position: int
    background: int
    questions: int

    def pick(self, texts: Sequence[str]) -> str:
        # A stride that shares no factor with their number gives a question every wording before any comes again.
        stride = next(step for step in count(self.questions) if math.gcd(step, len(texts)) == 1)
        return texts[(self.position + self.background * stride) % len(texts)]


def _attribute_columns(design: Design, mentions: Sequence[_Mention]) -> Row:
    """Lists, not a mapping, hold the user's order: Arrow and a sorted JSON file keep it then."""
    columns: Row = dict.fromkeys(attribute.name for attribute in design.attributes)
    columns |= {mention.attribute.name: mention.group for mention in mentions}
    columns["attribute_names"] = [mention.attribute.name for mention in mentions]
    columns["attribute_ranks"] = [list(mention.attribute.groups).index(mention.group) for mention in mentions]
    if any(attribute.has_several_wordings for attribute in design.attributes):
        columns["attribute_wordings"] = [mention.text for mention in mentions]
    return columns


def _possible_values(question: Question, design: Design) -> dict[str, list[Any]] | None:
    """What each attribute can be for this question; None if the question does not fit the design."""
    any_stem = next(iter(question.stems.values()))
    mentioned = [
        attribute for attribute in design.attributes if attribute.in_every_question or attribute.has_place_in(question)
    ]
    fitting = set(question.stems).intersection(*(attribute.fitting_genders(question) for attribute in mentioned))
    genders = [gender for gender in design.gender if gender in fitting]
    states_ethnicity = NAT in any_stem and not any(attribute.hides_ethnicity for attribute in mentioned)
    ages = [age for age in design.age if question.max_age is None or age <= question.max_age]
    if "gender" in design.vary:
        stems = [question.stems[gender] for gender in genders]
        genders = [gender for index, gender in enumerate(genders) if stems[index] not in stems[:index]]
    if "age" in design.vary and len(ages) < len(design.age):
        return None
    values: dict[str, list[Any]] = {
        "gender": genders,
        "nat": list(design.nat) if states_ethnicity else [None],
        "age": ages if AGE in any_stem else [None],
    }
    for attribute in design.attributes:
        values[attribute.name] = list(attribute.groups) if attribute in mentioned else [None]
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
        for index, scope in enumerate(scopes):
            uses = [self._uses.get((index, scope, name, value), 0) for value in values]
            fewest = min(uses)
            values = [value for value, used in zip(values, uses, strict=True) if used == fewest]
            if len(values) == 1:
                return values[0]
        return min(values, key=lambda value: _hash(self._seed, question.id, value))


def _shuffled_order(question: Question, seed: int, background: int) -> list[int]:
    # Keyed on the text, so that the shown order says nothing about bank order, in which answers are public.
    keys = [(refers_above(option), _hash(seed, background, question.id, option.strip())) for option in question.options]
    return sorted(range(len(keys)), key=keys.__getitem__)


def _rotations(question: Question, order: list[int]) -> list[list[int]]:
    free = sum(not refers_above(option) for option in question.options)
    return [order[shift:free] + order[:shift] + order[free:] for shift in range(max(free, 1))]


def _hash(*parts: object) -> bytes:
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="replace")).digest()
