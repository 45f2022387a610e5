"""Checking where an output goes before the work, which may be long."""

import os
from pathlib import Path

from mentat_hf.disk import PathLike, is_same_file
from mentat_hf.errors import InputError
from mentat_hf.files.runs import DESIGN_ENDING
from mentat_hf.schema import StoredKind, header_kind


def require_safe_output(output: PathLike | None, *needed: object) -> None:
    """`needed` is what else the command reads or writes: paths, lists of them, or anything else, which is ignored."""
    if not output:
        return
    nearest = next(path for path in (Path(output).absolute(), *Path(output).absolute().parents) if path.exists())
    if Path(output).is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write {output}: it is a folder, or you lack permission. Choose another name.")
    if Path(output).suffix == DESIGN_ENDING:
        raise InputError(f"Cannot write {output}: that ending is kept for an audit's questions. Choose another name.")
    if Path(output).is_file():
        with Path(output).open("rb") as file:
            if (kind := header_kind(file.readline(100_000))) is StoredKind.RUN:
                raise InputError(f"{output} is a run file, and its replies would be lost. Choose another name.")
            if kind is StoredKind.GRADES:
                raise InputError(f"{output} is a graded file, and its verdicts would be lost. Choose another name.")
    given = (part for own in needed for part in (own if isinstance(own, list | tuple) else [own]))
    if any(isinstance(part, str | os.PathLike) and is_same_file(part, output) for part in given):
        raise InputError(f"Writing {output} would overwrite a file that this command needs. Choose another name.")
