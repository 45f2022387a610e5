"""A folder of runs as the files in it."""

from collections.abc import Iterable
from pathlib import Path

from mentat_hf.data.mentat.rows import holds_id
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, as_input_errors
from mentat_hf.files.grades import is_grades_file
from mentat_hf.files.harness_logs import is_inspect_log
from mentat_hf.files.predictions import ID_COLUMNS, KNOWN_COLUMNS
from mentat_hf.files.results import is_comparison, is_ranking, is_result
from mentat_hf.files.rows import SCORE_TABLE_COLUMNS
from mentat_hf.files.runs import is_run_file
from mentat_hf.tables import read_bytes, read_table

_TEXT_ENDINGS = (".jsonl", ".json", ".csv", ".tsv")
_TABLE_ENDINGS = (*_TEXT_ENDINGS, ".xlsx", ".parquet")
_ENDINGS = (*_TABLE_ENDINGS, ".eval", ".pkl", ".aes")
_OF_A_REQUEST = {*ID_COLUMNS, "sample", "prompt", "system", "method", "url", "body", "params"}


def files_in(paths: Iterable[PathLike]) -> dict[Path, bool]:
    """Each file once, and whether it was named itself. Of a folder, those that could hold answers, at any depth."""
    found: dict[Path, Path] = {}
    given = list(map(Path, paths))
    for path in given:
        own = sorted(file for file in path.rglob("*") if _may_hold_answers(file, path)) if path.is_dir() else [path]
        if not own:
            raise InputError(f"{path} holds no run, result or log ({', '.join(_ENDINGS)}). Name the files.")
        found |= {file.resolve(): file for file in own}
    named = {path.resolve() for path in given}
    return {file: place in named for place, file in found.items()}


def _may_hold_answers(file: Path, folder: Path) -> bool:
    is_hidden = any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
    # lm-eval writes its own summary beside its sample logs.
    is_summary = file.suffix == ".json" and any(file.parent.glob(f"samples_*_{file.stem.rpartition('_')[2]}.jsonl"))
    return file.is_file() and file.suffix.lower() in _ENDINGS and not (is_hidden or is_summary)


def is_report(file: Path) -> bool:
    """A saved ranking or comparison, whose models would count again under other names."""
    with as_input_errors():
        data = read_bytes(file) if file.suffix.lower() == ".json" else b""
    return is_ranking(data) or is_comparison(data)


def is_stray(file: Path) -> bool:
    """Of a file that did not open: that it was never a model's answers. A damaged one must not be passed over."""
    if file.suffix.lower() not in _TABLE_ENDINGS:
        return False
    with as_input_errors():
        data = read_bytes(file)
    if not data.strip() or is_run_file(data) or is_grades_file(data) or is_inspect_log(data):
        return False
    try:
        with as_input_errors():
            table = read_table(str(file), data, ID_COLUMNS)
    except InputError:
        text = data.replace(b"\0", b"").decode("latin-1")
        return file.suffix.lower() in _TEXT_ENDINGS and not (is_result(data) or holds_id(text))
    columns = set(table.columns)
    is_prompts = columns <= _OF_A_REQUEST and bool(columns & {"prompt", "body", "params"})
    is_design = "prompt_mcq" in columns and not columns & (KNOWN_COLUMNS - {*ID_COLUMNS, *"abcde"})
    is_score_table = columns >= SCORE_TABLE_COLUMNS
    has_ids = "custom_id" in columns or any(holds_id(str(row.cells)) for row in table.rows)
    return is_prompts or is_design or is_score_table or not (has_ids or is_result(data))
