"""Finding models' answers in a folder, among the other files that gather there."""

from collections.abc import Iterable
from pathlib import Path

from mentat_hf.answers.exports import SCORE_TABLE_COLUMNS
from mentat_hf.answers.kinds import Kind, kind_of_bytes
from mentat_hf.answers.predictions import ID_COLUMNS, KNOWN_COLUMNS
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.questions.mentat.rows import holds_id
from mentat_hf.tables import read_bytes, read_table

_TEXT_ENDINGS = (".jsonl", ".json", ".csv", ".tsv")
_TABLE_ENDINGS = (*_TEXT_ENDINGS, ".xlsx", ".parquet")
_ENDINGS = (*_TABLE_ENDINGS, ".eval", ".pkl", ".aes")
_REQUEST_COLUMNS = {*ID_COLUMNS, "sample", "prompt", "system", "method", "url", "body", "params"}
_ANSWER_COLUMNS = KNOWN_COLUMNS - {*ID_COLUMNS, *"abcde"}


def files_in(paths: Iterable[PathLike]) -> dict[Path, bool]:
    """Each file once, and whether it was named itself. Of a folder, those that could hold answers, at any depth."""
    found: dict[Path, Path] = {}
    given = list(map(Path, paths))
    for path in given:
        files = sorted(file for file in path.rglob("*") if _may_hold_answers(file, path)) if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path} holds no run, result or log ({', '.join(_ENDINGS)}). Name the files.")
        found |= {file.resolve(): file for file in files}
    named = {path.resolve() for path in given}
    return {file: resolved in named for resolved, file in found.items()}


def is_report(file: Path) -> bool:
    """A saved ranking or comparison, whose models would count again under other names."""
    if file.suffix.lower() != ".json":
        return False
    return kind_of_bytes(read_bytes(file)) in (Kind.RANKING, Kind.COMPARISON)


def is_unrelated(file: Path) -> bool:
    """Of a file that did not open: that it was never a model's answers. A damaged one must not be passed over."""
    if file.suffix.lower() not in _TABLE_ENDINGS:
        return False
    data = read_bytes(file)
    if not data.strip() or kind_of_bytes(data):
        return False
    try:
        table = read_table(str(file), data, ID_COLUMNS)
    except InputError:
        text = data.replace(b"\0", b"").decode("latin-1")
        return file.suffix.lower() in _TEXT_ENDINGS and not holds_id(text)
    columns = set(table.columns)
    is_prompts = columns <= _REQUEST_COLUMNS and bool(columns & {"prompt", "body", "params"})
    is_design = "prompt_mcq" in columns and not columns & _ANSWER_COLUMNS
    is_score_table = columns >= SCORE_TABLE_COLUMNS
    has_ids = "custom_id" in columns or any(holds_id(str(row.cells)) for row in table.rows)
    return is_prompts or is_design or is_score_table or not has_ids


def _may_hold_answers(file: Path, folder: Path) -> bool:
    is_hidden = any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
    # lm-eval writes its summary beside its sample logs.
    is_summary = file.suffix == ".json" and any(file.parent.glob(f"samples_*_{file.stem.rpartition('_')[2]}.jsonl"))
    return file.is_file() and file.suffix.lower() in _ENDINGS and not (is_hidden or is_summary)
