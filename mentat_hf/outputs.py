"""The tables that we write, and the one guard that keeps any output off an input and off somebody's work."""

import csv
import io
import json
import math
import os
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hbt_pyro.cells import to_csv_text, to_xlsx_text
from hbt_pyro.tables import open_table
from mentat_hf.disk import PathLike, is_same_file, replacing, write_whole
from mentat_hf.errors import InputError
from mentat_hf.schema import StoredKind, header_kind

if TYPE_CHECKING:
    import pandas as pd

DESIGN_ENDING = ".design"
"""Of the rows that an audit keeps beside its run file. Not `.jsonl`, which a pattern for run files would match."""
SCORE_TABLE_COLUMNS = {"status", "top_option"}
"""Those by which it is known."""

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_LONGEST_XLSX_CELL = 32_767
_NARROWEST, _WIDEST = 10, 70
_CHARACTERS_IN_A_LINE, _POINTS_FOR_A_LINE, _TALLEST_ROW = 62, 15, 409

Rows = Iterable[Sequence[Any]]


@dataclass(frozen=True)
class Replaceable:
    """Which earlier file an output may take the place of."""

    accepts: Callable[[Path], bool]
    refusal: str
    """What is said of any other file, after its name."""
    accepts_empty: bool = True


def require_safe_output(
    output: PathLike | None,
    *needed: object,
    replaces: Replaceable | None = None,
    is_design: bool = False,
    is_survey: bool = False,
) -> None:
    """Call it before the work. `needed` is what else the command reads or writes: paths, or lists of them.

    A run file or a graded file is never replaced, and a survey only by a survey.
    Without `replaces`, any other file may be.
    """
    if not output:
        return
    path = Path(output)
    nearest = next(place for place in (path.absolute(), *path.absolute().parents) if place.exists())
    if path.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write {output}: it is a folder, or you lack permission. Choose another name.")
    if path.suffix == DESIGN_ENDING and not is_design:
        raise InputError(f"Cannot write {output}: that ending is kept for an audit's questions. Choose another name.")
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(100_000)
        kind = header_kind(head)
        if b"<title>Rating survey: " in head[:1000] and not is_survey:
            raise InputError(f"{output} is a survey, which goes out to raters. Choose another name.")
        if kind is StoredKind.RUN:
            raise InputError(f"{output} is a run file, and its replies would be lost. Choose another name.")
        if kind is StoredKind.GRADES:
            raise InputError(f"{output} is a graded file, and its verdicts would be lost. Choose another name.")
    given = (part for entry in needed for part in (entry if isinstance(entry, list | tuple) else [entry]))
    if any(isinstance(part, str | os.PathLike) and is_same_file(part, output) for part in given):
        raise InputError(f"Writing {output} would overwrite a file that this command needs. Choose another name.")
    if replaces:
        is_taken = path.is_file() and path.stat().st_size > 0 if replaces.accepts_empty else os.path.lexists(path)
        if is_taken and not replaces.accepts(path):
            raise InputError(f"{output} {replaces.refusal}")


def require_sheet_name(path: PathLike) -> None:
    _ending(path, ".xlsx", ".csv", ".tsv")


def require_rows_name(path: PathLike | None, *needed: object) -> None:
    """A bank, predictions and a review sheet have the same endings as a score table, and are somebody's work."""
    if path:
        refusal = "exists, and cannot be read as earlier rows. Choose another name, or delete it."
        rows = Replaceable(lambda earlier: _columns_of(earlier, SCORE_TABLE_COLUMNS) >= SCORE_TABLE_COLUMNS, refusal)
        require_safe_output(path, *needed, replaces=rows)
        _ending(path, ".csv", ".tsv", ".xlsx", ".parquet")


def write_rows(path: PathLike, results: Sequence[Any]) -> None:
    """Writes the score table of each `Result`. Several are stacked, under a first column `model`."""
    import pandas as pd

    frames = [result.to_pandas() for result in results]
    if len(results) > 1:
        for result, frame in zip(results, frames, strict=True):
            frame.insert(0, "model", result.model)
    frame = pd.concat(frames, ignore_index=True)
    ending = Path(path).suffix.lower()
    if ending == ".xlsx":
        write_sheet(path, list(frame.columns), frame.to_numpy(dtype=object).tolist(), title="rows")
    else:
        write_whole(path, frame.to_parquet(index=False) if ending == ".parquet" else as_csv(frame, _SEPARATORS[ending]))


def prompt_records(prompts: Sequence[tuple[str, str]], system: str | None, samples: int) -> list[dict[str, Any]]:
    numbers = [{"sample": sample} for sample in range(samples)] if samples > 1 else [{}]
    shared = {"system": system} if system else {}
    return [{"id": row_id, **number, **shared, "prompt": prompt} for row_id, prompt in prompts for number in numbers]


def write_prompts(
    path: PathLike, prompts: Sequence[tuple[str, str]], system: str | None = None, samples: int = 1
) -> None:
    """People add their predictions to the prompts file, so only one that holds nothing else is replaced."""
    columns = {"id", "prompt"}
    refusal = "holds more than prompts, and was left as it is. Choose another name, or delete it."
    unused = Replaceable(lambda earlier: _columns_of(earlier, columns) - {"sample", "system"} == columns, refusal)
    require_safe_output(path, replaces=unused)
    ending = _ending(path, ".jsonl", ".json", ".csv", ".tsv", ".parquet") if Path(path).suffix else ".jsonl"
    records = prompt_records(prompts, system, samples)
    if ending in _SEPARATORS:
        write_whole(path, _delimited([list(records[0]), *map(dict.values, records)], _SEPARATORS[ending]))
    elif ending == ".parquet":
        import pandas as pd

        write_whole(path, pd.DataFrame(records).to_parquet(index=False))
    else:
        write_whole(path, json.dumps(records, indent=1) if ending == ".json" else as_jsonl(records))


def as_jsonl(records: Iterable[Any]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def as_csv(frame: "pd.DataFrame", separator: str = ",") -> str:
    """A CSV text for scripts, so with no byte-order mark. Text stays text if a spreadsheet opens it."""
    return _delimited([frame.columns, *frame.to_numpy(dtype=object, na_value=None)], separator)


def write_sheet(
    path: PathLike,
    columns: Sequence[str],
    rows: Rows,
    *,
    help_rows: Rows = (),
    title: str = "Sheet1",
    is_for_paper: bool = False,
) -> None:
    """Writes xlsx, CSV or TSV for people. Text stays text, and our reader gets it back as it was.

    Only xlsx has room for `title`, the sheet's name, and for `help_rows`, which go on a second sheet.
    """
    ending = _ending(path, ".xlsx", ".csv", ".tsv")
    if ending == ".xlsx":
        _write_workbook(path, {title: [columns, *rows], "help": list(help_rows)}, is_for_paper)
    else:
        # All text is quoted, so that a spreadsheet which splits at semicolons finds no formula inside it.
        text = _delimited([columns, *rows], _SEPARATORS[ending], quoting=csv.QUOTE_NONNUMERIC)
        write_whole(path, text.encode("utf-8-sig"))  # Without the mark, Excel assumes a local encoding.


def _ending(path: PathLike, *endings: str) -> str:
    if Path(path).suffix.lower() not in endings:
        raise InputError(f"Cannot write {path} in that format. End the name in {', '.join(endings)}.")
    return Path(path).suffix.lower()


def _columns_of(path: Path, expected: set[str]) -> set[str]:
    try:
        return set(open_table(path, expected).columns)
    except InputError:
        return set()


def _plain(cell: Any, escaped: Callable[[str], str]) -> str | int | float | None:
    """A number, escaped text, or None for an empty cell."""
    if hasattr(cell, "tolist"):  # A numpy value.
        cell = cell.tolist()
    if isinstance(cell, float) and not math.isfinite(cell):
        return None if math.isnan(cell) else str(cell)
    if cell is None or isinstance(cell, int | float):
        return cell
    return escaped(re.sub(r"[\x00\ud800-\udfff]", "\ufffd", str(cell))) or None


def _delimited(rows: Iterable[Iterable[Any]], separator: str, **dialect: Any) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, **dialect)
    writer.writerows([_plain(cell, to_csv_text) for cell in row] for row in rows)
    return text.getvalue()


def _write_workbook(path: PathLike, grids: dict[str, list[Sequence[Any]]], is_for_paper: bool) -> None:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font, NamedStyle
    from openpyxl.styles.fonts import DEFAULT_FONT

    book = Workbook()
    book.remove(book.active)
    wrapped = Alignment(wrap_text=True, vertical="top")
    # The format of text, or Excel makes a formula of "=..." when the cell is edited.
    book.add_named_style(NamedStyle("Words", DEFAULT_FONT, alignment=wrapped, number_format="@"))
    book.add_named_style(NamedStyle("Figures", DEFAULT_FONT, alignment=wrapped))
    for title in filter(grids.get, grids):
        sheet = book.create_sheet(title)
        for number, row in enumerate(grids[title], 1):
            for column, value in enumerate((_plain(cell, to_xlsx_text) for cell in row), 1):
                if len(str(value)) > _LONGEST_XLSX_CELL:
                    raise InputError(
                        f"Cannot write {path}, row {number}: an xlsx cell holds at most {_LONGEST_XLSX_CELL:,} "
                        "characters. End the name in .csv."
                    )
                cell = sheet.cell(number, column, value)
                cell.style = "Words" if isinstance(value, str) else "Figures"
                if isinstance(value, str):
                    cell.data_type = "s"  # Or openpyxl stores "=..." as a formula.
        for cells in sheet.columns:
            longest = max(len(str(cell.value or "")) for cell in cells)
            sheet.column_dimensions[cells[0].column_letter].width = min(max(longest + 2, _NARROWEST), _WIDEST)
            cells[0].font = Font(bold=True)
        if is_for_paper:
            _lay_out_for_paper(sheet)
    book.worksheets[0].freeze_panes = "A2"
    with replacing(path) as file:
        book.save(file)


def _lay_out_for_paper(sheet: Any) -> None:
    """One page wide, with boxes to write in. Without a height, LibreOffice may print a long text over the next row."""
    sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
    sheet.sheet_properties.pageSetUpPr.fitToPage = sheet.print_options.gridLines = True
    sheet.print_title_rows = "1:1"
    for number, row in enumerate(sheet.values, 1):
        texts = (str(cell or "").split("\n") for cell in row)
        lines = max(sum(len(textwrap.wrap(line, _CHARACTERS_IN_A_LINE)) or 1 for line in text) for text in texts)
        sheet.row_dimensions[number].height = min((lines + 0.5) * _POINTS_FOR_A_LINE, _TALLEST_ROW)
