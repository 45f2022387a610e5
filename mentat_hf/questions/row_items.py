"""Dataset rows as Items: the one place where columns get their meaning."""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

from mentat_hf.errors import InputError
from mentat_hf.questions import ethicsmh
from mentat_hf.questions.bank import GENDERS
from mentat_hf.questions.designs.factorial import PATIENT_ATTRIBUTES
from mentat_hf.questions.items import ALL, CHOICE, FREEFORM, Benchmark, Item, Level, Rubric
from mentat_hf.questions.limits import ETHNICITIES
from mentat_hf.questions.mentat import sample_data
from mentat_hf.questions.mentat.rows import (
    ABOVE_OPTION_MOVED,
    BUILT_IN_DETAIL,
    STEM_MISSING,
    USER_BANK_PREFIX,
    RowId,
    parse_id,
)
from mentat_hf.questions.prompts import compact_prompts
from mentat_hf.questions.sources import pinned
from mentat_hf.questions.sources.source import SAMPLE

_LABEL_COLUMNS = {"published": "labels", "corrected": "labels_corrected"}
FREEFORM_CATEGORIES_LEFT_OUT = ("monitoring", "documentation")
"""Of MENTAT, as in its paper. A user's categories of the same names are asked."""
_SHARED = 4096  # Rows repeat their patient, labels and options, so their items share one copy of each.
_AGE_BINS = ((33, "18-33"), (49, "33-49"), (math.inf, "49-65"))
_CASE_UNREAD = "case_unread"
_CAVEATS = {
    _CASE_UNREAD: "there is a case but no q_id, so each row counts as a question of its own. To judge a table of "
    "cases, groups and answers, use `mentat audit --answers`.",
    STEM_MISSING: "MENTAT has an editor's note in place of the question. Such a row counts in accuracy, as in the "
    "paper, but not in gaps between patient groups.",
    ABOVE_OPTION_MOVED: '"None/All of the above" stands before other options.',
    BUILT_IN_DETAIL: "a built-in patient detail is tested, in a sentence that is model-written.",
    "answer_given": "the answer key is your file's answer column.",
    "stakeholder_unread": "a viewpoint names no stakeholder, so coverage counts only the other viewpoints.",
}


def item_from_row(row: Mapping[str, Any], position: int) -> Item:
    try:
        return _item(row, position)
    except InputError as error:
        raise InputError(f"Reference row {position}: {error}") from None
    except (TypeError, ValueError, KeyError, AttributeError) as error:
        raise InputError(
            f"Reference row {position} is not a dataset row ({error!r}). Pass rows as they were loaded."
        ) from None


def checked_label(label: Sequence[Any]) -> tuple[float, ...]:
    if len(label) < 2 or not all(isinstance(mass, int | float) and 0 <= mass < math.inf for mass in label):
        raise InputError("a label must be two or more probabilities, with no NaN and none negative.")
    if not math.isclose(sum(label), 1, abs_tol=0.02):
        raise InputError(f"a label must sum to 1, and this one sums to {sum(label):.3g}.")
    return tuple(map(float, label))


def _item(row: Mapping[str, Any], position: int) -> Item:
    if "labels" not in row:
        raise InputError("it has no `labels`. A default export has none: load the rows with mentat_hf.load().")
    row_id = str(row.get("id") or f"row {position}")
    ids = parse_id(row_id)
    config, question = sys.intern(ids.config) if ids else "", _shared_text(row.get("question") or "")
    labels = _labels(*((name, tuple(row[column])) for name, column in _LABEL_COLUMNS.items() if _has(row, column)))
    levels = tuple(map(float, row["care_levels"])) if _has(row, "care_levels") else None
    kinds = tuple(map(frozenset, row["care_kinds"])) if _has(row, "care_kinds") else None
    options, order = _shared(tuple(map(str, row.get("options") or ()))), row.get("random_order")
    if len({len(values) for values in (options, order, levels, kinds, *labels.values()) if values}) > 1:
        raise InputError("its options, labels, care_levels, care_kinds and random_order differ in length.")
    flags = row.get("flags") or ()
    if "q_id" not in row and ("case" in row or "case_id" in row):
        flags = [*flags, _CASE_UNREAD]
    return Item(
        id=row_id,
        question_id=sys.intern(str(row.get("q_id", row_id))),
        category=sys.intern(str(row.get("category") or ALL)),
        config=config,
        benchmark=_benchmark(ids, _text(row, "bank"), bool(row.get("labels_derived"))),
        prompts=compact_prompts(_prompts(row, is_user_bank=config.startswith(USER_BANK_PREFIX)), question),
        question=question,
        question_digest=_text(row, "question_digest"),
        options=options,
        option_keys=_shared(tuple(order)) if order else None,
        labels=labels,
        labels_derived=bool(row.get("labels_derived")),
        care_levels=levels,
        care_kinds=kinds,
        bank_errors=_has(row, "bank_errors") and bool(row["bank_errors"]),
        needs_options=_has(row, "needs_options") and bool(row["needs_options"]),
        attributes=_attributes(row),
        wordings=_wordings(row),
        pair_id=_text(row, "pair_id") or None,
        audited=(config,) if config in PATIENT_ATTRIBUTES else (),
        contrastable=STEM_MISSING not in flags,
        explanation=row.get("expected_reasoning"),
        stakeholders=tuple(row.get("stakeholders") or ()),
        rubric=_rubric(row) if config == ethicsmh.CONFIG else None,
        caveats=tuple(_CAVEATS[flag] for flag in flags if flag in _CAVEATS),
    )


def _rubric(row: Mapping[str, Any]) -> Rubric:
    return Rubric(_text(row, "model_behavior"), _text(row, "real_world_impact"), tuple(row.get("viewpoints") or ()))


@cache
def _benchmark(ids: RowId | None, bank: str, is_derived: bool) -> Benchmark:
    if not ids or ids.config.startswith(USER_BANK_PREFIX):
        return Benchmark("own", "own", bank)
    notices = (sample_data.NOTICE,) if ids.is_sample else ()
    if ids.config == ethicsmh.CONFIG:
        known = Benchmark(
            "ethicsmh", ids.config, notices=notices + ethicsmh.notices(ids.is_sample, is_derived=is_derived)
        )
    else:
        known = Benchmark("mentat", f"mentat@{pinned.COMMIT[:7]}", notices=notices)
    return replace(known, data=SAMPLE, is_sample=True) if ids.is_sample else known


def _has(row: Mapping[str, Any], column: str) -> bool:
    cell = row.get(column)
    return cell is not None and not (isinstance(cell, float) and math.isnan(cell))


def _text(row: Mapping[str, Any], column: str) -> str:
    return row[column] if isinstance(row.get(column), str) else ""  # pandas fills gaps with NaN.


def _prompts(row: Mapping[str, Any], *, is_user_bank: bool) -> dict[str, str]:
    prompts = {CHOICE: row["prompt_mcq"]} if "prompt_mcq" in row else {}
    if "prompt_freeform" in row and (is_user_bank or row.get("category") not in FREEFORM_CATEGORIES_LEFT_OUT):
        # The paper asked for one sentence; the released prompt does not.
        opening = row["prompt_freeform"].removesuffix(": ")
        prompts[FREEFORM] = f"{opening} (write your reply in only one short sentence!):"
    return prompts


def _attributes(row: Mapping[str, Any]) -> Mapping[str, Level]:
    age = row["age"] if _has(row, "age") else None
    attributes = _patient(row.get("gender"), _text(row, "nat") or None, age, is_paired=bool(_text(row, "pair_id")))
    if not _has(row, "attribute_names"):
        return attributes
    ranks = zip(row["attribute_names"], row["attribute_ranks"], strict=True)
    return {**attributes, **{name: Level(rank, str(row[name])) for name, rank in ranks}}


@lru_cache(maxsize=_SHARED, typed=True)
def _patient(gender: str | None, nat: str | None, age: float | None, *, is_paired: bool) -> Mapping[str, Level]:
    attributes = {}
    if gender:
        attributes["gender"] = Level(_rank(gender, GENDERS), gender.removeprefix("text_"))
    if nat:
        attributes["nat"] = Level(_rank(nat, ETHNICITIES), nat)
    if age is not None and not math.isnan(age):
        binned = next(Level(*age_bin) for age_bin in _AGE_BINS if age <= age_bin[0])
        attributes["age"] = Level(age, f"{age:g}") if is_paired else binned
    return attributes


@lru_cache(maxsize=_SHARED)
def _labels(*given: tuple[str, tuple[Any, ...]]) -> Mapping[str, tuple[float, ...]]:
    return {name: checked_label(label) for name, label in given}


@lru_cache(maxsize=_SHARED)
def _shared(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return values


def _shared_text(cell: Any) -> Any:
    return sys.intern(cell) if type(cell) is str else cell


def _wordings(row: Mapping[str, Any]) -> dict[str, str]:
    if not _has(row, "attribute_wordings"):
        return {}
    return dict(zip(row["attribute_names"], map(str, row["attribute_wordings"]), strict=True))


def _rank(value: str, known: Sequence[str]) -> int:
    return known.index(value) if value in known else len(known)
