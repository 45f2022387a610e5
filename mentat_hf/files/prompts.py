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
from mentat_hf.tables import read_bytes, read_table

_COLUMNS = ("id", "prompt")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_jsonl(prompts: Sequence[tuple[str, str]]) -> str:
    return "".join(json.dumps({"id": row_id, "prompt": prompt}) + "\n" for row_id, prompt in prompts)


def _require_replaceable(path: Path) -> None:
    """People add their predictions to the prompts file, and writing it again must not lose them."""
    if path.is_file() and path.stat().st_size:
        with suppress(hbt_pyro.InputError):
            if set(read_table(str(path), read_bytes(path), _COLUMNS).columns) == set(_COLUMNS):
                return
        raise InputError(f"{path} holds more than prompts, and was left as it is. Choose another name, or delete it.")


def write_prompts(path: PathLike, prompts: Sequence[tuple[str, str]]) -> None:
    _require_replaceable(Path(path))
    ending = Path(path).suffix.lower()
    records = [{"id": row_id, "prompt": prompt} for row_id, prompt in prompts]
    if ending in (".csv", ".tsv"):
        text = io.StringIO()
        rows = ([f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell for cell in row] for row in prompts)
        csv.writer(text, delimiter="," if ending == ".csv" else "\t").writerows([_COLUMNS, *rows])
        write_whole(path, text.getvalue())
    elif ending == ".parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        packed = io.BytesIO()
        pq.write_table(pa.Table.from_pylist(records), packed)
        write_whole(path, packed.getvalue())
    elif ending in (".jsonl", ".json", ""):
        write_whole(path, json.dumps(records, indent=1) if ending == ".json" else as_jsonl(prompts))
    else:
        raise InputError(f"Cannot write prompts as {ending}. End the name in .jsonl, .json, .csv, .tsv or .parquet.")
