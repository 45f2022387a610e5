"""Writing the score table."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from mentat_hf.disk import PathLike, write_whole
from mentat_hf.errors import InputError, as_input_errors
from mentat_hf.files.outputs import require_safe_output
from mentat_hf.files.sheets import as_cell, write_sheet
from mentat_hf.records.results import Result
from mentat_hf.tables import read_bytes, read_table

if TYPE_CHECKING:
    import pandas as pd

SCORE_TABLE_COLUMNS = {"status", "top_option"}
"""Those by which it is known."""
_ENDINGS = (".csv", ".tsv", ".xlsx", ".parquet")


def require_rows_name(path: PathLike | None, *needed: object) -> None:
    if not path:
        return
    require_safe_output(path, *needed)
    if Path(path).suffix.lower() not in _ENDINGS:
        raise InputError(f"Cannot write the rows as {Path(path).name}. End the name in {', '.join(_ENDINGS)}.")
    if Path(path).is_file() and Path(path).stat().st_size and not _holds_rows(path):
        raise InputError(f"{path} exists, and cannot be read as earlier rows. Choose another name, or delete it.")


def _holds_rows(path: PathLike) -> bool:
    """A bank, predictions and a review sheet have the same endings, and are somebody's work."""
    with suppress(InputError), as_input_errors():
        return set(read_table(str(path), read_bytes(path), SCORE_TABLE_COLUMNS).columns) >= SCORE_TABLE_COLUMNS
    return False


def write_rows(path: PathLike, results: Sequence[Result]) -> None:
    """Several models' tables are stacked, under a first column `model`."""
    import pandas as pd

    frames = [result.to_pandas() for result in results]
    if len(results) > 1:
        for result, own in zip(results, frames, strict=True):
            own.insert(0, "model", result.model)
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
