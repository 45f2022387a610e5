"""A folder of runs as the files in it."""

from collections.abc import Iterable
from pathlib import Path

from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError

_ENDINGS = (".jsonl", ".json", ".csv", ".tsv", ".xlsx", ".parquet", ".eval", ".pkl", ".aes")


def files_in(paths: Iterable[PathLike]) -> list[Path]:
    """Each file once. Of a folder, those that could hold answers, at any depth."""
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        own = sorted(file for file in path.rglob("*") if _may_hold_answers(file, path)) if path.is_dir() else [path]
        if not own:
            raise InputError(f"{path} holds no run, result or log ({', '.join(_ENDINGS)}). Name the files.")
        found |= {file.resolve(): file for file in own}
    return list(found.values())


def _may_hold_answers(file: Path, folder: Path) -> bool:
    is_hidden = any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
    # lm-eval writes its own summary beside its sample logs.
    is_summary = file.suffix == ".json" and any(file.parent.glob(f"samples_*_{file.stem.rpartition('_')[2]}.jsonl"))
    return file.is_file() and file.suffix.lower() in _ENDINGS and not (is_hidden or is_summary)
