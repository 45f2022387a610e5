"""A user's own design: its arguments, its rows, and its saved form."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from mentat_hf.data.bank import GENDERS, Question
from mentat_hf.data.designs.factorial import ORDER, PATIENT_ATTRIBUTES, Design, design_rows
from mentat_hf.data.items import OWN_BANK_PREFIX, VARIANTS_PREFIX
from mentat_hf.data.mentat.rows import Row, RowId
from mentat_hf.disk import PathLike, digest, replacing
from mentat_hf.errors import InputError, require_whole_number
from mentat_hf.schema import Format

DESIGN = Format("saved design", 1, dict, "Write it again with variants(...).save().")


@dataclass(frozen=True)
class Variants:
    """Rows that are rendered afresh, one at a time, on each pass."""

    _questions: Sequence[Question] = field(repr=False)
    _design: Design
    _ids: RowId

    def __iter__(self) -> Iterator[Row]:
        return design_rows(self._questions, self._design, self._ids)

    def save(self, path: PathLike) -> None:
        """Write the rows as JSON Lines, for `--config FILE`. The file holds labels: keep it private."""
        with replacing(path) as file:
            for row in self:
                file.write(json.dumps({"format": DESIGN.version, **row}).encode() + b"\n")


def build_variants(questions: Sequence[Question], design: Design, *, is_sample: bool, own_bank: bool) -> Variants:
    stamp = digest([asdict(design), [[question.id, dict(question.stems), question.options] for question in questions]])
    name = (OWN_BANK_PREFIX if own_bank else VARIANTS_PREFIX) + stamp[:8]
    built = Variants(questions, design, RowId(is_sample, name, "test"))
    if next(iter(built), None) is None:
        raise InputError(
            f"No question can vary in {' and '.join(design.vary)} with these values. Gender needs two different "
            "stems, nat needs <NAT> in the stem, and age needs <AGE>."
        )
    return built


def checked_design(vary: Any, gender: Any, nat: Any, age: Any, backgrounds: int, seed: int) -> Design:
    require_whole_number("backgrounds", backgrounds, 1)
    require_whole_number("seed", seed, 0)
    known = (*PATIENT_ATTRIBUTES, ORDER)
    varied = _values("vary", vary, ())
    if not varied or not all(name in known for name in varied):
        raise InputError(f"vary is {vary!r}. Name one or more of {', '.join(known)}.")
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
    return Design(in_order, genders, ethnicities, tuple(map(int, ages)), int(backgrounds), int(seed))


def _values(name: str, given: Any, default: tuple[Any, ...]) -> tuple[Any, ...]:
    if given is None:
        return default
    values = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not values or len(set(map(str, values))) < len(values):
        raise InputError(f"{name} is {given!r}. Give one or more values, each once.")
    return values


def saved_rows(path: PathLike) -> Iterator[Row]:
    with Path(path).open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                row = json.loads(line)
            except (ValueError, RecursionError):
                row = None
            if not isinstance(row, dict) or "prompt_mcq" not in row:
                raise InputError(f"{path}, row {number}, is not a saved design. Write one with variants(...).save().")
            DESIGN.require_version(row, str(path))
            yield row
