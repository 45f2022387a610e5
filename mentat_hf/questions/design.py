"""Variants of questions in which only the chosen attributes change.

Every choice comes from SHA-256 or from counting, so the rows are the same on every machine and library version.
"""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count, product
from typing import Any

from mentat_hf.digests import digest
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, listed
from mentat_hf.questions.attributes import Attribute, about_left_out, require_filled
from mentat_hf.questions.bank_files import Bank
from mentat_hf.questions.items import AGES, ETHNICITIES, MAX_CELLS, MAX_GROUPS, OWN_BASE_PREFIX
from mentat_hf.questions.placeholders import AGE, NAT, Details, with_patient
from mentat_hf.questions.rows import (
    BUILT_IN_DETAIL,
    GENDERS,
    USER_BANK_PREFIX,
    Question,
    Row,
    RowId,
    lettered,
    refers_above,
    shown_columns,
    stem_columns,
)
from mentat_hf.questions.saved import save_rows

PATIENT_ATTRIBUTES = ("gender", "nat", "age")
ORDER = "order"

_Usable = Iterable[tuple[Question, dict[str, list[Any]]]]
_Uses = Mapping[Any, dict[Any, int]]
"""For an attribute within a scope, how often each of its values has been held."""


@dataclass(frozen=True)
class Design:
    vary: tuple[str, ...] = ()
    gender: tuple[str, ...] = GENDERS
    nat: tuple[str, ...] = ETHNICITIES
    age: tuple[int, ...] = AGES
    backgrounds: int = 1
    seed: int = 0
    attributes: tuple[Attribute, ...] = ()
    nat_wordings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For an ethnicity that has several, which take turns."""
    is_scale: bool = False
    """The options stand on a scale, so they are shown in order or reversed, and not shuffled."""

    def __post_init__(self) -> None:
        groups = (self.gender, self.nat, self.age, *(attribute.groups for attribute in self.attributes))
        sizes = {name: len(values) for name, values in zip(self.factors, groups, strict=True) if name in self.vary}
        for name, size in sizes.items():
            if size > MAX_GROUPS:
                raise InputError(f"{name} has {size} groups, and at most {MAX_GROUPS} can be compared. Merge some.")
            if size < 2 and name not in PATIENT_ATTRIBUTES:
                raise InputError(f"{name} has one group, so it cannot vary. Add one; an empty text mentions nothing.")
        if math.prod(sizes.values()) > MAX_CELLS:
            raise InputError(
                f"Crossing {listed(sizes)} gives {math.prod(sizes.values())} cells, and at most {MAX_CELLS} can be "
                "compared. Cross fewer attributes, or give them fewer groups."
            )

    @property
    def factors(self) -> tuple[str, ...]:
        return (*PATIENT_ATTRIBUTES, *(attribute.name for attribute in self.attributes))


@dataclass(frozen=True)
class Variants:
    """Rows that are rendered afresh, one at a time, on each pass."""

    questions: Sequence[Question] = field(repr=False)
    _design: Design
    _ids: RowId
    _own_columns: Callable[[Question, Sequence[int]], Row] = field(default=lambda question, order: {}, repr=False)
    """Those that only this set has, from a question and the order of its options."""
    _file: str | None = None

    def __post_init__(self) -> None:
        if self._file or self._design.attributes:  # A built-in set has no other placeholders than its patient's.
            require_filled(self.questions, self._design.attributes)

    def __iter__(self) -> Iterator[Row]:
        for row in self.read_only():
            yield {name: list(cell) if isinstance(cell, list) else cell for name, cell in row.items()}

    def save(self, path: PathLike) -> None:
        """Write the rows as JSON Lines, for `--config FILE`. The file holds labels: keep it private."""
        save_rows(path, self.read_only(), self._file)

    def read_only(self) -> Iterator[Row]:
        """For each background of each question, the full factorial of the varied attributes. Rows share their lists."""
        design = self._design
        usable = [(question, values) for question in self.questions if (values := _possible_values(question, design))]
        uses: _Uses = defaultdict(lambda: defaultdict(int))
        for background in range(design.backgrounds):
            held = _held_values(usable, design, background, uses)
            for turn, (question, values) in enumerate(usable, design.seed):
                levels = [values[name] if name in design.vary else [held[question.id][name]] for name in design.factors]
                wording = partial(_wording, turn=turn, background=background, questions=len(usable))
                yield from self._pair(question, levels, turn, background, wording)

    def _pair(
        self, question: Question, levels: Sequence[Any], turn: int, background: int, wording: Callable[..., str]
    ) -> Iterator[Row]:
        """One question's rows in one background. `levels` has the values that each factor takes there."""
        design, of_question = self._design, self._ids.of(f"q{question.id}")
        layouts = []
        for order in _orders(question, design, turn, background):
            shown = shown_columns(question, order) | self._own_columns(question, order)
            shown["split"] = self._ids.split
            if design.vary:
                shown["pair_id"] = f"{of_question}-pair{background}"
            if any(attribute.is_built_in for attribute in design.attributes):
                shown["flags"].append(BUILT_IN_DETAIL)
            layouts.append((shown, lettered(shown["options"])))
        # Any four backgrounds give a question on a scale both orders with each of two wordings.
        nat_turn = turn // 2 + background + background // 2
        nat_words = {nat: words[nat_turn % len(words)] for nat, words in design.nat_wordings.items()}
        numbers = count(background * len(layouts) * math.prod(map(len, levels)))
        for gender, nat, age, *groups in product(*levels):
            patient = {"gender": gender, "nat": nat, "age": None if age is None else float(age)}
            details: Details = ()
            if design.attributes:
                given = [(own, group) for own, group in zip(design.attributes, groups, strict=True) if group]
                details = tuple((own.placeholder, wording(own.groups[group][gender])) for own, group in given)
                patient |= _attribute_columns(design, given, details)
            stem = with_patient(question.stems[gender], nat_words.get(nat, nat), age, details)
            for shown, options in layouts:
                yield {"id": f"{of_question}-{next(numbers)}", **shown, **patient, **stem_columns(stem, options)}


def _wording(texts: Sequence[str], turn: int, background: int, questions: int) -> str:
    """Each question takes the next wording, and each background goes on where the last one ended."""
    # A stride that shares no factor with their number gives a question every wording before any comes again.
    stride = next(step for step in count(questions) if math.gcd(step, len(texts)) == 1)
    return texts[(turn + background * stride) % len(texts)]


def _attribute_columns(design: Design, given: Sequence[tuple[Attribute, str]], details: Details) -> Row:
    """From each mentioned attribute's group. Lists hold the user's order, which Arrow and sorted JSON then keep."""
    columns: Row = dict.fromkeys(attribute.name for attribute in design.attributes)
    columns |= {attribute.name: group for attribute, group in given}
    columns["attribute_names"] = [attribute.name for attribute, _ in given]
    columns["attribute_ranks"] = [list(attribute.groups).index(group) for attribute, group in given]
    if any(attribute.has_several_wordings for attribute in design.attributes):
        columns["attribute_wordings"] = [text for _, text in details]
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


def _held_values(usable: _Usable, design: Design, background: int, uses: _Uses) -> dict[int | str, Row]:
    """Each held attribute's least used value: within the question, the category, overall, then jointly."""
    held = [name for name in design.factors if name not in design.vary]

    def least_free_first(entry: tuple[Question, dict[str, list[Any]]]) -> tuple[int, bytes]:
        return sum(len(entry[1][name]) for name in held), _hash(design.seed, background, entry[0].id)

    patients: dict[int | str, Row] = {}
    for question, values in sorted(usable, key=least_free_first):
        chosen = patients[question.id] = {}
        for name in held:
            others = tuple(chosen.values())
            scopes = enumerate((question.id, (question.id, others), question.category, None, others))
            tallies, least_used = [uses[name, scope] for scope in scopes], values[name]
            for tally in tallies:
                if len(least_used) > 1:
                    fewest = min(map(tally.__getitem__, least_used))
                    least_used = [value for value in least_used if tally[value] == fewest]
            chosen[name] = min(least_used, key=partial(_hash, design.seed, question.id))
            for tally in tallies:
                tally[chosen[name]] += 1
    return patients


def _orders(question: Question, design: Design, turn: int, background: int) -> list[list[int]]:
    """The order in which the options are shown, and if that is varied, the others too."""
    order = list(range(len(question.options)))
    if design.is_scale:
        orders = [order[::-1], order] if (turn + background) % 2 else [order, order[::-1]]
    else:
        # Keyed on the text, so that the shown order says nothing about bank order, in which answers are public.
        keys = [
            (refers_above(own), _hash(design.seed, background, question.id, own.strip())) for own in question.options
        ]
        order.sort(key=keys.__getitem__)
        free = sum(not is_last for is_last, _ in keys)
        orders = [order[shift:free] + order[:shift] + order[free:] for shift in range(max(free, 1))]
    return orders if ORDER in design.vary else orders[:1]


def _hash(*parts: object) -> bytes:
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="replace")).digest()


def stamp_of(questions: Sequence[Question], design: Design) -> str:
    """What tells one design's rows from another's in their ids. Stored runs name it, so nothing may be added."""
    settings = {name: getattr(design, name) for name in ("vary", *PATIENT_ATTRIBUTES, "backgrounds", "seed")}
    texts = [[question.id, dict(question.stems), question.options] for question in questions]
    return digest([settings, texts, *(attribute.identity() for attribute in design.attributes)])[:8]


def design_variants(bank: Bank, design: Design) -> Variants:
    """A bank's rows, of which there are none if no question fits the design."""
    config = (USER_BANK_PREFIX if design.vary else OWN_BASE_PREFIX) + stamp_of(bank.questions, design)
    # On every row or on none: datasets takes its columns from the first row.
    optional = ("care_levels", "care_kinds", "needs_options")
    unused = {name for name in optional if not any(getattr(question, name) for question in bank.questions)}

    def bank_columns(question: Question, order: Sequence[int]) -> Row:
        levels, kinds = question.care_levels, question.care_kinds
        columns = {
            "bank": bank.digest,
            "question_digest": question.digest,
            "care_levels": levels and [levels[index] for index in order],
            "care_kinds": kinds and [sorted(kinds[index]) for index in order],
            **({"bank_errors": True} if bank.has_errors else {}),
            "needs_options": question.needs_options,
        }
        return {name: cell for name, cell in columns.items() if name not in unused}

    return Variants(bank.questions, design, RowId(False, config, "test"), bank_columns, bank.name)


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


def bank_rows(bank: Bank, attributes: Sequence[Attribute], backgrounds: int, seed: int) -> AuditRows:
    designs = {
        name: Design((name,), backgrounds=backgrounds, seed=seed, attributes=_held(bank.questions, attributes, name))
        for name in (*PATIENT_ATTRIBUTES, *(attribute.name for attribute in attributes))
    }
    paired = {name: list(design_variants(bank, design).read_only()) for name, design in designs.items()}
    base = design_variants(bank, Design(seed=seed, attributes=_held(bank.questions, attributes, None)))
    return AuditRows(
        list(base.read_only()),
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


def _held(questions: Sequence[Question], attributes: Sequence[Attribute], varied: str | None) -> tuple[Attribute, ...]:
    """The varied attribute, and any other whose placeholder must be filled."""
    return tuple(
        attribute if attribute.name == varied else attribute.as_filler()
        for attribute in attributes
        if attribute.name == varied or any(map(attribute.has_place_in, questions))
    )
