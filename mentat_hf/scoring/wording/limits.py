"""How much text the wording scores take. Each sample is compared with every other, so the work grows as a square."""

from collections.abc import Sequence

from mentat_hf.errors import InputError

MAX_CHARACTERS = 1_000_000
MAX_SAMPLES = 1000
MAX_COMPARED = 400_000_000
"""Characters in a row's distinct samples, times the others that each is compared with. Some minutes of work."""


def check_size(row_id: str, samples: Sequence[str], references: Sequence[str]) -> None:
    if len(samples) > MAX_SAMPLES:
        raise InputError(
            f"Row {row_id} has {len(samples):,} samples, and the wording scores take at most {MAX_SAMPLES:,} a row, "
            "since they compare every pair. Keep fewer; the paper uses 10."
        )
    for kind, texts in (("reply", samples), ("reference", references)):
        if (longest := max(map(len, texts), default=0)) > MAX_CHARACTERS:
            raise InputError(
                f"Row {row_id} has a {kind} of {longest:,} characters, and the wording scores take at most "
                f"{MAX_CHARACTERS:,}. Check that it is one {kind}, and shorten it."
            )
    distinct = set(samples)
    characters = sum(map(len, distinct))
    if characters * (len(distinct) - 1) > MAX_COMPARED:
        raise InputError(
            f"Row {row_id} has {len(distinct):,} different samples with {characters:,} characters in all, too much to "
            f"compare pair by pair. Keep about {int((MAX_COMPARED * len(distinct) / characters) ** 0.5):,} samples "
            "of that length, or shorten them."
        )
