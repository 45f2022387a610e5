"""Writing that is all or nothing, and for the owner only."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from mentat_hf.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole. A failure leaves what was there."""
    target = Path(path)
    try:
        if target.exists() and not (target.is_file() or target.is_dir()):
            with target.open("wb") as device:  # /dev/stdout or a pipe must be written to, not replaced.
                yield device
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        handle, draft = tempfile.mkstemp(dir=target.parent, prefix=".mentat-")
        try:
            with os.fdopen(handle, "wb") as file:
                yield file
            Path(draft).replace(target)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place, or free some space.") from None


def write_whole(path: PathLike, content: bytes | str) -> None:
    with replacing(path) as file:
        file.write(content.encode(errors="replace") if isinstance(content, str) else content)


def is_same_file(given: PathLike, output: PathLike) -> bool:
    with suppress(OSError, ValueError):  # A reply in a list of predictions is no path.
        # Neither may exist yet; and where letter case is ignored, two names can be one file.
        return os.path.realpath(given) == os.path.realpath(output) or Path(output).samefile(given)
    return False


def make_private(folder: PathLike) -> None:
    Path(folder).mkdir(mode=0o700, parents=True, exist_ok=True)
    Path(folder).chmod(0o700)
