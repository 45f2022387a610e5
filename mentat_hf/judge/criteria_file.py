"""A user's own criteria for EthicsMH replies, from a table, YAML or JSON."""

import re
from pathlib import Path

from mentat_hf.answers.verdicts import Criterion
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.questions.mappings import read_mapping
from mentat_hf.stats.metrics import CUSTOM_PREFIX
from mentat_hf.tables import Table, as_text, read_bytes, read_table, table_from_records

_NAME, _QUESTION, _YES_IS = ("name", "key"), ("question", "criterion"), ("yes_is",)
_MOST_CRITERIA, _LONGEST_NAME, _LONGEST_QUESTION = 50, 60, 2000
_FORM = "Each criterion needs a name, a yes-or-no question about the reply, and yes_is: good or bad."


def read_criteria(path: PathLike) -> tuple[Criterion, ...]:
    criteria: dict[str, Criterion] = {}
    table = _table(path)
    if not 0 < len(table.rows) <= _MOST_CRITERIA:
        raise InputError(f"{path} holds {len(table.rows):,} criteria. Give from 1 to {_MOST_CRITERIA}. {_FORM}")
    for names in (_NAME, _QUESTION, _YES_IS):
        if not table.find(*names):
            raise InputError(f"{path} has no {names[0]}. {_FORM}")
    columns = [table.require(*names) for names in (_NAME, _QUESTION, _YES_IS)]
    for row in table.rows:
        name, question, yes_is = (" ".join(as_text(row.cells.get(column)).split()) for column in columns)
        key = CUSTOM_PREFIX + "_".join(re.findall(r"[^\W_]+", name.casefold()))
        if key == CUSTOM_PREFIX or len(name) > _LONGEST_NAME:
            raise table.error(row, f"the name must be a few words, of at most {_LONGEST_NAME} characters.")
        if not 0 < len(question) <= _LONGEST_QUESTION:
            raise table.error(row, f"{name!r} needs a question, of at most {_LONGEST_QUESTION:,} characters.")
        if yes_is.casefold() not in ("good", "bad"):
            raise table.error(row, f"yes_is is {yes_is[:40]!r} for {name!r}. Write good or bad.")
        if key in criteria:
            raise table.error(row, f"the name {name!r} is given twice. Keep one, or rename it.")
        criteria[key] = Criterion(key, name, question, is_failure=yes_is.casefold() == "bad")
    return tuple(criteria.values())


def _table(path: PathLike) -> Table:
    if Path(path).suffix.lower() not in (".json", ".yaml", ".yml"):
        return read_table(str(path), read_bytes(path), (*_NAME, *_QUESTION, *_YES_IS))
    given = read_mapping(path) or []
    if isinstance(given, dict) and all(isinstance(fields, dict) for fields in given.values()):
        given = [{"name": name, **fields} for name, fields in given.items()]
    if not isinstance(given, list) or not all(isinstance(fields, dict) for fields in given):
        raise InputError(f"{path} is not a list of criteria. {_FORM}")
    return table_from_records(str(path), enumerate(given, 1))
