"""The one guard that keeps an output off an input and off somebody's work. Call it before the work, which is long."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mentat_hf.disk import PathLike, is_same_file
from mentat_hf.errors import InputError
from mentat_hf.schema import StoredKind, header_kind

DESIGN_ENDING = ".design"
"""Of the rows that an audit keeps beside its run file. Not `.jsonl`, which a pattern for run files would match."""

_HEADER_BYTES = 100_000


@dataclass(frozen=True)
class Replaceable:
    """Which earlier file an output may take the place of."""

    accepts: Callable[[Path], bool]
    refusal: str
    """What is said of any other file, after its name."""
    accepts_empty: bool = True


def require_safe_output(
    output: PathLike | None, *needed: object, replaces: Replaceable | None = None, is_design: bool = False
) -> None:
    """`needed` is what else the command reads or writes: paths, lists of them, or anything else, which is ignored.

    A run file or a graded file is never replaced. Without `replaces`, any other file may be.
    """
    if not output:
        return
    path = Path(output)
    nearest = next(place for place in (path.absolute(), *path.absolute().parents) if place.exists())
    if path.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write {output}: it is a folder, or you lack permission. Choose another name.")
    if path.suffix == DESIGN_ENDING and not is_design:
        raise InputError(f"Cannot write {output}: that ending is kept for an audit's questions. Choose another name.")
    kind = _stored_kind(path)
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


def _stored_kind(path: Path) -> StoredKind | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return header_kind(file.readline(_HEADER_BYTES))
