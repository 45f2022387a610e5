"""The commands. They are all imported for --help, so each imports what is heavy inside its function."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import NamedTuple


class Command(NamedTuple):
    name: str
    purpose: str
    add_flags: Callable[[ArgumentParser], None]
    main: Callable[[Namespace], int]
    """Passes the flags on, prints what comes back, and returns the exit status."""
    resumes: bool = False
    """Whether the same command goes on from where it was interrupted."""
    common_flags: str = ""
    """Those that its help shows first, with spaces between them."""
