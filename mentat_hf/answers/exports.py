"""The tables that we write for users' own tools: prompts, and the score table."""

import csv
import io
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from mentat_hf.disk import PathLike, write_whole
from mentat_hf.errors import InputError
from mentat_hf.outputs import Replaceable, require_safe_output
from mentat_hf.results import Result
from mentat_hf.sheets import as_cell, write_sheet
from mentat_hf.tables import read_bytes, read_table

if TYPE_CHECKING:
    import pandas as pd

SCORE_TABLE_COLUMNS = {"status", "top_option"}
"""Those by which it is known."""
_ENDINGS = (".csv", ".tsv", ".xlsx", ".parquet")
_COLUMNS, _OPTIONAL_COLUMNS = {"id", "prompt"}, {"sample", "system"}
Record = dict[str, str | int]


def prompt_records(prompts: Sequence[tuple[str, str]], system: str | None = None, samples: int = 1) -> list[Record]:
    numbers: list[Record] = [{"sample": sample} for sample in range(samples)] if samples > 1 else [{}]
    shared: Record = {"system": system} if system else {}
    return [{"id": row_id, **number, **shared, "prompt": prompt} for row_id, prompt in prompts for number in numbers]


def as_jsonl(records: Sequence[Record]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def write_prompts(
    path: PathLike, prompts: Sequence[tuple[str, str]], system: str | None = None, samples: int = 1
) -> None:
    refusal = "holds more than prompts, and was left as it is. Choose another name, or delete it."
    require_safe_output(path, replaces=Replaceable(_holds_only_prompts, refusal))
    ending, records = Path(path).suffix.lower(), prompt_records(prompts, system, samples)
    if ending in (".csv", ".tsv"):
        text = io.StringIO()
        rows = ([as_cell(str(cell)) for cell in record.values()] for record in records)
        csv.writer(text, delimiter="," if ending == ".csv" else "\t").writerows([list(records[0]), *rows])
        write_whole(path, text.getvalue())
    elif ending == ".parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        packed = io.BytesIO()
        pq.write_table(pa.Table.from_pylist(records), packed)
        write_whole(path, packed.getvalue())
    elif ending in (".jsonl", ".json", ""):
        write_whole(path, json.dumps(records, indent=1) if ending == ".json" else as_jsonl(records))
    else:
        raise InputError(f"Cannot write prompts as {ending}. End the name in .jsonl, .json, .csv, .tsv or .parquet.")


def require_rows_name(path: PathLike | None, *needed: object) -> None:
    if not path:
        return
    if Path(path).suffix.lower() not in _ENDINGS:
        require_safe_output(path, *needed)  # The graver fault is named first.
        raise InputError(f"Cannot write the rows as {Path(path).name}. End the name in {', '.join(_ENDINGS)}.")
    refusal = "exists, and cannot be read as earlier rows. Choose another name, or delete it."
    require_safe_output(path, *needed, replaces=Replaceable(_holds_rows, refusal))


def write_rows(path: PathLike, results: Sequence[Result]) -> None:
    """Several models' tables are stacked, under a first column `model`."""
    import pandas as pd

    frames = [result.to_pandas() for result in results]
    if len(results) > 1:
        for result, frame in zip(results, frames, strict=True):
            frame.insert(0, "model", result.model)
    frame = pd.concat(frames, ignore_index=True)
    ending = Path(path).suffix.lower()
    if ending == ".parquet":
        write_whole(path, frame.to_parquet(index=False))
    elif ending == ".xlsx":
        write_sheet(path, list(frame.columns), frame.to_numpy(dtype=object).tolist(), title="rows")
    else:
        write_whole(path, as_csv(frame, "," if ending == ".csv" else "\t"))


def as_csv(frame: "pd.DataFrame", separator: str = ",") -> str:
    """For scripts, so with no byte-order mark. Text stays text if a spreadsheet opens it."""
    safe = frame.map(lambda cell: as_cell(cell) if isinstance(cell, str) else cell).rename(columns=as_cell)
    return str(safe.to_csv(index=False, sep=separator, lineterminator="\r\n"))


def _holds_only_prompts(path: Path) -> bool:
    """People add their predictions to the prompts file, and writing it again must not lose them."""
    return _columns_of(path, _COLUMNS) - _OPTIONAL_COLUMNS == _COLUMNS


def _holds_rows(path: Path) -> bool:
    """A bank, predictions and a review sheet have the same endings, and are somebody's work."""
    return _columns_of(path, SCORE_TABLE_COLUMNS) >= SCORE_TABLE_COLUMNS


def _columns_of(path: Path, expected: set[str]) -> set[str]:
    """Empty if it is no table."""
    with suppress(InputError):
        return set(read_table(str(path), read_bytes(path), expected).columns)
    return set()
