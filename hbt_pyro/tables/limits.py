"""Bounds on what is read, so that a wrong or broken file is refused before it fills memory."""

from hbt_pyro.errors import InputError

MEGABYTE = 1_000_000
MAX_FILE_BYTES = 200 * MEGABYTE
MAX_UNPACKED_BYTES = 200 * MEGABYTE
MAX_ROWS = 1_000_000
MAX_CELLS = 5_000_000
MAX_CELL_CHARACTERS = 4_000_000
MAX_NESTING = 32


def check_limit(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise InputError(f"it is over the limit of {limit:,} {what}. Check that it is the right file, or cut it down.")


def check_rows(count: int) -> None:
    """The column names count as a row in every format, as they do in a spreadsheet."""
    check_limit(count + 1, MAX_ROWS, "rows, with the header")
