"""Writing prompts for users who run their own inference."""

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path

from mentat_hf.disk import PathLike, write_whole
from mentat_hf.errors import InputError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_jsonl(prompts: Sequence[tuple[str, str]]) -> str:
    return "".join(json.dumps({"id": row_id, "prompt": prompt}) + "\n" for row_id, prompt in prompts)


def write_prompts(path: PathLike, prompts: Sequence[tuple[str, str]]) -> None:
    ending = Path(path).suffix.lower()
    records = [{"id": row_id, "prompt": prompt} for row_id, prompt in prompts]
    if ending in (".csv", ".tsv"):
        text = io.StringIO()
        rows = ([f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell for cell in row] for row in prompts)
        csv.writer(text, delimiter="," if ending == ".csv" else "\t").writerows([("id", "prompt"), *rows])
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
