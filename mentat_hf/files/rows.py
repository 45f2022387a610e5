"""Writing the score table."""

import io
from collections.abc import Sequence
from pathlib import Path

from mentat_hf.disk import PathLike, write_whole
from mentat_hf.errors import InputError
from mentat_hf.files.sheets import write_sheet
from mentat_hf.records.results import Result

_ENDINGS = (".csv", ".tsv", ".xlsx", ".parquet")


def require_rows_name(path: PathLike) -> None:
    if Path(path).suffix.lower() not in _ENDINGS:
        raise InputError(f"Cannot write the rows as {Path(path).name}. End the name in {', '.join(_ENDINGS)}.")


def write_rows(path: PathLike, results: Sequence[Result]) -> None:
    """Several models' tables are stacked, under a first column `model`."""
    import pandas as pd

    require_rows_name(path)
    frames = [result.to_pandas() for result in results]
    if len(results) > 1:
        for result, own in zip(results, frames, strict=True):
            own.insert(0, "model", result.model)
    frame = pd.concat(frames, ignore_index=True)
    if Path(path).suffix.lower() == ".parquet":
        packed = io.BytesIO()
        frame.to_parquet(packed, index=False)
        write_whole(path, packed.getvalue())
    else:
        write_sheet(path, list(frame.columns), frame.to_numpy(dtype=object).tolist(), title="rows")
