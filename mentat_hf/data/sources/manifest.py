"""The file that marks a folder as an export, and says which format it has."""

from dataclasses import dataclass
from pathlib import Path

from mentat_hf.schema import Format
from mentat_hf.tables import read_text

MANIFEST = "mentat_export.json"


@dataclass(frozen=True)
class Manifest:
    mentat_hf: str
    with_labels: bool
    sample: bool


EXPORT = Format("manifest of an export", 1, Manifest, "Export again, to a new folder.")


def require_readable_export(folder: Path) -> None:
    if (path := folder / MANIFEST).is_file():
        EXPORT.read(EXPORT.load(read_text(path), str(path)), str(path))
