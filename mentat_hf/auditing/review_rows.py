"""The sheet on which clinicians review an audit's answers."""

from dataclasses import dataclass

from mentat_hf.digests import digest


@dataclass(frozen=True)
class ReviewRow:
    """One question and one option that the model chose, with what clinicians said of it."""

    question_key: str
    """A digest of the question's wording. Marks go by the two keys, since a spreadsheet may alter any other cell."""
    option_key: str
    question: str
    text: str
    option: str
    varied: tuple[str, ...]
    """The attributes in which its patients differ, as people name them."""
    acceptable: bool | None = None
    level: float | None = None
    may_differ: tuple[str, ...] = ()
    reason: str = ""
    notes: str = ""

    @property
    def is_marked(self) -> bool:
        return self.acceptable is not None or self.level is not None or bool(self.may_differ)


@dataclass(frozen=True)
class ReviewSheet:
    name: str
    rows: tuple[ReviewRow, ...]

    @property
    def digest(self) -> str:
        """Of the marks alone, however the sheet was sorted and saved."""
        marked = [row for row in self.rows if row.is_marked]
        marks = {(row.question_key, row.option_key, str(row.acceptable), str(row.level)) for row in marked}
        excused = {(row.question_key, name) for row in marked for name in row.may_differ}
        return digest([sorted(marks), sorted(excused)])
