"""One way to read a file of the release, wherever it lies: the pinned download, a folder, or an export."""

import os
from dataclasses import dataclass
from pathlib import Path

from mentat_hf.disk import PathLike
from mentat_hf.errors import SourceError
from mentat_hf.questions.sources import download, pinned
from mentat_hf.questions.sources.hub_files import HubRepository
from mentat_hf.questions.sources.password import Password
from mentat_hf.schema import Format
from mentat_hf.tables import read_text

SAMPLE = "sample"
EXPORT_FOLDER = "release"
MANIFEST = "mentat_export.json"


def source_name(given: PathLike | None) -> str:
    """The argument, else MENTAT_SOURCE. Empty means the pinned download."""
    return os.fspath(given) if given else os.environ.get("MENTAT_SOURCE", "")


def exported_name(path: str) -> str:
    """An export encrypts even what the authors left in the clear: ratings and fitted labels give answers away."""
    return f"{EXPORT_FOLDER}/{path}" + ("" if path.endswith(".aes") or path == pinned.LICENSE else ".aes")


class Source:
    def __init__(self, name: str, password: Password, token: str | None = None) -> None:
        self.name, self.password = name, password
        self._repository = HubRepository(name, token) if name.startswith("hf:") else None
        self._folder = Path(name).expanduser()
        if name and not self._repository and not self._folder.is_dir():
            raise SourceError(
                f"The source {name} is not a folder. Give a copy of the authors' repository, hf://datasets/ORG/NAME "
                f"or '{SAMPLE}'; with no source and MENTAT_SOURCE unset, the release is downloaded."
            )
        if name and not self._repository:
            require_readable_export(self._folder)

    def read(self, path: str) -> bytes:
        """The file as the authors released it."""
        if not self.name:
            return download.fetch(path)
        is_export = self._repository or (self._folder / exported_name(pinned.SETS)).exists()
        stored = exported_name(path) if is_export else path
        data = self._repository.read(stored) if self._repository else self._read_local(stored)
        if stored.endswith(".aes") and not path.endswith(".aes"):
            data = self.password.decrypt(data, stored)
        # Git on Windows rewrites the line ends of text files.
        for candidate in (data, data.replace(b"\r\n", b"\n")):
            if pinned.is_intact(path, candidate):
                return candidate
        raise SourceError(
            f"{stored} in {self.name} is damaged or changed: its SHA-256 is not that of commit {pinned.COMMIT[:7]}. "
            "Get a fresh copy, or unset the source to download one."
        )

    def decrypt(self, path: str) -> bytes:
        return self.password.decrypt(self.read(path), path)

    def _read_local(self, path: str) -> bytes:
        try:
            return (self._folder / path).read_bytes()
        except OSError as error:
            raise SourceError(
                f"Cannot read {path} in {self.name}: {error.strerror}. The source must be a full copy of "
                "github.com/maxlampe/mentat, or a folder that `mentat export` wrote from the release."
            ) from None


@dataclass(frozen=True)
class Manifest:
    mentat_hf: str
    with_labels: bool
    sample: bool


EXPORT = Format("manifest of an export", 1, Manifest, "Export again, to a new folder.")


def require_readable_export(folder: Path) -> None:
    if (path := folder / MANIFEST).is_file():
        EXPORT.read(EXPORT.load(read_text(path), str(path)), str(path))
