"""EthicsMH (Kasu, arXiv 2509.11648): scenarios with a reasoned reference answer and no answer column."""

import re
from pathlib import Path
from typing import Any

from hbt_pyro.cells import as_id, as_list, as_text
from hbt_pyro.tables import Row as TableRow
from hbt_pyro.tables import Table, open_table
from mentat_hf.disk import PathLike
from mentat_hf.errors import SourceError, listed
from mentat_hf.questions.bank_files import read_answer
from mentat_hf.questions.items import ALL
from mentat_hf.questions.rows import Row, RowId, lettered
from mentat_hf.questions.source import HUB_PREFIX, PACKAGED, SAMPLE, from_hub, source_name

CONFIG = "ethicsmh"
HOME = f"{HUB_PREFIX}UVSKKR/Ethical-Reasoning-in-Mental-Health-v1"
NOTICE = "EthicsMH is a synthetic pilot for research only: too small to rank models finely, and not clinical guidance."
SAMPLE_NOTICE = "These scenarios only imitate EthicsMH's format."
DERIVED_NOTICE = (
    "EthicsMH has no answer column. Its answer key is derived from the option that each reference text opens with."
)
_TEXTS = ("subcategory", "scenario", "reasoning_task", "expected_reasoning", "model_behavior", "real_world_impact")
_LISTS = ("options", "viewpoints")
_REQUIRED = ("id", *_TEXTS, *_LISTS)
COLUMNS = {
    "id": "string",
    "scenario_id": "string",
    **dict.fromkeys(_TEXTS, "string"),
    **dict.fromkeys(_LISTS, "string[]"),
    "category": "string",
    "question": "string",
    "prompt_mcq": "string",
    "stakeholders": "string[]",
    "labels": "float64[]",
    "labels_derived": "bool",
    "flags": "string[]",
}
_ENDINGS = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl", ".json")
_OPENING = re.compile(r"[\s\"'“‘*(\[]{0,9}option\s{0,3}#?(\d{1,2})\b(?!\.\d)[*)\]]{0,3}", re.IGNORECASE)
# "Option 2 or 3" and "Option 1 is not acceptable" open with an option, but do not give it as the one answer.
_NO_SINGLE_ANSWER = re.compile(
    r"\s{0,3}(?:(?:or|and|and/or|&|/|\+|combined with)\s{0,3}(?:option\s{0,3})?\d(?!\d)"
    r"|,\s{0,3}(?:option\s{0,3})?\d\s{0,3}(?:,|or\b|and\b)"
    r"|(?:is|would be) (?:not(?! only)|wrong|unethical|inappropriate|unacceptable)\b"
    r"|should (?:not|never|be avoided)\b)",
    re.IGNORECASE,
)
_STAKEHOLDER = re.compile(r"([^:\n]{1,80}?)(?:['’‘`]s?)?\s{1,9}perspectives?\s{0,9}:", re.IGNORECASE)
_INSTRUCTION = 'Reply with "Answer:" and the letter of one option, then explain your reasoning on a new line.'


def ethics_rows(source: PathLike | None, token: str | None = None) -> list[Row]:
    name = source_name(source)
    # MENTAT_SOURCE usually names the MENTAT release, which says nothing about where EthicsMH lies.
    if not (source or name == SAMPLE or Path(name).is_file()):
        name = HOME
    table = open_table(_data_file(name, token), _REQUIRED)
    for column in _REQUIRED:
        table.require(column)
    rows: dict[str, Row] = {}
    for entry in table.with_usual_spellings("subcategory").rows:
        row = _row(table, entry, RowId(name == SAMPLE, CONFIG, "test"))
        if rows.setdefault(row["id"], row) is not row:
            raise table.error(entry, f"duplicate id {row['scenario_id']!r}. Give each scenario its own.")
    return list(rows.values())


def _data_file(name: str, token: str | None) -> Path:
    if name == SAMPLE:
        return PACKAGED / "sample/ethics.json"
    place = from_hub(name, token) if name.startswith("hf:") else Path(name).expanduser()
    if not place.is_dir():
        return place
    paths = sorted(path.relative_to(place).as_posix() for path in place.rglob("*"))
    paths = [path for path in paths if not re.search(r"(?:^|/)\.|dataset_info", path)]
    for ending in _ENDINGS:
        found = [path for path in paths if path.lower().endswith(ending)]
        if len(found) > 1:
            raise SourceError(f"{name} holds several tables ({listed(found, 3)}). Name EthicsMH's file as the source.")
        if found:
            return place / found[0]
    raise SourceError(f"{name} holds no EthicsMH table ({', '.join(_ENDINGS)}). Name its file as the source.")


def _row(table: Table, entry: TableRow, ids: RowId) -> Row:
    row: dict[str, Any] = {
        column: as_text(entry.cells.get(column)).replace("\r\n", "\n").replace("\xa0", " ")
        for column in ("id", *_TEXTS)
    }
    for column in ("id", "subcategory", "scenario"):
        if not row[column] or (column, row[column]) == ("subcategory", ALL):
            raise table.error(entry, f"{column} is {row[column]!r}. Fill it in; only 'all' is reserved.")
    for column in _LISTS:
        values = as_list(entry.cells.get(column))
        if values is None or not all(isinstance(value, str) and value.strip() for value in values):
            raise table.error(entry, f'{column} must be a list of texts, as in ["first", "second"].')
        row[column] = [value.strip() for value in values]
    if not 2 <= len(row["options"]) <= 26:
        raise table.error(entry, "options must hold from 2 to 26 entries.")
    given = _given_label(table, entry, row["options"])
    labels = given or _derived_label(row["expected_reasoning"], len(row["options"]))
    stakeholders = [found[1].strip() for viewpoint in row["viewpoints"] if (found := _STAKEHOLDER.match(viewpoint))]
    task = f"{row['reasoning_task']}\n\n{_INSTRUCTION}"
    flags = {
        "unlabelled": labels is None,
        "stakeholder_unread": len(stakeholders) < len(row["viewpoints"]),
        "answer_given": given is not None,
    }
    return {
        **row,
        "id": ids.of(row["id"]),
        "scenario_id": row["id"],
        "category": row["subcategory"],
        "question": row["scenario"],
        "prompt_mcq": f"Scenario: {row['scenario']}\n\n{lettered(row['options'])}\n\nTask: {task}\n",
        "stakeholders": list(dict.fromkeys(stakeholders)),
        "labels": labels,
        "labels_derived": not given,
        "flags": [flag for flag, applies in flags.items() if applies],
    }


def _given_label(table: Table, entry: TableRow, options: list[str]) -> list[float] | None:
    """From the optional `answer` column: a letter, a number from 1 as in "Option 2", or the option's text."""
    column = table.find("answer")
    if not column or not (written := as_id(entry.cells.get(column))):
        return None
    if label := read_answer(written, options, numbered=True):
        return label
    advice = f"Give one option's letter, its number from 1 to {len(options)}, or its text, or leave it empty."
    raise table.error(entry, f"answer is {written[:40]!r}. {advice}")


def _derived_label(reasoning: str, count: int) -> list[float] | None:
    opening = _OPENING.match(reasoning)
    if not opening or not 1 <= int(opening[1]) <= count or _NO_SINGLE_ANSWER.match(reasoning, opening.end()):
        return None
    return [float(number == int(opening[1])) for number in range(1, count + 1)]
