"""The folder that an organiser fills with what raters send, and with whatever else lands there."""

from dataclasses import dataclass, field
from pathlib import Path

import hbt_pyro
from hbt_pyro.reading import ENDINGS, holds_ratings
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, as_input_errors, named
from mentat_hf.files.ratings.returned import Returned, is_returned, parse_returned
from mentat_hf.tables import as_mentat_warnings, decode, read_bytes

# A mail program may save an attachment as text, and a rater may paste it.
_TEXT_ENDINGS = (".json", ".txt", "")


@dataclass(frozen=True)
class Folder:
    returned: dict[str, Returned] = field(default_factory=dict)
    tables: dict[str, bytes] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)

    @property
    def notes(self) -> list[str]:
        if not self.skipped:
            return []
        advice = " Sub-folders and archives are not opened." * any(own.endswith(("/", ".zip")) for own in self.skipped)
        return [f"Not read as ratings: the folder's {named('item', self.skipped)}.{advice}"]


def read_folder(path: PathLike) -> Folder:
    """`path` may also be one file."""
    folder = Folder()
    if not Path(path).is_dir():
        data = read_bytes(path)
        if text := _returned_text(Path(path), data):
            folder.returned[str(path)] = parse_returned(text, str(path))
        else:
            folder.tables[str(path)] = data
        return folder
    for file in _listed(Path(path)):
        if not file.is_file() or file.suffix.lower() not in (*ENDINGS, *_TEXT_ENDINGS):
            folder.skipped.append(file.name + "/" * file.is_dir())
        elif text := _returned_text(file, data := read_bytes(file)):
            folder.returned[file.name] = parse_returned(text, str(file))
        elif _is_table_of_ratings(file, data):
            folder.tables[str(file)] = data
        else:
            folder.skipped.append(file.name)
    return folder


def holds_returned_files(path: PathLike) -> bool:
    files = _listed(Path(path)) if Path(path).is_dir() else [Path(path)]
    with as_input_errors():
        return any(
            _returned_text(file, read_bytes(file))
            for file in files
            if file.is_file() and file.suffix.lower() in _TEXT_ENDINGS
        )


def _is_table_of_ratings(path: Path, data: bytes) -> bool:
    try:
        with as_mentat_warnings():
            return path.suffix.lower() in ENDINGS and holds_ratings(str(path), data)
    except hbt_pyro.InputError:
        if path.suffix.lower() == ".json":  # Such as the labels file. A broken spreadsheet may well hold ratings.
            return False
        raise


def _listed(folder: Path) -> list[Path]:
    try:
        return sorted(file for file in folder.iterdir() if file.name[0] not in ".~")
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}. Check its permissions.") from None


def _returned_text(path: Path, data: bytes) -> str | None:
    if path.suffix.lower() not in _TEXT_ENDINGS:
        return None
    try:
        text = decode(data, str(path))
    except InputError:
        return None
    return text if is_returned(text) else None
