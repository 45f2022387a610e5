"""What a bank says of a rated question."""

from dataclasses import dataclass


@dataclass(frozen=True)
class QuestionText:
    """Options stand in the ratings' order, which need not be the bank's. Without a bank, most of this is empty."""

    letters: tuple[str, ...]
    options: tuple[str, ...]
    stem: str = ""
    category: str = ""
    answer: int | None = None

    @property
    def by_letter(self) -> list[int]:
        """The options' indexes, in the bank's order."""
        return sorted(range(len(self.letters)), key=lambda at: (len(self.letters[at]), self.letters[at]))
