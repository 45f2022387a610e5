"""Writing prompts for users who run their own inference."""

import csv
import io
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import hbt_pyro
from mentat_hf.disk import PathLike, write_whole
from mentat_hf.errors import InputError
from mentat_hf.files.sheets import as_cell
from mentat_hf.tables import read_bytes, read_table

_COLUMNS, _OPTIONAL_COLUMNS = {"id", "prompt"}, {"sample", "system"}
Record = dict[str, str | int]


def prompt_records(prompts: Sequence[tuple[str, str]], system: str | None = None, samples: int = 1) -> list[Record]:
    numbers: list[Record] = [{"sample": sample} for sample in range(samples)] if samples > 1 else [{}]
    shared: Record = {"system": system} if system else {}
    return [{"id": row_id, **number, **shared, "prompt": prompt} for row_id, prompt in prompts for number in numbers]


def as_jsonl(records: Sequence[Record]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def _require_replaceable(path: Path) -> None:
    """People add their predictions to the prompts file, and writing it again must not lose them."""
    if path.is_file() and path.stat().st_size:
        with suppress(hbt_pyro.InputError):
            if set(read_table(str(path), read_bytes(path), _COLUMNS).columns) - _OPTIONAL_COLUMNS == _COLUMNS:
                return
        raise InputError(f"{path} holds more than prompts, and was left as it is. Choose another name, or delete it.")


def write_prompts(
    path: PathLike, prompts: Sequence[tuple[str, str]], system: str | None = None, samples: int = 1
) -> None:
    _require_replaceable(Path(path))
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
