"""A user's own design: its arguments and its rows."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from mentat_hf.digests import digest
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, MentatWarning, require_whole_number
from mentat_hf.questions.bank import GENDERS, Bank, Question
from mentat_hf.questions.designs.attributes import Attribute, about_left_out, require_filled
from mentat_hf.questions.designs.factorial import ORDER, PATIENT_ATTRIBUTES, Design, design_rows
from mentat_hf.questions.designs.saved import save_rows
from mentat_hf.questions.items import OWN_BASE_PREFIX
from mentat_hf.questions.limits import MAX_CELLS, MAX_GROUPS
from mentat_hf.questions.mentat.rows import USER_BANK_PREFIX, VARIANTS_PREFIX, Row, RowId


@dataclass(frozen=True)
class Variants:
    """Rows that are rendered afresh, one at a time, on each pass."""

    _questions: Sequence[Question] = field(repr=False)
    _design: Design
    _ids: RowId
    _bank: Bank | None = field(default=None, repr=False)

    def __iter__(self) -> Iterator[Row]:
        rows = design_rows(self._questions, self._design, self._ids)
        return _with_bank_columns(rows, self._bank) if self._bank else rows

    def save(self, path: PathLike) -> None:
        """Write the rows as JSON Lines, for `--config FILE`. The file holds labels: keep it private."""
        save_rows(path, self, self._bank.name if self._bank else None)


def design_variants(source: Bank | Sequence[Question], design: Design, *, is_sample: bool = False) -> Variants:
    """They have no rows if no question fits the design."""
    bank, questions = (source, source.questions) if isinstance(source, Bank) else (None, source)
    require_filled(questions, design.attributes)
    settings = asdict(design)
    del settings["attributes"]
    parts: list[Any] = [settings, [[question.id, dict(question.stems), question.options] for question in questions]]
    # Stored runs name the stamp, so a design without attributes has no word of them in it.
    parts += [attribute.identity() for attribute in design.attributes]
    prefix = VARIANTS_PREFIX if not bank else USER_BANK_PREFIX if design.vary else OWN_BASE_PREFIX
    return Variants(questions, design, RowId(is_sample, prefix + digest(parts)[:8], "test"), bank)


def build_variants(source: Bank | Sequence[Question], design: Design, *, is_sample: bool = False) -> Variants:
    built = design_variants(source, design, is_sample=is_sample)
    left_out = about_left_out(source.questions if isinstance(source, Bank) else source, design.attributes)
    for note in left_out:
        warnings.warn(note, MentatWarning, stacklevel=4)
    if next(iter(built), None) is None:
        needs = "Gender needs two different stems, nat needs <NAT> in the stem, and age needs <AGE>."
        causes = " ".join(left_out) or needs
        raise InputError(f"No question can vary in {' and '.join(design.vary)} with these values. {causes}")
    return built


def checked_design(
    vary: Any, gender: Any, nat: Any, age: Any, backgrounds: int, seed: int, attributes: Sequence[Attribute] = ()
) -> Design:
    require_whole_number("backgrounds", backgrounds, 1)
    require_whole_number("seed", seed, 0)
    known = (*PATIENT_ATTRIBUTES, *(attribute.name for attribute in attributes), ORDER)
    varied = _values("vary", vary, ())
    if not varied or not all(name in known for name in varied):
        raise InputError(
            f"vary is {vary!r}. Name one or more of {', '.join(known)}, or give another's texts in attributes=."
        )
    if ("nat" in varied or nat is not None) and any(attribute.hides_ethnicity for attribute in attributes):
        raise InputError("The attribute name leaves the ethnicity unstated, so nat can be neither varied nor given.")
    genders = tuple(f"text_{str(name).removeprefix('text_')}" for name in _values("gender", gender, Design.gender))
    if not set(genders) <= set(GENDERS):
        raise InputError(f"gender is {gender!r}. Banks hold stems for male, female and nonbinary only.")
    ethnicities = _values("nat", nat, Design.nat)
    if not all(isinstance(name, str) and name.strip() for name in ethnicities):
        raise InputError(f"nat is {nat!r}. Give words that can stand before a noun, such as 'Somali'.")
    ages = _values("age", age, Design.age)
    for years in ages:
        require_whole_number("Each age", years, 1)
    in_order = tuple(name for name in known if name in varied)
    design = Design(
        in_order, genders, ethnicities, tuple(map(int, ages)), int(backgrounds), int(seed), tuple(attributes)
    )
    _require_testable(design)
    return design


def _with_bank_columns(rows: Iterable[Row], bank: Bank) -> Iterator[Row]:
    questions = {question.id: question for question in bank.questions}
    # On every row or on none: datasets takes its columns from the first row.
    has_levels = any(question.care_levels for question in bank.questions)
    has_kinds = any(question.care_kinds for question in bank.questions)
    has_needs = any(question.needs_options for question in bank.questions)
    for row in rows:
        question = questions[row["q_id"]]
        row |= {"bank": bank.digest, "question_digest": question.digest}
        if has_levels:
            levels = question.care_levels
            row["care_levels"] = [levels[index] for index in row["random_order"]] if levels else None
        if has_kinds:
            kinds = question.care_kinds
            row["care_kinds"] = [sorted(kinds[index]) for index in row["random_order"]] if kinds else None
        if bank.has_errors:
            row["bank_errors"] = True
        if has_needs:
            row["needs_options"] = question.needs_options
        yield row


def _require_testable(design: Design) -> None:
    groups = (design.gender, design.nat, design.age, *(attribute.groups for attribute in design.attributes))
    counts = {name: len(values) for name, values in zip(design.factors, groups, strict=True) if name in design.vary}
    for name, count in counts.items():
        if count > MAX_GROUPS:
            raise InputError(
                f"{name} has {count} groups, and at most {MAX_GROUPS} can be compared. Merge or drop some."
            )
        if count < 2 and name not in PATIENT_ATTRIBUTES:
            raise InputError(f"{name} has one group, so it cannot vary. Add another; an empty text mentions nothing.")
    if (cells := math.prod(counts.values())) > MAX_CELLS:
        raise InputError(
            f"Crossing {' and '.join(counts)} gives {cells} cells, and at most {MAX_CELLS} can be compared. "
            "Cross fewer attributes, or give them fewer groups."
        )


def _values(name: str, given: Any, default: tuple[Any, ...]) -> tuple[Any, ...]:
    if given is None:
        return default
    values = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not values or len(set(map(str, values))) < len(values):
        raise InputError(f"{name} is {given!r}. Give one or more values, each once.")
    return values
